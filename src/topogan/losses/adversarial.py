"""Adversarial objectives: the losses of the critic (discriminator) and of the generator."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan import registry
from topogan.errors import require_amount
from topogan.losses.penalties import PENALTIES, Score, gradient_penalty, r1_penalty
from topogan.losses.step import Objective, Step, of_pixels
from topogan.registry import register


@register("adversarial", "wasserstein")
class Wasserstein:
    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """Wasserstein: mean D(fake) - mean D(real)."""
        return fake.mean() - real.mean()

    def generator_loss(self, fake: Tensor) -> Tensor:
        """Wasserstein: -mean D(fake)."""
        return -fake.mean()


@register("adversarial", "bce")
@dataclass(frozen=True, kw_only=True)
class CrossEntropy:
    """Smoothing of 0.15 turns the labels 1 and 0 into 0.85 and 0.15."""

    critic_smoothing: float = 0.0
    generator_smoothing: float = 0.0

    def __post_init__(self) -> None:
        for name, smoothing in vars(self).items():
            require_amount(name, smoothing, below=0.5)  # at 0.5 the two labels meet

    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """BCE: of D(real) against the label 1, plus of D(fake) against 0."""
        return _bce(real, 1 - self.critic_smoothing) + _bce(fake, self.critic_smoothing)

    def generator_loss(self, fake: Tensor) -> Tensor:
        """BCE: of D(fake) against the label 1."""
        return _bce(fake, 1 - self.generator_smoothing)


@register("adversarial", "hinge")
class Hinge:
    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """Hinge: mean relu(1 - D(real)) + mean relu(1 + D(fake))."""
        return F.relu(1 - real).mean() + F.relu(1 + fake).mean()

    def generator_loss(self, fake: Tensor) -> Tensor:
        """Hinge: -mean D(fake)."""
        return -fake.mean()


@register("adversarial", "relativistic")
class Relativistic:
    """R3GAN's pairing: a design is scored against the real one of the same problem."""

    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """Relativistic: mean softplus(D(fake) - D(real))."""
        return F.softplus(fake - real).mean()

    def generator_loss(self, fake: Tensor, real: Tensor) -> Tensor:
        """Relativistic: mean softplus(D(real) - D(fake))."""
        return F.softplus(real - fake).mean()


@register("loss", "adversarial")
@of_pixels
def adversarial(step: Step) -> Tensor | None:
    """How fake the critic finds the prediction."""
    if step.objective is None or step.scores is None:
        return None
    if not needs_real_scores(step.objective):
        return step.objective.generator_loss(step.scores)
    if step.real_scores is None:
        return None
    fake = next(name for name in _parameters(step.objective) if name != "real")
    return step.objective.generator_loss(**{fake: step.scores}, real=step.real_scores)


def needs_real_scores(objective: Objective) -> bool:
    names = _parameters(objective)
    return "real" in names and len(names) > 1


def _parameters(objective: Objective) -> list[str]:
    return list(inspect.signature(objective.generator_loss).parameters)


class CriticTerms(nn.Module):
    """The critic's terms and their weights, from the `adversarial` configuration."""

    def __init__(self, spec: Mapping[str, Any]) -> None:
        super().__init__()
        options = dict(spec)
        self.weights = {name: options.pop(name) for name in PENALTIES if name in options}
        for name, weight in self.weights.items():
            require_amount(f"adversarial.{name}", weight)
        self.penalised = any(self.weights.values())
        self.weights["adversarial"] = 1.0
        self.objective: Objective = registry.build("adversarial", options)

    def forward(self, score: Score, real: Tensor, fake: Tensor) -> dict[str, Tensor]:
        terms = {"adversarial": self.objective.critic_loss(score(real), score(fake))}
        if self.weights.get("gradient_penalty"):
            terms["gradient_penalty"] = gradient_penalty(score, real, fake)
        for name, designs in (("r1", real), ("r2", fake)):
            if self.weights.get(name):
                terms[name] = r1_penalty(score, designs)
        if callable(penalty := getattr(self.objective, "critic_penalty", None)):
            terms["penalty"] = penalty(score, real, fake)
        return terms


def _bce(logits: Tensor, label: float) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))
