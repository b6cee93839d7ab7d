"""TopologyGAN's and QuickTO's inputs."""

import numpy as np

from topogan.data.encodings import Channels, uniform_plate
from topogan.mechanics.fem.grid import corners, elements_touching
from topogan.mechanics.problem import Problem
from topogan.registry import register


@register("encoding", "classic")
def classic(problem: Problem, *, logarithm: bool = True) -> Channels:
    """The budget and two fields of the uniform plate; for the critic, supports and loads too.

    Fields are taken relative to their mean, so that units do not matter.
    """
    physics, fields = problem.physics, uniform_plate(problem).fields
    inputs: dict[str, np.ndarray | float] = {"volume_fraction": problem.volume_fraction}
    for name in (physics.intensity_name, "energy"):
        relative = fields[name] / fields[name].mean()
        inputs[name] = np.log1p(relative) if logarithm else relative

    bits = 2 ** np.arange(len(problem.fixed))  # x alone, y alone and both get different codes
    held = elements_touching(problem.fixed, problem.dimensions)
    conditions = {"supports": np.tensordot(bits / bits.sum(), held, 1)}
    loads = np.sum(corners(problem.loads.sum(axis=0), problem.dimensions), axis=0)
    loads /= np.abs(problem.loads).max()
    for component, load in zip(physics.components, loads, strict=True):
        conditions[f"load_{component}"] = load
    return Channels(inputs, conditions)
