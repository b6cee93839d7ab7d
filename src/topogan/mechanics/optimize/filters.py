"""The cone filter that gives SIMP a length scale."""

import math

import numpy as np

from topogan.mechanics.arrays import Array
from topogan.mechanics.compiled import compiled

SLICE = 2**28  # products between two looks for Ctrl-C


def cone(shape: tuple[int, ...], radius: float) -> np.ndarray:
    """Return the filter's kernel, in which a neighbour weighs `radius` less its distance."""
    reaches = (min(math.ceil(radius), side) - 1 for side in shape)
    offsets = np.ix_(*(np.arange(-reach, reach + 1.0) for reach in reaches))
    return np.maximum(radius - np.sqrt(sum(offset**2 for offset in offsets)), 0)


class ConeFilter:
    """Averages each element of a field of that `shape` with its neighbours, weighted by a cone."""

    def __init__(self, shape: tuple[int, ...], radius: float) -> None:
        self._cone: Array = cone(shape, radius)
        self._totals = self._correlate(np.ones(shape))

    def __call__(self, field: Array) -> Array:
        return self._correlate(field) / self._totals

    def adjoint(self, gradient: Array) -> Array:
        """Carry a gradient with respect to the filtered field back to the unfiltered one."""
        return self._correlate(gradient / self._totals)

    def _correlate(self, field: Array) -> Array:
        return correlate(field, self._cone)


def correlate(field: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`scipy.ndimage.correlate` in 2D or 3D, with zeros beyond the edges, but faster."""
    if field.ndim == 2:
        return correlate(field[None], kernel[None])[0]
    result, lines = np.zeros(field.shape), field.shape[0] * field.shape[1]
    count = max(SLICE // (kernel.size * field.shape[2]), 1)
    for first in range(0, lines, count):
        _correlate_lines(field, kernel, result, first, min(first + count, lines))
    return result


@compiled
def _correlate_lines(
    field: np.ndarray, kernel: np.ndarray, result: np.ndarray, first: int, last: int
) -> None:
    depth, height, width = field.shape
    reach_back, reach_down = kernel.shape[0] // 2, kernel.shape[1] // 2
    reach_across = kernel.shape[2] // 2
    for line in range(first, last):
        layer, row = divmod(line, height)
        for behind in range(max(layer - reach_back, 0), min(layer + reach_back + 1, depth)):
            for other in range(max(row - reach_down, 0), min(row + reach_down + 1, height)):
                weights = kernel[behind - layer + reach_back, other - row + reach_down]
                for shift in range(-reach_across, reach_across + 1):
                    weight = weights[shift + reach_across]
                    if weight == 0:
                        continue
                    for column in range(max(-shift, 0), min(width - shift, width)):
                        neighbour = field[behind, other, np.uint64(column + shift)]
                        result[layer, row, np.uint64(column)] += weight * neighbour
