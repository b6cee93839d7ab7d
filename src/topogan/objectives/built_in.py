"""The objectives that come with the package. Each returns one value for each design."""

import math
from typing import cast

import torch
from torch import Tensor

from topogan.batched.solver import Solutions
from topogan.mechanics.fem.fields import intensity_of, solid_flux
from topogan.mechanics.fem.physics import Physics
from topogan.registry import register


@register("objective", "compliance")
def compliance(solutions: Solutions) -> Tensor:
    """f·u, summed over the load cases."""
    return solutions.compliance


@register("objective", "mechanism")
def mechanism(solutions: Solutions) -> Tensor:
    """Minus the outputs' motion in their directions, summed over the load cases."""
    outputs = cast(Tensor, solutions.problems.outputs)
    return -(solutions.state.sum(dim=1) * outputs).flatten(1).sum(dim=1)


@register("objective", "stress")
def stress(solutions: Solutions, norm: float = math.inf) -> Tensor:
    """The peak von Mises stress over all load cases, or with a finite `norm` its p-norm.

    A grey element counts by the root of its density (the qp-relaxation). By SIMP's own stress,
    a design could hide from the limit by fading.
    """
    problems, pairs = (
        solutions.problems,
        zip(solutions.problems.physics, solutions.density, strict=True),
    )
    weight = torch.stack([_relaxation(*pair) for pair in pairs]) * (problems.regions >= 0)
    stresses = intensity_of(problems, solid_flux(problems, solutions.state)) * weight[:, None]
    peak = stresses.flatten(1).amax(dim=1)
    if norm == math.inf:
        return peak
    unit = peak.detach()  # keeps the powers within range
    return unit * (stresses.flatten(1) / unit[:, None]).pow(norm).sum(dim=1).pow(1 / norm)


@register("objective", "mass")
def mass(solutions: Solutions, norm: float = math.inf) -> tuple[Tensor, dict[str, Tensor]]:
    """The mass, or the volume if the material has no density, under the stress limit."""
    problems = solutions.problems
    volume = (solutions.density * problems.element_volume).flatten(1).sum(dim=1)
    densities = volume.new_tensor(
        [getattr(law, "density", None) or 1.0 for law in problems.physics]
    )
    excess = stress(solutions, norm) / problems.stress_limit - 1
    return volume * densities, {"stress limit": excess}


mass.has_budget = False  # type: ignore[attr-defined]


def _relaxation(law: Physics, density: Tensor) -> Tensor:
    """About the root of the density. Under a given force, less material always counts as more
    stress, so that a load on void is far over any limit, and its gradient closes the gap."""
    floor = math.sqrt(law.void)
    return law.stiffness(density) / (floor + (1 - floor) * density ** max(law.penalty - 0.5, 1))
