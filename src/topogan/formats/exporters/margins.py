"""Extending a density into its passive regions, so that their exact shapes can be cut out."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.problem import Problem

REACH = 3  # in elements: further than any blur, and than a shape is from its elements


def extend_into_regions(density: np.ndarray, problem: Problem) -> np.ndarray:
    """Replace the density in the passive regions by that of the design region nearby.

    Smoothing then leaves a region's boundary alone, and its exact shape can be added or cut out.
    """
    free = ~(problem.solid | problem.empty)
    # Beside a wall a solid region stays, and so fills any sliver between the two shapes.
    lining = problem.solid & ndimage.binary_dilation(problem.empty)
    inside = np.where(lining, 1, _spread(density, free))
    return np.where(problem.empty, _spread(inside, free | lining), inside)


def _spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Grow the `known` values outwards, a layer at a time.

    An element takes the mean of its known neighbours along the axis where that mean is greatest.
    So a member goes straight on, but does not reach across a slit.
    """
    values = values * known
    for _ in range(REACH):
        grown, reached = np.zeros(values.shape), known.copy()
        for axis in range(values.ndim):
            total, count = (
                ndimage.correlate1d(field, [1, 0, 1], axis, mode="constant")
                for field in (1.0 * values, 1.0 * known)
            )
            grown, reached = np.maximum(grown, total / np.maximum(count, 1)), reached | (count > 0)
        values, known = np.where(known, values, grown), reached
    return values
