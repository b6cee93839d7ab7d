"""The grid of unit squares: its size limit, and moving between nodes and elements."""

from functools import reduce
from itertools import product
from operator import or_
from typing import Any

import numpy as np

from topogan.errors import InputError

MAX_ELEMENTS = 1024 * 1024
MAX_SIDE = 4096
_SIDES = (slice(None, -1), slice(1, None))


def check_size(height: int, width: int) -> None:
    if min(height, width) < 1:
        raise InputError(f"a grid of {width} × {height} has no elements.\nUse 1 × 1 or more.")
    if height * width > MAX_ELEMENTS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"a grid of {width} × {height} is over the limit of {MAX_ELEMENTS:,} elements and "
            f"{MAX_SIDE} a side.\nUse a coarser grid."
        )


def marked(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """`np.nonzero`, many times as fast on a sparse mask with several axes."""
    return np.unravel_index(np.flatnonzero(mask), mask.shape)


def corners(nodal: Any, dimensions: int = 2) -> list[Any]:
    """Element-shaped views of a nodal array or tensor, one for each corner, in picture order."""
    return [nodal[..., *sides] for sides in product(_SIDES, repeat=dimensions)]


def elements_touching(nodes: Any, dimensions: int = 2) -> Any:
    """The elements with a corner among the marked nodes."""
    return reduce(or_, corners(nodes, dimensions))


def spread_evenly(rows: int, columns: int) -> np.ndarray:
    """Shares of a load over a block of nodes. They sum to 1, and end nodes take half."""
    down, across = np.ones(rows), np.ones(columns)
    down[[0, -1]] = across[[0, -1]] = 0.5
    return np.outer(down / down.sum(), across / across.sum())


def nodes_touching(elements: np.ndarray) -> np.ndarray:
    """The nodes at a corner of the marked elements."""
    nodes = np.zeros((elements.shape[0] + 1, elements.shape[1] + 1), dtype=bool)
    for corner in corners(nodes):
        corner |= elements
    return nodes
