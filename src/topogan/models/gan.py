"""The LightningModule: `n_critic` critic updates, then one generator update."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from topogan.errors import Diverged, TopoganError
from topogan.evaluation.metrics import DesignErrors
from topogan.inference.model_file import save_model
from topogan.inference.predictor import KIND
from topogan.losses.adversarial import CriticTerms
from topogan.losses.step import Step, Terms
from topogan.networks.generator import Generator
from topogan.training.batch import Batch, StepBatches
from topogan.training.optimizers import Optimisation


class DesignGAN(LightningModule):
    """Trains a generator against a critic, or, without one, on its other terms alone."""

    def __init__(
        self,
        generator: Generator,
        critic: nn.Module | None,
        generator_terms: Terms,
        critic_terms: CriticTerms,
        optimisation: Mapping[str, Optimisation],
        details: Mapping[str, Any],
        averaged: AveragedModel | None = None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.critic, self.averaged = generator, critic, averaged
        self.generator_terms, self.critic_terms = generator_terms, critic_terms
        self.optimisation, self.details = optimisation, details
        self.networks = ["generator"] if critic is None else ["generator", "critic"]
        self.errors = DesignErrors()
        # Diagnostics listen here for (network, weighted terms), just before the backward pass.
        self.listeners: list[Callable[[str, dict[str, Tensor]], None]] = []
        self._recorded: dict[str, list[float]] = defaultdict(list)
        self._drew_nan = False

    def training_step(self, batches: StepBatches) -> None:
        for update in batches.critic:
            self.update("critic", self.critic_losses, self.critic_terms.weights, update)
        self.update(
            "generator", self.generator_losses, self.generator_terms.weights, batches.generator
        )
        for schedule in self.trainer.lr_scheduler_configs:
            self.lr_scheduler_step(schedule.scheduler, None)
        if self.averaged is not None:
            self.averaged.update_parameters(self.generator)
        self.log_terms()

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        if batch.reference is None:
            raise TopoganError("the critic needs reference designs.\nAdd them, or set critic=none.")
        with torch.no_grad():
            fake = self.generator(batch.inputs, batch.volume_fraction, batch.regions)
        return self.critic_terms(partial(self.score, batch), batch.reference, fake)

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        prediction = self.generator(batch.inputs, batch.volume_fraction, batch.regions)
        step = Step(
            problems=batch.problems,
            inputs=batch.inputs,
            volume_fraction=batch.volume_fraction,
            prediction=prediction,
            reference=batch.reference,
            scores=None if self.critic is None else self.score(batch, prediction),
            objective=self.critic_terms.objective,
        )
        return self.generator_terms(step)

    def update(
        self,
        network: str,
        losses: Callable[[Batch], dict[str, Tensor]],
        weights: Mapping[str, float],
        batches: list[Batch],
    ) -> None:
        """One optimiser step of one network, on the weighted sum of its terms."""
        optimizer = self.trainer.optimizers[self.networks.index(network)]
        optimizer.zero_grad()
        with self.toggled_optimizer(optimizer):
            for batch in batches:
                terms = losses(batch)
                weighted = {name: weights[name] * term for name, term in terms.items()}
                total = torch.stack(list(weighted.values())).sum()
                self.record(network, {**terms, "loss": total})
                for listener in self.listeners:
                    listener(network, weighted)
                self.manual_backward(total / len(batches))
        self.step_optimizer(network)

    def score(self, batch: Batch, design: Tensor) -> Tensor:
        assert self.critic is not None
        seen = torch.cat([batch.inputs, batch.conditions, design], dim=1)
        return self.critic(seen.contiguous(memory_format=torch.channels_last)).float()

    def record(self, network: str, terms: dict[str, Tensor]) -> None:
        """Note each term's mean over all processes, and stop if one is not finite."""
        own = torch.stack([term.detach().float() for term in terms.values()])
        for name, value in zip(terms, self.trainer.strategy.reduce(own).tolist(), strict=True):
            if not math.isfinite(value):
                raise Diverged(
                    f"the term {network}/{name} is {value} at step {self.global_step + 1}.\n"
                    "Lower the learning rate or that term's weight. The checkpoint is untouched."
                )
            self._recorded[f"{network}/{name}"].append(value)

    def log_terms(self) -> None:
        """Each term's mean over the step: all `n_critic` updates, and all accumulated batches."""
        self.log_dict(
            {name: fmean(values) for name, values in self._recorded.items()}, batch_size=1
        )
        self._recorded.clear()

    def step_optimizer(self, network: str) -> None:
        """Lightning's wrapper counts each step as `global_step`, so the critic goes past it."""
        wrapped = self.optimizers()
        optimizer = (wrapped if isinstance(wrapped, list) else [wrapped])[
            self.networks.index(network)
        ]
        if network == "generator":
            optimizer.step()
        else:  # through the strategy, which works the gradient scaler of 16-mixed
            self.trainer.strategy.optimizer_step(optimizer.optimizer, closure=lambda: None)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Here the gradients are already unscaled, should the precision be 16-mixed.
        network = self.networks[self.trainer.optimizers.index(optimizer)]
        if limit := self.optimisation[network].clip_norm:
            nn.utils.clip_grad_norm_(getattr(self, network).parameters(), limit)

    def configure_optimizers(self) -> Any:
        steps = self.trainer.max_steps
        return [self.optimisation[n].configure(getattr(self, n), steps) for n in self.networks]

    @property
    def best_generator(self) -> Any:
        """The generator that is validated and saved: the averaged one, if there is one."""
        return self.generator if self.averaged is None else self.averaged.module

    def draw(self, batch: Batch) -> Tensor:
        """Densities with fixed noise, so that validation neither varies nor disturbs training."""
        count, _, *grid = batch.inputs.shape
        noise = self.generator.seeded_noise(0, tuple(grid)).expand(count, -1, -1, -1)
        return self.best_generator(batch.inputs, batch.volume_fraction, batch.regions, noise)

    def validation_step(self, batch: Batch) -> None:
        if batch.reference is None:
            raise TopoganError("validation needs reference designs.\nImport with references.")
        prediction = self.draw(batch)
        self._drew_nan |= not prediction.isfinite().all()
        if not self._drew_nan:
            self.errors.update(batch.problems, prediction, batch.reference)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.strategy.reduce_boolean_decision(self._drew_nan, all=False):
            raise Diverged("the generator draws NaN.\nLower the learning rate.")
        self.log_dict({f"val/{name}": value for name, value in self.errors.compute().items()})
        self.errors.reset()

    def save_model(self, path: Path) -> None:
        trained_on = {**self.details["trained_on"], "steps": self.global_step}
        save_model(path, KIND, self.best_generator, {**self.details, "trained_on": trained_on})
