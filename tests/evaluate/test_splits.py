import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslight import InputError
from mslight.evaluate.splits import Fixed, Holdout, KFold, LeaveBatchOut, inner_folds
from mslight.study.permutation import permute_by_patient


@st.composite
def cohorts(draw):
    """Unequal classes and replicates; some patients have two labels, or two batches."""
    sizes = draw(st.lists(st.integers(9, 16), min_size=2, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    frame = pd.DataFrame({"label": np.repeat(list("abcd")[: len(sizes)], sizes)})
    frame["group"] = frame["patient"] = frame.index
    frame["batch"] = (frame.index % 3).astype(str)
    frame["split"] = np.where(frame.index % 4, "train", "test")
    frame = frame.loc[frame.index.repeat(rng.integers(1, 4, len(frame)))]
    return pd.concat([frame, frame[:1].assign(label="b", batch="1")], ignore_index=True)


@given(cohorts(), st.integers(0, 99))
def test_a_patient_is_on_one_side_of_every_split(cohort, seed):
    for scheme in (
        KFold(seed=seed, folds=4, repeats=2),
        Holdout(seed=seed, repeats=2),
        LeaveBatchOut(seed=seed),
        Fixed(seed=seed),
    ):
        for fold in scheme.split(cohort, 0.2).folds:
            parts = [set(cohort["group"][rows]) for rows in (fold.train, fold.val, fold.test)]
            assert all(parts) and sum(map(len, parts)) == len(set().union(*parts))
            assert set(cohort["label"][fold.train]) == set(cohort["label"])
            labels, groups = (cohort[c][fold.training].to_numpy() for c in ("label", "group"))
            for fit, held in inner_folds(labels, groups, 3, seed):
                assert not set(groups[fit]) & set(groups[held])


@given(cohorts(), st.integers(0, 99))
def test_kfold_tests_each_sample_once_whatever_the_row_order(cohort, seed):
    folds = KFold(seed=seed).split(cohort, 0.2).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(cohort.index)
    again = KFold(seed=seed).split(cohort.sample(frac=1, random_state=0), 0.2).folds
    assert [set(fold.test) for fold in again] == [set(fold.test) for fold in folds]


@given(cohorts(), st.integers(0, 99))
def test_labels_are_permuted_by_patient(cohort, seed):
    drawn = permute_by_patient(cohort["label"].to_numpy(), cohort["group"].to_numpy(), seed)
    units = cohort.assign(drawn=drawn).groupby(["group", "label"])["drawn"]
    assert (units.nunique() == 1).all()
    assert sorted(units.first()) == sorted(units.first().index.get_level_values("label"))


def small():
    return pd.DataFrame({"label": list("aaaaabbb"), "group": range(8), "patient": range(8)})


def test_few_patients_give_fewer_folds_and_say_so():
    splits = KFold(seed=0).split(small(), 0.2)
    assert len(splits.folds) == 3
    assert "3 folds instead of 5" in splits.notes[0]


def test_a_fixed_split_may_not_cut_a_patient():
    cohort = small().assign(patient=[0, 0, 1, 2, 3, 4, 5, 6], split=["test"] + ["train"] * 7)
    with pytest.raises(InputError, match="on both sides"):
        Fixed(seed=0).split(cohort, 0.2)
