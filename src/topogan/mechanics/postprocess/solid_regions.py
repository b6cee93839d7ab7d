"""Bringing thin solid regions to a minimum width, without changing their shape."""

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.grid import in_picture_order, lattice
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Ball, Shape
from topogan.mechanics.postprocess.connectivity import label_pieces
from topogan.mechanics.postprocess.member_widths import WIDTH_TOLERANCE, thinner_than
from topogan.mechanics.problem import Problem

ROUNDING = 0.1  # of an element: a round wall often measures that much under its width
THIN_SHARE = 0.25  # of a region: less than this is a tip or a corner, and stays as drawn
LEFT_THIN = 0.02  # of a region: what may stay too thin, though more growth would help


def widen_solid_regions(problem: Problem, width: float) -> np.ndarray:
    """Return `problem.solid`, with each region that is thinner than `width` elements grown evenly.

    A region grows as a whole or not at all, so a round boss stays round.
    """
    solid = problem.solid.copy()
    thin = thinner_than(solid, width - WIDTH_TOLERANCE) if solid.any() else solid
    for region, distance in _thin_regions(problem, thin):
        box = _surroundings(region, width)
        distance = np.where(problem.empty[box], np.inf, distance[box])
        solid[box] |= _grown(region[box], distance, problem.solid[box], width)
    return with_images(solid, problem.mirror)


def _thin_regions(problem: Problem, thin: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each thin shape, or without a drawing each thin piece, and the elements' distances to it."""
    if not thin.any():
        return
    centres = lattice(problem.shape, nodes=False)
    regions: Iterator[tuple[np.ndarray, Shape | None]]
    if problem.drawing:
        regions = ((in_picture_order(s.covers(centres)), s) for s in problem.drawing.solid)
    else:
        labels, count = label_pieces(problem.solid)
        regions = ((labels == label, None) for label in range(1, count + 1))
    for region, shape in regions:
        region = region & problem.solid
        if (thin & region).sum() <= THIN_SHARE * region.sum():
            continue
        if isinstance(shape, Ball):  # the steps of its elements would grow with it
            yield region, -in_picture_order(shape.depth(centres))
        else:
            yield region, ndimage.distance_transform_edt(~region)


def _surroundings(region: np.ndarray, width: float) -> tuple[slice, ...]:
    """The box in which a region may grow. A rib or a boss that is long enough keeps its length."""
    (bounds,) = ndimage.find_objects(region.astype(np.uint8))
    box = []
    for axis, span in enumerate(bounds):
        prism = not np.diff(region[bounds], axis=axis).any()
        long = span.stop - span.start >= width - WIDTH_TOLERANCE
        margin = 0 if prism and long else math.ceil(width)
        box.append(slice(max(span.start - margin, 0), span.stop + margin))
    return tuple(box)


def _grown(region: np.ndarray, distance: np.ndarray, solid: np.ndarray, width: float) -> np.ndarray:
    """Grow by the fewest half elements that do about as much good as any can."""

    def thin_share(margin: float) -> float:
        return thinner_than(solid | (distance <= margin), width - ROUNDING)[region].mean()

    enough = thin_share(width) + LEFT_THIN
    margins = np.append(np.arange(0, width, 0.5), width)
    least = bisect_left(margins, True, key=lambda margin: thin_share(margin) <= enough)
    return distance <= margins[least]
