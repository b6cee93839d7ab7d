"""One network's optimiser in a step, under any precision and any number of processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch.core.optimizer import LightningOptimizer
from lightning.pytorch.strategies import DDPStrategy, Strategy
from torch import Tensor
from torch.optim import Optimizer

from topogan.training.muon import as_real

HALVES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class NetworkOptimizer:
    """Used like a torch optimiser. Lightning's own counts each critic update as a step.

    Attributes:
        wrapped: Lightning's wrapper of the optimiser.
        strategy: The trainer's strategy.
        counts: Whether `step` advances the trainer's `global_step`.
    """

    wrapped: LightningOptimizer
    strategy: Strategy
    counts: bool

    def zero_grad(self) -> None:
        self.wrapped.optimizer.zero_grad()

    def step(self) -> None:
        optimizer = self.wrapped.optimizer
        if isinstance(self.strategy, DDPStrategy):
            _average_gradients(weights_of(optimizer), self.strategy.world_size)
        with _in_float32(optimizer):
            if self.counts:
                self.wrapped.step()
            else:  # still through the strategy, for the sake of the fp16 scaler
                self.strategy.optimizer_step(optimizer, closure=lambda: None)


def weights_of(optimizer: Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _average_gradients(weights: list[Tensor], processes: int) -> None:
    """Average over all processes, in one message. An unused weight stays without a gradient."""
    weights = [weight for weight in weights if weight.requires_grad]
    gradients = [torch.zeros_like(w) if w.grad is None else w.grad.resolve_conj() for w in weights]
    parts = list(map(as_real, gradients))
    reached = torch.tensor([weight.grad is not None for weight in weights], dtype=parts[0].dtype)
    reached = reached.to(parts[0].device, non_blocking=True)
    message = torch.cat([*(part.flatten() for part in parts), reached]).div_(processes)
    torch.distributed.all_reduce(message)  # strategy.reduce would add a barrier
    *means, anywhere = message.split([*(part.numel() for part in parts), len(parts)])
    for part, mean in zip(parts, means, strict=True):
        part.copy_(mean.view(part.shape))
    for weight, gradient, used in zip(weights, gradients, anywhere, strict=True):
        if weight.grad is not None or used:
            weight.grad = gradient


@contextmanager
def _in_float32(optimizer: Optimizer) -> Iterator[None]:
    """Half-precision weights are updated in float32. Adam's squares would underflow to 0 / 0."""
    halves = [(w, w.dtype) for w in weights_of(optimizer) if w.dtype in HALVES]
    for weight, _ in halves:
        _convert(weight, torch.float32)
    try:
        yield
    finally:
        for weight, dtype in halves:
            _convert(weight, dtype)


def load_state_in_float32(optimizer: Optimizer, dtype: Any) -> None:
    """Keep a loaded state in float32, where torch would give it the type of the weights."""

    def convert_to(wanted: torch.dtype) -> None:
        for weight in weights_of(optimizer):
            _convert(weight, wanted)

    if dtype in HALVES:
        optimizer.register_load_state_dict_pre_hook(lambda *_: convert_to(torch.float32))
        optimizer.register_load_state_dict_post_hook(lambda *_: convert_to(dtype))


def _convert(weight: Tensor, dtype: torch.dtype) -> None:
    gradient, weight.grad = weight.grad, None
    weight.data = weight.data.to(dtype)
    weight.grad = None if gradient is None else gradient.to(dtype)
