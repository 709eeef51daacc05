"""GeoJSON as QuPath writes it, masks, and landmarks."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from mslight import InputError
from mslight.io.regions import Region, outline, read_landmarks, read_regions, write_geojson

SQUARE = [[0, 0], [6, 0], [6, 6], [0, 6], [0, 0]]
HOLE = [[2, 2], [4, 2], [4, 4], [2, 4], [2, 2]]


def feature(kind="Polygon", coordinates=(SQUARE,), **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def drawn(region, shape):
    y, x = np.indices(shape) + 0.5
    return region.holds(x, y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("collected", [True, False])
def test_qupaths_annotations(tmp_path, encoding, collected):
    features = [
        feature(coordinates=[SQUARE, HOLE], classification={"name": "Tumör", "colorRGB": -1}),
        feature("Point", [1, 1], classification={"name": "Stroma"}),
        feature(objectType="detection", classification={"name": "Stroma"}),
        feature("MultiPolygon", [[HOLE]], name="a", classification={"names": ["Tumor", "Pos"]}),
        feature(coordinates=[[[0, 0], [6, 6], [6, 0], [0, 6], [0, 0]]]),  # crosses itself
    ]
    content = {"type": "FeatureCollection", "features": features} if collected else features
    (path := tmp_path / "a.geojson").write_text(json.dumps(content, ensure_ascii=False), encoding)
    regions = read_regions(path, {})
    assert [(r.name, r.label, r.area) for r in regions] == [
        ("1 Tumör", "Tumör", 32),
        ("2 a", "Tumor: Pos", 4),
        ("3", "", 18),
    ]
    assert np.array_equal(drawn(regions[0], (6, 6)), ~drawn(regions[1], (6, 6)))


@given(arrays(bool, (5, 7)).filter(np.any))
def test_an_outline_reads_back_as_its_pixels(tmp_path_factory, mask):
    path = tmp_path_factory.getbasetemp() / "outline.geojson"
    write_geojson([Region("a", "a", outline(mask))], {"a": [1, 2, 3]}, path)
    assert outline(mask).is_valid
    assert np.array_equal(drawn(read_regions(path, {})[0], mask.shape), mask)


JUNK = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("name"), inner),
)


@pytest.mark.filterwarnings("ignore")
@given(JUNK, JUNK)
def test_junk_is_refused_or_read(tmp_path_factory, coordinates, classification):
    path = tmp_path_factory.getbasetemp() / "junk.geojson"
    for content in (feature(coordinates=coordinates), feature(classification=classification)):
        path.write_text(json.dumps(content))
        with suppress(InputError):
            assert all(np.isfinite(region.area) for region in read_regions(path, {}))


@pytest.mark.parametrize("text", ["", "[" * 100_000, '{"features": 3}', "[1]"], ids=range(4))
def test_what_is_no_geojson_is_named(tmp_path, text):
    (path := tmp_path / "a.geojson").write_text(text)
    with pytest.raises(InputError, match="a.geojson cannot be read as GeoJSON"):
        read_regions(path, {})


@pytest.mark.parametrize("kind", ["grey.png", "palette.png", "deep.tif", "colour.png"])
def test_masks(tmp_path, kind):
    values = np.array([[0, 1, 1], [2, 2, 2]], np.uint8)
    colours = np.array([[255, 255, 255], [200, 0, 0], [0, 0, 255]], np.uint8)
    image = Image.fromarray(
        {"deep.tif": values.astype(np.uint16), "colour.png": colours[values]}.get(kind, values)
    )
    if kind == "palette.png":
        image.putpalette(colours.ravel().tolist())
    image.save(tmp_path / kind)
    names = {"1": "tumour", "2": "stroma", "#C80000": "tumour", "#0000ff": "stroma"}
    found = {region.label: region.mask for region in read_regions(tmp_path / kind, names)}
    assert found.keys() == {"tumour", "stroma"}
    assert np.array_equal(found["tumour"] + 2 * found["stroma"], values)


def test_a_photograph_is_no_mask(tmp_path):
    Image.fromarray(np.arange(100, dtype=np.uint8).reshape(10, 10)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="100 shades"):
        read_regions(tmp_path / "a.png", {})


@pytest.mark.parametrize(
    "rows, fault",
    [
        ("0,0,1,1 100,0,11,1", "three or more"),
        ("0,0,1,1 100,0,11,1 0,100,,11", "row 4: a coordinate is missing"),
        ("0,0,1,1 100,100,11,11 200,200,21,21", "not on one line"),
        ("0,0,1,1 500,0,51,1 0,500,1,51 500,500,51,51 250,250,46,26", "disagree.*row 6"),
    ],
)
def test_landmarks_that_fix_no_fit_are_refused(tmp_path, rows, fault):
    (path := tmp_path / "a.csv").write_text("\n".join(["image_x,image_y,x,y", *rows.split()]))
    with pytest.raises(InputError, match=fault):
        read_landmarks(path)
