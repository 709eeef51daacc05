"""The bytes of an .ibd file, with its checksum worked out as they pass."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np

from mslight.errors import InputError

CHUNK = 1 << 20
SLACK = 4  # Arrays are read in one piece if that is under so many times their size.


class Ibd:
    """Use it in a `with`. `checksums` are the stated ones, if any, by hashlib's names."""

    def __init__(self, path: Path, checksums: dict[str, str]) -> None:
        self.path, self.checksums = path, checksums
        self._hash = hashlib.new(next(iter(checksums), "sha1"), usedforsecurity=False)
        self._hashed = 0  # bytes from the start of the file
        self._hashing: Future[None] | None = None

    def __enter__(self) -> Self:
        self._file = open(self.path, "rb")
        self._helper = ThreadPoolExecutor(1)  # Hashing frees the GIL, so it takes another core.
        return self

    def __exit__(self, *error: object) -> None:
        self._helper.shutdown()
        self._file.close()

    def read(self, offsets: np.ndarray, sizes: np.ndarray) -> list[memoryview]:
        start, stop = int(offsets.min()), int((offsets + sizes).max())
        if len(offsets) > 1 and stop - start > SLACK * sizes.sum():
            half = len(offsets) // 2
            return self.read(offsets[:half], sizes[:half]) + self.read(offsets[half:], sizes[half:])
        self._file.seek(start)
        data = memoryview(self._file.read(stop - start))
        if self.checksums and stop > self._hashed:
            self._hash_to(start)
            self._update(data[self._hashed - start :])
        places = zip((offsets - start).tolist(), sizes.tolist(), strict=True)
        return [data[at : at + size] for at, size in places]

    def verify(self) -> None:
        """One checksum that holds is enough: writers have left a stale one beside a true one."""
        if not self.checksums:
            return
        self._hash_to(self.path.stat().st_size)
        self._helper.shutdown()
        for name, stated in self.checksums.items():
            self._file.seek(0)
            found = self._hash if name == self._hash.name else hashlib.file_digest(self._file, name)
            if found.hexdigest() == stated:
                return
        raise InputError(
            f"{self.path} is damaged, or was changed: its {self._hash.name.upper()} checksum is "
            "not the one that its .imzML gives. Copy both files again or, if you are sure, set "
            "data.check_uuid=false."
        )

    def _hash_to(self, place: int) -> None:
        """Take in the bytes before `place` that no array has brought."""
        self._file.seek(self._hashed)
        while self._hashed < place and (data := self._file.read(min(CHUNK, place - self._hashed))):
            self._update(memoryview(data))

    def _update(self, data: memoryview) -> None:
        if self._hashing:
            self._hashing.result()  # so that blocks do not pile up
        self._hashing = self._helper.submit(self._hash.update, data)
        self._hashed += len(data)
