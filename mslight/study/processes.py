"""One job on several devices.

Lightning's own launcher runs the command line again in each process, which would repeat a whole
sweep. So the processes are started here, once per job, and Lightning finds them as it would
those of torchrun or srun.
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any, TypeVar

import torch
from filelock import FileLock, Timeout
from joblib import Parallel, parallel_config
from lightning_fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning_fabric.plugins.environments.lightning import find_free_network_port

from mslight.errors import InputError
from mslight.progress import delayed_here
from mslight.quiet import quiet

T = TypeVar("T")


def _slurm_tasks() -> int:
    """Processes that srun started. A batch script is one, however many tasks it asks for."""
    in_step = "SLURM_STEP_ID" in os.environ or os.environ.get("SLURM_PROCID", "0") != "0"
    tasks = os.environ.get("SLURM_STEP_NUM_TASKS", os.environ.get("SLURM_NTASKS", 1))
    # In an interactive shell, Lightning says no: only that one of the tasks runs this command.
    started = in_step and SLURMEnvironment.detect() and "LOCAL_RANK" not in os.environ
    return int(tasks) if started else 1


class _TaskAsNode(SLURMEnvironment):
    """Each task counts as a node with one device, which holds however srun shares out the GPUs."""

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return self.global_rank()

    def validate_settings(self, num_devices: int, num_nodes: int) -> None: ...

    @staticmethod
    def _validate_srun_variables() -> None:
        """Lightning refuses `--ntasks` alone, because it needs each node's count. This does not."""


def _on_gpu(trainer: dict[str, Any]) -> bool:
    return trainer.get("accelerator") != "cpu" and torch.cuda.is_available()


def _devices(trainer: dict[str, Any]) -> list[int]:
    devices = trainer.get("devices", "auto")
    if isinstance(devices, list):
        return devices
    available = torch.cuda.device_count() if _on_gpu(trainer) else 1
    wanted = available if devices in ("auto", -1) else int(devices)
    needs_gpu = _on_gpu(trainer) or trainer.get("accelerator") in ("gpu", "cuda")
    if needs_gpu and wanted > (found := torch.cuda.device_count()):
        raise InputError(
            f"The trainer asks for {wanted} GPUs and there are {found}. "
            "Lower trainer.devices, or set trainer.accelerator=cpu."
        )
    return list(range(wanted))


def device(trainer: dict[str, Any], worker: int | None = None) -> str:
    """The device of this process, or of one of the workers that run folds side by side."""
    if not _on_gpu(trainer):
        return "cpu"
    if worker is not None or _slurm_tasks() > 1:
        own = int(os.environ.get("SLURM_LOCALID", 0)) if worker is None else worker
    else:
        own = int(os.environ.get("LOCAL_RANK", 0))
    # One device, the default, is one for each process, of all that it can see.
    given = _devices(trainer | {"devices": "auto"} if trainer.get("devices") == 1 else trainer)
    return f"cuda:{given[own % len(given)]}"


def is_distributed(trainer: dict[str, Any], jobs: int = 1) -> bool:
    """Whether several processes train one network. With `jobs`, the devices take a fold each."""
    shared = jobs == 1 or "ddp" in str(trainer.get("strategy"))
    devices = len(_devices(trainer)) if shared else 1
    return _slurm_tasks() > 1 or devices * trainer.get("num_nodes", 1) > 1


def placed(trainer: dict[str, Any], worker: int | None = None) -> dict[str, Any]:
    """The Trainer's arguments for this process."""
    own, options = torch.device(device(trainer, worker)), dict(trainer)
    if trainer.get("accelerator") == "auto":  # Lightning would also take Apple's GPU, untested here
        options["accelerator"] = own.type
    if worker is not None or _slurm_tasks() > 1 or not is_distributed(trainer):
        options["devices"] = 1 if own.index is None else [own.index]
    if _slurm_tasks() > 1:
        options |= {"num_nodes": _slurm_tasks(), "strategy": "ddp", "plugins": [_TaskAsNode()]}
    elif "LOCAL_RANK" not in os.environ and int(os.environ.get("SLURM_NTASKS", 1)) > 1:
        options["plugins"] = [LightningEnvironment()]
    return options


def side_by_side(tasks: Sequence[Callable[[int | None], T]], jobs: int) -> Iterator[T]:
    """Each task's result in turn. A task is given its worker's number; None in this process."""
    if jobs == 1:
        yield from (task(None) for task in tasks)
        return
    # Sums are split among threads, so the same numbers need as many. Idle ones must not spin.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with parallel_config("loky", inner_max_num_threads=torch.get_num_threads()):
        parallel = Parallel(jobs, return_as="generator")
    with tempfile.TemporaryDirectory() as folder:
        seats = [Path(folder, str(number)) for number in range(jobs)]
        yield from parallel(delayed_here(_in_worker, task, seats, os.getpid()) for task in tasks)


def _in_worker(task: Callable[[int], T], seats: list[Path], parent: int) -> T:
    """A worker's number is that of a free seat, so no two tasks at work have the same device."""
    _watch(parent)
    for number, seat in enumerate(seats):
        with suppress(Timeout), FileLock(seat, timeout=0), quiet():
            return task(number)
    raise RuntimeError("More tasks are at work than cv.jobs allows.")


@cache
def _watch(parent: int) -> None:
    """End this worker when its job is killed. It would hold its device for minutes otherwise."""

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def launch(job: Callable[[], None], trainer: dict[str, Any], jobs: int = 1) -> None:
    """Run `job` in one process per device. If one fails, the others are stopped."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not is_distributed(trainer):
        raise InputError("torchrun started several processes for one device. Give trainer=ddp.")
    if "LOCAL_RANK" in os.environ or _slurm_tasks() > 1 or not is_distributed(trainer, jobs):
        return job()
    count = len(_devices(trainer))
    if trainer.get("num_nodes", 1) > 1:
        raise InputError("On several nodes, start mslight-train with srun or torchrun.")
    errors = torch.multiprocessing.get_context("spawn").SimpleQueue()
    arguments = (job, count, find_free_network_port(), errors)
    workers = torch.multiprocessing.spawn(_work, arguments, count, join=False)
    try:
        while not workers.join():
            pass
    except (
        torch.multiprocessing.ProcessExitedException,
        torch.multiprocessing.ProcessRaisedException,
    ):
        if errors.empty():
            raise
        raise errors.get() from None
    finally:
        for worker in workers.processes:  # such as after SIGTERM
            worker.kill()


def _work(index: int, job: Callable[[], None], count: int, port: int, errors: SimpleQueue) -> None:
    place = {"RANK": index, "LOCAL_RANK": index, "WORLD_SIZE": count, "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in place.items()}, MASTER_ADDR="127.0.0.1")
    os.environ.pop("SLURM_NTASKS", None)  # inside one SLURM task, Lightning would count one process
    torch.set_num_threads(max(1, torch.get_num_threads() // count))
    try:
        job()
    except (InputError, OSError) as error:
        errors.put(error)
        raise SystemExit(2) from None
