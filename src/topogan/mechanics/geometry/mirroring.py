"""Fields that are the same on both sides of the grid's middle, along the axes in `mirror`."""

from collections.abc import Sequence

import numpy as np


def array_axes(mirror: Sequence[str]) -> list[int]:
    return [-1 - "xyz".index(axis) for axis in mirror]


def symmetric(field: np.ndarray, mirror: Sequence[str]) -> np.ndarray:
    """The mean of a field and its mirror images, which is symmetric to the last digit."""
    for axis in array_axes(mirror):
        field = (field + np.flip(field, axis)) / 2
    return field


def with_images(mask: np.ndarray, mirror: Sequence[str]) -> np.ndarray:
    """The marked elements or nodes, and their mirror images."""
    for axis in array_axes(mirror):
        mask = mask | np.flip(mask, axis)
    return mask
