"""The finished steps of an unfinished run, so that `resume` can skip them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from mslight.arguments import convert
from mslight.errors import InputError
from mslight.io.files import atomic
from mslight.study.store import with_arrays, without_arrays

T = TypeVar("T")
FOLDER = ".progress"


class Steps:
    """Keeps each step's result in a file of its own.

    Args:
        output: The run's folder.
        fingerprint: Stands for the settings, the input files and mslight's version.
        resume: Whether to take up the steps found there.
        writes: False in the processes after the first.
    """

    def __init__(self, output: Path, fingerprint: str, resume: bool, writes: bool) -> None:
        self.folder, self.fingerprint, self.writes = output / FOLDER, fingerprint, writes
        # Read once, before training: every process must skip the same steps.
        self.earlier = {file.stem: self._read(file) for file in self._files() if resume}
        for stale in self._files() if writes and not resume else []:
            stale.unlink()

    def __contains__(self, name: str) -> bool:
        return f"step-{name}" in self.earlier

    def result(self, name: str, kind: type[T]) -> T:
        """Of a step that an earlier start of this run finished."""
        return convert(self.earlier[f"step-{name}"], kind)

    def keep(self, name: str, result: object) -> None:
        if not self.writes:
            return
        arrays: dict[str, np.ndarray] = {}
        text = json.dumps(without_arrays(result, arrays), default=float)
        metadata = {"fingerprint": self.fingerprint, "result": text}
        with atomic(self.folder / f"step-{name}.safetensors") as partial:
            partial.write_bytes(safetensors.numpy.save(arrays, metadata))

    def finish(self) -> None:
        for file in self._files():
            file.unlink()
        with suppress(OSError):
            self.folder.rmdir()

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.safetensors"))

    def _read(self, file: Path) -> Any:
        with safe_open(file, "np") as opened:
            metadata = opened.metadata()
        if metadata["fingerprint"] != self.fingerprint:
            raise InputError(
                f"{self.folder.parent} was started with other settings, input files or another "
                "version of mslight, so it cannot be resumed. Repeat the first command with "
                "resume=true, or choose another output."
            )
        return with_arrays(metadata["result"], safetensors.numpy.load_file(file))
