"""The same problem, or field, on another grid."""

import math

import numpy as np
from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.grid import elements_touching, marked, nodes_touching
from topogan.mechanics.problem import Problem, restated


def resized(field: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """An element field interpolated linearly between element centres."""
    if field.shape == shape:
        return np.ascontiguousarray(field)
    for new in shape:
        old = len(field)
        place = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        before = place.astype(int)
        share = (place - before)[:, None]
        field = ((1 - share) * field[before] + share * field[np.minimum(before + 1, old - 1)]).T
    return np.ascontiguousarray(field)


def shrunk(shape: tuple[int, int], elements: float) -> tuple[int, int]:
    """The largest grid of about these proportions with at most that many elements."""
    scale = min(math.sqrt(elements / math.prod(shape)), 1)
    height, width = (max(int(side * scale + 1e-9), 1) for side in shape)
    return height, width


def at_most(problem: Problem, elements: int) -> Problem:
    """The problem on that many elements or fewer; on more only if it makes no sense on those."""
    while (shape := shrunk(problem.shape, elements)) != problem.shape:
        if coarse := coarsened(problem, shape):
            return coarse
        elements *= 2
    return problem


def doubled(problem: Problem) -> Problem:
    """The problem on a grid twice as fine. A node between two fixed ones is fixed too."""
    nodes = (2 * problem.height + 1, 2 * problem.width + 1)
    fixed = np.zeros((len(problem.fixed), *nodes), dtype=bool)
    loads = np.zeros((len(problem.loads), *fixed.shape))
    fixed[..., ::2, ::2], loads[..., ::2, ::2] = problem.fixed, problem.loads
    for lines in (fixed, fixed.swapaxes(1, 2)):
        lines[:, 1::2] = lines[:, :-1:2] & lines[:, 2::2]
    solid, empty = (mask.repeat(2, 0).repeat(2, 1) for mask in (problem.solid, problem.empty))
    return restated(problem, fixed=fixed, loads=loads, solid=solid, empty=empty)


def halved(problem: Problem) -> Problem | None:
    return coarsened(problem, (math.ceil(problem.height / 2), math.ceil(problem.width / 2)))


def coarsened(problem: Problem, shape: tuple[int, int]) -> Problem | None:
    """The problem on a coarser grid, or None if it makes no sense there."""
    height, width = shape
    rows = np.rint(np.arange(problem.height + 1) * height / problem.height).astype(int)
    columns = np.rint(np.arange(problem.width + 1) * width / problem.width).astype(int)

    fixed = np.zeros((len(problem.fixed), height + 1, width + 1), dtype=bool)
    component, row, column = marked(problem.fixed)
    fixed[component, rows[row], columns[column]] = True
    loads = np.zeros((len(problem.loads), *fixed.shape))
    case, component, row, column = acting = marked(problem.loads != 0)
    np.add.at(loads, (case, component, rows[row], columns[column]), problem.loads[acting])

    solid, empty = (
        resized(mask, shape) > 0.5 if mask.any() else np.zeros(shape, dtype=bool)
        for mask in (problem.solid, problem.empty)
    )
    if problem.empty.any():
        empty |= _slits(problem.empty, empty) & ~solid
    if problem.physics.loads_need_material and empty.any():
        empty &= ~elements_touching(loads.any(axis=(0, 1)) & ~nodes_touching(~empty))
    try:
        return Problem(
            fixed, loads, problem.volume_fraction, solid=solid, empty=empty, physics=problem.physics
        )
    except InputError:  # two supports, or a load and a support, fell on one node
        return None


def _slits(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The coarse elements over gaps too thin to show, which still cut whatever crosses them."""
    rows, columns = (
        ((places + 0.5) * new / old).astype(int)
        for places, new, old in zip(marked(fine), coarse.shape, fine.shape, strict=True)
    )
    touched = np.zeros_like(coarse)
    touched[rows, columns] = True
    return touched & ~ndimage.binary_dilation(coarse, np.ones((3, 3)))
