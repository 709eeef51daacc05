"""Gel scans as float images in which more protein is higher."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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
_ORIENTATION = 274
MAX_PAGES = 16  # among which the scan is sought


@dataclass
class Scan:
    image: np.ndarray  # float32 (y, x), in the file's grey levels
    polarity: str  # how the spots look in a viewer: dark or bright
    bits: int
    saturated: float  # share of pixels at the scan's limit for protein
    lossy: bool = False


class _Stored(NamedTuple):
    pixels: np.ndarray  # (y, x) or (y, x, channel), the right way up
    signal: np.ndarray | None = None  # what the pixels of a .gel encode
    white_is_zero: bool = False


def read_gel(path: str | Path, polarity: str | None = None) -> np.ndarray:
    """Whether spots look `dark` or `bright` is judged from the image, unless given."""
    return read_scan(path, polarity).image


def read_scan(path: str | Path, polarity: str | None = None) -> Scan:
    if polarity not in POLARITIES:
        raise InputError("data.polarity is dark, bright or null.")
    try:
        with open(path, "rb") as file:
            start = file.read(2)
        is_tiff = start in (b"II", b"MM")
        pixels, signal, white_is_zero = _read_tiff(path) if is_tiff else _Stored(_read_other(path))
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
    if signal is not None:
        protein_is_low = False
    elif polarity:
        protein_is_low = (polarity == "dark") != white_is_zero
    else:
        protein_is_low = _polarity(image) == "dark"
    if protein_is_low:
        whole = pixels.dtype.kind in "iu"
        image = np.float32(np.iinfo(pixels.dtype).max if whole else image.max()) - image
    limit = channels.min() if protein_is_low else channels.max()  # 12-bit scanners stop early
    clipped = (channels == limit).any(axis=2)
    share = float(clipped.mean()) if clipped.sum() > 4 else 0.0
    polarity = "dark" if protein_is_low != white_is_zero else "bright"
    return Scan(image, polarity, 8 * pixels.itemsize, share, lossy=start == b"\xff\xd8")


def _check_size(path: str | Path, height: int, width: int) -> None:
    if height * width > MAX_PIXELS or min(height, width) < MIN_SIDE:
        raise InputError(
            f"{path} is {width} x {height} pixels. A scan has at least {MIN_SIDE} a side, and at "
            f"most {MAX_PIXELS // 10**6} million in all."
        )


def _read_tiff(path: str | Path) -> _Stored:
    with tifffile.TiffFile(path) as tiff:
        pages = [page.aspage() for page in tiff.pages[:MAX_PAGES]]
        pages += [page.aspage() for page in (pages[0].pages or [])[:MAX_PAGES]]  # SubIFDs
        # Thumbnails may come first, and need not say what they are.
        page = max(pages, key=lambda page: page.imagelength * page.imagewidth)
        _check_size(path, page.imagelength, page.imagewidth)
        dyes = sum(other.shape == page.shape for other in pages)
        if (
            dyes > 1
            or page.samplesperpixel - len(page.extrasamples) > 4
            or page.samplesperpixel > 5
        ):
            raise InputError(f"{path} holds several images. Save each gel or dye as its own file.")
        pixels = page.asarray()  # as stored; a series would decode some .gel files already
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        pixels = _upright(_grey_or_rgb(pixels, page), page.tags.valueof(_ORIENTATION, 1))
        for tags in (each.tags for each in pages):
            if _MD_FILE_TAG in tags:
                top, bottom = tags.valueof(_MD_SCALE, (1, 1))
                power = 2 if tags.valueof(_MD_FILE_TAG) == _SQUARE_ROOTS else 1
                return _Stored(
                    pixels, pixels.astype(np.float32) ** power * np.float32(top / bottom)
                )
        return _Stored(pixels, None, page.photometric == tifffile.PHOTOMETRIC.MINISWHITE)


def _grey_or_rgb(pixels: np.ndarray, page: Any) -> np.ndarray:
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        high, low = np.divmod(page.colormap.T, 256)  # 8-bit colours are stored x 256 or x 257
        wide = low.any() and (low != high).any()
        return (page.colormap.T if wide else high.astype(np.uint8))[pixels]
    if page.photometric == tifffile.PHOTOMETRIC.SEPARATED:  # CMYK: each ink holds back its light
        full = np.iinfo(pixels.dtype).max
        light = (full - pixels[..., :3]) * (1 - pixels[..., 3:4] / np.float32(full))
        return light.round().astype(pixels.dtype)
    return pixels


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """From 5 on, the stored rows are the picture's columns."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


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
