import numpy as np
import pytest

from mslight.calls.seen import SeenCohort


def cohort(rng, count, loadings):
    """Correlated features, the first of which parts the classes."""
    labels = np.arange(count) % 2
    z = rng.normal(size=(count, 3)) @ loadings + rng.normal(0, 0.6, (count, loadings.shape[1]))
    z[:, 0] += labels
    return z, labels, np.arange(count)


@pytest.mark.parametrize("features", [3, 5, 20, 300])
def test_old_patients_are_recognised_and_strangers_are_not(features):
    rng = np.random.default_rng(features)
    loadings = rng.normal(0, 0.5, (3, features))
    z, labels, patients = cohort(rng, 120, loadings)
    seen = SeenCohort.fit(z, labels, patients, [np.ones(features, bool)])
    assert seen.match(z.astype("f4")).all()
    assert seen.match(cohort(rng, 1000, loadings)[0]).mean() < 0.005
    noisy = z + rng.normal(0, 0.02, z.shape)
    assert seen.match(noisy).all() or seen.hides_in(noisy, labels, patients, seen.match(noisy))
    for count in np.resize([8, 30, 120], 60):
        assert not seen.hides_in(*cohort(rng, count, loadings), np.zeros(count, bool))
