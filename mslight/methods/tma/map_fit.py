"""Which cell of the lab's map each core is. One wrong row would mislabel every patient after it.

Every plausible way of laying the map's rows and columns on the slide's is given a cost. The best
is taken only if no way that gives some core another cell comes near it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from mslight.errors import InputError
from mslight.methods.tma.grid import OFF_GRID, Grid

MISSING = 1.0  # a core of the map that is not on the slide
UNLISTED = 1.5  # a core on a blank cell
OUTSIDE = 3.0  # a core on no row or column of the map
GAP = 4.0  # a gap that only one of slide and map has
MARGIN = 3.0
SLACK = 0.22  # pitches by which the distance between two lines may be off
STRAIN = 0.5  # pitches off the smooth grid, beyond which a core is left out
SPECKS = 3  # so many cores in a line may all be debris
BEAM, KEPT = 100, 25

Onto = tuple[tuple[int, ...], tuple[int, ...]]  # the map's row for each of the slide's; and column

# What is done to the map, as drawn, to make it look like the picture of the slide.
ORIENTATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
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
    line: np.ndarray  # (core, 2), on the slide
    onto: Onto
    gaps: float

    @property
    def unlisted(self) -> int:
        return int((self.entry < 0).sum())

    def slips(self) -> tuple[int, int]:
        """How many lines of the slide are mostly unnamed, and how many cores besides."""
        unnamed, lines, stray = self.entry < 0, 0, self.entry < 0
        for line in self.line.T:
            counts = np.bincount(line, unnamed)
            omitted = (counts >= SPECKS) & (2 * counts > np.bincount(line))
            lines, stray = lines + int(omitted.sum()), stray & ~omitted[line]
        return lines, int(stray.sum())


def fit_map(grid: Grid, cells: np.ndarray, orientation: str = "as_drawn") -> np.ndarray:
    """The map's entry for each core, or -1. `cells` (row, column) holds entries, -1 where blank."""
    if not len(grid.line):
        raise MapMismatch("no cores were found")
    sure = grid.placed() & (grid.misfit <= OFF_GRID) & (grid.strain() <= STRAIN)
    listed, found = int((cells >= 0).sum()), int(sure.sum())
    if not found or (~sure).sum() > max(2, 0.1 * len(sure)):
        raise MapMismatch(f"{(~sure).sum()} of {len(sure)} cores lie between rows or columns")
    turned = ORIENTATIONS[orientation](cells)
    best, *rivals = _ways(grid, sure, turned, KEPT)
    _check_orientation(grid, sure, cells, best, orientation)
    if best.unlisted > 0.25 * found or found - best.unlisted < 0.5 * listed:
        rows, columns = (len(set(lines)) for lines in grid.line[sure].T)
        raise MapMismatch(
            f"the slide has {found} cores in {rows} rows and {columns} columns, and the map "
            f"{listed} in {(cells >= 0).any(1).sum()} and {(cells >= 0).any(0).sum()}; at best "
            f"{found - best.unlisted} of them meet"
        )
    _check_rivals(best.entry, best.cost, rivals)
    _check_omitted_lines(best, rivals)
    _check_sectors(grid, sure, turned, best)
    entry = np.full(len(sure), -1)
    entry[sure] = best.entry
    # A speck beyond the edge must not stand in for a line that is lost from the other edge.
    if (doubtful := _on_sparse_edge(grid, entry, turned)).any():
        firm = sure & ~doubtful
        ways = _ways(grid, firm, turned, KEPT)
        _check_rivals(entry[firm], ways[0].cost, ways)
    return entry


def is_symmetric(cells: np.ndarray) -> bool:
    """Whether the map's outline cannot show which way up it is."""
    return sum(np.array_equal(turn(cells) >= 0, cells >= 0) for turn in ORIENTATIONS.values()) > 1


def _check_rivals(entry: np.ndarray, cost: float, rivals: list[_Way]) -> None:
    for rival in rivals:
        differ = (rival.entry != entry) & (rival.entry >= 0) & (entry >= 0)
        if rival.cost < cost + MARGIN and differ.any():
            raise MapMismatch(
                f"the map fits in more than one way, and {differ.sum()} cores would change hands "
                "between them; an outer row or column may be lost, or missing from the map"
            )


def _check_omitted_lines(best: _Way, rivals: list[_Way]) -> None:
    """If the map lacks a line, a way that lacks another line is as likely, whatever its cost."""
    lines, stray = best.slips()
    for rival in rivals if lines else ():
        other_lines, other_stray = rival.slips()
        if other_lines <= lines and other_stray <= stray + 2 and rival.gaps <= best.gaps + GAP:
            _check_rivals(best.entry, rival.cost, [rival])


def _on_sparse_edge(grid: Grid, entry: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Which cores are all that is left of an outer line of the map."""
    doubtful = np.zeros(len(entry), bool)
    for axis, lines in enumerate(grid.line.T):
        for edge in (lines[entry >= 0].min(), lines[entry >= 0].max()):
            there = (lines == edge) & (entry >= 0)
            place = np.argwhere(cells == entry[there][0])[0, axis]
            listed = (cells.take(place, axis) >= 0).sum()
            doubtful |= there & (there.sum() <= min(SPECKS, listed / 3))
    return doubtful


def _ways(grid: Grid, sure: np.ndarray, cells: np.ndarray, kept: int) -> list[_Way]:
    """The cheapest ways of laying `cells` on the slide, best first."""
    options, line = [], np.zeros((sure.sum(), 2), int)
    for axis in (0, 1):
        lines, line[:, axis], count = np.unique(grid.line[sure, axis], False, True, True)
        options.append(_line_up(grid.positions[axis][lines], count, (cells >= 0).sum(1 - axis)))
    ways = [
        _lay(cells, line, (rows, columns), row_gaps + column_gaps)
        for row_gaps, rows in options[0][:kept]
        for column_gaps, columns in options[1][:kept]
    ]
    return sorted(ways, key=lambda way: way.cost)


def _lay(cells: np.ndarray, line: np.ndarray, onto: Onto, gaps: float) -> _Way:
    row, column = (np.array([*onto[axis], -1])[line[:, axis]] for axis in (0, 1))
    inside = (row >= 0) & (column >= 0)
    entry = np.where(inside, cells[row, column], -1)
    met, within = (entry >= 0).sum(), inside.sum()
    cost = MISSING * ((cells >= 0).sum() - met) + UNLISTED * (within - met)
    return _Way(cost + OUTSIDE * (len(row) - within) + gaps, entry, line, onto, gaps)


def _check_orientation(
    grid: Grid, sure: np.ndarray, cells: np.ndarray, best: _Way, orientation: str
) -> None:
    """A symmetric map fits every way up, and is taken as the user gave it."""
    ways = {name: _ways(grid, sure, turn(cells), 5)[0] for name, turn in ORIENTATIONS.items()}
    allowed = min(best.unlisted / 2, 0.25 * sure.sum())
    better = [
        name
        for name in sorted(ways, key=lambda name: ways[name].cost)
        if ways[name].cost < best.cost - MISSING and ways[name].unlisted <= allowed
    ]
    if better:
        raise MapMismatch(
            f"the map fits better with data.orientation={' or '.join(better[:3])} than with "
            f"{orientation} (cores with no place in it: {ways[better[0]].unlisted} against "
            f"{best.unlisted})"
        )


def _check_sectors(grid: Grid, sure: np.ndarray, cells: np.ndarray, best: _Way) -> None:
    """Across a gap, a bent row can be joined to the wrong one. Then a shifted sector fits too."""
    for axis, lines in enumerate(("column", "row")):
        positions = grid.positions[axis][np.unique(grid.line[sure, axis])]
        for gap in np.flatnonzero(np.diff(positions) > 1 + SLACK):
            for side, step in product((True, False), (-1, 1)):
                line = best.line.copy()
                line[(line[:, axis] > gap) == side, 1 - axis] += step
                shifted = _lay(cells, line, best.onto, best.gaps)
                if shifted.cost <= best.cost and (shifted.entry != best.entry).any():
                    raise MapMismatch(f"a sector fits the map as well when moved by one {lines}")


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
    return [(gaps, onto) for _, gaps, _, _, onto in beam]
