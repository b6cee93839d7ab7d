"""The smooth, closed boundary of a 3D density field, in the problem's own coordinates."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes
from trimesh import Trimesh

from topogan.errors import InputError, TopoganError
from topogan.formats.exporters.plate import Plate
from topogan.mechanics.fem.grid import corners
from topogan.plots.meshes import as_xyz, one_element_wide

# The field is sampled every half element: at centres, faces, edges and nodes.
BLUR = 0.75  # in elements
FIRM = 0.06  # the least distance from the level, for a sample that must not change sides
CLEAR = 0.004  # the same for any other sample, so that no two vertices coincide in single precision
VOLUME_TOLERANCE = 0.02
STEEPNESS = 0.5  # of a region's depth: less than the density's, so that the region's wall decides
_CENTRES = (np.s_[1::2],) * 3


@dataclass(frozen=True)
class Surface:
    """Triangles that run anticlockwise as seen from outside. Lengths are in elements."""

    points: np.ndarray
    triangles: np.ndarray
    level: float
    pieces: int

    @property
    def volume(self) -> float:
        a, b, c = (self.points[corner] for corner in self.triangles.T)
        return float(np.einsum("ij,ij", a, np.cross(b, c)) / 6)


class Limits(NamedTuple):
    """At each sample, how deep it lies in the solid regions and in the empty ones, in elements."""

    solid: np.ndarray
    empty: np.ndarray


def wrap(density: np.ndarray, level: float | None = None, limits: Limits | None = None) -> Surface:
    """Find the isosurface of a `(depth, height, width)` density at `level`, within the `limits`.

    By default the level is the one that keeps the design's volume.
    """
    if limits is not None and limits.solid.max() > 0 and density.max() <= (level or 0):
        return _contour(STEEPNESS * np.minimum(limits.solid, -limits.empty), level or 0.5)
    if not density.any():
        raise InputError("the design holds no material.\nUse 1 for solid.")
    if level is not None and density.max() < level:
        raise InputError(f"no material is as dense as level={level}.\nUse a lower level.")
    density = np.ascontiguousarray(as_xyz(density), dtype=np.float32)
    solid = density >= (level or 0.5)
    field, necks = _smoothed(density, solid), _necks(solid)
    inside = (upsample(solid) == 1) | necks
    outside = (upsample((density < 0.1) & ~solid) == 1) & ~necks

    def surface_at(level: float, limits: Limits | None = None) -> Surface:
        excess = field - np.float32(level)
        np.maximum(excess, FIRM, out=excess, where=inside)
        np.minimum(excess, -FIRM, out=excess, where=outside)
        if limits is not None:
            excess = np.maximum(excess, STEEPNESS * limits.solid)
            excess = np.minimum(excess, -STEEPNESS * limits.empty)
        return _contour(excess, level)

    if level is not None:
        return surface_at(level, limits)
    target, tried = density.sum(dtype=float), []
    low, level, high = 0.0, 0.5, 1.0
    for _ in range(10):
        surface = surface_at(level)
        tried.append((level, error := surface.volume / target - 1))
        if abs(error) < 2e-3:
            return surface if limits is None else surface_at(level, limits)
        low, high = (level, high) if error > 0 else (low, level)
        before, earlier = tried[-2] if tried[1:] else (level - 1, error + 1)
        level -= error * (level - before) / (error - earlier or np.inf)
        level = level if low < level < high else (low + high) / 2
    best, error = min(tried, key=lambda attempt: abs(attempt[1]))
    if abs(error) > VOLUME_TOLERANCE and abs(solid.sum() / target - 1) > 0.2:
        raise InputError(
            "the design is too evenly grey for any surface to keep its volume.\n"
            "Optimise it further, or choose the density at the surface, such as level=0.3."
        )
    return surface_at(best, limits)


def write_surface(path: Path, surface: Surface, plate: Plate) -> None:
    """Write a surface as STL, in millimetres."""
    solid = Trimesh(surface.points * plate.scale + plate.origin, surface.triangles, process=False)
    if not (solid.is_watertight and solid.is_winding_consistent):
        raise TopoganError("this surface is not watertight.\nTry another level=.")
    solid.export(path, file_type="stl")


def upsample(elements: np.ndarray) -> np.ndarray:
    """Sample every half element. Each sample is the mean of the elements that it touches."""
    values = elements.astype(np.float32)
    for axis, side in enumerate(elements.shape):
        places = np.arange(2 * side + 1)
        before, after = (((places - back) // 2).clip(0, side - 1) for back in (1, 0))
        values = (values.take(before, axis) + values.take(after, axis)) / 2
    return values


def _smoothed(density: np.ndarray, solid: np.ndarray) -> np.ndarray:
    once = ndimage.gaussian_filter(upsample(density), 2 * BLUR, mode="mirror")
    # Adding back what a second blur would take keeps struts from shrinking.
    field = 2 * once - ndimage.gaussian_filter(once, 2 * BLUR, mode="mirror")
    # Members too thin to outlast the blur are put back. This power keeps a bar's cross-section.
    thin, power = one_element_wide(solid), 0.7
    thin = ndimage.binary_dilation(thin & (field[_CENTRES] < 0.5 * density), None, 2, mask=thin)
    return np.maximum(field, upsample(thin * density ** (1 / power)) ** power)


def _necks(solid: np.ndarray) -> np.ndarray:
    """The samples around edges and corners by which alone two elements meet.

    Such contacts carry load in the analysis, so the part gets a neck there.
    """
    edges, nodes = np.zeros((2, *(2 * side + 1 for side in solid.shape)), bool)
    for axis in range(3):
        a, b, c, d = corners(np.moveaxis(solid, axis, 0))
        np.moveaxis(edges, axis, 0)[1::2, 2:-1:2, 2:-1:2] = (a == d) & (b == c) & (a != b)
    around = np.array(corners(solid, 3))
    nodes[2:-1:2, 2:-1:2, 2:-1:2] = (around & around[::-1]).any(0) & (around.sum(0, np.int8) == 2)
    wide = ndimage.generate_binary_structure(3, 2)
    return ndimage.binary_dilation(edges) | ndimage.binary_dilation(nodes, wide)


def _contour(excess: np.ndarray, level: float) -> Surface:
    """The boundary of the positive samples, closed by flat faces where they reach the rim."""
    inside = _without_specks(_unambiguous(excess > 0))
    if not inside.any():
        return Surface(np.zeros((0, 3)), np.zeros((0, 3), int), level, 0)
    excess = np.where(inside, np.maximum(excess, CLEAR), np.minimum(excess, -CLEAR))
    padded = np.pad(excess, 1, constant_values=-1)
    points, triangles, *_ = marching_cubes(
        padded, 0, method="lorensen", gradient_direction="ascent"
    )

    # Vertices in the padding fall back on the rim. Along its edges they meet, and are merged.
    points = (points.astype(float) - 1).clip(0, np.subtract(inside.shape, 1))
    on_sample = np.flatnonzero((points % 1 == 0).all(axis=1))
    keys = np.ravel_multi_index(tuple(points[on_sample].astype(int).T), inside.shape)
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    merged = np.arange(len(points))
    merged[on_sample] = on_sample[first[same]]
    triangles = merged[triangles]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    return Surface(points / 2, triangles, level, ndimage.label(inside)[1])


def _unambiguous(inside: np.ndarray) -> np.ndarray:
    """Fill squares of samples that are inside on one diagonal, where marching cubes may tear."""
    settled = False
    while not settled:
        settled = True
        for plane in combinations(range(3), 2):
            a, b, c, d = square = corners(np.moveaxis(inside, plane, (1, 2)))
            if (crossed := (a == d) & (b == c) & (a != b)).any():
                settled = False
                for corner in square:
                    corner |= crossed
    return inside


def _without_specks(inside: np.ndarray) -> np.ndarray:
    """Remove the pieces, and fill the pockets, that hold no element's centre."""
    for _ in ("pieces", "pockets"):
        labels, count = ndimage.label(inside)
        kept = np.zeros(count + 1, bool)
        kept[labels[_CENTRES]], kept[0] = True, False
        inside = ~kept[labels]
    return inside
