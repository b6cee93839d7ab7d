"""The grid of unit squares: its size limit, and moving between nodes and elements."""

from typing import Any

import numpy as np

from topogan.errors import InputError

MAX_ELEMENTS = 1024 * 1024
MAX_SIDE = 4096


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


def corners(nodal: Any) -> list[Any]:
    """Four element-shaped views of a nodal array or tensor, in picture order."""
    return [nodal[..., :-1, :-1], nodal[..., :-1, 1:], nodal[..., 1:, :-1], nodal[..., 1:, 1:]]


def elements_touching(nodes: np.ndarray) -> np.ndarray:
    """The elements with a corner among the marked nodes."""
    top_left, top_right, bottom_left, bottom_right = corners(nodes)
    return top_left | top_right | bottom_left | bottom_right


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
