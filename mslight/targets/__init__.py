"""What a model predicts: a class, a value or a time to an event."""

from mslight.targets.base import Calibration, Kind, Target, balanced_weights, by_unit
from mslight.targets.classes import Classes, effect_sizes
from mslight.targets.survival import Survival
from mslight.targets.value import Value

__all__ = ["TARGETS", "Calibration", "Classes", "Kind", "Survival", "Target", "Value",
           "balanced_weights", "by_unit", "effect_sizes"]  # fmt: skip

TARGETS: dict[str, type[Target]] = {kind.kind: kind for kind in (Classes, Value, Survival)}
