"""Uploaded files, written within one folder and within limits."""

import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from mslight.errors import InputError

MOST_FILES = 5000  # in a request, those in its zips included
MOST_DEPTH = 20  # folders within folders
MOST_EXPANSION = 200  # times a zip's own size
_CHUNK = 1 << 20
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


class TooLarge(InputError):
    """The whole request is refused."""


@dataclass
class Upload:
    """One request's files.

    Args:
        folder: Where they are written. Nothing is written outside it.
        most_bytes: Of all of them, unpacked.
        files: Those that were written, relative to `folder`.
        errors: By name, why a file was not.
        owners: By the same name, the sheet's samples in that file, each with its patient.
    """

    folder: Path
    most_bytes: int
    files: list[PurePosixPath] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    owners: dict[str, dict[str, str]] = field(default_factory=dict)
    _bytes: int = 0

    def add(self, name: str, content: IO[bytes]) -> PurePosixPath | None:
        """A zip becomes a folder of its name. Gives the place, unless the file was refused."""
        count = len(self.files)
        try:
            place = _safe_place(name)
            if place.suffix.lower() == ".zip":
                self._unzip(place, content)
            else:
                self._write(place, content)
        except TooLarge:
            raise
        except InputError as error:
            del self.files[count:]
            self.errors[name] = str(error)
            return None
        return place

    def find(self, names: Iterable[str]) -> dict[str, PurePosixPath]:
        """The uploaded file or folder of each of a sheet's `names`, where there is just one.

        One path must end with the whole of the other, since patients' files often differ only in
        their folders. A lone zip's name does not count. Never gives a file of the server's.
        """
        places = {*self.files, *(parent for file in self.files for parent in file.parents[:-1])}
        zips = {place for place in places if place.suffix.lower() == ".zip"}
        wholes, ends = defaultdict(set), defaultdict(set)
        for place in places:
            inside = place.parts[len(zips) == 1 and place.parents[-2:-1] == tuple(zips) :]
            for parts in (place.parts, inside, [p.removesuffix(".zip") for p in place.parts]):
                wholes[tuple(parts)].add(place)
                for end in _ends(parts):
                    ends[end].add(place)
        found, claims = {}, defaultdict(set)
        for name in set(names) - {""}:
            own = tuple(part for part in re.split(r"[/\\]", name) if part.strip("."))
            fitting = ends[own] or next(filter(None, map(wholes.get, _ends(own))), set())
            if len(fitting) == 1:
                found[name] = next(iter(fitting))
                claims[found[name]].add(own)
        return {name: place for name, place in found.items() if len(claims[place]) == 1}

    def shown(self, text: object) -> str:
        """Without the server's own folders."""
        return str(text).replace(f"{self.folder}{os.sep}", "").replace(str(self.folder), "")

    def _unzip(self, place: PurePosixPath, content: IO[bytes]) -> None:
        size = content.seek(0, 2)
        try:
            with zipfile.ZipFile(content) as packed:
                members = [member for member in packed.infolist() if not member.is_dir()]
                if sum(member.file_size for member in members) > MOST_EXPANSION * size + _CHUNK:
                    raise InputError(f"{place} unpacks to over {MOST_EXPANSION} times its size.")
                for member in members:
                    with packed.open(member) as file:  # it gives no more than `file_size`
                        self._write(place / _safe_place(member.filename), file)
        except _BAD_ZIP as error:
            raise InputError(f"{place} cannot be unpacked ({error}). Zip it again.") from None

    def _write(self, place: PurePosixPath, content: IO[bytes]) -> None:
        if _is_litter(place.parts):
            return
        if len(self.files) >= MOST_FILES:
            raise TooLarge(f"An upload holds at most {MOST_FILES:,} files. Send fewer at a time.")
        if place.suffix.lower() == ".h5ad":  # HDF5 can point to other files on the server
            raise InputError(f"{place} is AnnData, which cannot be uploaded. Export it as CSV.")
        try:
            (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
            with open(self.folder / place, "xb") as file:
                while chunk := content.read(_CHUNK):
                    self._bytes += file.write(chunk)
                    if self._bytes > self.most_bytes:
                        raise too_large(self.most_bytes)
        except FileExistsError:
            raise InputError(f"{place} is given twice. Give each file its own name.") from None
        except OSError as error:
            raise InputError(f"{place} cannot be stored: {error.strerror}.") from None
        self.files.append(place)


def too_large(most_bytes: int) -> TooLarge:
    return TooLarge(
        f"An upload holds at most {most_bytes / 1e6:,.0f} MB. Send fewer files at a time."
    )


def _safe_place(name: str) -> PurePosixPath:
    """Without a root, a drive or a step up."""
    parts = name.replace("\\", "/").replace("\0", "").split("/")
    parts = [part.replace(":", "_") for part in parts if part.strip(". ")]
    if not 0 < len(parts) <= MOST_DEPTH:
        raise InputError(f"A file needs a name, within at most {MOST_DEPTH} folders.")
    return PurePosixPath(*parts)


def _ends(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """The longest first."""
    return [tuple(parts[start:]) for start in range(len(parts))]


def _is_litter(parts: Iterable[str]) -> bool:
    """What desktops leave in a folder."""
    names = ("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini")
    return any(part in names or part.startswith("._") for part in parts)
