"""The same problem, or field, on another grid."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.arrays import AnyProblem, Array, namespace
from topogan.mechanics.fem.grid import elements_touching, find_marked, nodes_touching
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.problem import Problem, replace_unchecked


def resize(field: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate an element field to another grid, linearly between element centres."""
    if field.shape == shape:
        return np.ascontiguousarray(field)
    for new in shape:
        old = len(field)
        place = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        before = place.astype(int)
        share = (place - before).reshape(-1, *[1] * (field.ndim - 1))
        field = (1 - share) * field[before] + share * field[np.minimum(before + 1, old - 1)]
        field = field.transpose(*range(1, field.ndim), 0)
    return np.ascontiguousarray(field)


def resize_start(start: np.ndarray | None, problem: Problem) -> np.ndarray | None:
    """Interpolate a warm start to the problem's grid, if there is a start."""
    return None if start is None else resize(start, problem.shape)


def shrink_shape(shape: tuple[int, ...], elements: float) -> tuple[int, ...]:
    """Return the largest grid of about these proportions with at most that many elements."""
    scale = min((elements / math.prod(shape)) ** (1 / len(shape)), 1)
    if len(shape) == 3 and min(shape) * scale < 1:  # a side cannot shrink below 1
        thinnest = shape.index(min(shape))
        rest = shrink_shape(shape[:thinnest] + shape[thinnest + 1 :], elements)
        return (*rest[:thinnest], 1, *rest[thinnest:])
    return tuple(max(int(side * scale + 1e-9), 1) for side in shape)


def coarsen_to_size(problem: Problem, elements: int) -> Problem:
    """Coarsen a problem to that many elements or fewer, or as far as it stays valid."""
    while (shape := shrink_shape(problem.shape, elements)) != problem.shape:
        if coarse := coarsen(problem, shape):
            return coarse
        elements *= 2
    return problem


def double_grid(problem: Problem) -> Problem:
    """Return the problem on a grid with twice as many elements a side."""
    require_doubling(problem.extras)
    fixed, loads, regions = double_arrays(problem)
    parts = _regridded(problem, regions > 0, regions < 0)
    return replace_unchecked(problem, fixed=fixed, loads=loads, **parts)


def require_doubling(extras: Iterable[str]) -> None:
    """Refuse the extras of a problem that `double_arrays` would leave on the old grid."""
    for name in sorted({*extras} - {"objective", "safety_factor", "build_direction"}):
        raise InputError(f"a problem with {name} cannot be doubled.\nLeave double out.")


def double_arrays(problem: AnyProblem) -> tuple[Array, Array, Array]:
    """Return `fixed`, `loads` and `regions` on a grid twice as fine, for one problem or a batch.

    A node between two fixed ones is fixed too.
    """
    xp = namespace(problem.loads)
    fixed, loads, regions = problem.fixed, problem.loads, problem.regions

    def interleave(even: Array, odd: Array) -> Array:
        return xp.stack([even, odd], -1).reshape(*even.shape[:-1], -1)

    for _ in problem.shape:  # each axis of the grid in turn becomes the last
        fixed, loads, regions = (
            xp.moveaxis(array, -problem.dimensions, -1) for array in (fixed, loads, regions)
        )
        fixed = interleave(fixed, fixed & xp.roll(fixed, -1, -1))[..., :-1]
        loads = interleave(loads, xp.zeros_like(loads))[..., :-1]
        regions = interleave(regions, regions)
    return fixed, loads, regions


def halve_grid(problem: Problem) -> Problem | None:
    """Return the problem at half the resolution, or None if it is not valid there."""
    return coarsen(problem, tuple(math.ceil(side / 2) for side in problem.shape))


def coarsen(problem: Problem, shape: tuple[int, ...]) -> Problem | None:
    """Return the problem on a coarser grid, or None if it is not valid there."""

    def to_nearest(nodal: Any) -> Any:
        """Add each node's values to the nearest coarse node."""
        if nodal is None:
            return None
        marked, kept = find_marked(nodal != 0), nodal.ndim - len(shape)
        sides = zip(marked[kept:], shape, problem.shape, strict=True)
        nearest = [np.rint(index * new / old).astype(int) for index, new, old in sides]
        coarse = np.zeros((*nodal.shape[:kept], *np.add(shape, 1)), nodal.dtype)
        np.add.at(coarse, (*marked[:kept], *nearest), nodal[marked])
        return coarse

    names = ("fixed", "loads", "springs", "outputs")
    parts = {name: to_nearest(getattr(problem, name)) for name in names}
    parts["pins"] = [pin.regridded(to_nearest(pin.wall)) for pin in problem.pins]
    parts["parameters"] = {
        name: resize(value, shape) if np.ndim(value) else value
        for name, value in problem.parameters.items()
    }

    solid, empty = (
        resize(mask, shape) > 0.5 if mask.any() else np.zeros(shape, dtype=bool)
        for mask in (problem.solid, problem.empty)
    )
    if problem.empty.any():
        empty |= _slits(problem.empty, empty) & ~solid
    empty = with_images(empty, problem.mirror)
    if problem.physics.loads_need_material and empty.any():
        acting = parts["loads"].any(axis=(0, 1)) | to_nearest(problem.output_nodes)
        if problem.springs is not None:
            acting |= parts["springs"].any(axis=0)
        stranded = acting & ~nodes_touching(~empty)
        empty &= ~with_images(elements_touching(stranded, len(shape)), problem.mirror)
    solid = with_images(solid, problem.mirror) & ~empty
    try:
        return replace(problem, **parts, **_regridded(problem, solid, empty))
    except InputError:  # two supports, or a load and a support, fell on one node
        return None


def _regridded(problem: Problem, solid: np.ndarray, empty: np.ndarray) -> dict[str, Any]:
    """The parts that follow from these regions on another grid. The part keeps its volume."""
    factors = np.divide(solid.shape, problem.shape)[::-1].tolist()
    move = {axis: (axis, factor, 0.0) for axis, factor in zip("xyz", factors, strict=False)}
    finer = math.prod(factors) ** (1 / len(factors))
    return {
        "solid": solid,
        "empty": empty,
        "element_size": problem.scale.side / finer if problem.has_units else None,
        "drawing": problem.drawing and problem.drawing.moved(move).standing_for(solid, empty),
    }


def _slits(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The coarse elements over gaps too thin to show, which still cut whatever crosses them."""
    indices = (
        ((places + 0.5) * new / old).astype(int)
        for places, new, old in zip(find_marked(fine), coarse.shape, fine.shape, strict=True)
    )
    touched = np.zeros_like(coarse)
    touched[*indices] = True
    return touched & ~ndimage.binary_dilation(coarse, np.ones([3] * coarse.ndim))
