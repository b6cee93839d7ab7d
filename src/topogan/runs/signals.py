"""Between two steps: save if it is time, and save and stop if a signal has come."""

import signal
import threading
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Timer

from topogan.errors import InputError, Stopped
from topogan.formats.run_folder import LAST
from topogan.runs.checkpoints import save_checkpoint
from topogan.training.loaders import SIGNALS

AGREE_EVERY = 10  # steps, on several GPUs, where agreeing means waiting for them


class Interruptions(Callback):
    """Saves by time and on signals. It goes first, so that no callback has begun the next step."""

    def __init__(self, folder: Path, minutes: float) -> None:
        if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not minutes >= 0:
            raise InputError(f"checkpoint_minutes is {minutes!r}.\nUse a number, 0 or more.")
        self.folder, self.seconds = folder, 60 * minutes
        self.received = 0  # a signal's number
        self._saved = (0, 0.0)  # at which step, and when

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved = trainer.global_step, time.monotonic()
        # These replace Lightning's, under which SIGTERM exits 0. It puts the original ones back.
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                signal.signal(number, self._note)

    def on_save_checkpoint(self, trainer: Trainer, *_: Any) -> None:
        self._saved = trainer.global_step, time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        step, since = self._saved
        cause, due = self.received, int(time.monotonic() - since >= self.seconds)
        if trainer.world_size > 1:  # all processes must act at the same step
            if module.device.type != "cpu" and trainer.global_step % AGREE_EVERY:
                return
            flags = torch.tensor([cause, due], device=module.device)
            torch.distributed.all_reduce(flags, torch.distributed.ReduceOp.MAX)
            cause, due = flags.tolist()
        if (cause or due) and trainer.global_step > step:
            save_checkpoint(trainer, self.folder / LAST)
        if cause:
            raise Stopped(cause, trainer.global_step)

    def _note(self, number: int, frame: Any) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self.received = number


def report_interruption(trainer: Trainer) -> None:
    """After `fit`: raise `Stopped` for a signal in the last step, or say that time ran out."""
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Interruptions) and callback.received:  # no time is left to judge
            raise Stopped(callback.received, trainer.global_step)
        if isinstance(callback, Timer) and (callback.time_remaining() or 0) < 0:
            print(f"Time is up after step {trainer.global_step}. Raise trainer.max_time to go on.")
