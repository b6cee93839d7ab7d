"""Loading data as a function of the step, so that a resumed run sees what it would have seen."""

import signal
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import torch
from lightning import Trainer
from torch.utils.data import DataLoader, Dataset, Sampler

# Ctrl-C, a requeue or cancellation, and the two warnings that SLURM can give of a time limit.
SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]


class _Calls(Dataset):
    def __init__(self, function: Callable[[int], Any]) -> None:
        self.function = function

    def __getitem__(self, index: int) -> Any:
        return self.function(index)


class _RemainingSteps(Sampler[int]):
    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def __iter__(self) -> Iterator[int]:
        return count(self.trainer.global_step)


def step_loader(
    data_for_step: Callable[[int], Any], trainer: Trainer, workers: int = 0
) -> DataLoader:
    """An endless loader that starts at the trainer's step. `trainer.max_steps` ends the run.

    With several processes, `data_for_step` must give each its own share.
    """
    return indexed_loader(data_for_step, _RemainingSteps(trainer), workers)


def indexed_loader(function: Callable[[int], Any], indices: Any, workers: int = 0) -> DataLoader:
    return DataLoader(
        _Calls(function),
        batch_size=None,
        sampler=indices,
        collate_fn=_unchanged,
        num_workers=workers,
        worker_init_fn=_ignore_signals,
        # Under the joblib launcher the default is joblib's own kind, which a loader cannot use.
        multiprocessing_context=("fork" if sys.platform == "linux" else "spawn")
        if workers
        else None,
        generator=torch.Generator(),  # or starting the loader would draw from the global one
    )


def _ignore_signals(worker: int) -> None:
    """SLURM signals every process of a job. A worker that died would prevent the checkpoint."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _unchanged(item: Any) -> Any:
    return item
