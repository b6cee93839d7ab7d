"""Encodings turn a problem into named channels, each shaped like its grid, for the networks."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from topogan import registry
from topogan.data.encodings.extras import extra_channels, extras_of
from topogan.mechanics.arrays import AnyProblem, Array, namespace
from topogan.mechanics.fem.grid import corners
from topogan.mechanics.fem.physics import physics_from_dict
from topogan.mechanics.fem.solver import solve
from topogan.mechanics.geometry.symmetry import with_mirrored_loads
from topogan.mechanics.problem import Problem


class Channels(NamedTuple):
    """Named arrays or numbers. Both networks see `inputs`; only the critic sees `conditions`."""

    inputs: Mapping[str, Array]
    conditions: Mapping[str, Array] = {}


def encode(spec: Mapping[str, Any], problem: Problem) -> Channels:
    """Apply the registered encoding that `spec` names, and add the channels of any extras.

    `spec["extras"]` lists their groups, so that all of a data set's problems get the same ones.
    """
    options = dict(spec)
    groups = options.pop("extras", None) or extras_of(problem)
    found = Channels(*registry.build("encoding", options, with_mirrored_loads(problem)))
    return found._replace(inputs={**found.inputs, **extra_channels(problem, groups)})


def channel_names(
    spec: Mapping[str, Any], physics: str = "elasticity", dimensions: int = 2
) -> tuple[list[str], list[str]]:
    """Return the names of the inputs and of the conditions, found on a small cantilever."""
    law = physics_from_dict({"kind": physics}).in_dimensions(dimensions)
    fixed = np.zeros((len(law.components), *[9] * dimensions), dtype=bool)
    loads = np.zeros(fixed.shape)
    fixed[..., 0] = loads[..., -1, -1] = 1
    inputs, conditions = encode(spec, Problem(fixed, loads, 0.5, physics=law))
    return list(inputs), list(conditions)


def stacked(channels: Mapping[str, np.ndarray | float], shape: tuple[int, ...]) -> np.ndarray:
    """Stack the channels into a float32 array of shape `(channels, *shape)`."""
    stack = np.empty((len(channels), *shape), dtype=np.float32)
    for plane, values in zip(stack, channels.values(), strict=True):
        plane[...] = values
    return stack


@singledispatch
def uniform_plate(problem: AnyProblem) -> Any:
    """Solve with material everywhere outside the empty regions: an encoding's one solve.

    `batched.encodings` registers the same for a batch.
    """
    return solve(problem, ~problem.empty)


def sum_onto_elements(problem: AnyProblem, nodal: Array) -> Array:
    """Sum nodal values over the load cases and each element's corners, relative to their peak.

    `nodal` is `(cases, components, *nodes)`, with any batch axis just before the nodes.
    """
    peak = namespace(nodal).amax(abs(problem.flatten(nodal)), axis=(0, 1, -1))
    return sum(corners(nodal.sum(axis=0), problem.dimensions)) / problem.spread(peak + (peak == 0))
