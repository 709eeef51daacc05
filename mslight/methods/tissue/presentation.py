"""What a user is shown of sections: their regions, their segments and their maps."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from PIL import Image
from scipy import ndimage

from mslight.cohort import Cohort
from mslight.errors import counted
from mslight.figure import Picture
from mslight.io.files import atomic, write_csv
from mslight.methods.base import Maps, MapShares, NewSample, Portrait, Presentation, dark_on_white
from mslight.methods.imaging import maps
from mslight.methods.imaging.pictures import drift
from mslight.methods.imaging.slides import MAX_GRID_CELLS
from mslight.methods.imaging.study import slide_names
from mslight.methods.tissue import pictures as draw
from mslight.methods.tissue.measure import Section, Sections, TissueSettings, block_sums
from mslight.methods.tissue.section_sheet import REGION, SECTION
from mslight.methods.tissue.segments import segment
from mslight.progress import track
from mslight.targets import Classes
from mslight.transforms.intensities import plain_logs

SECTIONS_IN_REPORT = 4
MOST_SCORED = 300_000  # pixels; beyond that, every so many
MUCH_UNLIKE = 0.05  # share of a section


class TissuePresentation(Presentation[TissueSettings, Sections]):
    map_files = maps.FILES

    def measured_logs(self) -> np.ndarray:
        return plain_logs(self.measured.table)

    def describe(self) -> str:
        axes = self.measured.axes
        patches = (
            "Single pixels" if axes.patch == 1 else f"Means of {axes.patch} x {axes.patch} pixels"
        )
        return (
            f"{self.settings.describe(axes.peaks)} {patches} of tissue, a size fixed for the "
            "cohort, were the patches that models saw, log-transformed and standardised on the "
            f"training patients. A sample was a {'region' if axes.by_region else 'section'}. "
            "Baselines saw its mean spectrum, except those on pixels, whose patches voted."
        )

    def _rows(self, section: Section) -> pd.DataFrame:
        frame = self.measured.sheet.frame
        return frame[frame[SECTION] == section.name]

    def _section(self, section: Section, name: str) -> Picture:
        rows = self._rows(section).reindex(columns=[REGION, "label"], fill_value="")
        labels = {region: label or "no class" for region, label in rows.to_numpy() if region}
        classes = [*sorted(set(self.measured.sheet.text("label")) - {""}), "no class"]
        return draw.section(section, labels, classes, name)

    def _drift(self) -> list[Picture]:
        names = slide_names(list(self.measured.scans))
        return drift({names[path]: scan.drift for path, scan in self.measured.scans.items()})

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        some = list(self.measured.sections.values())[:SECTIONS_IN_REPORT]
        sections = [self._section(each, f"section_{n}") for n, each in enumerate(some, 1)]
        return [*sections, *self._drift()]

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        top, titles, images = list(importance["feature"][:5]), [], []
        peaks = pd.Index(self.measured.features["feature"]).get_indexer(top)
        firsts = cohort.frame.drop_duplicates(["group", "label"]).groupby("label").head(3)
        for row, label in firsts["label"].sort_values(kind="stable")[:9].items():
            patches, mask = self.measured.section(row).patches(), self.measured.masks[row]
            images.append(np.where(mask[..., None], patches[..., peaks], np.nan))
            titles.append(label)
        return [draw.ion_images(top, titles, images)]

    def portrait(self, sample: NewSample) -> Portrait | None:
        section = self.measured.section(sample.row)
        if section.name not in sample.located:
            total = np.asarray(section.patches()).sum(axis=2)
            return Portrait("The section's summed peaks.", image=dark_on_white(total))
        drawn, legend = (
            _map(section, sample.located[section.name], ""),
            maps.colours(sample.classes),
        )
        palette = np.array([*map(to_rgb, legend.values()), (1, 1, 1)])
        called = np.nan_to_num(drawn.image(drawn.called % len(legend)), nan=-1).astype(int)
        return Portrait("The class at each pixel.", image=palette[called], legend=legend)

    def export(self, folder: Path, rows: np.ndarray) -> None:
        measured, taken, tables = self.measured, set[str](), []
        peaks = measured.axes.peaks
        for section in track(measured.sections.values(), "Segmenting"):
            name = maps.file_name(section.name, taken)
            self._section(section, name).save(folder / "sections")
            _write_ion_image(section, folder / "ion_images" / f"{name}.png")
            tables.append(self._segments(section, name, folder / "segments"))
        for picture in self._drift():
            picture.save(folder)
        write_csv(pd.concat(tables), folder / "segments.csv")
        write_csv(peaks.frame(), folder / "peaks.csv")
        spectra = pd.DataFrame(measured.table, columns=peaks.labels)
        spectra.insert(0, "sample", measured.sheet.text("sample"))
        write_csv(spectra, folder / "mean_spectra.csv")

    def _segments(self, section: Section, name: str, folder: Path) -> pd.DataFrame:
        """Write the picture and the mask, and give the section's part of segments.csv."""
        peaks, covered = self.measured.axes.peaks, block_sums(section.tissue, section.side) > 0
        found = segment(section.patches(), covered, self.settings.segments)
        draw.segments(section, found, np.array(peaks.mz), name).save(folder)
        numbers = (section.enlarged(found.image) + 1) * section.tissue
        mask = np.zeros(section.scan.tissue.shape, np.uint8)
        mask[section.box] = numbers
        _save(mask, folder / "masks" / f"{name}.png")
        about = {
            "sample": section.name,
            "segment": np.arange(len(found.spectra)) + 1,
            "pixels": np.bincount(numbers.ravel())[1:],
            "leading_ions": ["; ".join(np.array(peaks.labels)[own]) for own in found.leading],
        }
        return pd.DataFrame(about).join(pd.DataFrame(found.spectra, columns=peaks.labels))

    def locate(self, rows: np.ndarray, predict_pixels: Callable[..., Any]) -> dict[str, Any]:
        """Whole sections, so that a map knows nothing of where the regions end."""
        located = {}
        for name in dict.fromkeys(self.text(SECTION, rows)):
            section = self.measured.sections[name]
            mask = section.patches_in()
            images = self.prepared.images([(section, mask)])
            median = self.preprocessing.standardise(section.median[None])
            if (parts := predict_pixels({"x": images, "median": median})) is not None:
                unlike = self.preprocessing.unlike(section)[mask]
                located[name] = {
                    "p": parts[images[..., -1] > 0].T,
                    "unlike": np.flatnonzero(unlike),
                }
        return located

    def shares(self, rows: np.ndarray, located: dict[str, Any]) -> np.ndarray:
        sections = map(self.measured.section, rows)
        return np.array([_shares(each, located[each.name], each.tissue) for each in sections])

    def share_examples(self, located: dict[str, Any], cohort: Cohort) -> MapShares | None:
        """Each section's regions without a lesion; and the whole section, if it has a lesion."""
        if not (self.measured.axes.by_region and cohort.target.has_classes):
            return None
        background, found = cohort.target.background(), []
        for name, own in cohort.frame.groupby(self.text(SECTION, cohort.labelled)):
            if name not in located:
                continue
            section, labels = self.measured.sections[name], cohort.labels[own.index]
            regions = self.text(REGION, own.index)
            for k in np.unique(labels):
                area = np.any([section.regions[each] for each in regions[labels == k]], axis=0)
                area = section.tissue if background.any() and not background[k] else area
                found.append((_shares(section, located[name], area), k, own["group"].iloc[0]))
        return MapShares(*map(np.array, zip(*found, strict=True)))

    def export_maps(
        self, folder: Path, calls: pd.DataFrame, located: dict[str, Any], target: Classes
    ) -> Maps:
        if not located:
            return Maps(notes=["There are no maps, since only the network calls single pixels."])
        calls, scored, unlike = calls.set_index("sample"), list[pd.DataFrame](), list[str]()
        sections = [each for name, each in self.measured.sections.items() if name in located]
        step = 1 + sum(int(each.tissue.sum()) for each in sections) // MOST_SCORED

        def each_map() -> Iterator[maps.PixelMap]:
            for section in track(sections, "Drawing maps"):
                title = (
                    section.name if self.measured.axes.by_region else _title(section.name, calls)
                )
                drawn = _map(section, located[section.name], title)
                if (share := (drawn.called < 0).mean()) >= MUCH_UNLIKE:
                    unlike.append(f"{section.name} {share:.0%}")
                for sample, region in self._rows(section)[["sample", REGION]].to_numpy():
                    own = drawn.probabilities[section.regions[region][section.tissue]][::step]
                    frame = pd.DataFrame(own, columns=target.names).add_prefix("p_")
                    scored.append(frame.assign(sample=sample))
                yield drawn

        pictures = maps.write_maps(folder, each_map(), target)
        notes = counted("Sections with tissue unlike the training pixels, not called", unlike)
        return Maps(pictures, notes, pd.concat(scored) if self.measured.sheet.has(REGION) else None)


def _shares(section: Section, located: dict[str, Any], area: np.ndarray) -> np.ndarray:
    """(class,) of an area (y, x) of the section, as shares.csv counts them."""
    called = _map(section, located, "").called[area[section.tissue]]
    return np.bincount(called[called >= 0], minlength=len(located["p"])) / max(len(called), 1)


def _title(name: str, calls: pd.DataFrame) -> str:
    if name not in calls.index or not (call := calls.loc[name, "predicted"]):
        return name
    return f"{name}, called {call} ({calls.loc[name, f'p_{call}']:.2f})"


def _map(section: Section, located: dict[str, Any], title: str) -> maps.PixelMap:
    """Probabilities are interpolated between patches. One at the rim takes its neighbour's."""
    mask, side = section.patches_in(), section.side
    number = np.cumsum(mask).reshape(mask.shape) - 1
    nearest = number[
        *ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
    ]
    y, x = np.nonzero(section.tissue)
    at = (np.array([y, x]) - (side - 1) / 2) / side
    layers = np.array(located["p"])[:, nearest]
    p = np.stack([ndimage.map_coordinates(each, at, order=1, mode="nearest") for each in layers], 1)
    unlike = np.isin(nearest[y // side, x // side], located["unlike"])
    return maps.PixelMap(
        section.name,
        title,
        np.c_[x, y] + section.origin,
        np.full(len(x), section.name, object),
        p,
        np.where(unlike, -1, p.argmax(1)),
        section.scan.pixel_size,
        section.to_image,
    )


def _write_ion_image(section: Section, path: Path) -> None:
    """The total ion count, a pixel for a pixel, in the grid that regions are drawn in."""
    scan = section.scan
    grey = (255 * scan.tic / (np.quantile(scan.tic[scan.measured], 0.99) or 1)).clip(0, 255)
    left, top = (scan.origin - 1).clip(0)
    if float(top + grey.shape[0]) * (left + grey.shape[1]) <= MAX_GRID_CELLS:
        _save(np.pad(grey.astype(np.uint8), ((top, 0), (left, 0))), path)


def _save(image: np.ndarray, path: Path) -> None:
    with atomic(path) as partial:
        Image.fromarray(image).save(partial)
