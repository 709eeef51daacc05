"""The parts of a method, each with the plainest behaviour. docs/extending.md walks through them.

Settings -> measure -> Measurements -> Preprocessing -> Prepared -> Presentation
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import InstanceOf, NonNegativeInt, PositiveFloat, PositiveInt

from mslight.cohort import Cohort, Measurements, is_study
from mslight.figure import Picture
from mslight.io.memory import Frame
from mslight.io.sheet import Sheet
from mslight.methods.library import short_titles
from mslight.methods.pictures import feature_strips, sample_map
from mslight.targets import Classes, Kind, Target
from mslight.transforms.intensities import Logarithm
from mslight.transforms.scaling import Scaling, chunks

View = Callable[[np.ndarray], np.ndarray]  # from rows to a matrix (row, column)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The `data` keys that every method has.

    Args:
        samples: The sample sheet.
        columns: Your own header for a role, such as `{"label": "Diagnosis"}`.
            `{"patient": "sample"}` says that every sample is another person.
        target: What is predicted: the sheet's `label`, its `value`, or its `time` and `event`.
        classes: Use only these.
        positive: The class that leads the report.
        markers: Numeric columns of the sheet. Each is also scored alone.
        covariates: Columns such as sex or age: scores by subgroup, and a baseline on them alone.
        library: Compounds or spectra that name the features. It changes no score.
        library_ppm: How far an m/z may be from the library's; by default, judged from the data.
        batch_size: Samples in a batch, for each process.
        num_workers: Processes that load batches.
    """

    # Keys that describe the training files or the training run, not next month's.
    training_only: ClassVar[tuple[str, ...]] = (
        "target", "classes", "positive", "covariates", "num_workers",
    )  # fmt: skip

    samples: Path | InstanceOf[Frame] | InstanceOf[Sheet]
    columns: dict[str, str | None] | None = None
    target: Kind = "classification"
    classes: Sequence[object] | None = None
    positive: object = None
    markers: Sequence[str] = ()
    covariates: Sequence[str] = ()
    library: Path | None = None
    library_ppm: PositiveFloat | None = None
    batch_size: PositiveInt = 32
    num_workers: NonNegativeInt = 0


# A method's own kinds, which its parts name, so that mypy holds them to each other.
S = TypeVar("S", bound=Settings)
M = TypeVar("M", bound=Measurements)


@dataclass(frozen=True)
class Context:
    """What a sheet is measured for.

    Args:
        purpose: The command.
        target: What is predicted. `prepare` and `pretrain` have none.
        axes: A saved or pretrained model's, which the samples must be measured on.
        output: Where a picture that explains an error may go.
        device: For a method that runs a network as it measures.
        precision: Lightning's name for the precision to run it in.
    """

    purpose: Literal["train", "pretrain", "prepare", "predict"] = "train"
    target: Target = field(default_factory=lambda: Classes([], ""))
    axes: Any = None
    output: Path | None = None
    device: str = "cpu"
    precision: str = "32-true"

    def needed(self, sheet: Sheet) -> Sheet:
        """The rows worth measuring: training skips study samples without an outcome."""
        if self.purpose == "train":
            sheet = sheet.where(~is_study(sheet) | (self.target.labels(sheet) >= 0))
        sheet.require("sample")
        return sheet


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A cohort's measurements after one fold's preprocessing.

    Args:
        values: Standardised float32 (row, feature). Baselines, checks and importance use them.
        missing: (row, feature), which of them were filled in; None if none can be.
        mixed: (row,) the samples that may hold several classes, though the model learnt from pure
            ones, as a whole section does after training on regions.
        notes: For the terminal and the report.
    """

    # Whether hiding a column of `values` hides that feature from the network.
    inputs_follow_values: ClassVar[bool] = True

    values: np.ndarray
    missing: np.ndarray | None = None
    mixed: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """What the network sees, float32 (row, ...). It may read from the cache."""
        return self.values[rows]

    def extras(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Further entries of a batch, standardised, for a model that names them in `EXTRAS`."""
        return {}

    def origin(self, rows: np.ndarray) -> np.ndarray:
        """The input that attributions start from, given some training rows. A model keeps it."""
        return np.array(sum(self.inputs(part).sum(0) for part in chunks(rows)) / len(rows))

    def views(self) -> dict[str, View]:
        """What classical estimators may see, by the name in their config."""
        return {"values": self.values.__getitem__}

    def feature_sets(self) -> np.ndarray:
        """Masks (set, feature) of the features that are worth trying on their own."""
        return np.ones((1, self.values.shape[1]), bool)

    def sources(self) -> dict[str, np.ndarray]:
        """Where features come from several tables: a mask of each one's, by its name."""
        return {}

    def to_features(self, x: np.ndarray, **extras: np.ndarray) -> np.ndarray:
        """Sum attributions that are shaped like `inputs` and `extras` into (row, feature)."""
        return x.reshape(len(x), -1)

    def only(self, features: np.ndarray) -> Self:
        """With all features hidden but those of a mask."""
        return replace(self, values=self.values * features)

    def gaps(self, rows: np.ndarray) -> np.ndarray:
        shape = (len(rows), self.values.shape[1])
        return np.broadcast_to(False, shape) if self.missing is None else self.missing[rows]


@dataclass(frozen=True)
class Preprocessing(Generic[S, M]):
    """What a fold learns before its model. The fields are what a saved model keeps.

    Args:
        scaling: Standardises each feature.
    """

    scaling: Scaling

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: S) -> Self:
        """Learn from these rows alone."""
        return cls(Scaling.fit(cohort.measured.table[rows]))

    def __call__(self, measured: M) -> Prepared:
        """Treat each sample on its own."""
        return Prepared(values=self.scaling(measured.table), missing=np.isnan(measured.table))

    def for_training(self, prepared: Any, cohort: Cohort, rows: np.ndarray) -> Prepared:
        """With what is done to these training rows alone, and never to a tested or new sample."""
        return prepared

    def check(self, measured: M) -> None:
        """Refuse new samples that a saved model cannot take."""


@dataclass(frozen=True)
class Maps:
    """What `Presentation.export_maps` adds to the report.

    Args:
        pictures: A few of the maps.
        notes: For the terminal and the report.
        pixels: `sample, p_<class>...` for pixels that bear their sample's label. They are scored.
    """

    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pixels: pd.DataFrame | None = None


@dataclass(frozen=True)
class MapShares:
    """How much of some areas' maps was called each class.

    Args:
        shares: (area, class).
        labels: (area,) each one's true class.
        patients: (area,) a number for each one's patient.
    """

    shares: np.ndarray
    labels: np.ndarray
    patients: np.ndarray


@dataclass(frozen=True)
class NewSample:
    """What is known of a new sample when it is drawn for its patient's page.

    Args:
        row: Its place in the sheet.
        likeliest: The name of its likeliest class, or stratum.
        usual: (feature,) that class's mean z-scores in training.
        leading: The columns of the features that the page lists, in that order.
        classes: All their names.
        located: What `Presentation.locate` gave.
    """

    row: int
    likeliest: str
    usual: np.ndarray
    leading: np.ndarray
    classes: list[str]
    located: dict[str, Any]


@dataclass(frozen=True)
class Portrait:
    """One new sample, as plain numbers that a page draws quickly. It has a `trace` or an `image`.

    Args:
        caption: Says what is shown.
        trace: (point, 2) m/z and intensity.
        mirrored: (peak, 2) the same for peaks that are drawn beneath it.
        image: (y, x, 3) from 0 to 1.
        marks: (mark, 2) x and y, to be numbered: m/z on a trace, or shares of an image's sides.
        legend: The colours of an image, by name.
    """

    caption: str
    trace: np.ndarray | None = None
    mirrored: np.ndarray | None = None
    image: np.ndarray | None = None
    marks: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    legend: dict[str, str] = field(default_factory=dict)


def dark_on_white(image: np.ndarray) -> np.ndarray:
    """Intensities (y, x) as a `Portrait.image`."""
    low, high = np.quantile(image, [0.01, 0.999])
    return np.dstack([1 - ((image - low) / (high - low or 1)).clip(0, 1)] * 3)


@dataclass(frozen=True)
class Presentation(Generic[S, M]):
    """A method's words, pictures and files, once it is fitted to the whole cohort.

    Args:
        settings, measured, preprocessing, prepared: The method's own kind of each.
    """

    map_files: ClassVar[tuple[str, ...]] = ()  # what `export_maps` writes

    settings: S
    measured: M
    preprocessing: Any
    prepared: Any

    def text(self, role: str, rows: np.ndarray) -> np.ndarray:
        return self.measured.sheet.text(role)[rows]

    def who(self, rows: np.ndarray) -> pd.DataFrame:
        """What pictures and their CSV files say of each row."""
        roles = ("sample", "patient", "label", "batch")
        return pd.DataFrame({role: self.text(role, rows) for role in roles})

    def measured_logs(self) -> np.ndarray:
        """(row, feature) log2 intensities before normalising; NaN where nothing was detected.

        Features that are no intensities come last in the table, and may be left off.
        """
        table = self.measured.table
        return Logarithm.fit(table, None).measured(table)

    def logs(self) -> np.ndarray:
        """The same after normalising, with nothing filled in. Statistics and quality use them."""
        return self.measured_logs()

    def peak_counts(self) -> np.ndarray | None:
        """(row,) each sample's own peaks, where every sample has a value for every feature."""
        return None

    def describe(self) -> str:
        """Sentences for the report's methods, which name any axis fixed for the whole cohort."""
        return "Values were standardised."

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        """A few pictures of the inputs."""
        return [sample_map(self.prepared.values[rows], self.who(rows))]

    def arrange(self, importance: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        """importance.csv as the user should read it, such as with related features merged."""
        return importance

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        """Where the important features lie."""
        return [self.strips(importance, cohort, short_titles(importance[:8], 30))]

    def strips(self, importance: pd.DataFrame, cohort: Cohort, titles: list[str]) -> Picture:
        columns = pd.Index(self.measured.features["feature"]).get_indexer(importance["feature"][:8])
        rows = cohort.labelled
        logs = pd.DataFrame(self.logs()[rows]).reindex(columns=columns)
        values, gaps = (
            self.prepared.values[np.ix_(rows, columns)],
            self.prepared.gaps(rows)[:, columns],
        )
        # Folds may have used a feature that the whole cohort's filters drop.
        dropped = ~values.any(axis=0)
        values = np.where(dropped, ((logs - logs.mean()) / logs.std()).fillna(0), values)
        gaps = np.where(dropped, logs.isna(), gaps)
        named = pd.DataFrame(values, columns=importance["feature"][:8])
        return feature_strips(named, gaps, titles, self.who(rows))

    def export(self, folder: Path, rows: np.ndarray) -> None:
        """Write what `mslight-prepare` gives."""
        for picture in self.pictures(rows):
            picture.save(folder)

    def export_features(self, folder: Path, importance: pd.DataFrame) -> None:
        """Write what belongs beside importance.csv, such as the leading features' spectra."""

    def portrait(self, sample: NewSample) -> Portrait | None:
        """The measurement itself, if there is more to see than its features' values."""
        return None

    def export_calls(self, folder: Path, calls: pd.DataFrame) -> None:
        """Write what belongs beside `mslight-predict`'s calls, such as where samples were found."""

    def locate(self, rows: np.ndarray, predict_pixels: Callable[..., Any]) -> dict[str, Any]:
        """What `export_maps` needs of a model that never saw `rows`: JSON types or arrays, by name.

        `predict_pixels` is the estimator's, and takes a batch's inputs by name.
        """
        return {}

    def shares(self, rows: np.ndarray, located: dict[str, Any]) -> np.ndarray:
        """(row, class), for rows that are `Prepared.mixed`: the share that is called each class."""
        raise NotImplementedError

    def share_examples(self, located: dict[str, Any], cohort: Cohort) -> MapShares | None:
        """If new samples may be mixed: the held-out maps that show which share matters."""
        return None

    def export_maps(
        self, folder: Path, calls: pd.DataFrame, located: dict[str, Any], target: Classes
    ) -> Maps:
        """Show where the calls lie: held-out ones after training, or those of new samples."""
        return Maps()
