"""The output folder: claimed by one job, and filled only with whole files.

Nothing in it is replaced or deleted unless this run provably wrote it.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from mslight.errors import InputError, listing
from mslight.io.files import PARTIAL, sha256, write_json

FINISHED = "metrics.json"  # written last
RESULTS = (FINISHED, "model", "figures", "report.html", "config.yaml", "predictions.csv",
           "splits.csv", "importance.csv", "panel.csv", "panel.xlsx", "statistics.csv")  # fmt: skip
_LOCK, _JOURNAL, _OURS = ".mslight-lock", ".mslight-journal", ".mslight"


def refuse_overwrite(folder: Path, names: Sequence[str]) -> None:
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} already holds {listing(taken)}, which mslight never overwrites. "
            "Choose another output, or delete the old one."
        )


@contextmanager
def claim(folder: Path, results: Sequence[str]) -> Iterator[None]:
    """Hold `folder` for one job, which will write `results` there."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another job is writing to {folder}. Choose another output.") from None
    with lock:
        try:
            _withdraw(folder)
            refuse_overwrite(folder, results)
            yield
        finally:
            with suppress(OSError):
                (folder / _LOCK).unlink()


@contextmanager
def publish(folder: Path) -> Iterator[Path]:
    """Give a hidden folder to write in, and move its content into the claimed `folder` at once."""
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as temporary:
        staging = Path(temporary)
        yield staging
        names = sorted(os.listdir(staging), key=lambda name: name == FINISHED)
        refuse_overwrite(folder, names)
        files = [file for file in staging.rglob("*") if file.is_file()]
        journal = {str(file.relative_to(staging)): sha256(file) for file in files}
        write_json(journal, folder / _JOURNAL)
        for name in names:
            os.rename(staging / name, folder / name)
        (folder / _JOURNAL).unlink()


def _withdraw(folder: Path) -> None:
    """Take back what a job had half published when it was killed: only files that are unchanged."""
    for leftover in folder.glob(f"{PARTIAL}*/"):
        shutil.rmtree(leftover)
    if not (folder / _JOURNAL).exists():
        return
    journal = json.loads((folder / _JOURNAL).read_text(encoding="utf-8"))
    if not all((folder / name).exists() for name in journal):
        for name, digest in journal.items():
            if (folder / name).is_file() and sha256(folder / name) == digest:
                (folder / name).unlink()
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):  # not empty
                        (folder / parent).rmdir()
    (folder / _JOURNAL).unlink()


def own_folder(output: Path, name: str) -> Path:
    """A folder for files that grow during a run: `name`, or `name_2` if the user has one."""
    names = (name if number == 1 else f"{name}_{number}" for number in count(1))
    folders = (output / name for name in names)
    folder = next(f for f in folders if (f / _OURS).exists() or not os.path.lexists(f))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _OURS).touch()
    return folder
