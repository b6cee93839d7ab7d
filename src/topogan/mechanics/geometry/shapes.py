"""Boxes, circles, polygons and meshes, and which points of a lattice they cover."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from topogan.extras import require_extra
from topogan.mechanics.geometry.ray_casting import SLACK, depth_in_mesh, in_mesh, in_outline

ON_EDGE = 1e-9  # a point that lies so near the boundary, in elements, is covered
MAX_SLACK = 0.05  # in elements: the most that a mesh's rounding is allowed for
Lattice = Mapping[str, np.ndarray]  # rising coordinates along x, y and perhaps z
# For each axis: the axis that it becomes, and the factor and the offset for its coordinates.
Move = Mapping[str, tuple[str, float, float]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape:
    """A box, which is endless along any axis that `spans` leaves out.

    A subclass is the part of that box that lies within a figure through `points`, whose columns
    are the `axes`. So a circle is a cylinder in 3D, and a polygon a prism.
    """

    spans: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    axes: str = ""
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def depth(self, lattice: Lattice) -> np.ndarray:
        """How far inside each point is, indexed `[x, y, z]`. It is exact near the boundary."""
        places = dict(zip(lattice, np.ix_(*lattice.values()), strict=True))
        within = [
            np.minimum(places[axis] - low, high - places[axis])
            for axis, (low, high) in self.spans.items()
        ]
        if self.axes:
            within.append(self._depth_in_figure(places))
        return np.broadcast_to(reduce(np.minimum, within), [len(line) for line in lattice.values()])

    def covers(self, lattice: Lattice) -> np.ndarray:
        """Whether each point is inside or on the boundary. It is far cheaper than `depth`."""
        window = {}
        for axis, line in lattice.items():
            low, high = self.spans.get(axis, (-math.inf, math.inf))
            if axis in self.axes:  # with a margin, as a figure has its own tolerance
                first, last = self.bounds(axis)
                low, high = max(low, first - 1), min(high, last + 1)
            window[axis] = slice(
                line.searchsorted(low - ON_EDGE), line.searchsorted(high + ON_EDGE, "right")
            )
        covered = np.zeros([len(line) for line in lattice.values()], dtype=bool)
        if (block := covered[*window.values()]).size:
            lines = np.ix_(*(lattice[axis][part] for axis, part in window.items()))
            block[...] = not self.axes or self._in_figure(dict(zip(lattice, lines, strict=True)))
        return covered

    def bounds(self, axis: str) -> tuple[float, float]:
        if axis not in self.axes:
            return self.spans.get(axis, (-math.inf, math.inf))
        along = self.points[:, self.axes.index(axis)]
        return float(along.min()), float(along.max())

    def moved(self, move: Move) -> Self:
        spans = {}
        for axis, ends in self.spans.items():
            new, factor, offset = move[axis]
            low, high = sorted(factor * end + offset for end in ends)
            spans[new] = low, high
        moves = [move[axis] for axis in self.axes]
        points = self.points * [factor for _, factor, _ in moves] + [offset for *_, offset in moves]
        return replace(self, spans=spans, axes="".join(new for new, *_ in moves), points=points)

    def to_dict(self, encode: Callable[[np.ndarray], Any] = np.ndarray.tolist) -> dict[str, Any]:
        parts = {k: encode(v) if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        return {"kind": next(name for name, kind in KINDS.items() if kind is type(self)), **parts}

    def _depth_in_figure(self, places: Lattice) -> np.ndarray:
        raise NotImplementedError

    def _in_figure(self, places: Lattice) -> np.ndarray:
        return self._depth_in_figure(places) >= -ON_EDGE


@dataclass(frozen=True, eq=False, kw_only=True)
class Ball(Shape):
    """A circle or a sphere about its one point."""

    radius: float

    def bounds(self, axis: str) -> tuple[float, float]:
        low, high = super().bounds(axis)
        return (low - self.radius, high + self.radius) if axis in self.axes else (low, high)

    def moved(self, move: Move) -> Self:
        stretch = math.prod(abs(move[axis][1]) for axis in self.axes) ** (1 / len(self.axes))
        return replace(super().moved(move), radius=self.radius * stretch)

    def _depth_in_figure(self, places: Lattice) -> np.ndarray:
        offsets = (places[axis] - mid for axis, mid in zip(self.axes, self.points[0], strict=True))
        return self.radius - reduce(np.hypot, offsets)


@dataclass(frozen=True, eq=False, kw_only=True)
class Polygon(Shape):
    """Rings of points, which begin at `rings`. Each of `pieces` begins with its outer ring."""

    rings: np.ndarray
    pieces: np.ndarray

    @classmethod
    def of(cls, figure: Any, axes: str, spans: Mapping[str, tuple[float, float]]) -> Self:
        """From one of Shapely's polygons, or several."""
        import shapely

        whole = shapely.multipolygons(shapely.get_parts(figure))
        _, points, (rings, pieces, _) = shapely.to_ragged_array([whole])
        return cls(spans=spans, axes=axes, points=points, rings=rings, pieces=pieces)

    def figure(self, axes: str) -> Any:
        """For Shapely, with its own axes in that order."""
        require_extra("cad", "a polygon", "shapely")
        import shapely

        points = np.ascontiguousarray(self.points[:, [self.axes.index(axis) for axis in axes]])
        starts = self.rings, self.pieces, np.array([0, len(self.pieces) - 1])
        return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, starts)[0]

    def _depth_in_figure(self, places: Lattice) -> np.ndarray:
        figure = self.figure(self.axes)
        import shapely

        first, second = np.broadcast_arrays(*(places[axis] for axis in self.axes))
        points, boundary = shapely.points(first, second), figure.boundary
        shapely.prepare([figure, boundary])
        distance, near = np.ones(points.shape), shapely.dwithin(boundary, points, 1)
        distance[near] = shapely.length(shapely.shortest_line(boundary, points[near]))
        return np.where(shapely.contains_xy(figure, first, second), distance, -distance)

    def _in_figure(self, places: Lattice) -> np.ndarray:
        axes = [axis for axis in places if axis in self.axes]
        points = self.points[:, [self.axes.index(axis) for axis in axes]]
        edges = np.delete(np.stack([points[:-1], points[1:]], axis=1), self.rings[1:-1] - 1, axis=0)
        first, second = (places[axis] for axis in axes)
        inside = in_outline(edges, first.ravel(), second.ravel(), ON_EDGE)
        return inside.reshape(np.broadcast_shapes(first.shape, second.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class Mesh(Shape):
    """Closed surfaces, whose `triangles` index the points.

    Rounding in the mesh's file may have moved a face by `tolerance`. A `hollow` mesh has cavities,
    and all of its triangles face away from the material, or all towards it.
    """

    triangles: np.ndarray
    tolerance: float = 0.0
    hollow: bool = False

    def moved(self, move: Move) -> Self:
        stretch = max(abs(move[axis][1]) for axis in self.axes)
        return replace(super().moved(move), tolerance=float(self.tolerance * stretch))

    def _depth_in_figure(self, places: Lattice) -> np.ndarray:
        return depth_in_mesh(*self._on_lattice(places))

    def _in_figure(self, places: Lattice) -> np.ndarray:
        return in_mesh(*self._on_lattice(places))

    def _on_lattice(self, places: Lattice) -> tuple[np.ndarray, list[np.ndarray], float, int]:
        points = self.points[:, [self.axes.index(axis) for axis in places]]
        corners, lines = points[self.triangles], [line.ravel() for line in places.values()]
        facing = np.sign(np.linalg.det(corners - points.mean(axis=0)).sum()) if self.hollow else 0
        return corners, lines, min(max(SLACK, self.tolerance), MAX_SLACK), int(facing)


KINDS: dict[str, type[Shape]] = {"box": Shape, "ball": Ball, "polygon": Polygon, "mesh": Mesh}


def shape_from_dict(spec: Mapping[str, Any]) -> Shape:
    parts: dict[str, Any] = {k: np.array(v) if isinstance(v, list) else v for k, v in spec.items()}
    parts["spans"] = {axis: tuple(ends) for axis, ends in spec["spans"].items()}
    return KINDS[parts.pop("kind")](**parts)
