"""From format 2 to 3: what a model knows of its training cohort."""

from typing import Any

import numpy as np

from mslight.targets.classes import usual_positive

Content = dict[str, Any]
_RETRAIN = (
    "This model was saved by an earlier mslight. It judges a sample against its whole training "
    "cohort, not against each class, and checks no scale. {}Training again gives the rest."
)


def from_format_2(old: Content, recalibrated: bool) -> Content:
    target, profile = dict(old["target"]), old["profile"]
    names, has_classes = target["names"], target["kind"] == "classification"
    named = len(names) == 2 or target["positive"] != usual_positive(names)
    held_out = _held_out(old, names, target["positive"], has_classes)
    lacks = "" if len(names) == 2 else "Its candidates go by one class's held-out samples. "
    if not has_classes:
        lacks = "It gives no intervals. " if target["kind"] == "regression" else ""
    return {key: old[key] for key in ("mslight", "simulated", "name", "findings")} | {
        "date": "",
        "target": target | {"has_positive": has_classes and named},
        "reference": _reference(profile, len(names)),
        "evidence": {"samples": held_out, "patients": held_out, "replicates": 1},
        "recalibrated_on": int(profile["counts"].sum()) if recalibrated else 0,
        "notes": [_RETRAIN.format(lacks)],
    }


def fingerprints(hashes: np.ndarray) -> Content:
    return {"columns": None, "sums": 4, "cell": 0.01, "hashes": hashes}


def _reference(old: Content, classes: int) -> Content:
    """Novelty was the root mean square z-score: the distance from one round cloud at zero."""
    means, counts = old["means"], old["counts"]
    features, by_class = means.shape[1], len(means) == classes
    shapes = {
        "means": np.zeros((classes, features)),
        "spread": np.ones(features),
        "axes": np.zeros((0, features)),
        "shortening": np.zeros(0),
    }
    within = (1 - np.average(means**2, axis=0, weights=counts)).clip(0)
    seen = {"means": means, "counts": counts, "variance": within * by_class}
    kept = ("means", "counts", "gaps", "reliance", "lacking_limit")
    return {
        "profile": {key: old[key] for key in kept} | {"used": np.ones(features, bool)},
        "novelty": {"shapes": shapes, "limits": np.full(classes, old["novelty_limit"])},
        "scales": [],
        "seen": [seen | {"fingerprints": [fingerprints(old["fingerprints"])]}],
    }


def _held_out(old: Content, names: list[str], positive: str, has_classes: bool) -> Content:
    """It kept only the probability of the positive class, and which samples were of that class."""
    p, k = old["scores"], names.index(positive)
    if not has_classes:
        errors = [np.zeros(0)] if old["target"]["kind"] == "regression" else []
        return {"scores": errors, "labels": np.zeros(0, int), "weights": np.zeros(0)}
    other, rest = (1 - k, 1 - p) if len(names) == 2 else (-1, np.full(len(p), np.nan))
    patients = min(old["profile"]["counts"].sum() / max(len(p), 1), 1)
    return {
        "scores": [p if name == positive else rest for name in names],
        "labels": np.where(old["positive"], k, other),
        "weights": np.full(len(p), patients),
    }
