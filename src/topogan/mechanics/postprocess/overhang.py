"""Overhangs in a black-and-white design that is built layer by layer.

An element stands if it is in the first layer, or if the layer before has material at its place or
beside it. That is a slope of 45 degrees.
"""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.geometry.mirroring import array_axes, with_images
from topogan.mechanics.problem import Problem


def build_order(direction: str, empty: np.ndarray) -> tuple[int, list[int]]:
    """Return the array axis of a build direction, and its layers from the build plate on.

    The plate lies under the first layer that is not all empty.
    """
    (axis,) = array_axes(direction[1])
    layers = np.flatnonzero(~np.moveaxis(empty, axis, 0).reshape(empty.shape[axis], -1).all(axis=1))
    rises = (direction[0] == "+") == (axis == -1)  # y and z fall as their indices rise
    return axis, list(range(layers[0], layers[-1] + 1))[:: 1 if rises else -1]


def printable(problem: Problem, material: np.ndarray) -> np.ndarray:
    """Return the material that can be built: without what hangs, and what stands only on that."""
    if problem.build_direction is None:
        return material
    axis, order = build_order(problem.build_direction, problem.empty)
    layers = np.moveaxis(material := material.copy(), axis, 0)
    for below, above in pairwise(order):
        layers[above] &= ndimage.binary_dilation(layers[below])
    return material


def with_props(problem: Problem, material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Prop up each hanging element by the best-scoring one under it, down to the build plate."""
    if problem.build_direction is None:
        return material
    axis, order = build_order(problem.build_direction, problem.empty)
    room = printable(problem, ~problem.empty)
    material = material & room
    layers, scores = (np.moveaxis(a, axis, 0) for a in (material, np.where(room, score, -np.inf)))
    cross = ndimage.generate_binary_structure(material.ndim - 1, 1)
    for above, below in pairwise(order[::-1]):
        hanging = layers[above] & ~ndimage.binary_dilation(layers[below])
        for place in np.argwhere(hanging):
            near = (place + np.argwhere(cross) - 1).clip(0, np.subtract(hanging.shape, 1)).T
            if not layers[below][*near].any():
                layers[below][*near[:, scores[below][*near].argmax()]] = True
    return with_images(material, problem.mirror)


def require_printable(problem: Problem) -> None:
    """Refuse a problem whose solid regions or loads hang over an empty region, in any design."""
    room = printable(problem, ~problem.empty)
    needed = (problem.loaded_nodes | problem.output_nodes) & problem.physics.loads_need_material
    places = {
        "solid region": np.argwhere(problem.solid & ~room) + 0.5,
        "load or output": np.argwhere(needed & ~nodes_touching(room)),
    }
    for name, found in places.items():
        if len(found):
            raise InputError(
                f"build_direction is {problem.build_direction}, but the {name} at "
                f"{problem.place_text(found[0])} hangs over an empty region, such as a hole.\n"
                "Build along the hole, give it a roof of 45 degrees, or drill it afterwards."
            )
