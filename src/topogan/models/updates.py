"""Manual optimisation of several networks: what an update needs beyond `loss.backward()`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from topogan.errors import InputError
from topogan.models.loss_record import LossRecord
from topogan.training.optimizers import Optimisation

HALVES = (torch.float16, torch.bfloat16)
MOST_UNREAD = 100  # steps, however seldom they are logged


class AlternatingUpdates(LightningModule):
    """For each name in `networks` there is an attribute `<name>`, and its terms, `<name>_terms`.

    The first network's updates are the ones that count as the trainer's steps.
    """

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.networks: list[str] = []
        self.optimisation: dict[str, Optimisation] = {}
        # Diagnostics listen here for (network, weighted terms), just before the backward pass.
        self.listeners: list[Callable[[str, dict[str, Tensor]], None]] = []
        self._losses = LossRecord()

    def update(
        self, network: str, losses: Callable[[Any], dict[str, Tensor]], batches: Sequence[Any]
    ) -> None:
        """One optimiser step of one network, on the weighted sum of its terms.

        A term that has no configured weight has the weight 1.
        """
        optimizer, strategy = self._optimizer_of(network), self.trainer.strategy
        weights = self.terms_of(network).weights
        # DDP's own reduction expects every pass to reach every weight, as a GAN's never do.
        shared = isinstance(strategy, DDPStrategy)
        unsynchronised = strategy.block_backward_sync if shared else nullcontext  # type: ignore[attr-defined]
        optimizer.zero_grad()
        with self.toggled_optimizer(optimizer), unsynchronised():
            for batch in batches:
                terms = losses(batch)
                weighted = {name: weights.get(name, 1) * term for name, term in terms.items()}
                total = torch.stack(list(weighted.values())).sum()
                self._record(network, {**terms, "loss": total})
                for listener in self.listeners:
                    listener(network, weighted)
                self.manual_backward(total / len(batches))
        if shared:
            _average_gradients(_weights_in(optimizer), strategy)
        with _in_float32(optimizer):
            if network == self.networks[0]:
                wrapped = self.optimizers()
                wrapped = wrapped if isinstance(wrapped, list) else [wrapped]
                wrapped[self.trainer.optimizers.index(optimizer)].step()
            else:  # past Lightning's wrapper, which would count it, but through the fp16 scaler
                strategy.optimizer_step(optimizer, closure=lambda: None)

    def finish_step(self) -> None:
        """Move the schedules on, and log each term's mean over the step's updates and batches."""
        ends_epoch = self.global_step % self.trainer.num_training_batches == 0
        for config in self.trainer.lr_scheduler_configs:
            due = config.interval == "step" or ends_epoch
            if due and not isinstance(config.scheduler, ReduceLROnPlateau):
                self.lr_scheduler_step(config.scheduler, None)
        every = min(self.trainer.log_every_n_steps or MOST_UNREAD, MOST_UNREAD)  # type: ignore[attr-defined]
        if self.global_step % every == 0:
            self.require_finite_losses()
        self.log_dict(self._losses.take_means(), batch_size=1)

    def require_finite_losses(self) -> None:
        """Wait for the device, and stop if a term has not been finite. All saving begins here."""
        self._losses.require_finite()

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "fit":
            self.require_finite_losses()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.require_finite_losses()

    def on_train_end(self) -> None:
        self.require_finite_losses()

    def terms_of(self, network: str) -> Any:
        return getattr(self, f"{network}_terms")

    def trained_with(self, network: str) -> nn.Module:
        """The network and the weights of its terms, which share its optimiser."""
        return nn.ModuleList([getattr(self, network), self.terms_of(network)])

    def configure_optimizers(self) -> Any:
        configured = []
        for network in self.networks:
            if network not in self.optimisation:
                raise InputError(f"optimizer.{network} is missing.\nGive it a name and an lr.")
            own = self.optimisation[network].configure(self.trained_with(network), self.trainer)
            _load_state_in_float32(own["optimizer"], self.dtype)
            configured.append(own)
        return configured

    def on_train_start(self) -> None:
        self._losses = LossRecord()
        for config in self.trainer.lr_scheduler_configs:
            self.settings_of(config.scheduler.optimizer).follow_length(config, self.trainer)

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        # Here the gradients are already unscaled, should the precision be 16-mixed.
        if limit := self.settings_of(optimizer).clip_norm:
            nn.utils.clip_grad_norm_(_weights_in(optimizer), limit)

    def settings_of(self, optimizer: Optimizer) -> Optimisation:
        own = (self.optimisation[n] for n in self.networks if self._optimizer_of(n) is optimizer)
        return next(own, Optimisation())

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "listeners": []}  # a copy is not the one that is watched

    def _optimizer_of(self, network: str) -> Optimizer:
        """Found by its weights, for a subclass may make its optimisers in any order."""
        held = [(own, set(_weights_in(own))) for own in self.trainer.optimizers]
        for weight in getattr(self, network).parameters():
            for optimizer, weights in held:
                if weight in weights:
                    return optimizer
        raise InputError(f"no optimiser has the {network}'s weights.\nGive it one of its own.")

    def _record(self, network: str, terms: dict[str, Tensor]) -> None:
        """Note each term's mean over all processes."""
        own = torch.stack([term.detach().float() for term in terms.values()])
        names = [f"{network}/{name}" for name in terms]
        self._losses.add(self.global_step + 1, names, self.trainer.strategy.reduce(own))


def _weights_in(optimizer: Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _average_gradients(weights: list[Tensor], strategy: Any) -> None:
    """Over all processes, in one message. A weight that none has reached stays without one."""
    weights = [weight for weight in weights if weight.requires_grad]
    reached = torch.tensor([weight.grad is not None for weight in weights], dtype=weights[0].dtype)
    reached = reached.to(weights[0].device, non_blocking=True)
    own = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    message = strategy.reduce(torch.cat([*(gradient.flatten() for gradient in own), reached]))
    *means, anywhere = message.split([*(weight.numel() for weight in weights), len(weights)])
    for weight, gradient, mean, used in zip(weights, own, means, anywhere, strict=True):
        if weight.grad is not None or used:
            weight.grad = gradient.copy_(mean.view(weight.shape))


@contextmanager
def _in_float32(optimizer: Optimizer) -> Iterator[None]:
    """Half-precision weights are updated in float32. Adam's squares would underflow to 0 / 0."""
    halves = [(w, w.dtype) for w in _weights_in(optimizer) if w.dtype in HALVES]
    for weight, _ in halves:
        _convert(weight, torch.float32)
    try:
        yield
    finally:
        for weight, dtype in halves:
            _convert(weight, dtype)


def _load_state_in_float32(optimizer: Optimizer, dtype: Any) -> None:
    """torch gives a loaded state the type of its weights."""

    def convert_to(wanted: torch.dtype) -> None:
        for weight in _weights_in(optimizer):
            _convert(weight, wanted)

    if dtype in HALVES:
        optimizer.register_load_state_dict_pre_hook(lambda *_: convert_to(torch.float32))
        optimizer.register_load_state_dict_post_hook(lambda *_: convert_to(dtype))


def _convert(weight: Tensor, dtype: torch.dtype) -> None:
    gradient, weight.grad = weight.grad, None
    weight.data = weight.data.to(dtype)
    weight.grad = None if gradient is None else gradient.to(dtype)
