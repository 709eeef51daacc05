"""From format 2 to 3: how a model reads and prepares tables, spectra and slides.

Where the readers now give other values, an old model gets the settings that give the former ones.
"""

from typing import Any

Content = dict[str, Any]
# The flags that format 2 did not obey.
_LATER_FLAGS = [
    "SampleQC", "AssayQC", "RowCheck", "ColCheck", "Organism", "TargetFullName", "Master",
    "Confidence", "F.ExcludedFromQuantification", "Channel.Q.Value", "q_value", "Rej.", "IS",
    "Used", "Component Type",
]  # fmt: skip


def from_format_2(content: Content) -> Content:
    axes, fitted = content["axes"], content["preprocessing"]
    if not isinstance(axes, dict):  # of a user's own DataModule
        return content
    if content["data"] == "FusedDataModule":
        _tables(content["settings"], list(axes["tables"].values()), list(fitted["tables"].values()))
    elif "block" in axes and "logarithm" in fitted:
        _tables(content["settings"], [axes], [fitted])
    elif "treatment" in axes:
        axes["treatment"]["rounded_delay"] = True
    elif "by_region" in axes:
        content["settings"]["uneven_matrix"] = False
    elif "runs" in axes:
        content["settings"]["exception_peaks"] = False
    return content


def _tables(settings: Content, axes: list[Content], fitted: list[Content]) -> None:
    for each in axes:
        each.pop("format_1", None)
    settings["ignore_flags"] = _LATER_FLAGS
    # An offset shows that training took zeros for values, whatever today's layout says of them.
    if settings.get("zero_missing") is None and all(f["logarithm"]["offset"] for f in fitted):
        settings["zero_missing"] = False
