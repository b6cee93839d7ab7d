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

    def __init__(self, shape: tuple[int, ...], radius: float) -> None:
        self._cone = cone(shape, radius)
        self._totals = correlate(np.ones(shape), self._cone)

    def __call__(self, field: np.ndarray) -> np.ndarray:
        return correlate(field, self._cone) / self._totals

    def adjoint(self, gradient: np.ndarray) -> np.ndarray:
        """Carry a gradient with respect to the filtered field back to the unfiltered one."""
        return correlate(gradient / self._totals, self._cone)


def correlate(field: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    layered = (array.reshape(-1, *array.shape[-2:]) for array in (field, kernel))
    return _correlate_layers(*layered).reshape(field.shape)


@compiled
def _correlate_layers(field: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    depth, height, width = field.shape
    reach_back, reach_down = kernel.shape[0] // 2, kernel.shape[1] // 2
    reach_across = kernel.shape[2] // 2
    result = np.zeros(field.shape)
    for layer, row in np.ndindex(depth, height):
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
    return result
