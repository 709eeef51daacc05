"""Saving and loading scikit-learn's and XGBoost's estimators, with no code run from a file."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from mslight.errors import InputError
from mslight.estimators.base import new_file

# Besides what skops itself trusts.
_TRUSTED = ["sklearn.tree._tree.Tree", "mslight.estimators.plain.CoxRidge"]
# Estimators that keep weights or trees, and no training sample.
_AGGREGATING = ("sklearn.linear_model", "sklearn.cross_decomposition", "sklearn.tree",
                "sklearn.ensemble._forest", "sklearn.discriminant_analysis", "sklearn.naive_bayes",
                "sklearn.neural_network", "xgboost", "mslight")  # fmt: skip
_SCORES_OF_SAMPLES = ("x_scores_", "y_scores_", "_x_scores", "_y_scores")  # PLS predicts without


def keeps_samples(estimator: Any) -> bool:
    """True for support vectors and neighbours, and for any estimator that we do not know."""
    return not type(estimator).__module__.startswith(_AGGREGATING)


def save_plain(estimator: Any, folder: Path) -> str:
    """Gives the file's name."""
    import skops.io

    if hasattr(estimator, "get_booster"):
        estimator.save_model(file := new_file(folder, "xgboost.json"))
        return file.name
    for name in _SCORES_OF_SAMPLES:
        vars(estimator).pop(name, None)
    skops.io.dump(estimator, file := new_file(folder, "estimator.skops"))
    return file.name


def load_plain(file: Path, trusted: list[str]) -> Any:
    if file.suffix == ".json":
        return load_boosted(file)
    import skops.io

    types = skops.io.get_untrusted_types(file=file)
    if unknown := [name for name in types if name not in _TRUSTED + trusted]:
        raise InputError(
            f"The model needs types that are not part of mslight. If you trust its source, allow "
            f"them with trust=[{','.join(unknown)}]."
        )
    estimator = skops.io.load(file, trusted=types)
    for tree in _trees(estimator):
        nodes = tree.__getstate__()["nodes"]
        if len(nodes) != tree.node_count:
            raise ValueError("a tree has lost nodes")
        links = (nodes[key] for key in ("left_child", "right_child", "feature"))
        check_tree(*links, features=estimator.n_features_in_)
    return estimator


def _trees(estimator: Any) -> list[Any]:
    members = getattr(estimator, "estimators_", [estimator])
    members = members.ravel() if isinstance(members, np.ndarray) else members
    return [member.tree_ for member in members if hasattr(member, "tree_")]


def load_boosted(file: Path) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    learner = json.loads(file.read_bytes())["learner"]
    for tree in learner["gradient_booster"]["model"]["trees"]:
        keys = ("left_children", "right_children", "split_indices")
        links = (np.array(tree[key]) for key in keys)
        check_tree(*links, features=int(tree["tree_param"]["num_feature"]))
    has_classes = learner["objective"]["name"].startswith(("binary", "multi"))
    estimator = XGBClassifier() if has_classes else XGBRegressor()
    estimator.load_model(file)
    return estimator


def check_tree(*links: np.ndarray, features: int) -> None:
    """The libraries follow a tree's indices unchecked, out of their memory or round in a circle."""
    forks, count = np.flatnonzero(links[0] != -1), len(links[0])
    left, right, feature = (each[forks] for each in links)
    onward = (np.minimum(left, right) > forks) & (np.maximum(left, right) < count)
    if not (count and onward.all() and ((feature >= 0) & (feature < features)).all()):
        raise ValueError("a tree's nodes point outside it")
