"""Sharing the reading of one run among cores.

A run is tens of thousands of small arrays, so threads spend much of their time waiting for the
GIL. Forked processes do not, and start in milliseconds. Threads serve where forking is not safe.
"""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

WORTH_SHARING = 32 << 20  # bytes of a run
_work: Callable[[Any], Any]  # set in forked workers alone


def may_fork() -> bool:
    """A lock that another thread holds would stay locked for ever in the child."""
    alone = threading.active_count() == 1
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


def share(work: Callable[[T], R], parts: Iterable[T], jobs: int) -> Iterator[R]:
    """`work` on each part, in order. Only the parts and the results are pickled."""
    if may_fork():
        fork = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(jobs, fork, _inherit, (work,)) as processes:
            yield from processes.map(_do, parts)
    else:
        with ThreadPoolExecutor(jobs) as threads:
            yield from threads.map(work, parts)


def _inherit(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work


def _do(part: Any) -> Any:
    return _work(part)
