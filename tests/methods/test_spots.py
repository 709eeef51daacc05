import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mslight import InputError, align_gel, find_spots, read_gel
from mslight.methods.gel.simulate import draw_gel, restain, warp


def f1(found, truth, within=4):
    near = cdist(found, truth) <= within
    return 2 * near[linear_sum_assignment(near, maximize=True)].sum() / sum(near.shape)


@pytest.mark.parametrize("crop", ["crop_a", "crop_b"])
def test_marked_crops(shared, crop):
    spots = find_spots(read_gel(shared / f"gels/{crop}.tif"))
    assert f1(spots[["x", "y"]], pd.read_csv(shared / f"gels/{crop}_spots.csv")) >= 0.87


@pytest.mark.parametrize("zoom", [1, 3])
def test_a_streaky_gel_at_any_resolution(zoom):
    rng = np.random.default_rng(1)
    image, truth = draw_gel(rng, 400, 150)
    image = ndimage.zoom(image, zoom, order=1)
    spots = find_spots(image + rng.normal(0, 0.004, image.shape))
    assert f1(spots[["x", "y"]] / zoom, truth) > 0.9


def test_touching_spots_on_a_streak_are_split_and_measured():
    y, x = np.indices((120, 160))
    centres, heights = [(60, 60), (71, 60), (120, 30)], np.array([100, 60, 200])
    spots = sum(
        h * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18)
        for (a, b), h in zip(centres, heights, strict=True)
    )
    streak = 40 * np.exp(-((y - 60) ** 2) / 18) + 0.2 * x
    noise = np.random.default_rng(0).normal(0, 0.5, x.shape)
    found = find_spots(spots + streak + noise).nlargest(3, "volume").sort_values("x")
    np.testing.assert_allclose(found[["x", "y"]], centres, atol=0.6)
    np.testing.assert_allclose(found["volume"], 0.9 * 18 * np.pi * heights, rtol=0.1)
    np.testing.assert_allclose(found["density"], heights, rtol=0.15)


def test_borders_the_dye_front_and_a_step_wedge_are_not_spots(shared):
    plasma = find_spots(read_gel(shared / "gels/plasma_colour.png"))
    assert len(plasma) > 150 and plasma["y"].between(30, 1000).all()
    assert plasma["x"].between(30, 1095).all()
    assert find_spots(read_gel(shared / "gels/leukaemia_bright_spots.png"))["y"].min() > 78


@pytest.mark.parametrize(
    ("place", "width", "height", "slant", "turn"),
    [(60, 2, 0.3, 0, 0), (70, 5, 0.1, 0, 1), (60, 1.5, 0.6, 0.03, 2), (74, 3, 0.05, -0.02, 3)],
)
def test_spots_beyond_a_long_streak_are_kept(place, width, height, slant, turn):
    rng, (y, x) = np.random.default_rng(turn), np.indices((400, 400))
    image = draw_gel(rng, 400, 150)[0] + rng.normal(0, 0.004, y.shape)
    streak = height * np.exp(-0.5 * ((y - place - slant * x) / width) ** 2)
    plain, found = (find_spots(np.rot90(gel, turn))[["x", "y"]] for gel in (image, image + streak))
    beyond = np.rot90(y < place + slant * x - 3 * width - 5, turn)
    outer = plain[beyond[tuple(plain.round().astype(int).T.to_numpy()[::-1])]]
    assert len(outer) > 3 and (cdist(outer, found).min(axis=1) < 2).mean() > 0.85
    assert f1(found, plain) > 0.93


def test_a_lumpy_dye_front_with_bare_gel_beyond_it_is_cut_off():
    rng, (y, x) = np.random.default_rng(0), np.indices((460, 400))
    image = np.pad(draw_gel(rng, 400, 150)[0], [(0, 60), (0, 0)], "edge")
    front = (0.4 + 0.1 * np.sin(x / 3)) * np.exp(-0.5 * ((y - 420) / 3) ** 2)
    assert find_spots(image + front + rng.normal(0, 0.004, y.shape))["y"].max() < 410


def test_a_blank_image_has_no_spots():
    assert find_spots(np.ones((200, 200))).empty


@pytest.mark.parametrize("name", ["plasma_silver.tif", "leukaemia_bright_spots.png"])
def test_a_known_warp_is_undone(shared, name):
    rng, reference = np.random.default_rng(0), read_gel(shared / "gels" / name)
    extra = draw_gel(rng, 600, 40)[0][: reference.shape[0], : reference.shape[1]]
    warped, source = warp(reference / 255 + extra, rng, 30)
    aligned = align_gel(restain(warped, rng, noise=0.02), reference)
    x, y = rng.integers(100, 450, (2, 300))
    errors = aligned.to_reference(np.c_[x, y]) - source[::-1, y, x].T
    assert np.median(np.hypot(*errors.T)) < 0.5
    assert np.corrcoef(aligned.image.ravel(), reference.ravel())[0, 1] > 0.9


def test_a_cropped_turned_and_finer_scan_aligns():
    reference, truth = draw_gel(np.random.default_rng(0), 300, 120)
    image = ndimage.zoom(ndimage.rotate(reference, 5, mode="nearest")[20:, :-25], 1.6)
    placed = align_gel(image, reference).to_reference(find_spots(image)[["x", "y"]])
    assert np.median(cdist(placed, truth).min(axis=1)) < 0.5


def test_a_mirrored_gel_is_refused():
    reference = draw_gel(np.random.default_rng(0), 300, 120)[0]
    with pytest.raises(InputError, match="does not align"):
        align_gel(reference[:, ::-1], reference)
