"""Retention-time alignment of a run's images to those of a reference run."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from mslight.methods.swath.views import usual_signal

REACH = 0.3  # the largest shift, as a share of the run
BEND = 0.15  # what changing the shift by one row costs, in units of one row's correlation
MIN_GAIN = 0.02  # in mean correlation; below it, the shifts would only follow noise


def fingerprint(images: np.ndarray) -> np.ndarray:
    """(time, ion) with rows of unit length: what elutes, less what is always there."""
    rows = images.shape[1]
    logs = np.log1p(images.transpose(1, 0, 2).reshape(rows, -1) / usual_signal(images))
    logs = uniform_filter1d(logs, 3, axis=0) if rows >= 128 else logs
    logs -= logs.mean(axis=0)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs / (np.linalg.norm(logs, axis=1, keepdims=True) + 1e-6)


def find_shifts(run: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """From two fingerprints: how many rows later each row of the reference comes in the run."""
    rows, reach = len(run), int(REACH * len(run))
    shifts, row = np.arange(-reach, reach + 1), np.arange(rows)
    there = row[:, None] + shifts
    similarity = np.take_along_axis(reference @ run.T, there.clip(0, rows - 1), axis=1)
    similarity[(there < 0) | (there >= rows)] = 0
    path = _best_path(similarity - 1e-6 * abs(shifts))
    if (similarity[row, path] - similarity[:, reach]).mean() < MIN_GAIN:
        return np.zeros(rows)
    return gaussian_filter1d(shifts[path].astype(float), max(1, rows / 50), mode="nearest")


def _best_path(reward: np.ndarray) -> np.ndarray:
    """The column to take in each row, moving by at most one, by dynamic programming."""
    total, moves = reward[0], np.zeros(reward.shape, int)
    for row in range(1, len(reward)):
        padded = np.pad(total, 1, constant_values=-np.inf)
        options = np.stack([padded[:-2] - BEND, total, padded[2:] - BEND])
        moves[row] = options.argmax(axis=0) - 1
        total = options.max(axis=0) + reward[row]
    path = np.full(len(reward), total.argmax())
    for row in range(len(reward) - 1, 0, -1):
        path[row - 1] = path[row] + moves[row, path[row]]
    return path


def warp(images: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The images on the reference's time axis."""
    last = len(shifts) - 1
    source = (np.arange(len(shifts)) + shifts).clip(0, last)
    before = source.astype(int)
    share = (source - before).astype(np.float32)[:, None]
    return images[:, before] * (1 - share) + images[:, np.minimum(before + 1, last)] * share
