"""Work that only one of a job's processes should do."""

from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from torch import distributed

T = TypeVar("T")
LONGEST_WAIT = timedelta(days=7)  # for classical fits. The group that trains gives up far sooner


def computed_once(compute: Callable[[], T]) -> T:
    """Under DDP, the first process computes the result and sends it to the others."""
    if not distributed.is_available() or not distributed.is_initialized():
        return compute()
    group = _waiting_group()
    result: list[Any] = [compute() if distributed.get_rank() == 0 else None]
    distributed.broadcast_object_list(result, src=0, group=group)
    return result[0]


@cache
def _waiting_group() -> Any:
    return distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)
