"""Random problems for the objectives `stress` and `mechanism`."""

import numpy as np
from numpy.random import Generator

from topogan.data.structures import Shape
from topogan.errors import InputError
from topogan.mechanics.fem.grid import spread_evenly
from topogan.mechanics.geometry.symmetry import POSES
from topogan.mechanics.problem import Problem

STRESSED = ("clamp", "two_feet", "l_shape")
MECHANISMS = ("symmetric", "two_anchors")


def draw_stressed(rng: Generator, shape: Shape, family: str) -> Problem:
    """A plate or an L, with one load on its rim. That is spread, or its own peak would rule."""
    pose = POSES[rng.integers(len(POSES))]
    height, width = shape[::-1] if pose.transpose else shape
    fixed, empty = np.zeros((2, height + 1, width + 1), bool), np.zeros((height, width), bool)
    top, near = 0, width // 2  # of the part of the rim that may be loaded
    if family == "clamp":
        fixed[:, _stretch(rng, 0, height, round(height * rng.uniform(0.5, 1))), 0] = True
    elif family == "two_feet":
        foot = max(round(height * rng.uniform(0.12, 0.25)), 1)
        fixed[:, : foot + 1, 0] = fixed[:, -foot - 1 :, 0] = True
    else:
        top, leg = round(height * rng.uniform(0.3, 0.6)), round(width * rng.uniform(0.35, 0.6))
        empty[:top, leg:] = fixed[:, 0, : leg + 1] = True
        near = (leg + width) // 2
    loads, length = np.zeros(fixed.shape), max(min(shape) // 6, 1)
    if rng.random() < 0.5:
        patch = loads[:, _stretch(rng, top, height, length), -1:]
    else:
        patch = loads[:, rng.choice([top, height]), None, _stretch(rng, near, width, length)]
    angle = rng.uniform(0, 2 * np.pi)
    patch += np.multiply.outer([np.cos(angle), np.sin(angle)], spread_evenly(*patch.shape[1:]))
    budget = rng.uniform(0.35, 0.55) * (1 - empty.mean())
    return pose.turn_problem(Problem(fixed, loads, budget, empty=empty, objective="stress"))


def draw_mechanism(rng: Generator, shape: Shape, family: str) -> Problem:
    """A push on the left edge is to move a node of the right edge along x or y, against springs."""
    height, width = shape
    fixed, reach = np.zeros((2, height + 1, width + 1), bool), max(height // 10, 1)
    loads, springs, outputs = np.zeros((3, *fixed.shape))
    fixed[:, -reach - 1 :, 0] = True
    if family == "symmetric":  # the lower half of an inverter or a gripper
        fixed[1, 0], pushed = True, 0
        moved = int(rng.integers(height // 2 + 1)) * (rng.random() < 0.7)
    else:
        fixed[:, : reach + 1, 0] = True
        pushed = round(height * rng.uniform(0.35, 0.65))
        moved = int(rng.integers(height + 1))
    axis = int(rng.integers(2))
    loads[0, pushed, 0], outputs[axis, moved, -1] = 1, -1 if axis == 0 else rng.choice([-1, 1])
    springs[0, pushed, 0], springs[axis, moved, -1] = 0.1, 10 ** rng.uniform(-1.5, -1)
    parts = {"objective": "mechanism", "springs": springs, "outputs": outputs}
    return Problem(fixed, loads, rng.uniform(0.3, 0.4), **parts)  # type: ignore[arg-type]


def _stretch(rng: Generator, first: int, last: int, length: int) -> slice:
    """Draw a range of nodes over `length` elements, between two nodes."""
    if last - length < first:
        raise InputError("the load does not fit on the rim")
    start = rng.integers(first, last - length + 1)
    return slice(start, start + length + 1)
