"""The smooth boundary of a density field, in the problem's own coordinates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter

from topogan.errors import InputError
from topogan.mechanics.postprocess.connectivity import hinges

# All in elements.
BLUR = 0.55  # rounds off steps; much more would erase a member that is one element wide
CHORD_ERROR = 0.01
SPECK = 0.02  # the area of the smallest piece or hole that is kept
VOLUME_TOLERANCE = 0.02


class Circle(NamedTuple):
    x: float
    y: float
    radius: float

    def is_traced_by(self, ring: np.ndarray) -> bool:
        """Whether the ring's corners, and the middles of its sides, all lie on it."""
        points = np.concatenate([ring, (ring + np.roll(ring, 1, axis=0)) / 2]) - self[:2]
        return bool(np.abs(np.hypot(*points.T) - self.radius).max() < 1e-3 + 1e-4 * self.radius)


@dataclass(frozen=True)
class Outline:
    """Pieces whose outer rings run anticlockwise and whose holes run clockwise.

    `circles` are those of the problem's drawing, for which some rings may stand.
    """

    pieces: shapely.MultiPolygon
    level: float
    circles: tuple[Circle, ...] = ()

    @property
    def volume(self) -> float:
        """The area, in elements."""
        return self.pieces.area

    def rings(self, scale: float) -> list[np.ndarray]:
        """Each closed line's points, without the first repeated at the end."""
        rings = shapely.get_rings(shapely.get_parts(self.pieces))
        return [shapely.get_coordinates(ring)[:-1] * scale for ring in rings]

    def curves(self, scale: float) -> list[np.ndarray | Circle]:
        """The rings, with a true circle in place of each that traces one."""
        curves: list[np.ndarray | Circle] = []
        for ring in self.rings(1):
            circle = next((c for c in self.circles if c.is_traced_by(ring)), None)
            curves.append(Circle(*(scale * x for x in circle)) if circle else ring * scale)
        return curves


def trace(density: np.ndarray, level: float | None = None, blur: float = BLUR) -> Outline:
    """Trace the contour of a `(height, width)` density at `level`, after a Gaussian `blur`.

    By default the level is the one that keeps the design's volume.
    """
    if not density.any():
        raise InputError("the design holds no material.\nUse 1, or black, for solid.")
    contours: Any = contour_generator(*_smoothed(density, blur), fill_type="OuterOffset")

    def rings_at(level: float) -> list[list[np.ndarray]]:
        # The odd addend keeps the contour off the grid's points, where it could touch itself.
        points, offsets = contours.filled(level + np.pi * 1e-7, 2.0)
        return [np.split(p, ends[1:-1]) for p, ends in zip(points, offsets, strict=True)]

    chosen = level
    if chosen is None:
        low, chosen, high = 0.0, 0.5, 1.0
        for _ in range(20):
            area = sum(_area(ring) for rings in rings_at(chosen) for ring in rings)
            if abs(area / density.sum() - 1) < 2e-4:
                break
            low, high = (chosen, high) if area > density.sum() else (low, chosen)
            chosen = (low + high) / 2
    polygons = [
        shapely.Polygon(outer, [hole for hole in holes if -_area(hole) > SPECK])
        for outer, *holes in rings_at(chosen)
        if _area(outer) > SPECK
    ]
    simple = shapely.MultiPolygon(polygons).simplify(CHORD_ERROR, preserve_topology=True)
    if level is None and abs(simple.area / density.sum() - 1) > VOLUME_TOLERANCE:
        raise InputError(
            "the design is too evenly grey for any outline to keep its volume.\n"
            "Optimise it further, or choose the density at the outline, such as level=0.3."
        )
    if simple.is_empty:
        raise InputError(f"no material is as dense as level={level}.\nUse a lower level.")
    return Outline(shapely.MultiPolygon(list(shapely.get_parts(simple))), chosen)


def _smoothed(density: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and a blurred density on a finer grid that reaches the rim. Row 0 is the bottom."""
    density = density[::-1]
    zoom = 4 if density.size <= 512 * 512 else 2
    fine = density.repeat(zoom, axis=0).repeat(zoom, axis=1)
    # Elements that meet at a corner carry load in the analysis, so the part gets a neck there.
    for row, column in np.argwhere(hinges(density >= 0.5)):
        neck = (slice(i * zoom + zoom // 2, (i + 2) * zoom - zoom // 2) for i in (row, column))
        fine[*neck] = np.sort(density[row : row + 2, column : column + 2], axis=None)[2]
    fine = np.pad(gaussian_filter(fine, blur * zoom, mode="nearest"), 1, mode="edge")
    y, x = (((np.arange(side * zoom + 2) - 0.5) / zoom).clip(0, side) for side in density.shape)
    return x, y, fine


def _area(ring: np.ndarray) -> float:
    """A ring's signed area, which is negative for a hole."""
    x, y = ring.T
    return float((x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2)
