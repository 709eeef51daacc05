import numpy as np
import pandas as pd
import torch
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from mslight import TableClassifier, TableRegressor

QUICK = {"max_epochs": 1, "stack": "linear"}


@parametrize_with_checks([TableClassifier(**QUICK), TableRegressor(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_they_serve_in_searches_and_say_and_write_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    rng, patients = np.random.default_rng(0), np.arange(50).repeat(2)
    logs = rng.normal(size=(50, 40))[patients] + rng.normal(0, 0.1, (100, 40))
    x = pd.DataFrame(np.exp(10 + logs) * rng.lognormal(0, 1, (100, 1))).add_prefix("protein ")
    x = x.mask(rng.random(x.shape) < 0.02)
    value, state, folds = logs[:, 0] + logs[:, 1], torch.get_rng_state(), GroupKFold(2)
    labels = np.where(value > 0, "ill", "well")

    pipeline = make_pipeline(VarianceThreshold(), TableClassifier(max_epochs=3))
    grid = {"tableclassifier__normalize": ["quotient", None]}
    search = GridSearchCV(pipeline, grid, cv=folds, scoring="roc_auc")
    search.fit(x, labels, groups=patients, tableclassifier__groups=patients)
    assert search.best_params_ == {"tableclassifier__normalize": "quotient"}
    assert search.best_score_ > 0.7 and set(search.predict(x)) == {"ill", "well"}
    options = {"groups": patients, "cv": folds, "params": {"groups": patients}}
    assert cross_val_score(TableRegressor(max_epochs=3), x, value, **options).mean() > 0.5
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
    assert torch.equal(state, torch.get_rng_state())
