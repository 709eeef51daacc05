"""Brings what an earlier release saved to today's format, in memory. Its files are not changed.

No other code knows a release: an old model leaves here as ordinary settings and weights.
"""

from pathlib import Path
from typing import Any

from mslight.study.migrate import about, estimators, readers, runs
from mslight.study.migrate.format_1 import from_format_1

Content = dict[str, Any]


def upgrade_model(content: Content, folder: Path) -> Content:
    """`content` is that of model.json in `folder`, with its arrays in place."""
    saved_as = content["format"]
    if saved_as == 1:
        content = from_format_1(content, folder)
    if saved_as <= 2:
        content = _measuring_from_format_2(content)
        recalibrated = estimators.is_recalibrated(content["estimator"])
        content["about"] = about.from_format_2(content["about"], recalibrated)
        content["estimator"] = estimators.from_format_2(content["estimator"], folder)
    return content


def upgrade_pretrained(content: Content) -> Content:
    """The fields of `Pretrained`, from the content of its model.json."""
    saved = content["pretrained"]
    if content["format"] <= 2:
        upgraded = _measuring_from_format_2(saved | {"settings": {}})
        saved = {key: upgraded[key] for key in saved}
        saved["fingerprints"] = about.fingerprints(saved["fingerprints"])
    return saved


def _measuring_from_format_2(content: Content) -> Content:
    """Changes `data`, `settings`, `axes` and `preprocessing`."""
    content = runs.from_format_2(readers.from_format_2(content))
    if content["data"] == "FusedDataModule":
        content |= {"data": "TableDataModule", "settings": content["settings"] | {"table": []}}
    return content
