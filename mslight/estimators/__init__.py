"""Models as the fold loop sees them: each can be fitted, predict, explain itself and be saved."""

from mslight.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    Estimator="base",
    Network="network",
    Tuned="classical",
    Ridge="ridge",
    Boosted="boosted",
    Vote="vote",
    Panel="panel",
    Stack="stack",
    Calibrated="calibrated",
)
