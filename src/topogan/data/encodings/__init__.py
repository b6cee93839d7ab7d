"""Encodings turn a problem into named channels, each shaped like its grid, for the networks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from topogan import registry
from topogan.mechanics.fem.physics import physics_from_dict
from topogan.mechanics.fem.solver import Solution, solve
from topogan.mechanics.geometry.symmetry import with_mirrored_loads
from topogan.mechanics.problem import Problem


class Channels(NamedTuple):
    """Both networks see `inputs`; only the critic sees `conditions`."""

    inputs: Mapping[str, np.ndarray | float]
    conditions: Mapping[str, np.ndarray | float] = {}


def encode(spec: Mapping[str, Any], problem: Problem) -> Channels:
    """Apply the registered encoding that `spec` names."""
    return Channels(*registry.build("encoding", spec, with_mirrored_loads(problem)))


def channel_names(
    spec: Mapping[str, Any], physics: str = "elasticity", dimensions: int = 2
) -> tuple[list[str], list[str]]:
    """The names of the inputs and of the conditions, found on a small cantilever."""
    law = physics_from_dict({"kind": physics}).in_dimensions(dimensions)
    fixed = np.zeros((len(law.components), *[9] * dimensions), dtype=bool)
    loads = np.zeros(fixed.shape)
    fixed[..., 0] = loads[..., -1, -1] = 1
    inputs, conditions = encode(spec, Problem(fixed, loads, 0.5, physics=law))
    return list(inputs), list(conditions)


def stacked(channels: Mapping[str, np.ndarray | float], shape: tuple[int, ...]) -> np.ndarray:
    stack = np.empty((len(channels), *shape), dtype=np.float32)
    for plane, values in zip(stack, channels.values(), strict=True):
        plane[...] = values
    return stack


def uniform_plate(problem: Problem) -> Solution:
    """The one solve that an encoding costs: material everywhere that it is allowed."""
    return solve(problem, ~problem.empty)
