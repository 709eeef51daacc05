"""Tissue, cores, their grid, and its fit to the map."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mslight import find_cores
from mslight.methods.imaging.tissue import core_masks, tissue_image
from mslight.methods.tma.grid import fit_grid
from mslight.methods.tma.map_fit import ORIENTATIONS, MapMismatch, fit_map


def lay_out(present, pitch=13.0, tilt=0.0, bend=0.0, gap=0.0, jitter=0.04, seed=0):
    """Centres (x, y) of the true cells; `gap` widens the step before the sixth column."""
    row, column = np.nonzero(present)
    u = column + gap * (column >= 5)
    v = row + bend * np.sin(np.pi * column / present.shape[1])
    point = (u + 1j * v) * np.exp(1j * np.radians(tilt))
    xy = np.c_[point.real, point.imag] + np.random.default_rng(seed).normal(0, jitter, (len(u), 2))
    return (xy - xy.min(0) + 1) * pitch


def discs(xy, diameter, brightness=1.0):
    width, height = (xy.max(0) + 1.3 * diameter).astype(int)
    distance = cdist(np.argwhere(np.ones((height, width)))[:, ::-1], xy)
    level = np.broadcast_to(brightness, len(xy))[distance.argmin(1)]
    return ((distance.min(1) <= diameter / 2) * level).reshape(height, width)


def test_f1_on_real_slides(shared):
    hits = total = 0
    for path in sorted((shared / "tma/slides").glob("*.png")):
        cores = find_cores(np.array(Image.open(path)), 10)
        far = cdist(cores[["x", "y"]], pd.read_csv(path.with_suffix(".csv"))) > 4
        hits, total = hits + (~far[linear_sum_assignment(far)]).sum(), total + sum(far.shape)
    assert 2 * hits / total >= 0.97


@pytest.mark.parametrize(
    ("diameter", "pitch", "tilt", "bend"), [(10, 10.5, 0, 0), (6, 9, -12, 0), (24, 30, 5, 0.7)]
)
@pytest.mark.parametrize("given", [True, False])
def test_rows_and_columns(diameter, pitch, tilt, bend, given):
    rng = np.random.default_rng(1)
    present = rng.random((7, 10)) > 0.12
    present[3] = False
    xy = lay_out(present, pitch, tilt, bend, gap=0.5, jitter=0.02)
    image = discs(xy, diameter, np.where(rng.random(len(xy)) < 0.1, 0.25, 1))
    cores = find_cores(50 + image + rng.normal(0, 0.05, image.shape), diameter if given else None)
    assert np.array_equal(cores[["row", "column"]], np.argwhere(present) + 1)
    assert np.abs(cores[["x", "y"]] - xy).max(axis=None) < 0.2 * diameter


def test_the_published_window_finds_cores_that_are_far_apart():
    present = np.ones((3, 4), bool)
    assert len(find_cores(discs(lay_out(present, 17), 10), 10, "window")) == 12
    assert len(find_cores(discs(lay_out(present, 11), 10), 10, "window")) < 8


def test_nothing_one_core_and_one_row():
    assert find_cores(np.zeros((30, 30)), 10).empty
    assert find_cores(np.random.default_rng(0).normal(size=(90, 90)), 10).empty
    for count in (1, 2, 6):
        cores = find_cores(discs(lay_out(np.ones((1, count))), 10), 10)
        assert cores[["row", "column"]].to_numpy().tolist() == [[1, c + 1] for c in range(count)]


@pytest.mark.parametrize(
    ("tissue", "only_cores"),
    [([4, 4, 4, 4], False), ([0.3] * 4, False), ([0.4, 0.4, 1.6, 1.6], False), ([3] * 4, True)],
    ids=["brighter", "darker", "same total", "only cores measured"],
)
def test_tissue_is_told_from_matrix(tissue, only_cores):
    rng, xy = np.random.default_rng(0), lay_out(np.ones((4, 5)))
    truth = discs(xy, 10) > 0
    patients = np.stack([discs(xy, 10, rng.normal(0, 0.2, 20)) for _ in range(16)], 2)
    cube = np.where(truth[..., None], np.repeat(tissue, 4), 1) * rng.lognormal(patients, 0.2)
    measured = truth if only_cores else np.ones_like(truth)
    found = tissue_image(cube * measured[..., None], measured) > 0.5
    assert (found == truth).mean() > 0.99


def test_touching_cores_share_no_pixel():
    xy = lay_out(np.ones((3, 3)), pitch=9.5)
    truth = discs(xy, 10, np.arange(1, 10)) - 1
    found = find_cores(truth >= 0, 10)[["x", "y"]].to_numpy()
    owner = core_masks(1.0 * (truth >= 0), np.ones(truth.shape, bool), found, 10)
    assert np.array_equal(owner[owner >= 0], truth[owner >= 0])
    assert np.bincount(owner[owner >= 0]).min() > 30


def test_overlapping_cores_are_kept_and_a_scratch_is_not():
    xy = lay_out(np.ones((7, 8)), pitch=9.2)
    image = np.pad(discs(xy, 10), ((0, 0), (0, 30)))
    image[:, -15:-10] = 1
    cores = find_cores(image, 10)
    assert (cdist(xy, cores[["x", "y"]]).min(1) < 3).all()
    assert not ((cores["x"] > xy[:, 0].max() + 5) & cores["y"].between(15, 60)).any()


def numbered(listed):
    return np.where(listed, np.arange(listed.size).reshape(listed.shape), -1)


def test_a_core_never_gets_another_cell():
    """Random slides with gaps, lost lines and stray cores: the true cells, or a refusal."""
    fitted = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        listed = np.ones((rng.integers(4, 10), rng.integers(7, 13)), bool)
        listed[-1, -rng.integers(1, 5) :] = False
        present = listed & (rng.random(listed.shape) > rng.uniform(0, 0.25))
        present[rng.integers(len(present))] &= rng.random() < 0.5
        present[:, rng.integers(present.shape[1])] &= rng.random() < 0.7
        gap = rng.choice([0, 0.5, 1, 1.6])
        xy = lay_out(present, 13, rng.uniform(-10, 10), rng.uniform(0, 0.6), gap, 0.06, seed)
        stray = np.array([[xy[:, 0].mean(), xy[:, 1].min() - 20]])[: rng.integers(2)]
        cells = np.insert(numbered(listed), 5, -1, 1) if gap else numbered(listed)
        try:
            entry = fit_map(fit_grid(np.r_[xy, stray]), cells)
        except MapMismatch:
            continue
        truth = np.r_[numbered(listed)[present], [-1] * len(stray)]
        assert np.array_equal(entry[entry >= 0], truth[entry >= 0]), seed
        fitted += (entry == truth).mean() > 0.95
    assert fitted >= 30


def test_a_lost_inner_row_fits_and_a_lost_outer_row_stops():
    listed = np.ones((6, 8), bool)
    inner, outer = listed.copy(), listed.copy()
    inner[2], outer[0] = False, False
    entry = fit_map(fit_grid(lay_out(inner)), numbered(listed))
    assert np.array_equal(entry, numbered(listed)[inner])
    with pytest.raises(MapMismatch, match="more than one way"):
        fit_map(fit_grid(lay_out(outer)), numbered(listed))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_a_line_that_the_map_omits_shifts_no_label(axis, seed):
    present = np.random.default_rng(seed).random((7, 8)) > 0.1 * (seed % 3)
    listed = np.ones((7, 8), bool)
    listed[6, 1:] = present[6, 1:] = False  # one core marks a corner
    cells = numbered(listed)
    np.moveaxis(cells, axis, 0)[0] = -1
    xy = np.argwhere(present)[:, ::-1] * 13.0
    with suppress(MapMismatch):
        entry = fit_map(fit_grid(xy), np.delete(cells, 0, axis))
        assert ((entry == cells[present]) | (entry < 0)).all()


def test_debris_does_not_stand_in_for_a_lost_outer_row():
    present = np.ones((7, 8), bool)
    present[0], present[6, 2:] = False, False  # two specks lie below the map's six rows
    with pytest.raises(MapMismatch, match="more than one way"):
        fit_map(fit_grid(lay_out(present)), numbered(np.ones((6, 8), bool)))


@pytest.mark.parametrize("orientation", list(ORIENTATIONS)[1:])
def test_a_turned_map_is_noticed_and_can_be_set(orientation):
    listed = np.ones((6, 8), bool)
    listed[0, :2] = False
    on_slide = ORIENTATIONS[orientation](numbered(listed))
    grid = fit_grid(lay_out(on_slide >= 0))
    with pytest.raises(MapMismatch, match=f"data.orientation={orientation}"):
        fit_map(grid, numbered(listed))
    assert np.array_equal(fit_map(grid, numbered(listed), orientation), on_slide[on_slide >= 0])


def test_another_slides_map_is_refused():
    with pytest.raises(MapMismatch, match="48 cores in 6 rows"):
        fit_map(fit_grid(lay_out(np.ones((6, 8)))), numbered(np.ones((4, 5), bool)))


def test_cores_that_slip_onto_the_next_row_are_left_out(shared):
    """On this sparse, distorted slide, a corner's cores can each fit their neighbours wrongly."""
    xy = pd.read_csv(shared / "tma/slides/ABC_104_1_009_1.csv").to_numpy()
    grid = fit_grid(xy)
    cells = np.full(grid.numbers().max(0), -1)
    cells[tuple(grid.numbers().T - 1)] = range(len(xy))
    corner = (grid.line[:, 0] < 5) & (grid.line[:, 1] == 0)
    grid.line[corner, 0] += 1
    entry = fit_map(grid, cells)
    assert (entry[corner] == -1).all() and (entry[~corner] == np.flatnonzero(~corner)).mean() > 0.95
