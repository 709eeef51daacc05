"""Groups of near-identical samples that the sheet files under different patients.

Patients are joined by single linkage. A cluster is a group of replicates if the link that leaves
it is far longer than any inside it, and chance would not leave such a gap.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import euclidean_distances

from mslight.errors import listing
from mslight.evaluate.checks import Finding

NEIGHBOURS = 10
LEAF = 2000  # samples that are compared pair by pair; a larger cohort is cut up at random
CUTS = 4  # times, since a cut can fall between two replicates
GAP = 0.5  # the longest link inside a group, over the link that leaves it
WIDE_GAP = 0.75  # the same, once replicates are known to be common
TIGHT = 0.2  # a gap that no class or batch leaves
COMMON = 0.1  # share of patients
CHANCE = 0.005  # such gaps expected in a cohort of strangers


@dataclass(frozen=True)
class _Cluster:
    members: np.ndarray  # patient numbers
    gap: float


def duplicate_samples(values: np.ndarray, cohort: pd.DataFrame) -> tuple[np.ndarray, list[Finding]]:
    """Each row's group, in which patients with near-identical samples are one; and the finding."""
    patient, groups = pd.factorize(cohort["group"].to_numpy(), sort=True)
    clusters = _clusters(_links(values, patient), len(groups), _resolution(values))
    plausible = [c for c in clusters if not _is_class_or_batch(c, patient, cohort)]
    replicates = _beyond_chance(plausible, values, patient)
    joined = groups.copy()
    for cluster in replicates:  # a cluster comes after those inside it
        joined[cluster.members] = groups[cluster.members].min()
    return joined[patient], _describe(cohort.assign(joined=joined[patient]))


def _describe(cohort: pd.DataFrame) -> list[Finding]:
    firsts = cohort.drop_duplicates("group")
    together = firsts[firsts["joined"].duplicated(keep=False)].groupby("joined")["sample"]
    if not together.ngroups:
        return []
    names = listing((" = ".join(list(samples)[:6]) for _, samples in together), 8)
    message = (
        f"Near-identical samples are filed under {together.size().sum()} different patients: "
        f"{names}. Each such group was kept on one side of every split, and counts as one patient "
        "in the intervals. Give replicates one patient id, since less alike ones can be missed."
    )
    common = together.size().sum() > COMMON * len(firsts)
    headline = "The model seems to work, but check the duplicate samples first." if common else ""
    return [Finding("duplicate_samples", message, headline)]


def _leaves(values: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= LEAF:
        yield rows
        return
    first, second = values[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(values[rows] @ (first - second))], 2):
        yield from _leaves(values, half, rng)


def _nearest(values: np.ndarray, owner: np.ndarray) -> pd.DataFrame:
    """`row, other, length`: each row's nearest rows of other owners. Time grows with the rows."""
    found, rng = [], np.random.default_rng(0)
    for _ in range(1 if len(values) <= LEAF else CUTS):
        for rows in _leaves(values, np.arange(len(values)), rng):
            lengths = euclidean_distances(values[rows])
            lengths[owner[rows, None] == owner[rows]] = np.inf
            count = min(NEIGHBOURS, len(rows) - 1)
            near = np.argpartition(lengths, count, axis=1)[:, :count]
            length = np.take_along_axis(lengths, near, axis=1).ravel()
            links = {"row": rows.repeat(count), "other": rows[near].ravel(), "length": length}
            found.append(pd.DataFrame(links)[np.isfinite(length)])
    return pd.concat(found).drop_duplicates(["row", "other"]).sort_values("length")


def _links(values: np.ndarray, patient: np.ndarray) -> pd.DataFrame:
    """Links between patients, shortest first, that join all of them."""
    rows, owner, count, found = (
        np.arange(len(values)),
        patient,
        patient.max() + 1,
        list[pd.DataFrame](),
    )
    while len(np.unique(owner)) > 1:
        near = _nearest(values[rows] if found else values, owner)
        found.append(near.assign(**{end: patient[rows[near[end]]] for end in ("row", "other")}))
        links = pd.concat(found)
        graph = coo_array((np.ones(len(links)), (links["row"], links["other"])), (count, count))
        part = connected_components(graph)[1][patient]
        # A large group of replicates is its own neighbourhood. A few of each find the next group.
        rows = pd.Series(part).groupby(part).head(1 if len(found) > 1 else 20).index.to_numpy()
        owner = part[rows]
    return pd.concat(found).sort_values("length")


def _resolution(values: np.ndarray) -> float:
    """The usual step between a feature's values. Rows of few, coarse values agree by chance."""
    steps = np.diff(np.sort(values[:LEAF, :: 1 + values.shape[1] // 500], axis=0), axis=0)
    smallest = np.where(steps > 0, steps, np.inf).min(axis=0)
    return float(np.median(smallest[np.isfinite(smallest)])) if np.isfinite(smallest).any() else 1


def _clusters(links: pd.DataFrame, count: int, resolution: float) -> Iterator[_Cluster]:
    sets, longest = DisjointSet(range(count)), np.zeros(count)
    for first, second, length in links[["row", "other", "length"]].itertuples(index=False):
        if sets.connected(first, second):
            continue
        for root in (sets[first], sets[second]):
            inside = np.hypot(longest[root], resolution)
            if sets.subset_size(root) > 1 and inside < WIDE_GAP * length:
                yield _Cluster(np.array(sorted(sets.subset(root))), inside / length)
        sets.merge(first, second)
        longest[sets[first]] = length


def _is_class_or_batch(cluster: _Cluster, patient: np.ndarray, cohort: pd.DataFrame) -> bool:
    """A class, a batch or a subtype can lie apart too."""
    inside = cohort[np.isin(patient, cluster.members)]
    for role in ("label", "batch"):
        share = inside[role].value_counts() / cohort[role].value_counts()
        if share.max() > 0.5 and (len(cluster.members) > 2 or cluster.gap > TIGHT):
            return True
    mixed = inside.groupby("group")["label"].min().nunique() > 1
    return mixed and len(cluster.members) > 3 and cluster.gap > TIGHT


def _beyond_chance(
    clusters: list[_Cluster], values: np.ndarray, patient: np.ndarray
) -> list[_Cluster]:
    if not clusters:
        return []
    count, dimensions = patient.max() + 1, _dimensions(clusters, values, patient)
    # In d dimensions, a stranger falls within a share r of a given reach r^d of the time.
    expected = np.array([count * c.gap ** (dimensions * (len(c.members) - 1)) for c in clusters])
    ranked = np.sort(expected)
    limit = ranked[ranked < CHANCE * np.arange(1, len(ranked) + 1)].max(initial=-1)
    unlikely = [c for c, chance in zip(clusters, expected, strict=True) if chance <= limit]
    clear = [cluster for cluster in unlikely if cluster.gap < GAP]

    def share(some: list[_Cluster]) -> float:
        return len({member for cluster in some for member in cluster.members}) / max(count, 40)

    return clusters if share(clear) > COMMON or share(unlikely) > 3 * COMMON else clear


def _dimensions(clusters: list[_Cluster], values: np.ndarray, patient: np.ndarray) -> float:
    """Correlated features span few dimensions. Twice the neighbours fill twice the volume."""
    copies = np.concatenate(
        [cluster.members[1:] for cluster in clusters if cluster.gap < GAP] + [[]]
    )
    rows = np.unique(patient, return_index=True)[1]
    rows = rows[~np.isin(patient[rows], copies)][:LEAF]
    lengths = np.sort(euclidean_distances(values[rows]), axis=1)
    near = int(np.clip((len(rows) - 1) // 2, 1, NEIGHBOURS // 2))
    growth = np.median(
        (lengths[:, min(2 * near, len(rows) - 1)] + 1e-9) / (lengths[:, near] + 1e-9)
    )
    return float(min(np.log(2) / max(np.log(growth), 1e-3), values.any(axis=0).sum()))
