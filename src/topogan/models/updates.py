"""Manual optimisation of several networks: what an update needs beyond `backward` and `step`."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from topogan.errors import InputError
from topogan.models.checks import require_gradient, require_scalar, warn_of_untrained_weights
from topogan.models.loss_record import LossRecord
from topogan.training.network_optimizer import NetworkOptimizer, load_state_in_float32, weights_of
from topogan.training.optimizers import Optimisation

MOST_UNREAD = 100  # steps between checks that the losses are finite, however seldom they are logged


class AlternatingUpdates(LightningModule):
    """Optimises several networks in turn.

    For each name in `networks` there is an attribute `<name>`, and its loss terms, `<name>_terms`.
    Only the first network's updates count as the trainer's steps.
    """

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.networks: list[str] = []
        self.optimisation: dict[str, Optimisation] = {}
        # Each is called with (network, weighted terms), just before the backward pass.
        self.listeners: list[Callable[[str, dict[str, Tensor]], None]] = []
        self._losses = LossRecord()
        self._updates: Counter[str] = Counter()  # of each network, since the run began
        self._connected: set[str] = set()  # terms that are known to reach the generator's weights
        self._optimisers_checked = self._has_finished_a_step = False

    @contextmanager
    def optimizing(self, network: str) -> Iterator[NetworkOptimizer]:
        """Freeze the other networks for one update, and yield this one's optimiser."""
        optimizer, strategy = self._optimizer_of(network), self.trainer.strategy
        wrappers: Any = self.optimizers()
        wrappers = wrappers if isinstance(wrappers, list) else [wrappers]
        wrapped = wrappers[self.trainer.optimizers.index(optimizer)]
        self.terms_of(network).monitoring = self._is_logged(self.global_step + 1)
        with self.toggled_optimizer(optimizer), ExitStack() as stack:
            # DDP's own reduction expects every pass to reach every weight, which a GAN's do not.
            if isinstance(strategy, DDPStrategy):
                stack.enter_context(strategy.block_backward_sync())
            yield NetworkOptimizer(wrapped, strategy, counts=network == self.networks[0])
        self._updates[network] += 1

    def weigh_terms(self, network: str, terms: dict[str, Tensor]) -> Tensor:
        """Return the weighted sum of a network's loss terms, and record each for logging.

        A term that has no configured weight has the weight 1.
        """
        weights = self.terms_of(network).weights
        terms = {name: require_scalar(f"{network}/{name}", term) for name, term in terms.items()}
        trained = {name: term for name, term in terms.items() if weights.get(name, 1)}
        if not trained:
            raise InputError(
                "no loss term applies to this batch, or all have the weight 0.\n"
                "Add one; problems without reference designs need +loss=compliance."
            )
        for name, term in trained.items() if network == "generator" else ():
            known = name in self._connected and term.requires_grad
            if not known and require_gradient(name, term, getattr(self, network)):
                self._connected.add(name)
        weighted = {name: weights.get(name, 1) * term for name, term in trained.items()}
        total = torch.stack(list(weighted.values())).sum()
        self._record(network, {**trained, "loss": total}, must_be_finite=True)
        if monitored := {name: term for name, term in terms.items() if name not in trained}:
            self._record(network, monitored, must_be_finite=False)
        for listener in self.listeners:
            listener(network, weighted)
        return total

    def update(
        self, network: str, losses: Callable[[Any], dict[str, Tensor]], batches: Sequence[Any]
    ) -> None:
        """Take one optimiser step of `network`, on the terms `losses(batch)` of these batches."""
        with self.optimizing(network) as optimizer:
            optimizer.zero_grad()
            for batch in batches:
                self.manual_backward(self.weigh_terms(network, losses(batch)) / len(batches))
            optimizer.step()

    def finish_step(self) -> Tensor | None:
        """Step the schedulers, log each term's mean over the step, and return the main loss.

        On a step that is logged, that is also the mean over all processes.
        """
        ends_epoch = self.global_step % self.trainer.num_training_batches == 0
        for config in self.trainer.lr_scheduler_configs:
            due = config.interval == "step" or ends_epoch
            if due and not isinstance(config.scheduler, ReduceLROnPlateau):
                self.lr_scheduler_step(config.scheduler, None)
        means = self._losses.take_means()
        if self._is_logged(self.global_step) or self.global_step % MOST_UNREAD == 0:
            means = self._losses.share(self.device)
        if not self._optimisers_checked:
            warn_of_untrained_weights(self, self.trainer.optimizers)
        self._optimisers_checked = self._has_finished_a_step = True
        self.log_dict(means | self._update_counts(), batch_size=1)
        return means.get(f"{self.networks[0]}/loss")

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not self._has_finished_a_step:
            self._has_finished_a_step = True
            warnings.warn(
                "training_step did not call finish_step(), so no schedule, EMA or log advances. "
                "The optimisation is manual: see DesignGAN.training_step.",
                stacklevel=1,
            )
        if self.trainer.should_stop and self.trainer.world_size > 1:  # Lightning logs this step too
            self.log_dict(self._losses.share(self.device), batch_size=1)

    def require_finite_losses(self) -> None:
        """Wait for the device, and stop if a term has not been finite. All saving begins here."""
        self._losses.require_finite()

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "fit":
            self._losses.share(self.device)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._losses.share(self.device)
        checkpoint["updates"] = dict(self._updates)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        steps = checkpoint["global_step"]  # all that an older checkpoint has counted
        estimate = dict.fromkeys(self.networks, steps)
        estimate["critic"] = steps * getattr(self, "critic_updates", 1)
        self._updates = Counter(checkpoint.get("updates", estimate))

    def on_train_end(self) -> None:
        self._losses.share(self.device)

    def terms_of(self, network: str) -> Any:
        return getattr(self, f"{network}_terms")

    def trained_with(self, network: str) -> nn.Module:
        """Return the network and its loss terms, whose weights share one optimiser."""
        return nn.ModuleList([getattr(self, network), self.terms_of(network)])

    def configure_optimizers(self) -> Any:
        configured = []
        for network in dict.fromkeys(self.networks):
            if network not in self.optimisation:
                raise InputError(f"optimizer.{network} is missing.\nGive it a name and an lr.")
            settings = self.optimisation[network]
            configured.append(settings.configure(self.trained_with(network), self.trainer))
            load_state_in_float32(configured[-1]["optimizer"], self.dtype)
        return configured

    def on_train_start(self) -> None:
        self._losses, self._connected = LossRecord(self.trainer.world_size), set()
        if not self.global_step:  # a new trainer counts from 0, even for a loaded model
            self._updates.clear()
        for config in self.trainer.lr_scheduler_configs:
            self.settings_of(config.scheduler.optimizer).follow_length(config, self.trainer)

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        # Here the gradients are already unscaled, should the precision be 16-mixed.
        if limit := self.settings_of(optimizer).clip_norm:
            nn.utils.clip_grad_norm_(weights_of(optimizer), limit)

    def settings_of(self, optimizer: Optimizer) -> Optimisation:
        found = (self.optimisation[n] for n in self.networks if self._optimizer_of(n) is optimizer)
        return next(found, Optimisation())

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "listeners": []}  # a copy is not the one that is watched

    def _optimizer_of(self, network: str) -> Optimizer:
        """Find a network's optimiser by its weights, for a subclass may make them in any order."""
        weights = set(getattr(self, network).parameters())
        held = {optimizer: set(weights_of(optimizer)) for optimizer in self.trainer.optimizers}
        # Networks may share layers, so it is the one with most of these weights and fewest others.
        best = max(held, key=lambda key: (len(held[key] & weights), -len(held[key])))
        if not held[best] & weights:
            raise InputError(f"no optimiser has the {network}'s weights.\nGive it one of its own.")
        return best

    def _update_counts(self) -> dict[str, Tensor]:
        # Made on the device, for Lightning would wait for it as it sent a number over.
        return {
            f"updates/{network}": torch.full((), float(self._updates[network]), device=self.device)
            for network in self.networks
        }

    def _is_logged(self, step: int) -> bool:
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        return bool(every) and step % every == 0

    def _record(self, network: str, terms: dict[str, Tensor], *, must_be_finite: bool) -> None:
        values = torch.stack([term.detach().float() for term in terms.values()])
        names = [f"{network}/{name}" for name in terms]
        self._losses.add(self.global_step + 1, names, values, must_be_finite=must_be_finite)
