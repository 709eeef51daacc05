"""Which peaks to drop. Each filter returns a mask over the features.

A table of logs does not state its base, so the filters for logs give one answer in any base.
"""

import numpy as np
import pandas as pd

ISOTOPE = 1.003355
# Na, K and NH4 for H; formic and acetic acid, HCl; losses of water, CO2 and sugar residues.
RELATED_MASSES = np.array([
    ISOTOPE, 2 * ISOTOPE, 3 * ISOTOPE, 21.9819, 37.9559, 17.0265, 46.0055, 60.0211, 35.9767,
    18.0106, 43.9898, 162.0528, 146.0579, 203.0794, 291.0954,
])  # fmt: skip
CHARGES = np.arange(1, 5)
SAME_TIME = 0.05  # minutes
SAME_MZ = 0.01  # Da
RELATED_CORRELATION = 0.8  # at a known mass difference
FRAGMENT_CORRELATION = 0.97  # at any other
FEWEST_PATIENTS = 3  # the mean and spread of two values give both away


def too_rare(seen: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Features that hardly any patient has. `seen` is (sample, feature)."""
    samples_of = pd.Series(patients).groupby(patients).indices.values()
    count = np.sum([seen[rows].any(axis=0) for rows in samples_of], axis=0)
    return count < min(FEWEST_PATIENTS, len(samples_of))


def constant(values: np.ndarray) -> np.ndarray:
    """Features with one value wherever they are not missing."""
    return np.fmin.reduce(values, axis=0) == np.fmax.reduce(values, axis=0)


def irreproducible(qc: np.ndarray, batches: np.ndarray, limit: float) -> np.ndarray:
    """CV over the QC injections, within batches: the ratio to QC removes what lies between."""
    by_batch = pd.DataFrame(qc).where(qc > 0).groupby(batches)
    return ((by_batch.std() / by_batch.mean()).median() > limit).to_numpy()


def noisier_than_samples(qc: np.ndarray, batches: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """For logs: the QC injections of a batch spread more than the study's samples do."""
    spread = pd.DataFrame(qc).groupby(batches).std().median()
    return (spread > pd.DataFrame(samples).std()).to_numpy()


def as_high_in_blanks(samples: np.ndarray, blanks: np.ndarray) -> np.ndarray:
    """For logs: the blanks reach the samples' lower quartile."""
    return (pd.DataFrame(blanks).mean() >= pd.DataFrame(samples).quantile(0.25)).to_numpy()


def in_blanks(samples: np.ndarray, blanks: np.ndarray, ratio: float) -> np.ndarray:
    return np.nan_to_num(samples).mean(axis=0) < ratio * np.nan_to_num(blanks).mean(axis=0)


def coeluting(logs: np.ndarray, mz: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Isotopes, adducts and fragments: peaks that rise and fall with a stronger co-eluting one."""
    frame = pd.DataFrame(logs)
    z = ((frame - frame.mean()) / frame.std(ddof=0)).fillna(0).to_numpy().T
    differences = (RELATED_MASSES[:, None] / CHARGES).ravel()
    by_time = np.argsort(time)
    starts, ends = (np.searchsorted(time[by_time], time + s * SAME_TIME) for s in (-1, 1))
    dropped, settled = np.zeros(len(mz), bool), np.isnan(mz + time)
    for parent in np.argsort(-frame.mean().to_numpy(), kind="stable"):
        if settled[parent]:
            continue
        settled[parent] = True
        near = by_time[starts[parent] : ends[parent]]
        near = near[~settled[near]]
        gaps = np.abs(mz[near] - mz[parent])[:, None]
        related = (np.abs(gaps - differences) <= SAME_MZ).any(axis=1)
        needed = np.where(related, RELATED_CORRELATION, FRAGMENT_CORRELATION)
        children = near[z[near] @ z[parent] / len(logs) >= needed]
        dropped[children] = settled[children] = True
    return dropped
