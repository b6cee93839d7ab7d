"""Supports and loads as NITO and OpenTO list them: a row of x, y and two values for each node."""

from typing import Any

import numpy as np

from topogan.errors import InputError


def on_nodes(name: str, rows: Any, shape: tuple[int, ...], *, join: bool = False) -> np.ndarray:
    """Put the rows on the nearest nodes, as an array of shape `(2, height + 1, width + 1)`.

    Of two rows for one node the later wins, or with `join` the larger.
    """
    table = np.array(rows, float)
    if table.ndim != 2 or table.shape[1] != 4 or not np.isfinite(table).all():
        raise InputError(f"{name} is not rows of four numbers.\nGive x, y and a value for each.")
    height, width = shape
    x, y = np.rint(table[:, :2] * max(shape)).astype(int).T  # the longer side is 1
    if (outside := (x < 0) | (x > width) | (y < 0) | (y > height)).any():
        raise InputError(
            f"{name} has a point at {tuple(table[outside][0, :2].tolist())}, off the grid of "
            f"{width} × {height}.\nCoordinates are a node's indices over the longer side."
        )
    nodal = np.zeros((height + 1, width + 1, 2))
    if join:
        np.maximum.at(nodal, (height - y, x), table[:, 2:])
    else:
        nodal[height - y, x] = table[:, 2:]
    return np.moveaxis(nodal, -1, 0)
