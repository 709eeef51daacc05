"""Which channel each scan of a run belongs to, and whether two runs have the same channels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mslight.errors import InputError
from mslight.io.runs.run import Run
from mslight.io.runs.terms import Kind
from mslight.io.runs.vendors import CENTROID, msconvert

SAME_CENTRE = 0.005  # m/z, between the scans of one window
SAME_WINDOW = 0.11  # m/z, between runs; converters round to 0.1 at worst
WIDE = 5.0  # m/z; data-dependent windows are narrower
DEMULTIPLEX = f"{CENTROID} --filter demultiplex --outdir demultiplexed"


class Channel(NamedTuple):
    """An MS level, a polarity and an isolation window. Zero and "" stand for unknown."""

    level: int
    polarity: str = ""
    centre: float = 0.0
    width: float = 0.0
    voltage: float = 0.0  # FAIMS or SelexION

    @property
    def lower(self) -> float:
        return self.centre - self.width / 2

    @property
    def upper(self) -> float:
        return self.centre + self.width / 2

    def __str__(self) -> str:
        edges = f"{round(self.lower, 2):g}-{round(self.upper, 2):g}"
        window = f" window {edges if self.width else f'at {self.centre:g}'}" * (self.level > 1)
        voltage = f" {self.voltage:g} V" if self.voltage else ""
        return f"MS{self.level}{window}{voltage}{' negative' * (self.polarity == '-')}"


class Assignment(NamedTuple):
    channels: list[Channel]
    channel: np.ndarray  # (scans,) index into `channels`, or -1 for a scan that is left out
    notes: list[str]


def assign_channels(run: Run, ms2: bool) -> Assignment:
    """MS1 channels, then (if `ms2` and the run is DIA) one channel per window, by m/z."""
    kind, time = run.scans["kind"], run.scans["time"]
    level = run.levels
    found = _channels(run.kinds)
    channels = sorted(set(found))
    order = {channel: index for index, channel in enumerate(channels)}
    channel = np.array([order[c] for c in found], int)[kind]
    keep, notes = np.isfinite(time), []

    def leave_out(scans: np.ndarray, reason: str) -> None:
        if count := np.count_nonzero(scans):
            keep[scans] = False
            notes.append(f"Left out {count} {reason}.")

    calibration = np.array([k.calibration for k in run.kinds], bool)[kind]
    leave_out(calibration, "calibration spectra")
    leave_out((level < 1) & ~calibration, "spectra that are not mass spectra, such as UV")
    leave_out(_later_functions(run.kinds)[kind], "MS1 scans of later Waters functions (lock mass)")
    if not ms2:
        keep &= level == 1
    elif any(k.level == 2 and k.precursors > 1 for k in run.kinds):
        raise InputError(
            f"{run.path} is multiplexed (MSX): a spectrum holds several isolation windows. "
            f"Part them with ProteoWizard:\n  {msconvert(run.path, DEMULTIPLEX)}"
        )
    else:
        leave_out(level > 2, "scans above MS2")
        scans = np.flatnonzero(keep & (level == 2))
        scans = scans[np.argsort(time[scans], kind="stable")]
        stray = np.isin(channel, _cycling(channel[scans], channels), invert=True) & (level == 2)
        reason = "MS2 scans whose windows do not recur in a cycle"
        if stray[scans].all():
            reason += ": the run is data-dependent, so only MS1 is used"
        leave_out(stray, reason)
    used = np.unique(channel[keep])
    if any(channels[c].level == 2 and not channels[c].centre for c in used):
        raise InputError(
            f"{run.path} has MS2 scans that name no precursor or isolation window. Convert it "
            "again with msconvert, or use MS1 alone with data.levels=ms1."
        )
    if any(channels[c].level == 2 and not channels[c].width for c in used):
        notes.append("The file gives no window widths, so windows go by their centres.")
    channel = np.where(keep, np.searchsorted(used, channel), -1)
    return Assignment([channels[c] for c in used], channel, notes)


def _channels(kinds: Sequence[Kind]) -> list[Channel]:
    """One for each kind, with centres that differ only by rounding made equal."""
    centres = np.unique([kind.centre for kind in kinds])
    firsts = centres[np.diff(centres, prepend=-np.inf) > SAME_CENTRE]
    settled = firsts[np.searchsorted(firsts, [kind.centre for kind in kinds], "right") - 1]
    return [
        Channel(k.level, k.polarity, round(centre, 2), round(k.width, 2), k.voltage)
        for k, centre in zip(kinds, settled.tolist(), strict=True)
    ]


def _later_functions(kinds: Sequence[Kind]) -> np.ndarray:
    first: dict[str, int] = {}
    for kind in kinds:
        if kind.level == 1:
            first[kind.polarity] = min(kind.function, first.get(kind.polarity, kind.function))
    return np.array([k.level == 1 and k.function > first[k.polarity] for k in kinds], bool)


def _cycling(sequence: np.ndarray, channels: Sequence[Channel]) -> np.ndarray:
    """The windows that make the DIA cycle, given each MS2 scan's in time order; else none."""
    scans = len(sequence)
    sequence = sequence[np.diff(sequence, prepend=-1) != 0]  # Mobility steps repeat a window.
    windows, first, place, count = np.unique(sequence, True, True, True)
    n, k = len(sequence), len(windows)
    if n == k or (sequence[k:] == sequence[:-k]).all():
        # One or two windows can come back by chance, and then only their shape can tell.
        recurs = scans > 2 if k == 1 else n - k >= min(k, 3) > 0
        return windows if recurs or _tile([channels[w] for w in windows]) else windows[:0]
    last = n - 1 - np.unique(sequence[::-1], return_index=True)[1]
    cycles = np.median(count[place])
    regular = (count >= max(2, cycles / 10)) & (last - first >= 0.7 * n - 2 * n / cycles)
    pairs, times = np.unique(place[:-1] * k + place[1:], return_counts=True)
    usual_next = np.zeros(k, int)
    np.maximum.at(usual_next, pairs // k, times)
    in_order = usual_next.sum() > 0.6 * n
    return windows[regular] if in_order and count[regular].sum() >= 0.9 * n else windows[:0]


def _tile(windows: Sequence[Channel]) -> bool:
    """Whether the windows are wide and lie apart, as no data-dependent run's do."""
    gaps = np.diff(sorted(window.centre for window in windows))
    narrowest = min((window.width for window in windows), default=0)
    return narrowest >= WIDE and bool((gaps >= 0.4 * narrowest).all())


def scheme_difference(channels: Sequence[Channel], expected: Sequence[Channel]) -> str:
    """How a run's channels differ from those expected, or "" if they do not."""
    if len(channels) != len(expected):
        return f"{_summary(channels)} in place of {_summary(expected)}"
    for ours, theirs in zip(channels, expected, strict=True):
        if (
            (ours.level, ours.voltage) != (theirs.level, theirs.voltage)
            or {ours.polarity, theirs.polarity} == {"+", "-"}
            or abs(ours.centre - theirs.centre) > SAME_WINDOW
            or (ours.width and theirs.width and abs(ours.width - theirs.width) > 2 * SAME_WINDOW)
        ):
            return f"{ours} in place of {theirs}"
    return ""


def _summary(channels: Sequence[Channel]) -> str:
    windows = sum(channel.level == 2 for channel in channels)
    return f"{len(channels) - windows} MS1 channel(s) and {windows} window(s)"
