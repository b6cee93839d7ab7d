"""Quad meshes for 3D pictures, in x, y, z coordinates. Grids here are indexed `[x, y, z]`."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from topogan.mechanics.fem.grid import find_marked, nodes_touching

SMOOTHING_PASSES = 3
# How far a node may move, in elements; less where a member one element wide would vanish.
MAX_SHIFT, THIN_SHIFT = 0.45, 0.25


@dataclass(frozen=True)
class Mesh:
    """`points` and their unit `normals` are `(n, 3)`. `quads` is `(faces, 4)` point indices."""

    points: np.ndarray
    quads: np.ndarray
    normals: np.ndarray

    @classmethod
    def faceted(cls, corners: np.ndarray) -> "Mesh":
        """Flat faces from their `(faces, 4, 3)` corners."""
        points = corners.reshape(-1, 3)
        quads = np.arange(len(points)).reshape(-1, 4)
        return cls(points, quads, _normalise(_areas(points, quads)).repeat(4, axis=0))


def as_xyz(grid: np.ndarray) -> np.ndarray:
    """A view of `[..., layer, row, column]` that is indexed `[..., x, y, z]`."""
    return grid[..., ::-1, ::-1, :].swapaxes(-1, -3)


def surface_mesh(material: np.ndarray, sharp: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """Mesh the material's smoothed surface. Also returns each face's element, as a flat index.

    The surface stays flat on the domain's boundary and around the `sharp` elements.
    """
    nodes = tuple(side + 1 for side in material.shape)
    strides = np.array([nodes[1] * nodes[2], nodes[2], 1])
    faces = []
    for axis in range(3):
        steps = np.diff(material.astype(np.int8), axis=axis, prepend=np.int8(0), append=np.int8(0))
        for side in (0, 1):
            first = np.array(find_marked(steps == 1 - 2 * side))
            element = first - side * (np.arange(3) == axis)[:, None]
            ring = _square(axis)[:: 2 * side - 1] @ strides
            on_rim = first[axis] == side * material.shape[axis]
            owner = np.ravel_multi_index(tuple(element), material.shape)
            faces.append(((strides @ first)[:, None] + ring, owner, on_rim))
    corners, owners, flat = map(np.concatenate, zip(*faces, strict=True))
    flat |= sharp.ravel()[owners]

    used = np.zeros(nodes, bool)
    used.flat[corners] = True
    quads = (used.cumsum() - 1)[corners]
    start = np.column_stack(find_marked(used))
    free = (start > 0) & (start < material.shape) & ~nodes_touching(sharp)[used][:, None]
    limit = np.where(nodes_touching(one_element_wide(material))[used], THIN_SHIFT, MAX_SHIFT)
    points, normals = _smooth(start, quads[~flat], limit[:, None] * free)
    caps = Mesh.faceted(points[quads[flat]])
    mesh = Mesh(
        np.concatenate([points, caps.points]),
        np.concatenate([quads[~flat], caps.quads + len(points)]),
        np.concatenate([normals, caps.normals]),
    )
    return mesh, np.concatenate([owners[~flat], owners[flat]])


def rectangles(faces: np.ndarray, axis: int) -> np.ndarray:
    """The corners of the marked faces across `axis`, merged into strips."""
    along = (axis + 1) % 3
    steps = np.diff(np.moveaxis(faces, along, -1).astype(np.int8), prepend=0, append=0)
    order = np.argsort([*(other for other in range(3) if other != along), along])
    starts, ends = (np.argwhere(steps == step)[:, order] for step in (1, -1))
    return starts[:, None] + _square(axis) * np.maximum(ends - starts, 1)[:, None]


def walls(region: np.ndarray) -> np.ndarray:
    """The corners of the faces that bound a mask of elements."""
    changes = (np.diff(region, axis=axis, prepend=False, append=False) for axis in range(3))
    return np.concatenate([rectangles(faces, axis) for axis, faces in enumerate(changes)])


def cubes(centres: np.ndarray, side: float) -> np.ndarray:
    """The corners of the faces of a cube around each centre."""
    unit = walls(np.ones((1, 1, 1), bool)) - 0.5
    return (centres[:, None, None] + side * unit).reshape(-1, 4, 3)


def arrows(tails: np.ndarray, vectors: np.ndarray, radius: float) -> np.ndarray:
    """The corners of a six-sided shaft and head for each vector."""
    lengths, along = np.linalg.norm(vectors, axis=1), _normalise(vectors)
    across = _normalise(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
    angles = np.linspace(0, 2 * np.pi, 7)[:, None, None]
    circle = np.cos(angles) * across + np.sin(angles) * np.cross(along, across)
    neck = lengths - np.minimum(7 * radius, 0.6 * lengths)
    profile = [(0 * neck, 1), (neck, 1), (neck, 2.8), (lengths, 0)]  # (distance, relative radius)
    rings = np.array([tails + s[:, None] * along + radius * r * circle for s, r in profile])
    sides = [rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]]
    return np.stack(sides, axis=-2).reshape(-1, 4, 3)


def _square(axis: int) -> np.ndarray:
    """The corners of a unit face, anticlockwise as seen from the far end of `axis`."""
    return np.roll([[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]], axis, axis=1)


def one_element_wide(material: np.ndarray) -> np.ndarray:
    """The elements with void on two opposite sides."""
    thin = np.zeros(material.shape, bool)
    for axis in range(3):
        lines = np.moveaxis(material, axis, 0)
        np.moveaxis(thin, axis, 0)[1:-1] |= ~(lines[:-2] | lines[2:])
    return thin & material


def _smooth(
    start: np.ndarray, quads: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Laplacian smoothing, with each point kept within `limit`. Returns points and normals."""
    rows = np.arange(0, quads.size + 1, 4)
    mean = csr_array((np.full(quads.size, 0.25), quads.ravel(), rows), (len(quads), len(start)))
    weights = mean.sum(axis=0)[:, None]
    points = start.astype(float)
    for _ in range(SMOOTHING_PASSES):
        np.divide(mean.T @ (mean @ points), weights, out=points, where=weights > 0)
        points = points.clip(start - limit, start + limit)
    normals = _normalise(mean.T @ _areas(points, quads))
    return points, _normalise(normals + 2 * mean.T @ (mean @ normals))


def _areas(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    a, b, c, d = quads.T
    return np.cross(points[c] - points[a], points[d] - points[b])


def _normalise(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
