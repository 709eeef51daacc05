"""Which cell of the lab's map each core is. One wrong row would mislabel every patient after it.

Every plausible way of laying the map's rows and columns on the slide's is given a cost. The best
is taken only if no way that gives some core another cell comes near it.
"""

from dataclasses import dataclass

import numpy as np

from mslight.errors import InputError
from mslight.prepare.grid import OFF_GRID, Grid

MISSING = 1.0  # a core of the map that is not on the slide
UNLISTED = 1.5  # a core on a blank cell
OUTSIDE = 3.0  # a core on no row or column of the map
GAP = 4.0  # a gap that only one of slide and map has
MARGIN = 3.0
SLACK = 0.22  # pitches by which the distance between two lines may be off
BEAM, KEPT = 300, 25

# What is done to the map, as drawn, to make it look like the picture of the slide.
ORIENTATIONS = {
    "as_drawn": lambda cells: cells,
    "flip_left_right": np.fliplr,
    "flip_up_down": np.flipud,
    "rotate_180": lambda cells: np.rot90(cells, 2),
    "rotate_left": np.rot90,
    "rotate_right": lambda cells: np.rot90(cells, -1),
    "transpose": np.transpose,
    "antitranspose": lambda cells: np.rot90(cells, 2).T,
}


class MapMismatch(InputError):
    """The message is the cause alone; the caller names the files."""


@dataclass
class _Way:
    cost: float
    entry: np.ndarray  # (core,), what the map holds at each core; -1 for nothing


def fit_map(grid: Grid, cells: np.ndarray, orientation: str = "as_drawn") -> np.ndarray:
    """The map's entry for each core, or -1. `cells` (row, column) holds entries, -1 where blank."""
    sure = grid.placed() & (grid.misfit <= OFF_GRID)
    listed, found = int((cells >= 0).sum()), int(sure.sum())
    if not found:
        raise MapMismatch("no cores were found")
    if (~sure).sum() > max(2, 0.1 * len(sure)):
        raise MapMismatch(f"{(~sure).sum()} of {len(sure)} cores lie between rows or columns")
    ways = {name: _ways(grid, sure, turn(cells)) for name, turn in ORIENTATIONS.items()}
    best = ways[orientation][0]
    unlisted = {name: int((way[0].entry < 0).sum()) for name, way in ways.items()}
    better = [
        name
        for name in sorted(ways, key=lambda name: ways[name][0].cost)
        if ways[name][0].cost < best.cost - MISSING
        and 2 * unlisted[name] <= unlisted[orientation]
        and unlisted[name] <= 0.25 * found
    ]
    if better:
        raise MapMismatch(
            f"the map fits better with data.orientation={' or '.join(better[:3])} than with "
            f"{orientation} (cores with no place in it: {unlisted[better[0]]} against "
            f"{unlisted[orientation]})"
        )
    if unlisted[orientation] > 0.25 * found or found - unlisted[orientation] < 0.5 * listed:
        rows, columns = (len(set(lines)) for lines in grid.line[sure].T)
        raise MapMismatch(
            f"the slide has {found} cores in {rows} rows and {columns} columns, and the map "
            f"{listed} in {(cells >= 0).any(1).sum()} and {(cells >= 0).any(0).sum()}; at best "
            f"{found - unlisted[orientation]} of them meet"
        )
    for rival in ways[orientation][1:]:
        differ = (rival.entry != best.entry) & (rival.entry >= 0) & (best.entry >= 0)
        if rival.cost < best.cost + MARGIN and differ.any():
            raise MapMismatch(
                f"the map fits in more than one way, and {differ.sum()} cores would change hands "
                "between them; an outer row or column may be lost, or missing from the map"
            )
    entry = np.full(len(sure), -1)
    entry[sure] = best.entry
    return entry


def _ways(grid: Grid, sure: np.ndarray, cells: np.ndarray) -> list[_Way]:
    """The cheapest ways of laying `cells` on the slide, best first."""
    listed, options = cells >= 0, []
    for axis in (0, 1):
        lines, line, count = np.unique(grid.line[sure, axis], False, True, True)
        found = _line_up(grid.positions[axis][lines], count, listed.sum(1 - axis))
        options.append([(gaps, np.array(onto)[line]) for gaps, onto in found])
    ways = []
    for row_gaps, row in options[0]:
        for column_gaps, column in options[1]:
            inside = (row >= 0) & (column >= 0)
            entry = np.where(inside, cells[row, column], -1)
            met, within = (entry >= 0).sum(), inside.sum()
            cost = MISSING * (listed.sum() - met) + UNLISTED * (within - met)
            ways.append(_Way(cost + OUTSIDE * (len(row) - within) + row_gaps + column_gaps, entry))
    return sorted(ways, key=lambda way: way.cost)


def _line_up(
    positions: np.ndarray, found: np.ndarray, listed: np.ndarray
) -> list[tuple[float, tuple[int, ...]]]:
    """Ways to give each line of the slide a line of the map, or -1, with the cost of their gaps.

    `found` and `listed` count the cores on each line. A beam search ranks the ways by those counts.
    """
    filled, total = np.r_[0, np.cumsum(listed > 0)].tolist(), np.r_[0, np.cumsum(listed)].tolist()
    # Cost so far, its part for gaps, the last line of the map used, its position, all choices.
    beam: list[tuple[float, float, int, float, tuple[int, ...]]] = [(0, 0, -1, -np.inf, ())]
    to_come = int(found.sum())
    for position, count in zip(positions.tolist(), found.tolist(), strict=True):
        grown = []
        for cost, gaps, last, at, onto in beam:
            grown.append((cost + OUTSIDE * count, gaps, last, at, (*onto, -1)))
            for line in range(last + 1, len(listed)):
                lost = filled[line] - filled[last + 1]
                spare = position - at - 1 - lost
                if lost and spare < -SLACK:
                    break
                drawn = line - last - 1 > lost
                gap = GAP * (last >= 0 and drawn != (spare > SLACK))
                surplus = count - (total[line + 1] - total[line])
                step = MISSING * (total[line] - total[last + 1])
                step += max(UNLISTED * surplus, -MISSING * surplus) + gap
                grown.append((cost + step, gaps + gap, line, position, (*onto, line)))
        to_come -= count
        ahead = [MISSING * abs(total[-1] - total[way[2] + 1] - to_come) + way[0] for way in grown]
        beam = [grown[index] for index in np.argsort(ahead, kind="stable")[:BEAM]]
    return [(gaps, onto) for _, gaps, _, _, onto in beam[:KEPT]]
