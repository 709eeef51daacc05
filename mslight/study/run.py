"""A finished training run, as Python and notebooks see it."""

import html
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mslight.io.files import read_csv
from mslight.study.output import FINISHED

if TYPE_CHECKING:
    from mslight.study.saved import SavedModel

TEXT_COLUMNS = ("model", "sample", "patient", "label", "predicted", "part", "feature", "status",
                "reason", "candidates")  # fmt: skip


@dataclass
class Run:
    """What `mslight.train` returns. `Run(folder)` opens an earlier one.

    Args:
        output: The run's folder.
    """

    output: Path

    def __post_init__(self) -> None:
        self.output = Path(self.output)

    @property
    def metrics(self) -> dict[str, Any]:
        """metrics.json."""
        return json.loads((self.output / FINISHED).read_text(encoding="utf-8"))

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each model: its headline score with its interval, and the other metrics."""
        rows = {}
        for model, metrics in self.metrics["models"].items():
            headline, interval = next(iter(metrics.items()))
            values = {name: each["value"] for name, each in metrics.items()}
            rows[model] = {
                headline: None,
                "low": interval["low"],
                "high": interval["high"],
            } | values
        return pd.DataFrame.from_dict(rows, "index", float).rename_axis("model")

    @property
    def predictions(self) -> pd.DataFrame:
        """predictions.csv: each model's predictions for held-out samples."""
        has_classes = self.metrics.get("target", "classification") == "classification"
        text = tuple(name for name in TEXT_COLUMNS if has_classes or name != "predicted")
        return read_csv(self.output / "predictions.csv", text)

    @property
    def splits(self) -> pd.DataFrame:
        """splits.csv."""
        return read_csv(self.output / "splits.csv", TEXT_COLUMNS)

    @property
    def importance(self) -> pd.DataFrame:
        """importance.csv."""
        return read_csv(self.output / "importance.csv", TEXT_COLUMNS)

    def load_model(self, trust: tuple[str, ...] = ()) -> "SavedModel":
        """The saved model. `trust` names classes of your own that it may use."""
        from mslight.study.saved import load_model

        return load_model(self.output / "model", trust)

    def _repr_html_(self) -> str:
        table = self.scores.iloc[:, :5].to_html(float_format="{:.3f}".format)
        if not (report := self.output / "report.html").exists():
            return table
        # In a frame of its own, so that the page's styles stay out of the notebook.
        page = html.escape(report.read_text(encoding="utf-8"))
        style = "width: 100%; height: 44rem; border: 0"
        return f'{table}<iframe sandbox srcdoc="{page}" style="{style}"></iframe>'
