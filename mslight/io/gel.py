"""Gel scans as float images in which more protein is higher."""

from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps
from scipy import ndimage

from mslight.errors import InputError

MAX_PIXELS = 100_000_000
MIN_SIDE = 16
POLARITIES = (None, "dark", "bright")
_MD_FILE_TAG, _MD_SCALE = 33445, 33446  # Molecular Dynamics' tags, in Typhoon and Storm files
_SQUARE_ROOTS = 2


@dataclass
class Scan:
    image: np.ndarray  # float32 (y, x), in the file's grey levels
    polarity: str  # how the spots are stored: dark or bright
    bits: int
    saturated: float  # share of pixels at the scan's limit for protein
    lossy: bool = False


def read_gel(path: str | Path, polarity: str | None = None) -> np.ndarray:
    """Whether spots are stored `dark` or `bright` is judged from the image, unless given."""
    return read_scan(path, polarity).image


def read_scan(path: str | Path, polarity: str | None = None) -> Scan:
    if polarity not in POLARITIES:
        raise InputError("data.polarity is dark, bright or null.")
    try:
        with open(path, "rb") as file:
            start = file.read(2)
        pixels, signal = _read_tiff(path) if start in (b"II", b"MM") else (_read_other(path), None)
    except InputError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(
            f"{path} is not a whole TIFF, GEL, PNG, JPEG or GIF image ({error}). "
            "Copy or export it again."
        ) from None
    channels = np.atleast_3d(pixels)
    channels = channels[..., : 3 if channels.shape[2] > 2 else 1]  # without alpha
    image = channels.mean(axis=2, dtype=np.float32) if signal is None else signal
    if not np.isfinite(image).all() or image.min() == image.max():
        raise InputError(f"{path} is blank, or has pixels that are not numbers. Scan it again.")
    polarity = "bright" if signal is not None else polarity or _polarity(image)
    if polarity == "dark":
        whole = pixels.dtype.kind in "iu"
        image = np.float32(np.iinfo(pixels.dtype).max if whole else image.max()) - image
    limit = channels.min() if polarity == "dark" else channels.max()  # 12-bit scanners stop early
    clipped = (channels == limit).any(axis=2)
    share = float(clipped.mean()) if clipped.sum() > 4 else 0.0
    return Scan(image, polarity, 8 * pixels.itemsize, share, lossy=start == b"\xff\xd8")


def _check_size(path: str | Path, height: int, width: int) -> None:
    if height * width > MAX_PIXELS or min(height, width) < MIN_SIDE:
        raise InputError(
            f"{path} is {width} x {height} pixels. A scan has at least {MIN_SIDE} a side, and at "
            f"most {MAX_PIXELS // 10**6} million in all."
        )


def _read_tiff(path: str | Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The stored pixels, and for a .gel the signal that they encode."""
    with tifffile.TiffFile(path) as tiff:
        page, others = tiff.pages.first, tiff.pages[1:3]
        _check_size(path, page.imagelength, page.imagewidth)
        if any(p.shape == page.shape for p in others) or page.samplesperpixel > 4:
            raise InputError(f"{path} holds several images. Save each gel or dye as its own file.")
        pixels = page.asarray()  # as stored; a series would decode some .gel files already
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            high, low = np.divmod(page.colormap.T, 256)  # 8-bit colours are stored x 256 or x 257
            wide = low.any() and (low != high).any()
            pixels = (page.colormap.T if wide else high.astype(np.uint8))[pixels]
        for tags in (each.aspage().tags for each in [page, *others]):
            if _MD_FILE_TAG in tags:
                top, bottom = tags.valueof(_MD_SCALE, (1, 1))
                power = 2 if tags.valueof(_MD_FILE_TAG) == _SQUARE_ROOTS else 1
                return pixels, pixels.astype(np.float32) ** power * np.float32(top / bottom)
    return pixels, None


def _read_other(path: str | Path) -> np.ndarray:
    with Image.open(path, formats=["PNG", "JPEG", "GIF"]) as image:
        _check_size(path, image.height, image.width)
        if image.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
            return imagecodecs.png_decode(Path(path).read_bytes())
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def _polarity(image: np.ndarray) -> str:
    """By the sign of the round features. A histogram would be misled by a dark frame."""
    step = max(1, max(image.shape) // 500)
    small, vote = image[::step, ::step].astype(np.float64), 0.0
    for sigma in (2, 4):
        yy, xx, xy = (ndimage.gaussian_filter(small, sigma, o) for o in ((2, 0), (0, 2), (1, 1)))
        roundness = (sigma**2 * (np.abs(xx + yy) / 2 - np.hypot((xx - yy) / 2, xy))).clip(0)
        vote -= (np.sign(xx + yy) * roundness**2).sum()
    return "bright" if vote > 0 else "dark"
