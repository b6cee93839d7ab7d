"""Callbacks for what Lightning leaves to chance: random states, and buffers across processes."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor


class RandomStates(Callback):
    """Gives each process its own noise, and keeps its state in checkpoints."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed
        self._states: list[list[Tensor]] = []  # by rank: the CPU's, and then the device's
        self._started = False

    def on_save_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._states and not self._started:  # no step has been taken since they were loaded
            checkpoint["random_states"] = self._states
            return
        states = [torch.get_rng_state()]
        if module.device.type != "cpu":
            states.append(torch.get_device_module(module.device).get_rng_state(module.device))
        checkpoint["random_states"] = [states] * trainer.world_size
        if trainer.world_size > 1 and torch.distributed.is_initialized():
            torch.distributed.all_gather_object(checkpoint["random_states"], states)

    def on_load_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._states = checkpoint.get("random_states", [])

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
            seed = torch.initial_seed() if self.seed is None else self.seed
            rng = np.random.default_rng([seed, rank, trainer.global_step])
            torch.manual_seed(int(rng.integers(2**32)))

    def teardown(self, *_: Any, **__: Any) -> None:
        self._states, self._started = [], False


class SharedBuffers(Callback):
    """Under manual optimisation DDP lets batch norm's statistics drift apart."""

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.world_size > 1:
            for buffer in pl_module.buffers():
                torch.distributed.broadcast(buffer, src=0)

    on_test_start = on_predict_start = on_validation_start
