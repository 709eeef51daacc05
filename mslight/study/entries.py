"""Every model that a run scores, as entries of one list. The fold loop fits them in turn."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from mslight.datamodules.base import COVARIATES, CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import Estimator, importance
from mslight.estimators.derived import OnFeatures, Prefitted, WithCovariates
from mslight.estimators.panel import Panel
from mslight.estimators.ranks import computed_once
from mslight.estimators.stack import Stack
from mslight.evaluate.importance import TOP
from mslight.evaluate.roles import Role, Scored
from mslight.study.recipe import NETWORK, PANEL, Placement, Recipe

Fitted = Mapping[str, Estimator]  # by name, the entries that a fold has fitted so far


@dataclass(frozen=True)
class Entry:
    """One model of a run.

    Args:
        scored: Its name and its role.
        build: Gives its unfitted estimator, which may draw on those fitted before it.
        independent: Whether it draws on none of them, and so can be fitted by itself.
        savable: Whether it needs nothing but a new sample's own measurements.
    """

    scored: Scored
    build: Callable[[Fitted], Estimator]
    independent: bool = False
    savable: bool = False

    @classmethod
    def of(cls, scored: Scored, estimator: Estimator, savable: bool = False) -> "Entry":
        return cls(scored, lambda _: estimator, True, savable)


def entries(recipe: Recipe, data: CohortDataModule, placement: Placement) -> dict[str, Entry]:
    """By name, in the order of the report. The network comes first."""
    network = Entry.of(Scored(NETWORK, Role.NETWORK), recipe.network(placement), savable=True)
    found = [
        network,
        *(_parts_of_stack() if recipe.stacked else []),
        *_on_fewer_features(recipe, data, recipe.network(placement.unrecorded())),
        *_with_covariates(recipe, data, NETWORK),
        *_baselines(recipe, data),
        *_on_columns(recipe, data),
    ]
    if recipe.panel:
        panel = Panel(recipe.panel, recipe.linear(data).estimator)
        found.append(Entry.of(Scored(PANEL, Role.PANEL), panel, savable=True))
        found += _with_covariates(recipe, data, PANEL)
    counts = Counter(entry.scored.name for entry in found)
    if taken := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Two models are named {listing(taken)}. Rename yours in `estimators`.")
    return {entry.scored.name: entry for entry in found}


def _parts_of_stack() -> list[Entry]:
    def neural(fitted: Fitted) -> Estimator:
        return Prefitted(fitted[NETWORK].components()[NETWORK])

    def classical(fitted: Fitted) -> Estimator:
        members = fitted[NETWORK].components().items()
        return Stack({name: Prefitted(each) for name, each in members if name != NETWORK})

    return [
        Entry(Scored("network_alone", Role.NEURAL_PART), neural),
        Entry(Scored("network_direct_only", Role.CLASSICAL_PART), classical),
    ]


def _on_fewer_features(recipe: Recipe, data: CohortDataModule, network: Estimator) -> list[Entry]:
    def top_ten(fitted: Fitted) -> Estimator:
        return OnFeatures(network, partial(leading, fitted[NETWORK]))

    def leading(model: Estimator, data: CohortDataModule) -> np.ndarray:
        """On the training part, or the test patients would pick their own features."""
        method = recipe.importance.method
        ranking = computed_once(lambda: importance(model, data, data.fold.training, method))
        return np.argsort(-ranking, kind="stable").argsort() < TOP

    def one_table(name: str) -> Entry:
        estimator = OnFeatures(network, lambda data: data.prepared.sources()[name])
        return Entry.of(Scored(f"network_on_{name}", Role.ONE_TABLE, name), estimator)

    found, tables = [], data.prepared.sources()
    if recipe.importance.top_ten:
        found.append(Entry(Scored("network_top_ten", Role.TOP_TEN), top_ten))
    return found + [one_table(name) for name in tables if len(tables) > 1]


def _with_covariates(recipe: Recipe, data: CohortDataModule, name: str) -> list[Entry]:
    if COVARIATES not in data.views:
        return []
    scored = Scored(f"{name}_with_covariates", Role.WITH_COVARIATES, name)
    return [Entry(scored, lambda fitted: WithCovariates(fitted[name], recipe.linear(data)))]


def _baselines(recipe: Recipe, data: CohortDataModule) -> list[Entry]:
    """Those asked for, and always those on a table that comes beside the measurements."""
    usable = {name: each for name, each in recipe.estimators.items() if each.view in data.views}
    offered = {n: each for n, each in usable.items() if each.target == data.cohort.target.kind}
    if unknown := [name for name in recipe.baselines or () if name not in usable]:
        raise InputError(f"There is no baseline {listing(unknown)}. Use {listing(offered, 30)}.")
    names = [name for name in recipe.baselines or () if name in offered]
    if not names and recipe.baselines != []:  # an experiment may list another target's
        names = list(offered)
    names += [name for name, each in offered.items() if each.view == "table"]
    own_views = data.prepared.views().keys() - {"table"}
    return [
        Entry.of(
            Scored(name, Role.BASELINE),
            recipe.calibrated(offered[name]),
            savable=offered[name].can_be_saved and offered[name].view in own_views,
        )
        for name in dict.fromkeys(names)
    ]


def _on_columns(recipe: Recipe, data: CohortDataModule) -> list[Entry]:
    """Each of the sheet's markers alone, and its covariates."""
    found = [Scored(view, Role.MARKER, marker) for marker, view in data.marker_views.items()]
    if COVARIATES in data.views:
        found.append(Scored(COVARIATES, Role.COVARIATES))
    return [Entry.of(scored, recipe.linear(data, view=scored.name)) for scored in found]
