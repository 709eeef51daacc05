import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from mslight import InputError, read_gel
from mslight.io.gel import read_scan
from mslight.methods.gel.simulate import draw_gel


def protein(top, seed=0):
    image = draw_gel(np.random.default_rng(seed), 96, 15)[0][:80]
    return (top * image / image.max()).round().astype(np.uint8 if top < 256 else np.uint16)


def colour(pixels):
    return np.dstack([pixels] * 3)


WRITERS = {
    "tiff": tifffile.imwrite,
    "lzw": lambda path, pixels: tifffile.imwrite(path, pixels, compression="lzw", byteorder=">"),
    "white_is_zero": lambda path, pixels: tifffile.imwrite(path, pixels, photometric="miniswhite"),
    "colour_tiff": lambda path, pixels: tifffile.imwrite(path, colour(pixels)),
    "planes": lambda path, pixels: tifffile.imwrite(
        path, np.array([pixels] * 3), photometric="rgb", planarconfig="separate"
    ),
    "png": lambda path, pixels: Image.fromarray(pixels).save(path, "png"),
    "colour_png": lambda path, pixels: path.write_bytes(imagecodecs.png_encode(colour(pixels))),
}


@given(
    st.sampled_from(list(WRITERS)), st.sampled_from([255, 65535]), st.booleans(), st.integers(0, 99)
)
def test_every_format_gives_the_protein_back_exactly(writer, top, dark, seed):
    signal = protein(top, seed)
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[writer](Path(folder, "scan"), top - signal if dark else signal)
        np.testing.assert_array_equal(read_gel(Path(folder, "scan")), signal)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_a_palette_is_looked_up(tmp_path, suffix):
    signal, greys = protein(255), np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(greys.argsort()[255 - signal].astype(np.uint8))
    image.putpalette(greys.repeat(3).tobytes())
    image.save(tmp_path / f"scan.{suffix}")
    np.testing.assert_array_equal(read_gel(tmp_path / f"scan.{suffix}"), signal)


@pytest.mark.parametrize("code, power", [(2, 2), (128, 1)])
def test_typhoon_files_are_decoded_once(tmp_path, code, power):
    stored, tags = protein(65535), [(33445, "I", 1, code), (33446, "2I", 1, (1, 21025))]
    tifffile.imwrite(tmp_path / "scan.gel", stored, photometric="miniswhite", extratags=tags)
    expected = stored.astype(float) ** power / 21025
    np.testing.assert_allclose(read_gel(tmp_path / "scan.gel"), expected, rtol=1e-6)


@pytest.mark.parametrize("top", [255, 65535])
@pytest.mark.parametrize("polarity", ["dark", None])
def test_dark_spots_are_high_numbers_where_white_is_zero(tmp_path, top, polarity):
    tifffile.imwrite(tmp_path / "scan.tif", protein(top), photometric="miniswhite")
    scan = read_scan(tmp_path / "scan.tif", polarity)
    assert scan.polarity == "dark"
    np.testing.assert_array_equal(scan.image, protein(top))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_a_photograph(tmp_path, orientation):
    tifffile.imwrite(tmp_path / "scan.tif", protein(255), extratags=[(274, "H", 1, orientation)])
    picture = Image.fromarray(protein(255))
    picture.getexif()[274] = orientation
    np.testing.assert_array_equal(read_gel(tmp_path / "scan.tif"), ImageOps.exif_transpose(picture))


@pytest.mark.parametrize("thumbnail", [{"subfiletype": 1}, {}, {"subfiletype": 1, "subifds": 1}])
@pytest.mark.parametrize("step", [2, 8])
def test_a_leading_thumbnail_is_passed_over(tmp_path, thumbnail, step):
    with tifffile.TiffWriter(tmp_path / "scan.tif") as tiff:
        tiff.write(colour(protein(255)[::step, ::step]), **thumbnail)
        tiff.write(protein(65535))
    np.testing.assert_array_equal(read_gel(tmp_path / "scan.tif"), protein(65535))


@pytest.mark.parametrize("inks", [(0, 0, 0, 1), (1, 1, 1, 0), (0.9, 0.6, 0, 0.5)])
def test_cmyk_is_read_as_pillow_shows_it(tmp_path, inks):
    pixels = (protein(255)[..., None] * inks).astype(np.uint8)
    tifffile.imwrite(tmp_path / "scan.tif", pixels, photometric="separated")
    with Image.open(tmp_path / "scan.tif") as picture:
        expected = 255 - np.mean(picture.convert("RGB"), axis=2)
    np.testing.assert_allclose(read_gel(tmp_path / "scan.tif"), expected, atol=1)


def test_saturation_and_jpeg_are_reported(tmp_path):
    clipped = protein(9000).clip(max=4095)
    tifffile.imwrite(tmp_path / "scan.tif", clipped)
    assert read_scan(tmp_path / "scan.tif").saturated == (clipped == 4095).mean() > 0
    Image.fromarray(protein(255)).save(tmp_path / "scan.jpg")
    assert read_scan(tmp_path / "scan.jpg").lossy


@pytest.mark.parametrize("writer", ["tiff", "lzw", "png"])
def test_a_cut_file_is_refused(tmp_path, writer):
    WRITERS[writer](path := tmp_path / "scan", protein(65535))
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match="not a whole"):
        read_gel(path)


def test_stacks_and_huge_images_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "dyes.tif", [protein(255)] * 2, photometric="minisblack")
    with pytest.raises(InputError, match="several images"):
        read_gel(tmp_path / "dyes.tif")
    tifffile.imwrite(tmp_path / "huge.tif", shape=(20_000, 20_000), dtype="u1")
    with pytest.raises(InputError, match="100 million"):
        read_gel(tmp_path / "huge.tif")


def test_real_scans(shared):
    gels = shared / "gels"
    for path in set(gels.iterdir()) - set(gels.glob("*.csv")):
        assert read_scan(path).polarity == ("bright" if "bright" in path.name else "dark")
    twins = [read_gel(gels / f"plasma_silver.{suffix}").ravel() for suffix in ("gif", "tif")]
    assert np.corrcoef(twins)[0, 1] > 0.999
