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
from topogan.inference.training_range import dimensions_of
from topogan.losses.adversarial import CriticTerms, needs_real_scores
from topogan.models.base import DesignModel
from topogan.networks.blocks import channels_last
from topogan.networks.generator import build_network
from topogan.training.batch import Batch, StepBatches


@registry.register("model", "gan")
class DesignGAN(DesignModel):
    """Trains a generator against a critic, or, without one, on its other terms alone."""

    def training_step(self, batches: StepBatches) -> None:
        for update in batches.critic:  # n_critic of them
            self.update("critic", self.critic_losses, update)
        self.update("generator", self.generator_losses, batches.generator)
        self.finish_step()

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        """The objective (Wasserstein, BCE, ...) on real and fake designs, and its penalties."""
        if batch.reference is None:
            raise TopoganError("the critic needs reference designs.\nAdd them, or set critic=none.")
        with torch.no_grad():
            fake = self.generator(batch.inputs, batch.volume_fraction, batch.regions)
        return self.critic_terms(partial(self.score, batch), batch.reference, fake)

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Each term of `loss` (adversarial, MSE, volume, ...), as a function of one `Step`."""
        step, objective = self.drawn_step(batch), self.critic_terms.objective
        if self.critic is not None:
            batch = batch.repeated(step.draws)
            step = replace(step, objective=objective, scores=self.score(batch, step.prediction))
            if batch.reference is not None and needs_real_scores(objective):
                step = replace(step, real_scores=self.score(batch, batch.reference))
        return self.generator_terms(step)

    def score(self, batch: Batch, design: Tensor) -> Tensor:
        """The critic's opinion of designs for these problems."""
        assert self.critic is not None
        # Joined channels last, as they lie in memory, which saves a second copy.
        parts = [part.movedim(1, -1) for part in (batch.inputs, batch.conditions, design)]
        seen = torch.cat(parts, dim=-1).movedim(-1, 1).to(self.dtype)
        seen = seen.contiguous(memory_format=channels_last(seen.ndim - 2))
        return self.critic(seen).to(batch.inputs.dtype)

    def __init__(
        self,
        *,
        n_critic: int = 2,
        generator: Choice = "unet",
        critic: Choice | None = "conv",
        adversarial: Choice = "wasserstein",
        loss: Sequence[str] | Mapping[str, Any] = ("adversarial", "mse", "volume"),
        optimizer: Choice = "muon",
        average_generator: float | None = None,
        compile: bool = False,
        draws: int = 1,
        data: Any = None,
    ) -> None:
        """The arguments are the keys of `topogan train`, with its defaults.

        A part is given as the name of an option (`adversarial="hinge"`), as changes to the default
        option (`generator={"width": 16}`), or whole, as a dict with a `name`.

        Args:
            n_critic: Critic updates for each generator update.
            generator: The network that draws.
            critic: The network that scores, or None for supervised training.
            adversarial: The objective, and the weights of its penalties.
            loss: The generator's terms: a list of options, or `{label: {"weight": ...}}`.
            optimizer: An option, or a dict with settings for `generator` and for `critic`.
            average_generator: The decay of an averaged generator, such as 0.99.
            compile: Whether to `torch.compile` the generator.
            draws: How often the generator draws each problem of its batch, each time with other
                noise. The `parting` term needs 2 or more.
            data: A `DesignData` to size the networks for at once. Otherwise they are sized for the
                default encoding, and made anew if the first data that they meet have another.
        """
        super().__init__(
            generator=generator,
            loss=loss,
            optimizer=optimizer,
            average_generator=average_generator,
            compile=compile,
            draws=draws,
            data=data,
        )
        require_count("n_critic", n_critic, 1)
        for network in self.optimisation:
            require_choice("network for optimizer", network, ("generator", "critic"))
        self.remember(
            n_critic=n_critic,
            critic=resolve_config("critic", "none" if critic is None else critic, "conv"),
            adversarial=resolve_config("adversarial", adversarial, "wasserstein"),
        )
        self.critic_terms = CriticTerms(self.hparams["adversarial"])
        self.critic = self._new_critic()
        if self.critic is not None:
            self.networks.append("critic")

    @property
    def n_critic(self) -> int:
        return self.hparams["n_critic"]

    @n_critic.setter
    def n_critic(self, count: int) -> None:
        self.remember(n_critic=count)

    @property
    def critic_updates(self) -> int:
        return 0 if self.critic is None else self.n_critic

    def rebuild_networks(self) -> None:
        super().rebuild_networks()
        self.critic = self._new_critic()

    def _new_critic(self) -> nn.Module | None:
        if self.hparams["critic"]["name"] is None:
            return None
        channels, dimensions = sum(self.channel_counts) + 1, dimensions_of(self.hparams["data"])
        critic = build_network("critic", self.hparams["critic"], channels, dimensions)
        coupled = any(isinstance(layer, nn.BatchNorm2d) for layer in critic.modules())
        if coupled and self.critic_terms.penalised:
            warnings.warn(
                "The critic has batch norm, which makes each score depend on the whole batch, so "
                "the penalty no longer bounds a sample's own gradient. Prefer critic.norm=channel.",
                stacklevel=2,
            )
        return critic.to(memory_format=channels_last(dimensions))
