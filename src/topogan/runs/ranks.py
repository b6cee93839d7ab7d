"""Training in several processes (DDP): this process's rank, and launching the other ranks.

Lightning's own launchers do not suit a sweep. One reruns the whole command in every process; the
other pickles the module, which spectral norm forbids. Here the others read the run's folder.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy, StrategyRegistry

from topogan.errors import InputError, TopoganError
from topogan.parallel import available_cores
from topogan.runs.lightning_messages import explaining_trainer
from topogan.runs.submitit_results import write_missing_results
from topogan.training.lifeline import Failure, Lifeline

READY = "topogan: ready to train"  # printed by a process that `processes` has started
START_MINUTES = 10  # for all processes to start; rank 0 gets thrice that, as it may end a job late


class NotRankZero(BaseException):
    """Ends the task in every process but the first, which alone reports and writes results."""


class ExternallyLaunchedDDP(DDPStrategy):
    """DDP between processes that are already running. With no launcher it suits a notebook too."""

    @property
    def launcher(self) -> None:
        return None


def rank() -> int:
    """This process's place among those that srun, torchrun or `processes` started."""
    environment = _outer_environment()
    return environment.global_rank() if environment else 0


@contextmanager
def processes(
    options: Mapping[str, Any], module: LightningModule, folder: Path, program: str | None
) -> Iterator[dict[str, Any]]:
    """Have a process running for each device, and yield the Trainer's arguments for that.

    `program` is the module that the other processes run, with the folder as its argument.
    """
    nodes, outer = options.get("num_nodes", 1), _outer_environment()
    count = _device_count(options)
    running = outer.world_size() if outer else 1
    if running != count * nodes and (outer or nodes > 1):
        raise InputError(
            f"trainer.devices × trainer.num_nodes is {count * nodes}, but the job has {running} "
            "tasks.\nAsk SLURM for one task a device, as hydra/launcher=slurm_gpu does."
        )
    with ExitStack() as stack:
        if count * nodes > 1 and outer is None:
            if program is None:
                raise InputError("trainer.devices is above 1.\nStart this with torchrun or srun.")
            stack.enter_context(_other_ranks(count, folder, program))
        lifeline = stack.enter_context(ending_together(options))
        if not torch.distributed.is_initialized():
            stack.callback(_leave_group)
        if lifeline:
            lifeline.meet()
        # For one process not SLURM's environment, which requeues by itself.
        environment = _outer_environment() if count * nodes > 1 else LightningEnvironment()
        yield {
            "strategy": _strategy(options.get("strategy"), count * nodes, module),
            "plugins": [environment],
        }


@contextmanager
def ending_together(options: Mapping[str, Any]) -> Iterator[Lifeline | None]:
    """If one process fails inside this block, all do, with its error.

    `options` are the Trainer's. Of nested blocks the inner one ends this, for after training
    rank 0 works on alone.
    """
    alone = options.get("devices") == options.get("num_nodes", 1) == 1
    lifeline = None if alone else Lifeline.current or _open_lifeline()
    if lifeline is None:
        yield None
        return
    try:
        yield lifeline
    except BaseException as error:
        if Lifeline.current is lifeline and (first := lifeline.fail(error)):
            raise first from None
        raise
    finally:
        if Lifeline.current is lifeline:
            lifeline.close()
            if lifeline.first:
                _tell_launcher(lifeline.first, forced=False)


def _open_lifeline() -> Lifeline | None:
    outer = _outer_environment()
    if outer is None or outer.world_size() == 1 or torch.distributed.is_initialized():
        return None
    own, count = outer.global_rank(), outer.world_size()
    os.environ.update(MASTER_ADDR=outer.main_address, MASTER_PORT=str(outer.main_port))

    def connect() -> Lifeline:
        timeout = timedelta(minutes=START_MINUTES * (3 if own else 1))
        store, *_ = next(torch.distributed.rendezvous("env://", own, count, timeout=timeout))
        broadcast = partial(_broadcast_port, store, own, count)
        report = partial(_tell_launcher, forced=True)
        return Lifeline(own, count, outer.main_address, broadcast, report)

    try:
        with suppress(torch.distributed.DistNetworkError):  # the last job's store may be closing
            return connect()
        return connect()
    except torch.distributed.DistError as error:
        raise TopoganError(
            f"not all {count} processes have started: {str(error).splitlines()[0]}\n"
            "See the others' logs, and check MASTER_ADDR and MASTER_PORT."
        ) from None


def _broadcast_port(store: Any, own: int, count: int, port: int) -> int:
    """Through torch's store, for there is no process group yet."""
    if own:
        port = int(store.get(f"lifeline/{own}"))
        store.delete_key(f"lifeline/{own}")  # torchrun's store outlives a run
    else:
        for other in range(1, count):
            store.set(f"lifeline/{other}", str(port))
    return port


def _tell_launcher(failure: Failure, *, forced: bool) -> None:
    first_is_silent = failure.rank == 0 and failure.was_killed if rank() else forced
    write_missing_results(failure.as_error() if first_is_silent else None)


def _strategy(given: Any, count: int, module: LightningModule) -> Any:
    """Lightning's names for DDP differ in who starts the processes, which is settled here."""
    name = given or "auto"
    named_ddp = isinstance(name, str) and name in StrategyRegistry and name.startswith("ddp")
    if not (named_ddp or (name == "auto" and count > 1)):
        return name
    # Under manual optimisation a backward pass may reach only some of the networks.
    partly_reached = name.endswith("_true") or not module.automatic_optimization
    return ExternallyLaunchedDDP(find_unused_parameters=partly_reached)


def _outer_environment() -> ClusterEnvironment | None:
    if {"RANK", "LOCAL_RANK", "WORLD_SIZE"} <= set(os.environ):
        return TorchElasticEnvironment()
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise InputError("the job was started with --ntasks.\nUse --ntasks-per-node instead.")
        return SLURMEnvironment(auto_requeue=False)
    return None


def _device_count(options: Mapping[str, Any]) -> int:
    if options.get("devices") == 1:
        return 1
    with explaining_trainer():  # it alone knows what "auto", -1 and "0,2" come to
        return Trainer(
            accelerator=options.get("accelerator", "auto"),
            devices=options.get("devices", "auto"),
            plugins=[LightningEnvironment()],
            barebones=True,
        ).num_devices


def _leave_group() -> None:
    if torch.distributed.is_initialized():  # the sweep's next job forms its own
        torch.distributed.destroy_process_group()


@contextmanager
def _other_ranks(count: int, folder: Path, program: str) -> Iterator[None]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    threads = max(1, min(torch.get_num_threads(), available_cores() // count))
    shared = {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared |= {"RANK": "0", "LOCAL_RANK": "0"}
    logs = {number: folder / f"rank{number}.log" for number in range(1, count)}
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        stack.callback(os.environ.update, {k: v for k, v in os.environ.items() if k in shared})
        os.environ.update(shared)
        for key in shared:
            stack.callback(os.environ.pop, key, None)
        others = {
            n: stack.enter_context(_started(program, n, threads, log)) for n, log in logs.items()
        }
        for number, other in others.items():  # or we would wait half an hour for a dead one
            if READY not in map(str.strip, other.stdout or []):
                raise _failure(logs[number])
        yield


@contextmanager
def _started(program: str, number: int, threads: int, log: Path) -> Iterator[subprocess.Popen]:
    values = {"RANK": number, "LOCAL_RANK": number, "OMP_NUM_THREADS": threads}
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}  # for plugins
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-m", program, str(log.parent)],
            env={**os.environ, **paths, **{key: str(value) for key, value in values.items()}},
            stdin=subprocess.PIPE,  # closed when this process ends, even by kill -9
            stdout=subprocess.PIPE,
            stderr=errors,
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches the first process, which tells the others
        ) as other,
    ):
        try:
            yield other
            with suppress(subprocess.TimeoutExpired):
                other.wait(60)
        finally:
            other.kill()
            if not log.stat().st_size:
                log.unlink()


def _failure(log: Path) -> TopoganError:
    said = log.read_text("utf-8", "replace").strip().splitlines()[-2:] or ["it was killed."]
    return TopoganError(f"the process of {log.stem} failed: " + "\n".join(said))
