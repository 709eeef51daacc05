"""What the terminal shows during long work."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from mslight.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


def rank() -> int:
    """This process's number among those of one job."""
    return int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0)))


def console() -> Console:
    """Prints users' text as it is. Only the first of several processes speaks."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=rank() > 0)


def say(text: Any) -> None:
    console().print(text)


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate under a progress bar, which leaves no trace in a log file."""
    screen = console()
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        yield from bar.track(steps, total, description=description)


def delayed_here(function: Callable[..., Any], *arguments: Any) -> Any:
    """A joblib task that runs in the current folder. Reused workers stay where they started."""
    return delayed(_in_folder)(os.getcwd(), function, *arguments)


def _in_folder(folder: str, function: Callable[..., R], *arguments: Any) -> R:
    os.chdir(folder)
    return function(*arguments)


def map_files(
    function: Callable[[T], R],
    paths: Sequence[T],
    description: str,
    jobs: int | None = None,
    threads: bool = False,
) -> list[R]:
    """Apply `function` in parallel. Bad files are listed together, once the good ones are done."""
    jobs = max(1, min(jobs or cpu_count(), len(paths)))
    parallel = Parallel(jobs, return_as="generator", prefer="threads" if threads else "processes")
    attempts = parallel(delayed_here(_attempt, function, path) for path in paths)
    results = list(track(attempts, description, len(paths)))
    if errors := [str(result) for result in results if isinstance(result, InputError)]:
        lead = f"{len(errors)} of {len(paths)} files cannot be used:\n" if len(errors) > 1 else ""
        raise InputError(lead + "\n".join(errors))
    return results


def _attempt(function: Callable[[T], R], path: T) -> R | InputError:
    try:
        return function(path)
    except InputError as error:
        return error
