"""2D gels, from scans or from a spot table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.datamodules.table import TableDataModule
from mslight.errors import InputError, listing
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv
from mslight.io.gel import read_gel
from mslight.io.sheet import Sheet
from mslight.io.table import Table
from mslight.methods.gel import pictures as draw
from mslight.methods.gel.alignment import MIN_SCORE
from mslight.methods.gel.reference import MEASURES, Reference, choose_reference, gel_table
from mslight.progress import track

SATURATED = 0.001  # share of pixels from which a gel is named


class GelDataModule(TableDataModule):
    """Inputs are standardised spot vectors (row, spot). conf/data/gel.yaml has the keys."""

    TRAINING_ONLY = (*TableDataModule.TRAINING_ONLY, "polarity", "min_alignment")

    def __init__(
        self,
        reference: object = None,
        spot_measure: str = "relative_volume",
        polarity: str | None = None,
        min_alignment: float = MIN_SCORE,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if spot_measure not in MEASURES:
            raise InputError(f"data.spot_measure is one of {listing(MEASURES)}.")
        self.wanted_reference, self.spot_measure = reference, spot_measure
        self.polarity, self.min_alignment = polarity, min_alignment
        self.reference: Reference | None = None
        self.gels: list[dict[str, np.ndarray]] = []

    def read_files(self, sheet: Sheet) -> Table:
        if self.restored and self.reference is None:
            return super().read_files(sheet)
        if "file" not in sheet.frame:
            raise InputError("Give data.table=FILE, or name a scan in the sheet's file column.")
        files, samples, self.stated_logged = sheet.files(), sheet.text("sample"), False
        self.kind = "2D gel scans"
        self.reference = reference = self.reference or self._choose_reference(files, samples)
        self.gels = reference.measure(files, self.polarity, self.min_alignment)
        groups = self.annotations if self.restored else reference.group_spots(self.gels)
        values = [reference.spot_values(gel, groups, self.spot_measure) for gel in self.gels]
        return Table(pd.DataFrame(values, samples, groups.index), groups, self._scan_notes(sheet))

    def _choose_reference(self, files: list[Path], samples: np.ndarray) -> Reference:
        wanted, rows = self.wanted_reference, np.arange(len(files))
        if wanted is not None:
            rows = rows[(samples == str(wanted)) | [file.name == wanted for file in files]]
        if not len(rows):
            raise InputError(
                f"data.reference={wanted} is none of the samples {listing(samples)}. Quote an id "
                "to keep its spelling, as in \"data.reference='007'\"."
            )
        best, size = choose_reference([files[row] for row in rows], self.polarity)
        self.reference_row = int(rows[best])
        self.notes.append(f"The reference gel is {samples[self.reference_row]}.")
        return Reference(read_gel(files[self.reference_row], self.polarity), size).averaged(
            files, self.polarity
        )

    def _scan_notes(self, sheet: Sheet) -> list[str]:
        scans, notes = gel_table(self.gels).set_axis(sheet.text("sample")), []
        if len(saturated := scans["saturated"][scans["saturated"] > SATURATED]):
            shares = listing(f"{name} ({share:.1%})" for name, share in saturated.items())
            notes.append(f"Saturated pixels, so the strongest spots read too low: {shares}.")
        if len(lossy := scans.index[scans["lossy"]]):
            notes.append(f"Saved as JPEG, which distorts spot volumes: {listing(lossy)}.")
        zoom = 2 ** np.log2(scans["width"] / scans["width"].median()).round()
        kinds = (
            scans["bits"].astype(str) + "-bit " + scans["polarity"] + zoom.map(" at {:g}x".format)
        )
        if kinds.nunique() > 1:
            counts = kinds.groupby([sheet.text("label"), kinds]).size()
            found = listing(
                f"{kind} ({n} {label or 'unlabelled'})" for (label, kind), n in counts.items()
            )
            notes.append(f"The scans differ in kind, which must not follow the class: {found}.")
        return notes

    def state(self) -> dict[str, Any]:
        return super().state() | {"reference": self.reference and asdict(self.reference)}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.reference = Reference(**state["reference"]) if state["reference"] else None

    def describe(self) -> str:
        scans = (
            "Spots were detected on each gel, placed on a reference gel by a smooth warp, matched, "
            f"and measured by {self.spot_measure.replace('_', ' ')}. The reference and the list "
            "of spots were fixed once for the cohort, without labels. "
        )
        return scans * bool(self.gels) + super().describe()

    def _overlay(self, row: int, name: str) -> Picture:
        assert self.reference is not None
        sample = self.sheet.text("sample")[row]
        return draw.overlay(self.gels[row], self.reference.preview, sample, name)

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        pictures, samples = super().pictures(rows), self.sheet.text("sample")[rows]
        if len(rows) > 2:
            pictures.append(draw.dendrogram(self.values(rows), samples, self._class_names(rows)))
        if self.gels:
            worst = min(rows, key=lambda row: self.gels[row]["alignment"])
            pictures.insert(0, self._overlay(worst, "least_aligned"))
            pictures[0].caption = f"The gel that aligns least well. {pictures[0].caption}"
        return pictures

    def importance_pictures(self, importance: pd.DataFrame) -> list[Picture]:
        pictures = super().importance_pictures(importance)
        if {"x", "y"} <= set(importance):
            pictures.insert(
                0, draw.spot_map(importance, self.reference.image if self.reference else None)
            )
        return pictures

    def export(self, folder: Path) -> None:
        super().export(folder)
        if not self.gels:
            return
        samples = self.sheet.text("sample")
        values = pd.DataFrame(self.raw.T, self.annotations.index, samples)
        spots = pd.concat([self.annotations, values], axis=1).rename_axis("spot").reset_index()
        write_csv(spots, folder / "spots.csv")
        names = [numbered_name(row, sample) for row, sample in enumerate(samples)]
        for row, name in enumerate(track(names, "Drawing gels")):
            self._overlay(row, name).save(folder / "overlays")
        about = pd.DataFrame({"sample": samples, "overlay": [f"overlays/{n}.png" for n in names]})
        about["reference"] = about.index == self.reference_row
        write_csv(about.join(gel_table(self.gels)), folder / "gels.csv")
