"""The grid of unit squares or cubes: its size limit, and moving between nodes and elements."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import or_
from typing import Any

import numpy as np

from topogan.errors import InputError

MAX_ELEMENTS = 1024 * 1024
MAX_SIDE = 4096
MAX_SOLID_ELEMENTS = 128**3
AXES = ("depth", "height", "width")  # of an array; a plane grid has the last two
_SIDES = (slice(None, -1), slice(1, None))
CORNERS = [[(..., *sides) for sides in product(_SIDES, repeat=count)] for count in range(4)]


def check_size(height: int, width: int, depth: int | None = None) -> None:
    check_shape((height, width) if depth is None else (depth, height, width))


def check_shape(shape: Sequence[int]) -> None:
    """Refuse a grid that has no elements or too many."""
    shape = [int(side) for side in shape]
    if min(shape) < 1:
        raise InputError(
            f"a grid of {size_text(shape)} has no elements.\n"
            f"Use {size_text([1] * len(shape))} or more."
        )
    limit = MAX_ELEMENTS if len(shape) == 2 else MAX_SOLID_ELEMENTS
    if math.prod(shape) > limit or max(shape) > MAX_SIDE:
        raise InputError(
            f"a grid of {size_text(shape)} is over the limit of {limit:,} elements and "
            f"{MAX_SIDE} a side.\nUse a coarser grid."
        )


def size_text(shape: Sequence[int]) -> str:
    """Format a grid's shape as people say it: width × height × depth."""
    return " × ".join(map(str, shape[::-1]))


def positions(indices: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return x, y and perhaps z of the nodes with these indices, measured from the first node."""
    return [1.0 * indices[-1], *(-1.0 * index for index in indices[-2::-1])]


def lattice(shape: Sequence[int], *, nodes: bool) -> dict[str, np.ndarray]:
    """Return the rising x, y and perhaps z of the nodes, or else of the elements' centres."""
    lines = (np.arange(side + 1.0) if nodes else np.arange(side) + 0.5 for side in shape[::-1])
    return dict(zip("xyz", lines, strict=False))


def half_lattice(shape: Sequence[int], inset: float) -> dict[str, np.ndarray]:
    """Return rising coordinates half an element apart. Those on the rim lie `inset` within it."""
    lines = ((np.arange(2 * side + 1) / 2).clip(inset, side - inset) for side in shape[::-1])
    return dict(zip("xyz", lines, strict=False))


def subdivide(field: np.ndarray, zoom: int) -> np.ndarray:
    """Split each element into `zoom` along each side."""
    return np.kron(field, np.ones([zoom] * field.ndim, field.dtype))


def in_picture_order(values: np.ndarray) -> np.ndarray:
    """View an array that is indexed `[x, y, z]` as one that is indexed `[layer, row, column]`."""
    return np.flip(values.T, tuple(range(values.ndim - 1)))


def find_marked(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """`np.nonzero`, many times as fast on a sparse mask with several axes."""
    return np.unravel_index(np.flatnonzero(mask), mask.shape)


def corners(nodal: Any, dimensions: int = 2) -> list[Any]:
    """Return an element-shaped view of a nodal array or tensor for each corner, in array order."""
    return [nodal[corner] for corner in CORNERS[dimensions]]


def elements_touching(nodes: Any, dimensions: int = 2) -> Any:
    """Mark the elements that have a corner among the marked nodes."""
    return reduce(or_, corners(nodes, dimensions))


def spread_evenly(rows: int, columns: int, *more: int) -> np.ndarray:
    """Share a load among a block of nodes of this shape. The sum is 1; end nodes take half."""
    lines = [np.ones(count) for count in (rows, columns, *more)]
    for line in lines:
        line[[0, -1]] = 0.5
    return reduce(np.multiply.outer, [line / line.sum() for line in lines])


def nodes_touching(elements: np.ndarray) -> np.ndarray:
    """Mark the nodes at the corners of the marked elements."""
    nodes = np.zeros([side + 1 for side in elements.shape], dtype=bool)
    for corner in corners(nodes, elements.ndim):
        corner |= elements
    return nodes
