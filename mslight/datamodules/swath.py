"""Raw LC-MS runs: encoded images for the network, and aligned peaks for the direct path."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cache import Arrays
from mslight.cohort import is_study
from mslight.datamodules.base import CohortDataModule
from mslight.datamodules.swath_runs import PROFILE, CachedRuns
from mslight.datamodules.table import TableDataModule
from mslight.errors import InputError
from mslight.evaluate.baselines import Baseline, Grid
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv
from mslight.io.sheet import Sheet
from mslight.methods.swath import pictures as draw
from mslight.methods.swath.axes import (
    RunAxes,
    check_alike,
    typical_run,
    usual_scheme,
)
from mslight.methods.swath.channels import Channel
from mslight.methods.swath.findings import merge_coeluting, run_notes, run_table
from mslight.methods.swath.images import check_image_settings
from mslight.methods.swath.peaks import PeakLevels, soft_scaling
from mslight.methods.swath.views import RunSummary
from mslight.methods.table.pictures import feature_strips, sample_map
from mslight.models.encoder import FrozenEncoder
from mslight.progress import track
from mslight.transforms.scaling import Scaling

_COSTS = [0.1, 1, 10, 100]
PAPER_HEADS: dict[str, Grid] = {
    "logistic": {"C": _COSTS},
    "svm": {"C": _COSTS, "kernel": ["linear", "poly", "rbf"]},
    "forest": {"n_estimators": [100, 500]},
    "xgboost": {"n_estimators": [100, 500]},
}


class SwathDataModule(CohortDataModule):
    """conf/data/swath.yaml and conf/model/encoder_head.yaml explain the arguments."""

    kind = "raw LC-MS runs"
    TRAINING_ONLY = (*CohortDataModule.TRAINING_ONLY, "jobs", "keep_images")

    axes: RunAxes
    reference: Arrays | None  # the typical run's profile, if runs are aligned to it
    peak_levels: PeakLevels

    def __init__(
        self,
        size: int | Sequence[int] = 512,
        mz_range: Sequence[float] = (0, 2000),
        reduce: str = "mean",
        levels: str = "all",
        scale: str = "log",
        align: bool = True,
        max_peaks: int = 100_000,
        keep_images: bool | None = None,
        jobs: int | None = None,
        table: str | Path | None = None,
        features: str | Sequence[str] | None = None,
        measure: str | None = None,
        samples_in: str | None = None,
        decimal: str | None = None,
        encoder: str = "resnet50",
        pretrained: bool = True,
        weights: str | Path | None = None,
        pooling: str = "grid",
        grid: Sequence[int] = (4, 16),
        stage: int = 2,
        pixels: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        shape = check_image_settings(size, mz_range, reduce, levels)
        if scale not in ("log", "raw") or max_peaks < 1 or (jobs is not None and jobs < 1):
            raise InputError(
                "data.scale is log or raw; data.max_peaks and data.jobs are 1 or more."
            )
        limits = [float(mz) for mz in mz_range]
        self.imaging = {"size": shape, "mz_range": limits, "reduce": reduce, "levels": levels}
        self.align, self.max_peaks = align, max_peaks
        self.keep_images, self.jobs = keep_images, jobs
        self.table = table
        self._table_options: dict[str, Any] = {
            "features": features,
            "measure": measure,
            "samples_in": samples_in,
            "decimal": decimal,
        }
        self._build = partial(
            FrozenEncoder, encoder, pooling=pooling, grid=grid, stage=stage, pixels=pixels
        )
        self.log_scale, self._weights = scale == "log", (pretrained, weights)
        self.encoder: FrozenEncoder | None = None
        self.proteins: TableDataModule | None = None
        self.restored = False

    # Measuring.

    def measure(self, sheet: Sheet) -> Sheet:
        sheet = self.needed(sheet)
        sheet.require("sample")
        self.runs = runs = CachedRuns(sheet.files(), self.imaging)
        if self.table and self.purpose == "train":
            self._read_table(sheet)
        if self.purpose != "prepare" and not self.restored:
            self.encoder = self._build(*self._weights, normalize=self.log_scale)
        runs.read(self.encoder, self.device, self.keep_images, self.jobs)
        rows, study = range(len(sheet)), np.flatnonzero(is_study(sheet))
        self.summaries = [RunSummary.of(runs.views(row, "summary")) for row in rows]
        scheme = (self.axes.channels, self.axes.modes) if self.restored else None
        check_alike(
            runs.files, self.summaries, scheme or usual_scheme(self.summaries), self.restored
        )
        usual = self.axes.time_range if self.restored else None
        self.notes += run_notes(sheet.text("sample"), self.summaries, usual)
        self.coarse = np.array([runs.views(row, "coarse")["coarse"].ravel() for row in rows])
        nothing = np.zeros((len(self.summaries[0].channels), 0), np.float32)
        self.vectors = np.array([runs.vectors(row) if self.encoder else nothing for row in rows])
        if self.restored:
            found = runs.measure_peaks(self.reference, self.axes.peaks)
            self.logs = self.peak_levels(found["areas"], self.axes.apex)
        else:
            found = self._fix_axes(study if len(study) else np.array(rows))
        self.shifts, self.areas = found["shifts"], found["areas"]
        return sheet

    def _fix_axes(self, study: np.ndarray) -> dict[str, np.ndarray]:
        self.typical = row = int(study[typical_run(self.coarse[study])])
        views, summary = self.runs.views(row, *PROFILE), self.summaries[row]
        found = self.runs.fix_peaks(row if self.align else None, study, self.max_peaks)
        self.reference = {name: found[name] for name in PROFILE} if self.align else None
        self.axes = RunAxes(
            *usual_scheme(self.summaries),
            time_range=summary.time_range,
            mz_range=self.imaging["mz_range"],  # type: ignore[arg-type]
            size=summary.size,
            shape=list(views["profile"].shape[1:]),
            peaks=found["peaks"],
        )
        return found

    def _read_table(self, sheet: Sheet) -> None:
        """Proteins or peptides, as a yardstick. QC and blank runs need not be in the table."""
        self.proteins = TableDataModule(
            samples=self.samples, columns=self.columns, table=self.table,
            normalize="quantile", coeluting=False, **self._table_options,
        )  # fmt: skip
        self.proteins.purpose = "prepare"
        self.proteins.measure(sheet.where(is_study(sheet)))
        self.notes += self.proteins.notes
        self._table_row = np.cumsum(is_study(sheet)) - 1

    # Fitting and serving.

    def fit(self, rows: np.ndarray) -> None:
        self.peak_levels = PeakLevels.fit(self.areas[rows], self.axes.apex)
        self.logs = self.peak_levels(self.areas, self.axes.apex)
        vectors = self.vectors[rows]
        self.low, self.span = vectors.min(axis=0), np.ptp(vectors, axis=0)
        training = {"peaks": self.logs[rows], "coarse": self.coarse[rows], "vectors": vectors}
        self.scalings = {name: soft_scaling(values) for name, values in training.items()}
        self._fitted, self._shares = rows, None
        if self.proteins:
            self.proteins.fit(self._table_row[rows])

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """(row, channel, width)."""
        return self.scalings["vectors"](self.vectors[rows])

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.scalings["peaks"](self.logs[rows])

    @property
    def shapes(self) -> dict[str, Any]:
        return super().shapes | ({"encoder": self.encoder.name} if self.encoder else {})

    def raw_values(self, rows: np.ndarray) -> np.ndarray:
        """No columns: a peak that parts the classes was measured, not copied from the sheet."""
        return np.empty((len(rows), 0))

    def features(self) -> pd.DataFrame:
        return self.axes.features

    def baselines(self) -> dict[str, Baseline]:
        def image(rows: np.ndarray) -> np.ndarray:
            return self.scalings["coarse"](self.coarse[rows])

        def min_max(rows: np.ndarray) -> np.ndarray:
            varies = self.span > 0
            scaled = self.vectors[rows][:, varies]
            scaled -= self.low[varies]  # in place, as a large cohort's vectors take a gigabyte
            return np.divide(scaled, self.span[varies], out=scaled)

        offered = super().baselines() | {"coarse_image": Baseline("logistic", image)}
        for method, grid in PAPER_HEADS.items():
            offered[f"encoder_{method}"] = Baseline(method, min_max, grid, folds=6, repeats=2)
        return offered

    def sheet_baselines(self) -> dict[str, Baseline]:
        """Adds the table's scores to every run that is given one."""
        offered = super().sheet_baselines()
        if proteins := self.proteins:
            for method in ("logistic", "svm", "forest", "xgboost"):
                view = lambda rows: proteins.values(self._table_row[rows])  # noqa: E731
                offered[f"table_{method}"] = Baseline(method, view, portable=False)
        return offered

    # Importance.

    def to_features(self, attribution: np.ndarray) -> np.ndarray:
        """A vector speaks for a whole window or grid cell. The peaks there share its attribution,
        by the square of their difference between the training classes."""
        assert self.encoder is not None
        grid = self.encoder.grid if self.encoder.pooling == "grid" else (1, 1)
        cell = self.axes.cells(*grid)
        if self._shares is None:
            values, labels = self.values(self._fitted), self.labels[self._fitted]
            effect = np.var([values[labels == k].mean(axis=0) for k in set(labels)], axis=0) + 1e-9
            self._shares = effect / np.bincount(cell, effect)[cell]
        cells = len(self.axes.channels) * grid[0] * grid[1]
        return attribution.reshape(len(attribution), cells, -1).sum(axis=2)[:, cell] * self._shares

    def arrange_importance(self, importance: pd.DataFrame) -> pd.DataFrame:
        rows = self.labelled
        return merge_coeluting(importance, self.axes, self.values(rows), self.labels[rows])

    # The saved model.

    def state(self) -> dict[str, Any]:
        assert self.encoder is not None
        return {
            "axes": asdict(self.axes),
            "encoder": self.encoder.state(),
            "reference": self.reference,
            "levels": asdict(self.peak_levels),
            "scalings": {name: asdict(scaling) for name, scaling in self.scalings.items()},
            "range": [self.low, self.span],
        }

    def restore(self, state: dict[str, Any]) -> None:
        channels = [Channel(*channel) for channel in state["axes"]["channels"]]
        self.axes = RunAxes(**state["axes"] | {"channels": channels})
        self.encoder = self._build(False, None, normalize=self.log_scale)
        self.encoder.restore(state["encoder"])
        self.reference, self.peak_levels = state["reference"], PeakLevels(**state["levels"])
        self.scalings = {name: Scaling(**found) for name, found in state["scalings"].items()}
        (self.low, self.span), self.restored = state["range"], True

    # The report, and mslight-prepare.

    def describe(self) -> str:
        peaks = self.axes.describe(self.align)
        if self.encoder is None:
            return peaks
        return (
            f"{peaks} Separately, the unaligned images passed, with "
            f"{'log' if self.log_scale else 'raw'} intensities, through {self.encoder.describe()}. "
            "What the network takes from these vectors is known only by window or grid cell, and "
            "was shared among the peaks there by how much they differ between classes. Baselines "
            "named encoder_ used the vectors, coarse_image the unaligned coarse log images, "
            f"{'table_ the logged and quantile-normalised table, ' if self.proteins else ''}"
            "and the others the values."
        )

    def _run_picture(self, row: int, name: str) -> Picture:
        sample, label = self.sheet.text("sample")[row], self.sheet.text("label")[row]
        title = f"{sample} ({label})" if label else sample
        return draw.run_images(self.runs.profile(row), self.summaries[row], self.axes, title, name)

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        labels = self.sheet.text("label")[rows]
        firsts = rows[np.unique(labels, return_index=True)[1][:3]]
        pictures = [self._run_picture(row, f"run_{n + 1}") for n, row in enumerate(firsts)]
        if self.align:
            pictures.append(draw.time_shifts(self.shifts[rows], labels, self.axes))
        return [*pictures, sample_map(self.values(rows), labels, self.sheet.text("batch")[rows])]

    def importance_pictures(self, importance: pd.DataFrame) -> list[Picture]:
        names, rows = list(importance["feature"][:8]), self.labelled
        columns = pd.Index(self.features()["feature"]).get_indexer(names)
        short = draw.short_names(importance[:8])
        return [
            draw.feature_map(importance[:20], self.runs.profile(self.typical), self.axes),
            feature_strips(self.values(rows)[:, columns], short, self.sheet.text("label")[rows]),
        ]

    def export(self, folder: Path) -> None:
        super().export(folder)
        samples = self.sheet.text("sample")
        names = [numbered_name(row, sample) for row, sample in enumerate(samples)]
        for row, name in enumerate(track(names, "Drawing runs")):
            self._run_picture(row, name).save(folder / "images")
        runs = run_table(self.summaries, self.shifts * self.axes.row_seconds)
        files = pd.DataFrame({"sample": samples, "picture": [f"images/{n}.png" for n in names]})
        write_csv(files.join(runs), folder / "runs.csv")
        channels = [{"channel": str(c), **c._asdict()} for c in self.axes.channels]
        write_csv(pd.DataFrame(channels), folder / "channels.csv")
        write_csv(self.features(), folder / "features.csv")
