"""Slits and walls that fall between the elements' centres, found on a finer lattice.

`samples` is a mask with an odd number of points along each element's side, so that one of them is
the element's centre. Like element fields, it is in picture order.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from topogan.mechanics.fem.grid import in_picture_order
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Shape

MAX_SAMPLES = 8_000_000


def sample_room(drawing: Drawing, shape: tuple[int, ...], mirror: Sequence[str]) -> np.ndarray:
    """Mark where a drawing allows material, at 3 to 9 points along each element's side."""
    fitting = (k for k in (9, 7, 5) if math.prod(shape) * k ** len(shape) <= MAX_SAMPLES)
    count = next(fitting, 3)
    lines = [(np.arange(side * count) + 0.5) / count for side in shape[::-1]]
    void = _covered(drawing.empty, lines)
    if drawing.domain:
        void |= ~_covered(drawing.domain, lines)
    return ~with_images(void, mirror)


def bridging(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Mark the elements to leave out of `room`, so that no two share a node across a slit.

    Around each such node, the side with more material stays. On a tie, neither does.
    """
    elements, sides, shares = _blocks(samples, room)
    together = (sides[:, :, None] == sides[:, None]) & (sides > 0)[:, None]
    weights = (together * shares[:, None]).sum(axis=2)
    heaviest = weights == weights.max(axis=1, keepdims=True, initial=0)
    stays = heaviest & (heaviest.sum(axis=1, keepdims=True) == together.sum(axis=2))
    marked = np.zeros(room.shape, bool)
    marked.flat[elements[(sides > 0) & ~stays]] = True
    return marked


def lost_material(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Mark the elements outside `room` that hold a wall or a rod which the grid leaves out."""
    elements, sides, _ = _blocks(~samples, ~room)
    lost = np.zeros(room.shape, bool)
    # A wall is lost if two empty elements on opposite sides of it share a face.
    offsets = np.indices(np.minimum(room.shape, 2)).reshape(room.ndim, -1).T
    for first, second in np.argwhere(np.abs(offsets[:, None] - offsets).sum(axis=2) == 1):
        apart = (sides[:, first] != sides[:, second]) & sides[:, [first, second]].all(axis=1)
        lost.flat[elements[apart, first]] = True
    count = len(samples) // len(room)
    by_element = samples.reshape([n for side in room.shape for n in (side, count)])
    holding = by_element.any(axis=tuple(range(1, by_element.ndim, 2)))
    return lost | holding & ~ndimage.binary_dilation(room, np.ones([3] * room.ndim))


def _covered(shapes: Iterable[Shape], lines: list[np.ndarray]) -> np.ndarray:
    covered = np.zeros([len(line) for line in lines], bool)
    for shape in shapes:
        near = [
            slice(*np.searchsorted(line, np.add(shape.bounds(axis), [-0.5, 0.5])))
            for axis, line in zip("xyz", lines, strict=False)
        ]
        lattice = {axis: line[span] for axis, line, span in zip("xyz", lines, near, strict=False)}
        if covered[*near].size:
            covered[*near] |= shape.covers(lattice)
    return in_picture_order(covered)


def _blocks(samples: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, ...]:
    """Look into each block of elements around a node where `marked` ones may be cut apart.

    Returns three arrays of `(blocks, elements)`: the flat indices; labels, which are equal where
    the block's samples join two elements, and 0 where unmarked; and each element's sample count.
    """
    count, window = len(samples) // len(marked), tuple(np.minimum(marked.shape, 2))
    inner = tuple(range(-marked.ndim, 0))
    chosen = sliding_window_view(_interrupted(samples, marked), window).any(axis=inner)
    elements = sliding_window_view(np.arange(marked.size).reshape(marked.shape), window)[chosen]
    windows = sliding_window_view(samples, [side * count for side in window])
    blocks = windows[(np.s_[::count],) * marked.ndim][chosen]
    within_block = np.pad(np.ones([1] + [3] * marked.ndim), [(1, 1)] + [(0, 0)] * marked.ndim)
    labels = ndimage.label(blocks, within_block)[0][:, *[np.s_[count // 2 :: count]] * marked.ndim]
    by_element = blocks.reshape(-1, *[n for side in window for n in (side, count)])
    shares = by_element.sum(axis=tuple(range(2, by_element.ndim, 2)))
    parts = elements, labels * marked.flat[elements], shares
    return tuple(part.reshape(-1, math.prod(window)) for part in parts)


def _interrupted(samples: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Mark the elements whose straight line to a marked neighbour leaves the samples."""
    count, found = len(samples) // len(marked), np.zeros(marked.shape, bool)
    for step in product((-1, 0, 1), repeat=marked.ndim):
        if step <= (0,) * marked.ndim:  # each line is followed from one of its ends
            continue
        ends = [(max(-s, 0), side - max(s, 0)) for s, side in zip(step, marked.shape, strict=True)]
        here = tuple(slice(*span) for span in ends)
        there = tuple(slice(low + s, high + s) for s, (low, high) in zip(step, ends, strict=True))
        clear = np.ones(marked[here].shape, bool)
        for along in range(1, count):
            starts = np.array(ends)[:, 0] * count + count // 2 + np.multiply(step, along)
            points = samples[*(np.s_[start::count] for start in starts)]
            clear &= points[*map(slice, clear.shape)]
        found[here] |= marked[here] & marked[there] & ~clear
    return found
