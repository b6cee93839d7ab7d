"""Slits and walls that fall between the elements' centres, found on a finer lattice.

`samples` is a mask with an odd number of points along each element's side, so that one of them is
the element's centre. Like element fields, it is in picture order.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from topogan.mechanics.fem.grid import in_picture_order, lattice
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Polygon, Shape

MAX_SAMPLES = 8_000_000
HALF_DIAGONAL = 0.75  # of a unit square, rounded up


def sample_room(drawing: Drawing, shape: tuple[int, ...], mirror: Sequence[str]) -> np.ndarray:
    """Mark where a drawing allows material, at 3 to 9 points along each element's side."""
    fitting = (k for k in (9, 7, 5) if math.prod(shape) * k ** len(shape) <= MAX_SAMPLES)
    count = next(fitting, 3)
    points, margin = fine_centres(shape, count), HALF_DIAGONAL / count
    room = np.full([len(line) for line in points.values()], not drawing.domain)
    for region in drawing.domain:
        room |= _without_hairlines(region, margin, empty=False).covers(points)
    for region in drawing.empty:
        room &= ~_without_hairlines(region, margin, empty=True).covers(points)
    return ~with_images(~in_picture_order(room), mirror)


def fine_centres(shape: tuple[int, ...], count: int) -> dict[str, np.ndarray]:
    """Return the centres' x, y and perhaps z, when each element is split in `count` a side."""
    fine = lattice([side * count for side in shape], nodes=False)
    return {axis: line / count for axis, line in fine.items()}


def bridging(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Mark the elements to leave out of `room`, so that no two share a node across a slit.

    Around each such node, the side with more material stays. On a tie, neither does.
    """
    elements, sides, shares = label_blocks(samples, room)
    together = (sides[:, :, None] == sides[:, None]) & (sides > 0)[:, None]
    weights = (together * shares[:, None]).sum(axis=2)
    heaviest = weights == weights.max(axis=1, keepdims=True, initial=0)
    stays = heaviest & (heaviest.sum(axis=1, keepdims=True) == together.sum(axis=2))
    count = len(samples) // len(room)
    marked = room & ~samples[(np.s_[count // 2 :: count],) * room.ndim]  # centres on a hairline
    marked.flat[elements[(sides > 0) & ~stays]] = True
    return marked


def thin_gaps(figure: Any, margin: float) -> Any:
    """Find a Shapely figure's gaps that are under two margins wide, and widen each by a margin."""
    # The small excess keeps rounding errors from passing for gaps.
    closed = figure.buffer(margin, join_style="mitre").buffer(-1.05 * margin, join_style="mitre")
    return (closed - figure).buffer(margin)


def _without_hairlines(shape: Shape, margin: float, *, empty: bool) -> Shape:
    """Widen the cuts that a polygon makes, if they could pass between the samples."""
    if not isinstance(shape, Polygon):
        return shape
    figure = shape.figure(shape.axes)
    material = figure.envelope.buffer(1) - figure if empty else figure
    gaps = thin_gaps(material, margin)
    for gap in getattr(gaps, "geoms", [gaps]):
        if gap.length > 3:  # shorter than an element, it is a corner or a pinhole
            figure = figure | gap if empty else figure - gap
    return shape if figure.is_empty else Polygon.of(figure, shape.axes, shape.spans)


def label_blocks(samples: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, ...]:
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
