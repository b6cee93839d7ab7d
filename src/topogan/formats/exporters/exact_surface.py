"""A 3D design's surface, with its problem's domain, regions and holes as they were drawn."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from topogan.formats.exporters.margins import extend_into_regions
from topogan.formats.exporters.surface import Limits, Surface, upsample, wrap
from topogan.mechanics.fem.grid import half_lattice
from topogan.mechanics.geometry.shapes import Lattice, Shape
from topogan.mechanics.problem import Problem
from topogan.plots.meshes import as_xyz

HAIR = 1e-3  # in elements: it puts a sample that lies on a boundary into the region
SEAM = 0.2  # in elements: a shallower valley is the curve of a bore


def wrap_part(problem: Problem, density: np.ndarray, level: float | None) -> Surface:
    """Find a 3D design's surface at `level`, with the problem's passive regions kept exact."""
    if not (problem.solid | problem.empty).any() and problem.drawing is None:
        return wrap(density, level)
    return wrap(extend_into_regions(density, problem), level, _limits(problem))


def _limits(problem: Problem) -> Limits:
    """Sample the passive regions' depths. Without a drawing, the regions are whole elements."""
    if (drawing := problem.drawing) is None:
        masks = problem.solid, problem.empty
        return Limits(*(_depth_in_elements(as_xyz(mask)) + HAIR for mask in masks))
    # Samples on the rim lie just within, so that a domain which reaches it ends there.
    lattice = half_lattice(problem.shape, 2 * HAIR)
    solid, empty = _depth(drawing.solid, lattice), _depth(drawing.empty, lattice)
    if drawing.domain:
        empty = np.maximum(empty, -_without_seams(_depth(drawing.domain, lattice)))
    for axis in map("xyz".index, problem.mirror):
        solid, empty = (np.maximum(depth, np.flip(depth, axis)) for depth in (solid, empty))
    solid, empty = _without_seams(solid), _without_seams(empty)
    # Where the grid widened a slit, the samples may miss it too, so its whole elements stay empty.
    void = as_xyz(problem.empty)
    widened = ndimage.binary_dilation(void & (empty[1::2, 1::2, 1::2] < -HAIR), np.ones([3] * 3))
    if widened.any():
        empty = np.maximum(empty, _depth_in_elements(void & widened, outside=-1))
    return Limits(solid + HAIR, empty + HAIR)


def _depth_in_elements(mask: np.ndarray, outside: float = -0.5) -> np.ndarray:
    share = upsample(mask)
    return np.where(share > 0, (share == 1) / 2, outside).astype(np.float32)


def _depth(shapes: Iterable[Shape], lattice: Lattice) -> np.ndarray:
    deepest = np.full([len(line) for line in lattice.values()], -1, np.float32)
    for shape in shapes:
        np.maximum(deepest, shape.depth(lattice), out=deepest)
    return np.minimum(deepest, 1)


def _without_seams(depth: np.ndarray) -> np.ndarray:
    """Fill the valleys that lie inside a union, along the faces that two of its shapes share."""
    inside = depth > -HAIR
    for axis in range(3):
        size = [3 if other == axis else 1 for other in range(3)]
        closed = ndimage.grey_closing(depth, size, mode="nearest")
        enclosed = ndimage.minimum_filter(inside, size, mode="nearest")  # or else a gap's wall
        depth = np.where(enclosed & (closed > depth + SEAM), closed, depth)
    return depth
