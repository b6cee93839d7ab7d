"""The cone filter that gives SIMP a length scale."""

import math

import numpy as np

from topogan.mechanics.compiled import compiled


def cone(shape: tuple[int, ...], radius: float) -> np.ndarray:
    """The neighbours' weights: `radius` less their distance."""
    reaches = (min(math.ceil(radius), side) - 1 for side in shape)
    offsets = np.ix_(*(np.arange(-reach, reach + 1.0) for reach in reaches))
    return np.maximum(radius - np.sqrt(sum(offset**2 for offset in offsets)), 0)


class ConeFilter:
    """Averages over neighbours, weighted by a cone."""

    def __init__(self, shape: tuple[int, int], radius: float) -> None:
        self._cone = cone(shape, radius)
        self._totals = _correlate(np.ones(shape), self._cone)

    def __call__(self, field: np.ndarray) -> np.ndarray:
        return _correlate(field, self._cone) / self._totals

    def adjoint(self, gradient: np.ndarray) -> np.ndarray:
        """Carry a gradient with respect to the filtered field back to the unfiltered one."""
        return _correlate(gradient / self._totals, self._cone)


@compiled
def _correlate(field: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    height, width = field.shape
    reach_down, reach_across = kernel.shape[0] // 2, kernel.shape[1] // 2
    result = np.zeros((height, width))
    for row in range(height):
        for other in range(max(row - reach_down, 0), min(row + reach_down + 1, height)):
            for shift in range(-reach_across, reach_across + 1):
                weight = kernel[other - row + reach_down, shift + reach_across]
                for column in range(max(-shift, 0), min(width - shift, width)):
                    neighbour = field[other, np.uint64(column + shift)]
                    result[row, np.uint64(column)] += weight * neighbour
    return result
