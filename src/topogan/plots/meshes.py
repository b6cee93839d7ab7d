"""Surfaces made of quadrilaterals, in the problem's own x, y and z."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from topogan.mechanics.fem.grid import marked, nodes_touching

SMOOTHING_PASSES = 3
# How far a node may move, in elements; less where a member one element wide would vanish.
MAX_SHIFT, THIN_SHIFT = 0.45, 0.25


@dataclass(frozen=True)
class Mesh:
    """`quads` index `points`, each of which has a unit normal."""

    points: np.ndarray
    quads: np.ndarray
    normals: np.ndarray

    @classmethod
    def faceted(cls, corners: np.ndarray) -> "Mesh":
        """Flat faces from their `(faces, 4, 3)` corners."""
        points = corners.reshape(-1, 3)
        quads = np.arange(len(points)).reshape(-1, 4)
        return cls(points, quads, _unit(_areas(points, quads)).repeat(4, axis=0))


def upright(grid: np.ndarray) -> np.ndarray:
    """A view of `[..., layer, row, column]` that is indexed `[..., x, y, z]`."""
    return grid[..., ::-1, ::-1, :].swapaxes(-1, -3)


def skin(material: np.ndarray, sharp: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """The smoothed surface of upright elements, and the flat index of the one behind each face.

    It stays flat on the faces of the domain and around the `sharp` elements.
    """
    nodes = tuple(side + 1 for side in material.shape)
    strides = np.array([nodes[1] * nodes[2], nodes[2], 1])
    found = []
    for axis in range(3):
        steps = np.diff(material.astype(np.int8), axis=axis, prepend=np.int8(0), append=np.int8(0))
        for side in (0, 1):
            first = np.array(marked(steps == 1 - 2 * side))
            element = first - side * (np.arange(3) == axis)[:, None]
            ring = _square(axis)[:: 2 * side - 1] @ strides
            on_rim = first[axis] == side * material.shape[axis]
            owner = np.ravel_multi_index(tuple(element), material.shape)
            found.append(((strides @ first)[:, None] + ring, owner, on_rim))
    corners, owners, flat = map(np.concatenate, zip(*found, strict=True))
    flat |= sharp.ravel()[owners]

    used = np.zeros(nodes, bool)
    used.flat[corners] = True
    quads = (used.cumsum() - 1)[corners]
    start = np.column_stack(marked(used))
    free = (start > 0) & (start < material.shape) & ~nodes_touching(sharp)[used][:, None]
    limit = np.where(nodes_touching(one_element_wide(material))[used], THIN_SHIFT, MAX_SHIFT)
    points, normals = _smoothed(start, quads[~flat], limit[:, None] * free)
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
    order = np.argsort([*(at for at in range(3) if at != along), along])
    starts, ends = (np.argwhere(steps == step)[:, order] for step in (1, -1))
    return starts[:, None] + _square(axis) * np.maximum(ends - starts, 1)[:, None]


def walls(region: np.ndarray) -> np.ndarray:
    """The corners of the faces that bound some upright elements."""
    changes = (np.diff(region, axis=axis, prepend=False, append=False) for axis in range(3))
    return np.concatenate([rectangles(faces, axis) for axis, faces in enumerate(changes)])


def cubes(centres: np.ndarray, side: float) -> np.ndarray:
    unit = walls(np.ones((1, 1, 1), bool)) - 0.5
    return (centres[:, None, None] + side * unit).reshape(-1, 4, 3)


def arrows(tails: np.ndarray, vectors: np.ndarray, radius: float) -> np.ndarray:
    """The corners of a six-sided shaft and head for each vector."""
    lengths, along = np.linalg.norm(vectors, axis=1), _unit(vectors)
    across = _unit(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
    angles = np.linspace(0, 2 * np.pi, 7)[:, None, None]
    circle = np.cos(angles) * across + np.sin(angles) * np.cross(along, across)
    neck = lengths - np.minimum(7 * radius, 0.6 * lengths)
    profile = [(0 * neck, 1), (neck, 1), (neck, 2.8), (lengths, 0)]
    rings = np.array([tails + at[:, None] * along + radius * r * circle for at, r in profile])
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


def _smoothed(
    start: np.ndarray, quads: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points moved towards the centres of their faces, and their normals."""
    rows = np.arange(0, quads.size + 1, 4)
    mean = csr_array((np.full(quads.size, 0.25), quads.ravel(), rows), (len(quads), len(start)))
    weights = mean.sum(axis=0)[:, None]
    points = start.astype(float)
    for _ in range(SMOOTHING_PASSES):
        np.divide(mean.T @ (mean @ points), weights, out=points, where=weights > 0)
        points = points.clip(start - limit, start + limit)
    normals = _unit(mean.T @ _areas(points, quads))
    return points, _unit(normals + 2 * mean.T @ (mean @ normals))


def _areas(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    a, b, c, d = quads.T
    return np.cross(points[c] - points[a], points[d] - points[b])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
