"""One job on several devices.

Lightning's own launcher runs the command line again in each process, which would repeat a whole
sweep. So the processes are started here, once per job, and Lightning finds them as it would
those of torchrun or srun.
"""

import os
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from typing import Any

import torch
from lightning_fabric.plugins.environments.lightning import find_free_network_port

from mslight.errors import InputError


def rank() -> int:
    return int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0)))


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


def device(trainer: dict[str, Any]) -> torch.device:
    """The device of this process, for the work outside a Trainer."""
    if not _on_gpu(trainer):
        return torch.device("cpu")
    local = int(os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", 0)))
    return torch.device("cuda", _devices(trainer)[local])


def launch(job: Callable[[], None], trainer: dict[str, Any]) -> None:
    """Run `job` in one process per device. If one fails, the others are stopped."""
    count, nodes = len(_devices(trainer)), trainer.get("num_nodes", 1)
    started = "LOCAL_RANK" in os.environ or int(os.environ.get("SLURM_NTASKS", 1)) > 1
    if started or count * nodes == 1:
        return job()
    if nodes > 1:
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
