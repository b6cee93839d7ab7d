"""A problem on ever coarser grids, for designers that work from coarse to fine."""

import math

from topogan.mechanics.geometry.resampling import coarsen, shrink_shape
from topogan.mechanics.problem import Problem, replace_unchecked

# A layout needs about this many solid elements, in 2D and 3D, or its members stay grey.
LAYOUT_MATERIAL = {2: 500, 3: 1000}
SHORTEST_SIDE = {2: 10, 3: 4}
MATERIAL_A_LOAD = 4  # solid elements for each loaded node, of which one only carries that node
WORTH_A_LEVEL = 1.7  # the least ratio of two grids' elements


def pyramid(
    problem: Problem, levels: int | str = "auto", elements: float | None = None
) -> list[Problem]:
    """Return the problem on a few grids, from the coarsest to its own.

    The elements keep their size. So in 3D a coarse grid is softer than the part, where at the true
    size a point load would make it far stiffer.

    Args:
        problem: The problem.
        levels: The most grids, each with half the resolution of the next. With "auto" the
            coarsest is the smallest that can still show a layout, and may be the problem's own.
        elements: For "auto", the coarsest grid's size, in place of what the problem needs.
    """
    if levels == "auto":
        shapes = _coarser_shapes(problem.shape, elements or layout_elements(problem))
    else:
        count = min(int(levels), min(problem.shape).bit_length())
        shapes = [tuple(math.ceil(side / 2**n) for side in problem.shape) for n in range(1, count)]
    grids, by_need = [problem], levels == "auto" and not elements
    for shape in shapes:
        coarse = coarsen(problem, shape)
        if coarse is None or (by_need and _too_coarse_for_loads(coarse)):
            break
        grids.insert(0, replace_unchecked(coarse, element_size=problem.element_size))
    return grids


def layout_elements(problem: Problem) -> float:
    """Return the number of elements that a grid needs to show a layout at the problem's budget."""
    return LAYOUT_MATERIAL[problem.dimensions] / min(problem.volume_fraction, 0.5)


def _coarser_shapes(finest: tuple[int, ...], elements: float) -> list[tuple[int, ...]]:
    """Halve the grid again and again. The last step stops at that many elements."""
    shape, shapes = finest, []
    for_thinnest = (SHORTEST_SIDE[len(shape)] / min(shape)) ** len(shape) * math.prod(shape)
    least = max(elements, for_thinnest)
    while math.prod(shape) >= WORTH_A_LEVEL * least:
        half = tuple(math.ceil(side / 2) for side in shape)
        shape = half if math.prod(half) >= least else shrink_shape(finest, least)
        shapes.append(shape)
    return shapes


def _too_coarse_for_loads(problem: Problem) -> bool:
    needed = MATERIAL_A_LOAD * problem.loaded_nodes.sum() * problem.physics.loads_need_material
    return needed > problem.volume_fraction * problem.solid.size
