"""Which of a file's spectra is a sample's, where a whole plate was exported as one file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from mslight.errors import InputError, listing

T = TypeVar("T")
Names = tuple[str, ...]  # what a file calls one of its spectra, best first
SPOT_COLUMN = re.compile(r"(spot|sample|spectrum|well|file)([ _.]?(id|name|no))?", re.I)


@dataclass(frozen=True)
class Spot:
    """A row of the sheet.

    Args:
        path: Its `file`.
        name: Its `spectrum`: a name in the file, a word of one, or a number from 1.
        sample: Its id, which counts if there is no `name` and the file has just that.
        shared: Whether other rows name other spectra in this file.
        points: The spectrum itself, if it is held in memory. `path` is then only its name.
    """

    path: Path
    name: str = ""
    sample: str = ""
    shared: bool = False
    points: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.path} ({self.name})" if self.name else str(self.path)

    def parsed(self, parse: Callable[[Path], T]) -> T:
        """Its file, as `parse` gives it. A plate is parsed once for all its samples."""
        if not self.sample:
            return parse(self.path)
        state = self.path.stat()
        return _kept(parse, self.path, (self.path.resolve(), state.st_mtime_ns, state.st_size))

    def among(self, spectra: Sequence[Names]) -> int:
        """Its place among the file's spectra."""
        if len(spectra) == 1 and not self.shared:
            return 0
        wanted = re.escape(self.name or self.sample)
        for pattern in (wanted, rf"(.*[\W_])?{wanted}([\W_].*)?")[: 2 if self.name else 1]:
            fits = re.compile(pattern, re.IGNORECASE).fullmatch
            found = [n for n, names in enumerate(spectra) if any(map(fits, filter(None, names)))]
            if len(found) == 1:
                return found[0]
            if self.name.isdecimal() and not found and 0 < int(self.name) <= len(spectra):
                return int(self.name) - 1
        shown = listing(next(filter(None, names), n) for n, names in enumerate(spectra, 1))
        if len(spectra) == 1:
            raise InputError(f"{self.path} holds one spectrum, and the sheet names several in it.")
        cause = f"has no one spectrum {self.name!r}" if self.name else "holds several spectra"
        raise InputError(
            f"{self.path} {cause}. In the sheet's spectrum column, name one of its "
            f"{len(spectra):,} spectra, or give its number: {shown}. "
            "LC-MS runs go to experiment=swath."
        )


@lru_cache(1)
def _kept(parse: Callable[[Path], Any], path: Path, version: tuple) -> Any:
    return parse(path)
