"""Timing one reader in its own process, and printing it beside the first."""

import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def measure(read: Callable[[str], Any], path: str) -> tuple[Any, dict[str, float]]:
    """What `read` gave, its seconds, and the peak megabytes of its largest process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall, cpu = time.perf_counter(), time.process_time()
    found = read(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu += workers.ru_utime + workers.ru_stime - before.ru_utime - before.ru_stime
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return found, {"wall": wall, "cpu": cpu, "memory": max(peak, workers.ru_maxrss) * 1024 / 1e6}


def beside(result: dict[str, float], first: dict[str, float]) -> str:
    return (
        f"wall {result['wall']:5.2f} s ({result['wall'] / first['wall']:4.1f}x)"
        f"  CPU {result['cpu']:5.2f} s ({result['cpu'] / first['cpu']:4.1f}x)"
        f"  peak {result['memory']:5.0f} MB"
    )
