"""Rows and columns of core centres on a grid that may be tilted, bent, gapped and incomplete."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

OFF_GRID = 0.38  # pitches from a line, beyond which a core could belong to the next one
SECTOR_GAP = 1.4  # pitches between lines, beyond which the two sides may be out of step
NEW_LINE = 0.68  # lines are never closer than this


@dataclass
class Grid:
    """Axis 0 is rows, axis 1 columns. Only lines that hold a core are counted."""

    line: np.ndarray  # (core, 2), the core's line on each axis, from 0
    positions: list[np.ndarray]  # for each axis, where its lines lie, in pitches
    misfit: np.ndarray  # (core,), distance from its place in pitches
    place: np.ndarray  # (core, 2), in pitches along each axis, before any bend is taken out

    def numbers(self) -> np.ndarray:
        """(core, 2): row and column from 1. A gap with room for a lost line skips a number."""
        steps = [np.maximum(np.floor(np.diff(lines) + 0.25), 1) for lines in self.positions]
        numbers = [np.cumsum(np.r_[1, step]).astype(int) for step in steps]
        return np.stack([numbers[axis][self.line[:, axis]] for axis in (0, 1)], 1)

    def placed(self) -> np.ndarray:
        """Which cores are the closest to their place; the others are fragments or debris."""
        order = np.argsort(self.misfit, kind="stable")
        _, first = np.unique(self.line[order], axis=0, return_index=True)
        return np.isin(np.arange(len(order)), order[first])

    def strain(self) -> np.ndarray:
        """(core,): pitches from its place on one smooth grid through all the cores.

        Where cores are sparse, a few can follow each other onto the next line, and each then fits
        its neighbours well. Only the whole slide shows it.
        """
        u, v = (self.place - self.place.mean(0)).T / (np.ptp(self.place, axis=0)[:, None] + 1)
        found = []
        for axis, across in enumerate((v, u)):
            sector = np.cumsum(np.r_[0, np.diff(self.positions[1 - axis]) > SECTOR_GAP])
            groups = self.line[:, axis], sector[self.line[:, 1 - axis]]
            offsets = [np.eye(group.max() + 1)[group] for group in groups]
            design = np.column_stack([*offsets, across, across**2, u * v])
            weight = np.ones(len(u))
            for _ in range(20):  # reweighted, to least absolute deviations
                fit = np.linalg.lstsq(design * weight[:, None], self.place[:, axis] * weight)[0]
                off = np.abs(design @ fit - self.place[:, axis])
                weight = np.maximum(off, 0.05) ** -0.5
            found.append(off)
        return np.max(found, 0)


def fit_grid(xy: np.ndarray) -> Grid:
    """Grow the grid from its middle. Each core is judged after the bend of its neighbours."""
    count = len(xy)
    if count < 2:
        return Grid(np.zeros((count, 2), int), [np.zeros(count)] * 2, np.zeros(count), xy)
    place = np.linalg.solve(_lattice(xy).T, xy.T).T[:, ::-1]
    distance = np.linalg.norm(place[:, None] - place, axis=2)
    seed = _most_regular(place, distance)
    lines = [[place[seed, 0]], [place[seed, 1]]]
    line, misfit = np.zeros((count, 2), int), np.zeros(count)
    straight = place.copy()  # with the local bend taken out
    anchors, waiting, reach = [seed], np.arange(count) != seed, distance[seed].copy()
    while waiting.any():
        near = np.flatnonzero(waiting & (reach <= reach[waiting].min() + 1.5))
        bend = place[anchors] - _on_lines(lines, line[anchors])
        weight = (distance[near[:, None], anchors] + 0.5) ** -5
        straight[near] = place[near] - weight @ bend / weight.sum(1, keepdims=True)
        gaps = np.stack([np.abs(straight[near, a, None] - lines[a]).min(1) for a in (0, 1)], 1)
        doubt = np.where(gaps > NEW_LINE, 0.1 + np.abs(gaps - np.rint(gaps)) / 2, gaps).max(1)
        core = near[np.argmin(doubt + 0.15 * reach[near])]
        for axis in (0, 1):
            gap = np.abs(straight[core, axis] - lines[axis])
            if gap.min() > NEW_LINE:
                lines[axis].append(straight[core, axis])
            line[core, axis] = np.abs(straight[core, axis] - lines[axis]).argmin()
        misfit[core] = np.abs(straight[core] - _on_lines(lines, line[[core]])).max()
        waiting[core] = False
        if misfit[core] <= OFF_GRID:
            anchors.append(core)
            reach = np.minimum(reach, distance[core])
            for axis in (0, 1):
                members = np.array(anchors)[line[anchors, axis] == line[core, axis]]
                lines[axis][line[core, axis]] = straight[members, axis].mean()
    rank = [np.argsort(np.argsort(positions))[line[:, a]] for a, positions in enumerate(lines)]
    return Grid(np.stack(rank, 1), [np.sort(positions) for positions in lines], misfit, place)


def _on_lines(lines: list[list[float]], line: np.ndarray) -> np.ndarray:
    return np.stack([np.array(lines[axis])[line[:, axis]] for axis in (0, 1)], 1)


def _lattice(xy: np.ndarray) -> np.ndarray:
    """(2, 2): the step in x, y to the next column, and that to the next row."""
    length, neighbour = KDTree(xy).query(xy, min(len(xy), 9))
    steps = (xy[neighbour[:, 1:]] - xy[:, None]) @ [1, 1j]  # as complex numbers
    pitch = np.median(length[:, 1])
    closest = steps[length[:, 1:] <= 1.2 * pitch]
    turn = np.exp(1j * np.angle(np.exp(4j * np.angle(closest)).sum()) / 4)
    basis = []
    for direction in (turn, turn * 1j):
        along = steps / direction
        along = along * np.sign(along.real)
        along = along[np.abs(along.imag) < 0.35 * np.minimum(pitch, along.real)]
        step = np.quantile(along.real, 0.15, method="lower") if len(along) else pitch
        single = along[np.abs(along.real / step - 1) < 0.25]
        step = np.median(single.real) + 1j * np.median(single.imag) if len(single) else pitch
        basis.append([(step * direction).real, (step * direction).imag])
    return np.array(basis)


def _most_regular(place: np.ndarray, distance: np.ndarray) -> int:
    """The core with most neighbours at whole steps from it."""
    first, second = np.nonzero(distance < 2.5)
    step = place[first] - place[second]
    return int(np.bincount(first, np.abs(step - np.rint(step)).max(1) < 0.15).argmax())
