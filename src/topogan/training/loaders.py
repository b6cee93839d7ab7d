"""Loading data as a function of the step, so that a resumed run sees what it would have seen."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import torch
from lightning import Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from topogan.parallel import solve_alone

# Ctrl-C, a requeue or cancellation, and the two warnings that SLURM can give of a time limit.
SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]


class StepLoader:
    """An epoch's steps, beginning at the trainer's own. Without `steps_per_epoch` it is endless.

    With several processes, `data_for_step` must give each its own share. This is no `DataLoader`,
    so that Lightning does not replace its sampler; the one inside runs on from epoch to epoch.
    """

    def __init__(
        self,
        data_for_step: Callable[[int], Any],
        trainer: Trainer | None,
        workers: int = 0,
        steps_per_epoch: int | None = None,
        pin_memory: bool = False,
    ) -> None:
        self.data_for_step, self.trainer = data_for_step, trainer
        self.workers, self.steps_per_epoch, self.pin_memory = workers, steps_per_epoch, pin_memory
        self._stream: Iterator[Any] | None = None
        self._step = 0  # the one whose data the stream gives next

    def __len__(self) -> int:
        if self.steps_per_epoch is None:
            raise TypeError("this loader is endless")
        return self.steps_per_epoch

    def __iter__(self) -> Iterator[Any]:
        # A generator, so that the step is read late: Lightning may call this before it resumes.
        step = self.trainer.global_step if self.trainer else self._step
        if self._stream is None or step != self._step:
            calls = _Calls(self.data_for_step, range(sys.maxsize))
            loader = _loader(calls, count(step), self.workers, self.pin_memory)
            self._stream, self._step = iter(loader), step
        for data in islice(self._stream, self.steps_per_epoch):
            self._step += 1
            yield data

    def close(self) -> None:
        """End the workers."""
        self._stream = None

    # These tell Lightning that the loader can resume. The trainer's step is all its state.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass


def indexed_loader(
    function: Callable[[Any], Any],
    indices: Sequence[Any],
    workers: int = 0,
    pin_memory: bool = False,
) -> DataLoader:
    """`function` of each index in turn. Every process goes through all that it is given."""
    calls, sampler = _Calls(function, indices), None
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        # Lightning leaves this kind of sampler alone. Its own would repeat some batches.
        sampler = DistributedSampler[int](calls, num_replicas=1, rank=0, shuffle=False)
    return _loader(calls, sampler, workers, pin_memory)


class _Calls(Dataset):
    def __init__(self, function: Callable[[Any], Any], indices: Sequence[Any]) -> None:
        self.function, self.indices = function, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, position: int) -> Any:
        return self.function(self.indices[position])


def _loader(calls: _Calls, sampler: Any, workers: int, pin_memory: bool) -> DataLoader:
    # Under the joblib launcher the default is joblib's own kind, which a loader cannot use.
    context = "fork" if sys.platform == "linux" else "spawn"
    return DataLoader(
        calls,
        batch_size=None,
        sampler=sampler,
        collate_fn=_unchanged,
        num_workers=workers,
        pin_memory=pin_memory,
        worker_init_fn=_start_worker,
        multiprocessing_context=context if workers else None,
        generator=torch.Generator(),  # or starting the loader would draw from the global one
    )


def _start_worker(worker: int) -> None:
    solve_alone()
    # SLURM signals every process of a job. A worker that died would prevent the checkpoint.
    for number in set(SIGNALS) - {signal.SIGTERM}:
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":  # elsewhere there is no SLURM, and SIGTERM is left to torch
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()


def _end_with_parent(parent: int) -> None:
    """Obey only the parent's SIGTERM, which Python sends as it exits. End if it is killed, too."""
    while os.getppid() == parent:
        received = signal.sigtimedwait([signal.SIGTERM], 1)
        if received and received.si_pid == parent:
            break
    os._exit(0)


def _unchanged(item: Any) -> Any:
    return item
