"""Running a function as a Hydra application whose errors are one message and exit status 2.

The commands import torch only after their cheap checks, so a mistake is answered at once.
"""

import errno
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mslight.commands.words import as_typed
from mslight.errors import TERMINATED, InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package in a wheel, beside it in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_FILE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.EEXIST,
                errno.ENOTDIR, errno.EISDIR)  # fmt: skip


def run_app(task: Callable[[dict[str, Any]], Any], folder: Path, name: str) -> None:
    """`task` gets a plain, resolved config whose `output` is the job's own folder."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise instead of printing and exiting

    @wraps(task)
    def job(config: DictConfig) -> Any:
        # Hydra would add a line of its own. A sweep goes on, and needs that line to name the job.
        with _one_message() if HydraConfig.get().mode == RunMode.RUN else nullcontext():
            plain: Any = OmegaConf.to_container(config, resolve=True)
            plain["output"] = str(HydraConfig.get().runtime.output_dir)
            try:
                return task(plain)
            finally:
                with suppress(OSError):  # Hydra makes the folder before the input is checked
                    os.rmdir(plain["output"])

    sys.argv[1:] = as_typed(sys.argv[1:])
    # Unwinds, so that dashboards close and workers stop. Lightning alone would exit with 0.
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        with _one_message():
            hydra.main(str(folder), name, version_base="1.3")(job)()
    finally:
        signal.signal(signal.SIGTERM, before)


class KeepUsersFiles(Callback):
    """Hydra writes multirun.yaml over whatever has that name."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        file = Path(config.hydra.sweep.dir, "multirun.yaml")
        if file.exists() and b"mslight" not in file.read_bytes():
            print(f"Error: {file} is not mslight's. Choose another output.", file=sys.stderr)
            sys.exit(2)


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)


def explain(error: BaseException) -> str | None:
    """The message for a fault in the user's input or machine; None for a bug of ours."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OverrideParseException):
        key, _, value = error.override.partition("=")
        return (
            f"Cannot read {error.override!r}. Brackets, accents and other signs need two pairs "
            f"of quotes: \"{key}='{value or '...'}'\""
        )
    if isinstance(error, HydraException) and "'data.table'" in str(error):
        return "This experiment reads no table. For one, give experiment=table."
    if isinstance(error, HydraException | OmegaConfBaseException):
        return str(error).split("\nConfig search path")[0].split("\n    full_key")[0].strip()
    if isinstance(error, OSError) and error.errno in _FILE_FAULTS:
        place = f"{error.filename}: " if error.filename else ""
        return (
            f"{place}{error.strerror}. Free some space, or choose another output or "
            "MSLIGHT_CACHE. Training goes on from its finished folds with resume=true."
        )
    return None


def allow_local_imports() -> None:
    """A console script, unlike `python train.py`, does not see modules in the current folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
