"""The output folder: claimed by one job, never overwritten, and filled only with whole files."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from mslight.errors import InputError, listing
from mslight.io.files import plain, read_csv, write_json

FINISHED = "metrics.json"  # written last
PROGRESS = ".progress"
TEXT_COLUMNS = ("model", "sample", "patient", "label", "predicted", "part", "feature")


@dataclass
class Run:
    """A finished training run."""

    output: Path

    @property
    def metrics(self) -> dict[str, Any]:
        return json.loads((self.output / FINISHED).read_text(encoding="utf-8"))

    @property
    def predictions(self) -> pd.DataFrame:
        return read_csv(self.output / "predictions.csv", TEXT_COLUMNS)

    @property
    def splits(self) -> pd.DataFrame:
        return read_csv(self.output / "splits.csv", TEXT_COLUMNS)


def refuse_overwrite(folder: Path, names: Sequence[str]) -> None:
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(
            f"{folder} already holds {listing(taken)}, which mslight never overwrites. "
            "Choose another output, or delete the old one."
        )


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another job is writing to {folder}. Choose another output.") from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):
            (folder / ".lock").unlink()


@contextmanager
def publish(folder: Path, replace: bool = False) -> Iterator[Path]:
    """Give a hidden folder to write in, and move its content into `folder` once all is there."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
        yield Path(staging)
        names = sorted(os.listdir(staging), key=lambda name: name == FINISHED)
        if not replace:
            refuse_overwrite(folder, names)
        for name in names:
            if (folder / name).is_dir():
                shutil.rmtree(folder / name)
            os.replace(Path(staging, name), folder / name)


class Progress:
    """The finished steps of an unfinished run, so that `resume` can skip them."""

    def __init__(self, output: Path, fingerprint: Any, resume: bool, writes: bool) -> None:
        self.folder, self.writes = output / PROGRESS, writes
        self.fingerprint = json.loads(json.dumps(plain(fingerprint)))
        # Read once, before training: every process must skip the same steps.
        files = self.folder.glob("step-*.json") if resume else ()
        self.done = {f.name: json.loads(f.read_text(encoding="utf-8")) for f in files}
        if any(step["fingerprint"] != self.fingerprint for step in self.done.values()):
            raise InputError(
                f"{output} was started with other settings or input files, so it cannot be "
                "resumed. Repeat the first command with resume=true, or choose another output."
            )
        if writes:
            self.folder.mkdir(parents=True, exist_ok=True)
            for stale in self.folder.iterdir() if not resume else ():
                stale.unlink()

    def step(self, name: str, compute: Callable[[], Any]) -> Any:
        """The step's result as JSON types, the same whether computed now or before."""
        file = f"step-{name}.json"
        if file in self.done:
            return self.done[file]["result"]
        result = plain(compute())
        if self.writes:
            write_json({"fingerprint": self.fingerprint, "result": result}, self.folder / file)
        return result

    def finish(self) -> None:
        for leftover in [self.folder, *self.folder.parent.glob(".partial-*/")]:
            shutil.rmtree(leftover)
