"""Preparing a density for its regions to be cut out of it exactly."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.problem import Problem

REACH = 3  # in elements: further than any blur, and than a shape is from its elements


def continued(density: np.ndarray, problem: Problem) -> np.ndarray:
    """The free elements' density, carried on into the regions in place of their own.

    Smoothing then leaves a region's boundary alone, and its exact shape can be added or cut out.
    """
    known = ~(problem.solid | problem.empty)
    values, sides = density * known, ndimage.generate_binary_structure(density.ndim, 1)
    for _ in range(REACH):
        values = np.where(known, values, ndimage.grey_dilation(values, footprint=sides))
        known = ndimage.binary_dilation(known, sides)
    return values
