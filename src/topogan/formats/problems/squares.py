"""Marked pixels or elements as polygons."""

from typing import Any

import numpy as np


def squares(mask: np.ndarray) -> Any:
    """Their union for Shapely, with unit sides and the origin at the bottom left."""
    import shapely

    steps = np.diff(mask[::-1].astype(np.int8), prepend=np.int8(0), append=np.int8(0))
    (rows, starts), (_, ends) = np.nonzero(steps == 1), np.nonzero(steps == -1)
    return shapely.union_all(shapely.box(starts, rows, ends, rows + 1)).simplify(0)
