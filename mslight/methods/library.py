"""Names for features, from a library. They are annotations, and change no value and no score."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.cohort import Measurements
from mslight.errors import InputError
from mslight.figure import shorten
from mslight.io.formulas import USUAL_ADDUCTS, adduct_of
from mslight.io.library import Library
from mslight.transforms.intervals import pairs_within

Names = dict[str, tuple[str, float | None]]  # by feature: its annotation, and a library's ppm

TABLE_PPM = 15.0  # the tolerance for a table's m/z, to which its rounding is added
UNIT_RESOLUTION = 0.3  # the least tolerance, in m/z, where masses are not accurate
SAME_TIME = 0.5  # minutes
MOST_CANDIDATES = 50  # that an annotation spells out
# What `masses` may say of each ion, and what holds if it does not.
_UNKNOWN = {"minutes": np.nan, "charge": 0, "polarity": "", "window_low": np.nan,
            "window_high": np.nan, "isotope": 0}  # fmt: skip
_MZ_IN_NAME = re.compile(r"^(?:m[/._]?z|x)?[ _]?(\d{2,}\.\d+)", re.IGNORECASE)


def annotate(
    measured: Measurements, masses: pd.DataFrame, library: Library, ppm: float | None
) -> Measurements:
    """With `annotation` and `ppm` among the features' columns, and a note.

    `masses` has a row for each ion: the `feature` that it belongs to, and its `mz`. It may add a
    `tolerance` in m/z, `minutes`, `charge`, `polarity`, `isotope`, and a fragment's `window_low`
    and `window_high`. `ppm` replaces the tolerance.
    """
    ions, known = _completed(masses, ppm), _library_ions(library)
    by_spectrum, by_mass = _by_spectrum(ions, known, library), _by_mass(ions, known, library)
    identified = by_mass["feature"].isin([name for part in by_spectrum for name in part["feature"]])
    matches = pd.concat([*by_spectrum, by_mass[~identified]])
    names = _annotations(matches.drop_duplicates(["feature", "known"]), known)
    note = (
        f"{len(names):,} of {len(measured.features):,} features fit one of the library's "
        f"{len(library.entries):,} entries. The names are putative until a standard confirms them."
    )
    return replace(named(measured, names), notes=[*measured.notes, note])


def named(measured: Measurements, names: Names) -> Measurements:
    """With `annotation` after each feature's name, and `ppm` if a library matched it.

    What the export calls a feature comes first. Names from a library are never replaced.
    """
    features = measured.features
    if "annotation" in features and "ppm" in features:
        return measured
    columns = pd.DataFrame(list(names.values()), list(names), ["annotation", "ppm"])
    first = features[["feature"]].join(columns.astype({"ppm": float}), on="feature")
    own = features["annotation"] if "annotation" in features else [""] * len(features)
    first["annotation"] = [
        new if old in new else "; ".join(filter(None, [old, new]))
        for old, new in zip(own, first["annotation"].fillna(""), strict=True)
    ]
    if names and first["ppm"].isna().all():
        first = first.drop(columns="ppm")
    rest = features.drop(columns=["feature", "annotation", "ppm"], errors="ignore")
    return replace(measured, features=first.join(rest))


def names_of(features: pd.DataFrame) -> Names:
    """The annotations, for a saved model to keep."""
    found = features.reindex(columns=["feature", "annotation", "ppm"]).dropna(subset="annotation")
    return {
        feature: (text, None if np.isnan(ppm) else ppm)
        for feature, text, ppm in found.itertuples(index=False)
        if text
    }


def short_titles(table: pd.DataFrame, most: int) -> list[str]:
    """For a figure: each row's annotation before its `feature`, in at most so many characters."""
    titles = []
    for feature, text in table.reindex(columns=["feature", "annotation"]).fillna("").to_numpy():
        if not text:
            titles.append(shorten(feature, most))
            continue
        known_as = shorten(feature, most // 3)
        room = most - len(known_as) - 3
        titles.append(f"{text if len(text) <= room else text[: room - 1] + '…'} ({known_as})")
    return titles


def with_names(table: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """A table with a `feature` column, and those features' annotations if they have any."""
    names = features.set_index("feature").filter(["annotation", "ppm"])
    return table.join(names, on="feature")


def _completed(masses: pd.DataFrame, ppm: float | None) -> pd.DataFrame:
    ions = masses.rename(columns={"time": "minutes"})
    if "mz" not in ions:
        ions["mz"] = ions["feature"].str.extract(_MZ_IN_NAME)[0].astype(float)
    ions = ions.assign(**{key: value for key, value in _UNKNOWN.items() if key not in ions})
    ions = ions[ions["mz"].notna() & (ions["isotope"] == 0)].reset_index(drop=True)
    if ions.empty:
        raise InputError("data.library names features by their m/z, and these have none.")
    mz = ions["mz"].to_numpy(float)
    if ppm:
        ions["tolerance"] = ppm * 1e-6 * mz
    elif "tolerance" not in ions:
        digits = next((d for d in range(6) if np.allclose(mz, mz.round(d), 0, 1e-7)), 6)
        least = UNIT_RESOLUTION if digits < 2 else 0
        ions["tolerance"] = np.maximum(TABLE_PPM * 1e-6 * mz + 0.5 / 10**digits, least)
    return ions


def _library_ions(library: Library) -> pd.DataFrame:
    """The entries, with each neutral one as every usual adduct, in order of m/z."""
    entries = library.entries.rename_axis("entry").reset_index()
    neutral, parts = entries[entries["mz"].isna()], [entries[entries["mz"].notna()]]
    for name in USUAL_ADDUCTS:
        ion = adduct_of(name)
        # Small molecules seldom carry several charges.
        own = neutral[neutral["mass"] >= 500 * (abs(ion.charge) - 1)]
        own = own[own["polarity"].isin(["", ion.polarity])]
        kind = {"adduct": name, "charge": abs(ion.charge), "polarity": ion.polarity}
        parts.append(own.assign(mz=ion.mz(own["mass"]), **kind))
    return pd.concat(parts).sort_values("mz", ignore_index=True, kind="stable")


def _near(ions: pd.DataFrame, ascending: pd.Series) -> tuple[pd.DataFrame, np.ndarray]:
    """Each ion, with its `ppm`, once for each m/z within its tolerance; and where that m/z is."""
    mz, tolerance, there = ions["mz"].to_numpy(), ions["tolerance"].to_numpy(), ascending.to_numpy()
    ours, theirs = pairs_within(there, mz - tolerance, mz + tolerance)
    return ions.iloc[ours].assign(ppm=1e6 * (mz[ours] / there[theirs] - 1)), theirs


def _agree(ours: pd.Series, theirs: pd.Series, unknown: object) -> np.ndarray:
    one, other = ours.to_numpy(), theirs.to_numpy()
    return (one == other) | (one == unknown) | (other == unknown)


def _by_mass(ions: pd.DataFrame, known: pd.DataFrame, library: Library) -> pd.DataFrame:
    """A row for each match: `feature`, its row in `known`, `ppm` and `evidence`."""
    found, row = _near(ions, known["mz"])
    other = known.iloc[row]
    fits = _agree(found["polarity"], other["polarity"], "")
    fits &= _agree(found["charge"], other["charge"], 0)
    fits &= ~(abs(found["minutes"].to_numpy() - other["minutes"].to_numpy()) > SAME_TIME)
    fragment = (
        (found["mz"] < found["window_low"]) | (found["mz"] > found["window_high"])
    ).to_numpy()
    # An m/z that the user lists may be a fragment's; any other is that of a whole molecule.
    listed = other["mass"].isna().to_numpy() & (other["adduct"] == "").to_numpy()
    fits &= ~fragment | (listed & library.fragments.empty)
    evidence = np.where(fragment, "as a fragment, ", "")
    return found[["feature", "ppm"]].assign(known=row, evidence=evidence, fragments=0)[fits]


def _by_spectrum(ions: pd.DataFrame, known: pd.DataFrame, library: Library) -> list[pd.DataFrame]:
    """The same for each window: the entries in it that share several fragments with a feature."""
    parts = []
    listed = library.fragments.drop_duplicates().set_index("entry")
    sizes = listed.groupby("entry").size()
    for (low, high, polarity), own in ions.groupby(["window_low", "window_high", "polarity"]):
        slack = 0.5 if high > low else 15  # without a width, that of a usual window
        inside = known["mz"].between(low - slack, high + slack)
        inside &= known["polarity"].isin(["", polarity]) | (not polarity)
        theirs = (
            known.loc[inside, ["entry"]].join(listed, on="entry", how="inner").sort_values("mz")
        )
        found, at = _near(own, theirs["mz"])
        found = found.assign(known=theirs.index[at], theirs=at).drop_duplicates(
            ["feature", "theirs"]
        )
        each = found.groupby(["feature", "known"], as_index=False).agg(
            ppm=("ppm", "median"), fragments=("mz", "nunique")
        )
        has = sizes.reindex(known["entry"][each["known"]]).to_numpy()
        ours = own["feature"].value_counts().reindex(each["feature"]).to_numpy()
        # Two fragments suffice only where one of the two spectra has hardly more.
        enough = each["fragments"] >= np.where(np.minimum(has, ours) > 3, 3, 2)
        evidence = [f"{n} of {m} fragments, " for n, m in zip(each["fragments"], has, strict=True)]
        parts.append(each.assign(evidence=evidence)[enough])
    return [part for part in parts if len(part)]


def _annotations(matches: pd.DataFrame, known: pd.DataFrame) -> Names:
    """By feature: all its candidates, the best first, and the error of the best."""
    matches = matches.astype({"ppm": float, "fragments": int, "known": int})
    matches = matches.iloc[np.lexsort((abs(matches["ppm"]), -matches["fragments"]))]
    names = (known["name"] + " " + known["adduct"]).str.strip().to_numpy()[matches["known"]]
    candidates: dict[str, dict[str, str]] = {}
    rows = zip(matches["feature"], names, matches["evidence"], matches["ppm"], strict=True)
    for feature, name, evidence, ppm in rows:
        candidates.setdefault(feature, {}).setdefault(
            name, f"{name} (putative, {evidence}{ppm:+.1f} ppm)"
        )
    best = matches.drop_duplicates("feature")
    errors = zip(best["feature"], best["ppm"].round(1), strict=True)
    return {feature: (_listed(list(candidates[feature].values())), ppm) for feature, ppm in errors}


def _listed(candidates: list[str]) -> str:
    rest = len(candidates) - MOST_CANDIDATES
    return "; ".join(candidates[:MOST_CANDIDATES]) + (f"; and {rest} more" if rest > 0 else "")
