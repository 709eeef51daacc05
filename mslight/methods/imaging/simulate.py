"""What simulated imaging studies share: their peaks and their files."""

from pathlib import Path

import numpy as np
import pandas as pd
from pyimzml.ImzMLWriter import ImzMLWriter

from mslight.io.files import write_csv


def random_peaks(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Their m/z, and whether each is a matrix peak: the lightest quarter."""
    matrix = np.arange(count) < count // 4
    low = rng.choice(np.arange(500, 900, 2), matrix.sum(), replace=False)
    high = rng.choice(np.arange(900, 3000, 2), (~matrix).sum(), replace=False)
    return np.round(np.sort(np.r_[low, high]) * 1.00035 + rng.normal(0, 0.02, count), 3), matrix


def write_peaks(folder: Path, mz: np.ndarray, matrix: np.ndarray, planted: np.ndarray) -> None:
    """peaks.csv, and the planted ones as truth.csv."""
    role = np.where(matrix, "matrix", "analyte")
    write_csv(pd.DataFrame({"mz": mz, "role": role}), folder / "peaks.csv")
    names = [f"m/z {value:.4f}" for value in mz[planted]]
    write_csv(pd.DataFrame({"feature": names, "mz": mz[planted]}), folder / "truth.csv")


def write_slide(
    path: Path, xy: np.ndarray, mz: np.ndarray, spectra: np.ndarray, pixel_size: float | None = None
) -> None:
    """Centroid spectra (pixel, peak). `mz` is one axis for all, or one for each pixel."""
    mode = "continuous" if mz.ndim == 1 else "processed"
    with ImzMLWriter(str(path), mz_dtype=np.float32, mode=mode, polarity="positive") as writer:
        for position, axis, spectrum in zip(
            xy.tolist(), np.broadcast_to(mz, spectra.shape), spectra, strict=True
        ):
            writer.addSpectrum(axis, spectrum, tuple(position))
    if pixel_size:  # pyimzML has no way to state it
        term = (
            f'<cvParam cvRef="IMS" accession="IMS:1000046" name="pixel size" value="{pixel_size}" '
            'unitCvRef="UO" unitAccession="UO:0000017" unitName="micrometer"/></scanSettings>'
        )
        path.write_bytes(path.read_bytes().replace(b"</scanSettings>", term.encode(), 1))
