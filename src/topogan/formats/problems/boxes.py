"""A mask as a few boxes, and a box as the coordinates that a problem file gives."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np

from topogan.formats.problems.frame import Frame

Box = tuple[slice, ...]


def find_boxes(mask: np.ndarray) -> Iterator[Box]:
    """Cover a mask with boxes, greedily. They may overlap, as two edges do at their corner."""
    left = mask.copy()
    while left.flat[first := left.argmax()]:
        seed = tuple(slice(int(i), int(i) + 1) for i in np.unravel_index(first, mask.shape))
        grown = (_grow(mask, seed, order) for order in permutations(range(mask.ndim)))
        box = max(grown, key=lambda box: np.count_nonzero(left[box]))
        left[box] = False
        yield box


def box_ranges(box: Box, frame: Frame, *, nodes: bool) -> dict[str, Any]:
    """Return x, y and perhaps z of a box of nodes or of elements: each a number or a range."""
    ranges = {}
    for (axis, count), span in zip(frame.counts.items(), box[::-1], strict=True):
        ends = [span.start, span.stop - nodes]
        if axis != "x":  # rows count from the top, and layers from the front
            ends = [count - end for end in ends[::-1]]
        low, high = (tidy(frame.origin[axis] + end * frame.side, frame.side) for end in ends)
        ranges[axis] = low if low == high else [low, high]
    return ranges


def tidy(length: float, side: float) -> float:
    """Drop the digits that only rounding has put on a length, in elements of this `side`."""
    shorter = (round(float(length), digits) for digits in range(30))
    return plain_number(next((x for x in shorter if abs(x - length) <= 1e-11 * side), length))


def plain_number(value: float) -> float:
    """Return the same number as a Python float, or as an int if it is whole."""
    return int(value) if float(value).is_integer() and abs(value) < 1e15 else float(value)


def _grow(mask: np.ndarray, seed: Box, order: tuple[int, ...]) -> Box:
    box = list(seed)
    for axis in order:
        slab = mask[*box[:axis], :, *box[axis + 1 :]]
        gaps = np.flatnonzero(~slab.all(axis=tuple(set(order) - {axis})))
        ends = [-1, *gaps.tolist(), mask.shape[axis]]
        before = gaps.searchsorted(seed[axis].start)
        box[axis] = slice(ends[before] + 1, ends[before + 1])
    return tuple(box)
