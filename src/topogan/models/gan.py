"""The GAN: `n_critic` critic updates, then one generator update."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from topogan import registry
from topogan.configuration import Choice, resolve_config
from topogan.errors import TopoganError, require_choice, require_count
from topogan.losses.adversarial import CriticTerms, needs_real_scores
from topogan.models import arguments
from topogan.models.base import DesignModel
from topogan.networks.blocks import prepare_input
from topogan.networks.building import Blueprint, build_network, is_ready, network_name
from topogan.training.batch import Batch, StepBatches

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


@registry.register("model", "gan")
class DesignGAN(DesignModel):
    """Trains a generator against a critic (discriminator), or without one on its other terms."""

    critic: nn.Module | None
    network_arguments = ("generator", "critic")

    def training_step(self, batches: StepBatches) -> Tensor | None:
        # An update has one batch, or several if `accumulate` says so.
        for update in batches.critic:  # n_critic of them
            with self.optimizing("critic") as optimizer:
                optimizer.zero_grad()
                for batch in update:
                    loss = self.weigh_terms("critic", self.critic_losses(batch))
                    self.manual_backward(loss / len(update))
                optimizer.step()

        with self.optimizing("generator") as optimizer:
            optimizer.zero_grad()
            for batch in batches.generator:
                loss = self.weigh_terms("generator", self.generator_losses(batch))
                self.manual_backward(loss / len(batches.generator))
            optimizer.step()

        return self.finish_step()  # schedulers, the EMA and logging

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the critic's loss (Wasserstein, BCE, ...) and its gradient penalty, by name."""
        if batch.reference is None:
            raise TopoganError("the critic needs reference designs.\nAdd them, or set critic=none.")
        with torch.no_grad():
            fake = self.draw_logits(batch).sigmoid()
        return self.critic_terms(partial(self.score, batch), batch.reference, fake)

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the generator's loss terms (adversarial, MSE, volume MAE, ...), by name."""
        step, objective = self.drawn_step(batch), self.critic_terms.objective
        if self.critic is not None:
            batch = batch.repeated(step.draws)
            step = replace(step, objective=objective, scores=self.score(batch, step.prediction))
            if batch.reference is not None and needs_real_scores(objective):
                step = replace(step, real_scores=self.score(batch, batch.reference))
        return self.generator_terms(step)

    def score(self, batch: Batch, design: Tensor) -> Tensor:
        """Return the critic's scores for designs, `(batch, 1, *grid)`, of the batch's problems."""
        assert self.critic is not None
        channels = prepare_input(self.critic, [batch.inputs, batch.conditions, design])
        return self.critic(channels).to(batch.inputs.dtype)

    def __init__(
        self,
        *,
        n_critic: int = 2,
        generator: arguments.Network = "unet",
        critic: arguments.Network | None = "conv",
        adversarial: Choice = "wasserstein",
        loss: Sequence[str] | Mapping[str, Any] = ("adversarial", "mse", "volume"),
        optimizer: Choice = "muon",
        metrics: Sequence[str] = (),
        average_generator: float | None = None,
        compile: bool = False,
        draws: int = 1,
        data: Any = None,
    ) -> None:
        """The arguments are the keys of `topogan train`, with its defaults.

        A part is given as the name of an option (`adversarial="hinge"`), as changes to the default
        option (`generator={"width": 16}`), or whole, as a dict with a `name`. A network may
        also be a dict with a `_target_`, or any `nn.Module`.

        Args:
            n_critic: Critic updates for each generator update.
            generator: The network that draws designs. To give a ready one the volume layer or
                latent noise, pass `{"network": net, "volume_layer": True}`.
            critic: The discriminator, or None for supervised training.
            adversarial: The objective, and the weights of its penalties.
            loss: The generator's terms: a list of options, or `{label: {"weight": ...}}`.
            optimizer: An option, or a dict with settings for `generator` and for `critic`.
            metrics: Names of registered metrics, which are logged as `val/<name>`.
            average_generator: The decay of an EMA of the generator's weights, such as 0.99.
            compile: Whether to `torch.compile` the generator.
            draws: How often the generator draws each problem of its batch, each time with other
                noise. The `parting` term needs 2 or more.
            data: A `DesignData` to size the networks for at once. Otherwise they are sized for the
                default encoding, and rebuilt if the first data that they get have another.
        """
        super().__init__(
            generator=generator,
            loss=loss,
            optimizer=optimizer,
            metrics=metrics,
            average_generator=average_generator,
            compile=compile,
            draws=draws,
            data=data,
        )
        require_count("n_critic", n_critic, 1)
        for network in self.optimisation:
            require_choice("network for optimizer", network, ("generator", "critic"))
        self.update_hparams(
            n_critic=n_critic,
            adversarial=resolve_config("adversarial", adversarial, "wasserstein"),
        )
        self.critic_terms = CriticTerms(self.hparams["adversarial"])
        self._build_critic(
            arguments.network("critic", "none" if critic is None else critic, "conv")
        )

    @property
    def n_critic(self) -> int:
        return self.hparams["n_critic"]

    @n_critic.setter
    def n_critic(self, count: int) -> None:
        self.update_hparams(n_critic=count)

    @property
    def critic_updates(self) -> int:
        return 0 if self.critic is None else self.n_critic

    def rebuild_networks(self) -> None:
        super().rebuild_networks()
        if not is_ready(self.hparams["critic"]):
            self._build_critic(self.hparams["critic"])

    @property
    def network_specs(self) -> dict[str, dict[str, Any]]:
        return {**super().network_specs, "critic": self._critic_blueprint.spec_of(self.critic)}

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "critic":  # a user may put one in, or take it out
            self.networks = [network for network in self.networks if network != "critic"]
            self.networks[1:1] = [] if value is None else ["critic"]

    def _build_critic(self, spec: Mapping[str, Any]) -> None:
        critic, channels = None, sum(self.channel_counts) + 1
        if network_name(spec) is not None:
            critic = build_network("critic", spec, channels, self._dimensions)
        self.critic, self._critic_blueprint = critic, Blueprint(spec, critic)
        self.update_hparams(critic=self._critic_blueprint.spec)
        layers = set(critic.modules() if critic is not None else ())
        self._built_layers |= layers
        if self.critic_terms.penalised and any(isinstance(layer, BATCH_NORMS) for layer in layers):
            warnings.warn(
                "The critic has batch norm, which makes each score depend on the whole batch, so "
                "the penalty no longer bounds a sample's own gradient. Prefer critic.norm=channel.",
                stacklevel=2,
            )
