"""Arrays computed from files, kept on disk by the files' content and the settings."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock

from mslight.io.files import atomic, plain, write_text

Arrays = dict[str, np.ndarray]


class Cache:
    """An entry appears whole or not at all, and two jobs never compute the same one."""

    def __init__(self, root: str | Path | None = None) -> None:
        root = root or os.environ.get("MSLIGHT_CACHE") or platformdirs.user_cache_dir("mslight")
        # Our own subfolder, so that clearing never touches what else the user keeps in `root`.
        self.folder = Path(root) / "mslight-entries"

    def path(self, kind: str, files: Sequence[Path], settings: Mapping[str, Any]) -> Path:
        """Where the entry is or will be. Put a version in `settings` and raise it with the code."""
        content = [[self.digest(file) for file in files], plain(dict(settings))]
        return self.folder / kind / f"{_hash(content)}.npz"

    def arrays(
        self,
        kind: str,
        files: Sequence[Path],
        settings: Mapping[str, Any],
        compute: Callable[[], Arrays],
    ) -> Arrays:
        """Load the entry, computing it first if need be. Arrays hold numbers or str."""
        path = self.path(kind, files, settings)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    arrays: dict[str, Any] = compute()
                    with atomic(path) as partial:
                        np.savez(partial, allow_pickle=False, **arrays)
                    return arrays
        with np.load(path) as entry:
            return dict(entry)

    def array(
        self,
        kind: str,
        files: Sequence[Path],
        settings: Mapping[str, Any],
        compute: Callable[[], np.ndarray],
    ) -> Path:
        """The path of one large array, which `np.load(path, mmap_mode="r")` reads in part."""
        path = self.path(kind, files, settings).with_suffix(".npy")
        if not path.exists():
            with atomic(path) as partial:
                np.save(partial, compute(), allow_pickle=False)
        return path

    def digest(self, file: Path) -> str:
        """SHA-256 of a file, remembered for as long as the file is untouched.

        That of a folder covers the names and content of all that it holds, but for hidden files.
        """
        if file.is_dir():
            names = sorted(f.relative_to(file).as_posix() for f in file.rglob("*") if f.is_file())
            content = [[name, self.digest(file / name)] for name in names if "/." not in f"/{name}"]
            return hashlib.sha256(json.dumps(content).encode()).hexdigest()
        stat = file.stat()
        stamp = [str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        note = self.folder / "digests" / _hash(stamp)
        if note.exists():
            return note.read_text()
        # A file written a moment ago can change again within one tick of its timestamp.
        settled = time.time() - stat.st_ctime > 2
        with open(file, "rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if settled:
            write_text(digest, note)
        return digest

    def sizes(self) -> dict[str, int]:
        """Bytes held, by kind of entry."""
        kinds = sorted(self.folder.glob("*/"))
        return {kind.name: sum(f.stat().st_size for f in kind.rglob("*")) for kind in kinds}

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)


def file_digest(file: Path) -> str:
    return Cache().digest(file)


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
