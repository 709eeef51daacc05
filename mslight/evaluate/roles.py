"""The models that a run scores, and what each is there for."""

from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    NETWORK = auto()  # the experiment's own model
    NEURAL_PART = auto()  # of a stack
    CLASSICAL_PART = auto()
    TOP_TEN = auto()  # the network on its ten leading features
    ONE_TABLE = auto()  # the network on one of several tables
    BASELINE = auto()
    MARKER = auto()  # one of the sheet's markers alone
    COVARIATES = auto()  # those alone
    PANEL = auto()
    WITH_COVARIATES = auto()  # another model's score together with the covariates
    SAVED = auto()  # a saved model on a new cohort


RIVALS = (Role.BASELINE, Role.MARKER, Role.COVARIATES)  # that the network should beat


@dataclass(frozen=True)
class Scored:
    """One of a run's models.

    Args:
        name: As in metrics.json and predictions.csv. Nothing is read from it.
        role: What it is there for.
        subject: The table, the marker or the other model's name that its role refers to.
    """

    name: str
    role: Role
    subject: str = ""
