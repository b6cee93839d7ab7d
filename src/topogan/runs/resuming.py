"""Restoring Lightning's loop counters, so that a resumed run matches an uninterrupted one.

This is the one place that touches the loops, which Lightning keeps private.
tests/test_private_apis.py watches them, and pyproject.toml bounds Lightning's version.
"""

import math
from typing import Any

from lightning import Callback, LightningModule, Trainer


class ExactResume(Callback):
    """Sets the loops from `global_step` alone.

    Lightning's own loop state depends on the hook that saved it, and after a restart shifts logging
    and validation by a step.
    """

    def __init__(self) -> None:
        self._into_epoch = 0  # steps of the first epoch that were done before the restart

    def on_load_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        del checkpoint["loops"]
        step, loop = checkpoint["global_step"], trainer.fit_loop.epoch_loop
        loop.batch_progress.increment_by(step)
        loop._batches_that_stepped = step
        loop.manual_optimization.optim_step_progress.total.completed = step
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = step
        for callback in trainer.early_stopping_callbacks:  # whose state would undo a new patience
            if callback.state_key in checkpoint["callbacks"]:
                checkpoint["callbacks"][callback.state_key]["patience"] = callback.patience

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.num_training_batches < math.inf:
            epoch, self._into_epoch = divmod(trainer.global_step, int(trainer.num_training_batches))
            trainer.fit_loop.epoch_progress.increment_by(epoch)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        # No sooner, for the loop clears this count after the epoch's own first hook.
        trainer.fit_loop.epoch_loop.batch_progress.current.increment_by(self._into_epoch)
        self._into_epoch = 0
