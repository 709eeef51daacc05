"""Models of format 1, rearranged into the content of format 2."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch

from mslight.calls.seen import hashed
from mslight.errors import InputError

Content = dict[str, Any]
_ENCODER_KEYS = ("encoder", "pretrained", "pooling", "grid", "stage", "pixels")
_PREFIXES = {  # of each model's weights: as they were, and as they are
    "MLP": ("layers.", "network."),
    "IndependentMLP": ("layers.", "network."),
    "BarcodeNet": ("backbone.", "reader.backbone."),
    "MNet": ("", "network."),
    "EncoderHead": ("", "network."),
}


def from_format_1(old: Content, folder: Path) -> Content:
    if old["classes"] != sorted(old["classes"]):
        raise ValueError("its classes are out of order")
    data, settings = (
        _name(old["data"]["class"]),
        old["data"]["options"] | {"columns": old["columns"]},
    )
    if data not in _DATA:
        raise InputError(
            f"{folder} needs the class {data!r}, which is not part of mslight. DataModules of "
            "your own have other hooks now (see CHANGELOG.md), so train the model again."
        )
    axes, preprocessing = _DATA[data](old["state"], settings)
    settings.pop("features", None)
    estimator = (
        _network(old["model"], folder) if old["name"] == "network" else _baseline(old, data, folder)
    )
    about = {key: old[key] for key in ("mslight", "simulated", "name", "findings")}
    about |= old["held_out"] | {
        "target": {"names": old["classes"], "positive": old["positive"], "kind": "classification"}
    }
    about["profile"] = _profile(old, len(preprocessing["scaling"]["mean"]))
    parts = {"axes": axes, "preprocessing": preprocessing, "estimator": estimator}
    return {"about": about, "data": data, "settings": settings, **parts}


def _name(path: str) -> str:
    return path.rpartition(".")[2] if path.startswith("mslight.") else path


def _profile(old: Content, features: int) -> Content:
    """It did not keep the class means, the gaps, or what the model relies on."""
    return {
        "novelty_limit": old["novelty_limit"],
        "fingerprints": np.sort(
            hashed(old["fingerprints"][: None if features >= 10 else 0] / 0.01)
        ),
        "means": np.zeros((1, features)),
        "counts": np.array([len(old["fingerprints"])]),
        "gaps": np.ones(features),
        "reliance": np.zeros(features),
        "lacking_limit": 1.0,
    }


def _table(state: Content, settings: Content) -> tuple[Content, Content]:
    axes = {
        "names": state["features"],
        "annotations": state["annotations"],
        "block": state["block"],
    }
    settings["zero_missing"] = bool(re.search("intensity|ibaq|quantity", state["block"], re.I))
    same = ("scaling", "kept", "qc_levels", "normalizer", "marker_fill")
    return axes, {key: state[key] for key in same} | {
        "logarithm": {"scale": "log" if state["logged"] else "linear", "offset": state["offset"]},
        "dropped": {},
        "unit": None,
        "handling": {},
        "required": [state["features"][index] for index in state["kept"]],
    }


def _barcode(state: Content, settings: Content) -> tuple[Content, Content]:
    axes, table = _table(state, settings)
    drawing = {key: state[key] for key in ("order", "greys", "tints")}
    return axes, table | {"drawing": drawing | {"transposed": False, "scaling": None}}


def _gel(state: Content, settings: Content) -> tuple[Content, Content]:
    axes, table = _table(state, settings)
    return axes | {"reference": state["reference"]}, table


def _swath(state: Content, settings: Content) -> tuple[Content, Content]:
    scalings, (low, span) = state["scalings"], state["range"]
    axes = {"runs": state["axes"], "reference": state["reference"], "encoder": state["encoder"]}
    return axes, {key: scalings[key] for key in ("coarse", "vectors")} | {
        "scaling": scalings["peaks"],
        "levels": state["levels"],
        "span": {"mean": low, "scale": np.where(span > 0, span, np.inf).astype(np.float32)},
        "shares": np.ones(len(state["axes"]["peaks"])),
        "proteins": None,
    }


def _tma(state: Content, settings: Content) -> tuple[Content, Content]:
    axes = {
        "peaks": state["peaks"],
        "polarity": state["polarity"],
        "diameter": state["core_diameter"],
    }
    same = {key: state[key] for key in ("scaling", "floor", "pixel_scaling")}
    return axes, same | {"log": settings["log"], "unit": None}


_DATA = {"TableDataModule": _table, "BarcodeDataModule": _barcode, "GelDataModule": _gel,
         "SwathDataModule": _swath, "TMADataModule": _tma}  # fmt: skip


def _baseline(old: Content, data: str, folder: Path) -> Content:
    name, view = old["name"], "mean_spectrum" if data == "TMADataModule" else "values"
    view = {"coarse_image": name, "logistic_spatial": "values"}.get(name, view)
    return {
        "class": "Tuned",
        "saved": old["model"] | {
            "file": "xgboost.json" if name.endswith("xgboost") else "estimator.skops",
            "view": "encoder" if name.startswith("encoder_") else view,
            "loss": np.nan,
        },
    }  # fmt: skip


def _network(old: Content, folder: Path) -> Content:
    """The logits were a regression's plus a gate times the network's: a stack of the two."""
    name, arguments = _name(old["class"]), dict(old["options"])
    state = safetensors.torch.load_file(folder / "network.safetensors")
    gate, direct = float(state.pop("gate")), arguments.pop("direct", None)
    ridge = {key[7:]: state.pop(key).numpy() for key in list(state) if key.startswith("direct.")}
    for key in ("n_values", *(_ENCODER_KEYS if name == "EncoderHead" else ())):
        arguments.pop(key, None)
    if name == "MNet":
        arguments["centre"] = direct is not None
    before, after = _PREFIXES.get(name, ("", ""))
    state = {
        after + k.removeprefix(before) if k.startswith(before) else k: v for k, v in state.items()
    }
    if name == "BarcodeNet" and arguments["backbone"] == "alexnet" and arguments["grid"]:
        read = range(3 * arguments["stage"])  # the layers after those were kept, and never used
        state = {
            k: v for k, v in state.items() if "features" not in k or int(k.split(".")[3]) in read
        }
    if not any(weights.any() for weights in state.values()) or (
        ridge and not ridge["weight"].any()
    ):
        raise ValueError("its weights are all zero")
    network = {"class": "Network", "saved": {"model": name, "arguments": arguments, "state": state}}
    if not direct:
        return network
    regression: Content = {key: ridge.pop(key) for key in ("weight", "bias")}
    regression["radial"] = ridge if len(ridge["kept"]) else None
    members = {"network": network, "ridge": {"class": "Ridge", "saved": regression}}
    weights = {"network": gate, "ridge": 1.0}
    return {
        "class": "Stack",
        "saved": {"members": members, "weights": weights, "bias": np.zeros(1)},
    }
