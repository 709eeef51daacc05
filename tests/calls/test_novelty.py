import tarfile

import numpy as np
import pytest

from mslight.calls.novelty import Novelty
from mslight.datamodules.spectra import SpectraDataModule
from mslight.evaluate.splits import Fold, fold_numbers


def refused(data, cohort, training, test):
    values = data.for_fold(cohort, Fold.of(training)).prepared.values
    novelty, _ = Novelty.fit(values[training], cohort.labels[training], cohort.groups[training])
    return np.mean(novelty(values[test]) > 1)


@pytest.mark.parametrize("name, least", [("bacteria_species", 0.95), ("bacteria_isolates", 0.7)])
def test_real_classes_that_were_left_out_are_unknown(name, least, shared, tmp_path):
    with tarfile.open(next((shared / "spectra" / name).glob("*.tar.*"))) as packed:
        packed.extractall(tmp_path, filter="data")
    (tmp_path / "samples.csv").write_bytes((shared / "spectra" / name / "samples.csv").read_bytes())
    data = SpectraDataModule(tmp_path / "samples.csv")
    cohort = data.read()
    rows, folds = cohort.labelled, fold_numbers(cohort.labels, cohort.groups, 5, 1)
    unseen, known = (
        np.mean([refused(data, cohort, rows[side != k], rows[side == k]) for k in set(side)])
        for side in (cohort.labels, folds)
    )
    assert unseen >= least and known <= 0.1


def test_a_sample_between_classes_is_unknown_though_it_is_the_cohorts_mean():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    means = rng.normal(0, 2, (3, 50))
    novelty, _ = Novelty.fit(means[labels] + rng.normal(size=(90, 50)), labels, np.arange(90))
    between = means.mean(axis=0) + rng.normal(size=(20, 50))
    assert (novelty(between) > 1).all() and (novelty(between, np.ones(20, bool)) < 1).all()


def test_no_axis_is_one_patients_profile():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 200))
    x[7] *= 5
    axes = Novelty.fit(x, np.arange(40) % 2, np.arange(40))[0].shapes.axes
    assert np.abs(np.corrcoef(x[7], axes)[0, 1:]).max() < 0.5
