import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from mslight import InputError
from mslight.datamodules.table import TableDataModule
from mslight.evaluate import checks
from mslight.evaluate.confounding import batch_confounded
from mslight.evaluate.duplicates import duplicate_samples
from mslight.evaluate.screening import confounding, screen
from mslight.evaluate.splits import Fold


def findings(folder, **options):
    data = TableDataModule(
        samples=folder / "samples.csv", table=next(folder.glob("table.*")), **options
    )
    whole = data.read()
    prepared = data.for_fold(whole, Fold.of(whole.labelled)).prepared
    screened, found = screen(whole, prepared)
    found += [each.finding() for each in confounding(screened)]
    return {finding.code: finding.message for finding in found}


@pytest.mark.parametrize(
    "cohort", ["urine_sex", "lcms_qc", "ovarian_glycans", "prostate_gels", "scallop_gels"]
)
def test_clean_cohorts_raise_nothing(shared, cohort):
    assert not findings(shared / "cohorts" / cohort)


def test_class_equals_gel_date(shared):
    assert "batch_confounded" in findings(shared / "cohorts/bladder_gels")


def test_undeclared_replicates_are_named(shared):
    folder = shared / "cohorts/ovarian_glycans"
    message = findings(folder, columns={"patient": "sample"})["duplicate_samples"]
    patient = pd.read_csv(folder / "samples.csv", index_col="sample")["patient"]
    first, second = message.split(": ")[1].split(", ")[0].split(" = ")[:2]
    assert patient[first] == patient[second]


def cohort(labels, batch=""):
    ids = np.arange(len(labels))
    return pd.DataFrame({"label": labels, "group": ids, "sample": ids.astype(str), "batch": batch})


def test_identical_samples_join_their_patients():
    values = np.random.default_rng(0).normal(size=(40, 50))
    values[7] = values[30]
    groups, found = duplicate_samples(values, cohort(["a", "b"] * 20))
    assert groups[7] == groups[30] and len(set(groups)) == 39
    assert "7 = 30" in found[0].message


@pytest.mark.parametrize(
    "patients, copies, features, noise",
    [(20, 6, 200, 0.1), (30, 3, 15, 0.15), (8, 40, 100, 0.1), (20, 2, 200, 0.6), (700, 3, 30, 0.1)],
)
def test_replicate_groups_of_any_size_are_found(patients, copies, features, noise):
    rng, who = np.random.default_rng(0), np.arange(patients).repeat(copies)
    values = rng.normal(size=(patients, features))[who] + rng.normal(0, noise, (len(who), features))
    groups, _ = duplicate_samples(values, cohort(who % 2))
    assert adjusted_rand_score(who, groups) == 1


def test_strangers_who_are_close_by_chance_in_a_correlated_panel_are_no_replicates():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 7)) @ rng.normal(size=(7, 30))
    assert not duplicate_samples(values, cohort(["a", "b"] * 250))[1]
    values[7] = values[30] + rng.normal(0, 0.05, 30)
    assert "7 = 30" in duplicate_samples(values, cohort(["a", "b"] * 250))[1][0].message


def test_classes_batches_and_coarse_values_are_no_replicates():
    rng, labels, batch = np.random.default_rng(0), np.arange(120) % 2, np.arange(120) // 12
    noise = rng.normal(size=(120, 80))
    for values in (
        noise + 8 * labels[:, None],
        noise + 6 * rng.normal(size=(10, 80))[batch],
        1.0 * (noise[:, :4] > 0),
    ):
        assert not duplicate_samples(values, cohort(labels, batch.astype(str)))[1]


@pytest.mark.parametrize("batches", [2, 3, 4, 6, 10])
@pytest.mark.parametrize("cases", [6, 4])
def test_batches_with_classes_at_30_to_70_or_20_to_80_are_confounded(batches, cases):
    place, batch = np.arange(20 * batches) % 20, np.arange(20 * batches) // 20
    labels = np.where((place < cases) == (batch % 2 == 0), "a", "b")
    assert batch_confounded(cohort(labels, batch.astype(str)), None)
    assert not batch_confounded(cohort(np.where(place < cases, "a", "b"), batch.astype(str)), None)


def test_injection_order_confounds_only_when_classes_are_run_apart():
    frame, rng = cohort(["a"] * 20 + ["b"] * 20), np.random.default_rng(0)
    assert batch_confounded(frame, np.arange(40.0))
    assert not any(
        batch_confounded(frame, rng.permutation(40.0 - np.arange(40))) for _ in range(10)
    )


def test_a_copy_of_the_label_stops_the_run_and_a_perfect_marker_does_not():
    labels = np.arange(40) % 2
    marker = np.random.default_rng(0).normal(10 + 8 * labels)
    knocked_out = labels * (25 + marker / 10)
    checks.stop_if_label_in_features(np.c_[marker, knocked_out], labels, ["marker", "knockout"])
    with pytest.raises(InputError, match="label_in_features: 'code' restates"):
        checks.stop_if_label_in_features(np.c_[marker, labels + 1], labels, ["marker", "code"])
