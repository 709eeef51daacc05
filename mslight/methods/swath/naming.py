"""A cohort's ions and their groups, in the user's terms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mslight.methods.features.ions import Ions
from mslight.methods.features.traces import allowed, channel_and_mz
from mslight.methods.library import UNIT_RESOLUTION
from mslight.methods.swath.axes import unique_names, window_columns
from mslight.methods.swath.channels import Channel

CALIBRATION = 10e-6  # A whole cohort's m/z may be off by so much, however well its runs agree.
MOST_LISTED = 12  # of a group's other ions


def ion_table(ions: Ions, channels: Sequence[Channel]) -> pd.DataFrame:
    """A row for each ion: its name as `feature`, its place, and the `group` that it is part of."""
    peaks, groups = ions.peaks, ions.groups
    channel, mz = channel_and_mz(peaks["key"])
    tolerance = allowed(peaks["key"], ions.reference.tolerance)
    digits = np.where(tolerance < 0.1, 4, 2)  # no more than the instrument can tell
    frame = pd.DataFrame({"mz": np.where(digits > 2, mz.round(5), mz.round(2))})
    frame["minutes"] = np.nan if ions.infusion else (peaks["apex"] / 60).round(3)
    frame["charge"] = pd.Series(groups.charge, dtype="Int64").where(groups.charge > 0)
    frame["polarity"] = np.array([c.polarity for c in channels], object)[channel]
    frame = frame.join(window_columns(channels, channel))
    frame["mz_low"], frame["mz_high"] = (mz - tolerance).round(5), (mz + tolerance).round(5)
    for column, limit in (("minutes_low", "start"), ("minutes_high", "stop")):
        frame[column] = np.nan if ions.infusion else (peaks[limit] / 60).round(3)
    places = (frame["window"], mz, digits, groups.charge, frame["polarity"], frame["minutes"])
    names = unique_names(list(map(_name, *(each.tolist() for each in places))))
    frame.insert(0, "feature", names)
    return frame.assign(group=names.to_numpy()[groups.leader], isotope=groups.isotope)


def _name(window: str, mz: float, digits: int, charge: int, polarity: str, minutes: float) -> str:
    state = f" ({charge}{polarity or '+'})" if charge else ""
    time = "" if np.isnan(minutes) else f", {minutes:.2f} min"
    return f"{window}, m/z {mz:.{digits}f}{state}{time}"


def group_table(ions: Ions, table: pd.DataFrame) -> pd.DataFrame:
    """A row for each group, from `ion_table`: that of its leading ion, with the others' m/z."""
    mz, groups = table["mz"].to_numpy(), ions.groups
    others: list[list[str]] = [[] for _ in ions.leaders]
    order = np.lexsort((-groups.share, groups.isotope))
    order = order[groups.leader[order] != order]
    for group, each in zip(ions.group[order].tolist(), mz[order].round(4).tolist(), strict=True):
        others[group].append(str(each))
    precursor = groups.precursor[ions.leaders]
    frame = table.iloc[ions.leaders].drop(columns=["group", "isotope"]).reset_index(drop=True)
    frame["ions"] = np.bincount(ions.group)
    frame["coeluting_mz"] = ["; ".join(listed[:MOST_LISTED]) for listed in others]
    if (precursor >= 0).any():
        frame["precursor_mz"] = np.where(precursor >= 0, mz[precursor], np.nan)
    return frame


def spectra_table(ions: Ions, table: pd.DataFrame) -> pd.DataFrame:
    """From `ion_table`: each group's ions, and those of its precursor or of its fragments.

    They come with the group's name as `feature`, a relative `intensity`, and the `tolerance`
    within which a library's m/z fits.
    """
    width = (table["mz_high"] - table["mz_low"]) / 2
    least = np.where(width < 0.1, CALIBRATION * table["mz"], UNIT_RESOLUTION)
    own = table.assign(
        ion=table["feature"],
        feature=table["group"],
        charge=ions.groups.charge,
        intensity=ions.groups.share,
        tolerance=np.maximum(width, least),
    )
    fragments = np.flatnonzero(ions.groups.precursor >= 0)
    precursors, names = ions.groups.precursor[fragments], table["group"].to_numpy()
    links = pd.DataFrame({"feature": names[fragments], "group": names[precursors]})
    back = links.rename(columns={"feature": "group", "group": "feature"})
    linked = pd.concat([links, back]).merge(own.drop(columns="feature"), on="group")
    return pd.concat([own, linked], ignore_index=True)


def mgf_text(spectra: pd.DataFrame, leading: Sequence[str]) -> str:
    """For each leading feature of `spectra_table`: its fragments, and then its ions in MS1."""
    by_feature, lines = spectra[spectra["feature"].isin(leading)].groupby("feature"), []
    for rank, name in enumerate(leading, 1):
        ions = by_feature.get_group(name)
        survey, fragments = ions[ions["window_low"].isna()], ions[ions["window_low"].notna()]
        leaders = survey[survey["group"] == survey["ion"]]
        lead = (leaders if len(leaders) else fragments).iloc[0]
        mz = lead["mz"] if len(leaders) else (lead["window_low"] + lead["window_high"]) / 2
        title = name if len(leaders) else f"{name}; PEPMASS is only the centre of the window"
        head = [f"TITLE={title}", f"FEATURE_ID={rank}", f"PEPMASS={mz:.5f}"]
        if len(leaders) and lead["charge"]:
            head.append(f"CHARGE={lead['charge']}{lead['polarity'] or '+'}")
        if not np.isnan(lead["minutes"]):
            head.append(f"RTINSECONDS={60 * lead['minutes']:.1f}")
        for level, peaks in ((2, fragments[fragments["isotope"] == 0]), (1, survey)):
            if len(peaks):
                pairs = peaks.sort_values("mz")[["mz", "intensity"]].to_numpy()
                listed = [f"{x:.5f} {max(1e4 * share, 1):.0f}" for x, share in pairs]
                lines += ["BEGIN IONS", *head, f"MSLEVEL={level}", *listed, "END IONS", ""]
    return "\n".join(lines)
