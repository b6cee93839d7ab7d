"""Fields that are the same on both sides of the grid's middle, along the axes in `mirror`."""

from collections.abc import Sequence

import numpy as np

from topogan.mechanics.arrays import Array, namespace


def array_axes(mirror: Sequence[str]) -> list[int]:
    """Turn axis names such as "x" into array axes, counted from the end."""
    return [-1 - "xyz".index(axis) for axis in mirror]


def symmetric(field: Array, mirror: Sequence[str]) -> Array:
    """Average an array or tensor with its mirror images. The result is exactly symmetric."""
    for axis in array_axes(mirror):
        field = (field + namespace(field).flip(field, (axis,))) / 2
    return field


def with_images(mask: np.ndarray, mirror: Sequence[str]) -> np.ndarray:
    """Mark also the mirror images of the marked elements or nodes."""
    for axis in array_axes(mirror):
        mask = mask | np.flip(mask, axis)
    return mask
