"""What Lightning leaves out of a checkpoint, without which a resumed run would go its own way."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor


class ExactResume(Callback):
    """Keeps each process's random state and the count of steps. Data are a function of the step."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._states: list[list[Tensor]] = []  # by rank: the CPU's, and then the device's
        self._started = False

    def on_save_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        own = [torch.get_rng_state()]
        if module.device.type != "cpu":
            own.append(torch.get_device_module(module.device).get_rng_state(module.device))
        checkpoint["random_states"] = [own] * trainer.world_size
        if trainer.world_size > 1:
            torch.distributed.all_gather_object(checkpoint["random_states"], own)

    def on_load_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._states = checkpoint.get("random_states", [])
        # Lightning's record of its loops depends on the hook that saved it, and after a restart
        # shifts logging and validation by a step. Here the count of steps says everything.
        del checkpoint["loops"]
        step, loop = checkpoint["global_step"], trainer.fit_loop.epoch_loop
        loop.batch_progress.increment_by(step)
        loop._batches_that_stepped = step
        loop.manual_optimization.optim_step_progress.total.completed = step
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = step

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if self._started:
            return
        self._started, rank = True, trainer.global_rank
        if rank < len(self._states):
            cpu, *device = self._states[rank]
            torch.set_rng_state(cpu)
            if device and module.device.type != "cpu":
                torch.get_device_module(module.device).set_rng_state(device[0], module.device)
        elif rank:  # all were seeded alike, for equal weights, and would draw the same noise
            rng = np.random.default_rng([self.seed, rank, trainer.global_step])
            torch.manual_seed(int(rng.integers(2**32)))
