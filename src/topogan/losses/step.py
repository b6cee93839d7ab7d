"""`Step`, the record of one batch that every loss term of the generator takes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from topogan import registry
from topogan.batched.problems import Problems, as_tensors
from topogan.batched.solver import Solutions, solve
from topogan.errors import InputError, naming
from topogan.losses.penalties import PENALTIES
from topogan.mechanics.fem.solver import RTOL_LOSS, RTOL_SIMP
from topogan.mechanics.problem import Problem

Term = TypeVar("Term", bound=Callable[..., Tensor | None])


class Objective(Protocol):
    """An adversarial game. Scores are logits, one a design or one a patch.

    `generator_loss` also gets the real designs' scores if it has a second parameter, `real`. An
    objective may add `critic_penalty(score, real, fake)`, of the critic and both sets of designs.
    """

    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor: ...

    def generator_loss(self, *scores: Any, **named: Any) -> Tensor: ...


@dataclass(frozen=True, kw_only=True)
class Step:
    """One batch and what the networks made of it. Densities are `(batch, 1, *grid)`.

    Attributes:
        problems: The batch's problems, in the pose in which the network sees them.
        inputs: The encoded problems, `(batch, channels, *grid)`.
        volume_fraction: Each problem's budget.
        prediction: The generator's densities.
        logits: The same before the sigmoid. They keep a gradient where a density is 0 or 1.
        reference: SIMP's designs, or None for problems that come without one.
        scores: The critic's, for the prediction; None without a critic.
        real_scores: The critic's for the reference, if the objective asks for them.
        objective: The adversarial game; None without a critic.
        stacked: The problems as tensors, if the loader has made them. Terms read `tensors`.
        draws: How many samples in a row are of one problem, each with its own latent noise.
    """

    problems: Sequence[Problem]
    inputs: Tensor
    volume_fraction: Tensor
    prediction: Tensor
    logits: Tensor = None  # type: ignore[assignment]
    reference: Tensor | None = None
    scores: Tensor | None = None
    real_scores: Tensor | None = None
    objective: Objective | None = None
    stacked: Problems | None = None
    draws: int = 1
    _known: dict[Any, Any] = field(default_factory=dict, repr=False)  # `replace` hands it on

    def __post_init__(self) -> None:
        if self.logits is None:  # a step that was made by hand, from densities
            object.__setattr__(self, "logits", self.prediction.logit(eps=1e-6))

    @property
    def tensors(self) -> Problems:
        """The problems as tensors, on the device that solves them."""
        stack = partial(as_tensors, self.problems, self.prediction.device, self.stacked)
        return self._once(self.problems, "tensors", stack)

    def solutions(self, *, differentiable: bool = False, **constants: float) -> Solutions:
        """Solve the prediction with that `void` (Emin) and `penalty`.

        The result has a gradient only if `differentiable`. Terms that ask alike share one solve.
        """
        problems = self.tensors.with_physics(**constants)
        # A field's error is about the tolerance, where the compliance's is about its square.
        tolerance = RTOL_SIMP if differentiable else RTOL_LOSS
        solved = partial(
            solve,
            problems,
            self.prediction[:, 0],
            check=False,
            tolerance=tolerance,
            differentiable=differentiable,
        )
        key = id(self.problems), problems.physics, differentiable
        return self._once(self.prediction, key, solved)

    def changed(self, change: Callable[["Step"], Tensor]) -> "Step":
        """Return the step with the logits `change(step)`. Terms share it, and its solves."""
        logits, prediction = self._once(self.logits, change, lambda: _with_density(change(self)))
        return replace(self, logits=logits, prediction=prediction)

    def _once(self, source: object, key: Hashable, make: Callable[[], Any]) -> Any:
        if (key := (id(source), key)) not in self._known:
            self._known[key] = source, make()  # kept, so that nothing else can get its id
        return self._known[key][1]


def _with_density(logits: Tensor) -> tuple[Tensor, Tensor]:
    return logits, logits.sigmoid()


def of_pixels(term: Term) -> Term:
    """Mark a term that reads no problem, so that the loader need not fetch them for it."""
    term.reads_problems = False  # type: ignore[attr-defined]
    return term


class Terms(nn.Module):
    """The configured terms: `{label: {weight, name, **options}}`, `name` defaulting to the label.

    A term returns a scalar, or None to skip the batch. Terms that are modules become children of
    this one, and so are trained and saved with it. A term of weight 0 is only monitored: it is
    computed without gradient, and only while `monitoring` is true.
    """

    def __init__(self, specs: Mapping[str, Mapping[str, Any] | None]) -> None:
        super().__init__()
        self.weights: dict[str, float] = {}
        self.read_problems, self.monitoring = False, True
        self._terms: dict[str, Callable[[Step], Tensor | None]] = {}
        for label, spec in specs.items():
            if spec is None:
                continue
            _refuse_critic_term(spec.get("name", label) if isinstance(spec, Mapping) else label)
            if not isinstance(spec, Mapping) or not isinstance(spec.get("weight"), int | float):
                raise InputError(f"loss.{label} has no numeric weight.\nSet loss.{label}.weight=1.")
            options = {"name": label, **spec}
            self.weights[label] = options.pop("weight")
            part = registry.lookup("loss", options["name"])
            self.read_problems |= getattr(part, "reads_problems", True)
            if isinstance(part, type) and issubclass(part, nn.Module):
                self._adopt(label, registry.build("loss", options), {})
            elif isinstance(part, nn.Module):  # copied, or a sweep's runs would share its weights
                self._adopt(label, deepcopy(part), {k: options[k] for k in options if k != "name"})
            else:
                self._terms[label] = partial(registry.build, "loss", options)

    def forward(self, step: Step) -> dict[str, Tensor]:
        """Return every term's value, unweighted."""
        values = {label: term(step) for label, term in self._terms.items() if self.weights[label]}
        monitored = [label for label in self._terms if label not in values]
        if monitored and self.monitoring:
            # Last, or the others would share results that have no gradient.
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                values |= {label: self._terms[label](step) for label in monitored}
        return {label: value for label, value in values.items() if value is not None}

    def _adopt(self, label: str, module: nn.Module, options: Mapping[str, Any]) -> None:
        with naming(f"loss.{label}"):
            registry.check_options(module.forward, options, None)
        self.add_module(f"{label.replace('.', '_')}_term", module)
        self._terms[label] = partial(_in_its_precision, module, options)


def _refuse_critic_term(name: str) -> None:
    """People look under `loss` for the critic's terms too, which are set under `adversarial`."""
    if name in registry.names("loss"):
        return
    if name in registry.names("adversarial"):
        raise InputError(
            f"unknown loss {name!r}: that is an adversarial objective.\nChoose it with "
            f"adversarial={name}, and weigh the generator's term with loss.adversarial.weight."
        )
    if name in PENALTIES:
        raise InputError(
            f"unknown loss {name!r}: that is a term of the critic.\n"
            f"Set its weight with adversarial.{name}=..."
        )


def _in_its_precision(module: nn.Module, options: Mapping[str, Any], step: Step) -> Tensor | None:
    """A half precision converts the module's weights, but leaves a step's tensors in float32."""
    dtype = next(module.parameters(), step.prediction).dtype
    cast: dict[str, Any] = {k: v.to(dtype) for k, v in vars(step).items() if isinstance(v, Tensor)}
    return module(replace(step, **cast), **options)
