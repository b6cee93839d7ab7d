"""Which points of a lattice lie inside a closed mesh, by rays along the lattice's lines."""

from collections.abc import Sequence

import numpy as np
import shapely

SLACK = 2e-4  # in elements: an STL file's single precision misses a node by less
# Rays that count crossings pass beside the lattice's lines, and so miss the mesh's edges.
_ASIDE = SLACK * np.array([1 / np.pi, 1 / np.e])


def depth_in_mesh(triangles: np.ndarray, lattice: Sequence[np.ndarray]) -> np.ndarray:
    """The signed distance, positive inside, for the points beside the surface; ±1 for the rest.

    `triangles` is `(count, 3 corners, 3 axes)`.
    """
    shape = tuple(map(len, lattice))
    distance = np.ones(shape, np.float32)
    for axis in range(3):
        order = [(axis + 1) % 3, (axis + 2) % 3, axis]
        first, second, along = (lattice[index] for index in order)
        rays, heights, facing, crossed = _hits(triangles[..., order], first, second)
        after = np.searchsorted(along, heights)
        for beside in (np.maximum(after - 1, 0), np.minimum(after, len(along) - 1)):
            to_plane = np.abs((along[beside] - heights) * facing)
            np.minimum.at(distance.transpose(order), (*rays, beside), to_plane)
    # Crossings count with their sign, so that bodies which overlap stay solid.
    windings = np.zeros((*shape[:2], shape[2] + 1), np.int16)
    np.add.at(windings, (*rays, after), (np.sign(facing) * crossed).astype(np.int16))
    inside = windings.cumsum(axis=2, dtype=np.int16)[..., :-1] != 0
    return np.where(inside, distance, -distance) + SLACK


def _hits(
    triangles: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray, np.ndarray]:
    """Wherever a ray along the last axis touches a triangle: the ray's indices, the height, the
    normal's last component, and whether the ray beside it goes through."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(normals, axis=1)
    seen = np.abs(normals[:, 2]) > 1e-12 * lengths
    triangles, normals = triangles[seen], normals[seen] / lengths[seen, None]
    feet = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2)
    shadows = shapely.polygons(triangles[..., :2])
    hit, ray = shapely.STRtree(shapely.points(feet)).query(shadows, "dwithin", SLACK)

    corners, normals = triangles[hit], normals[hit]
    offsets = corners[..., :2] - feet[ray, None]
    heights = corners[:, 0, 2] + (normals[:, :2] * offsets[:, 0]).sum(axis=1) / normals[:, 2]
    heights = heights.clip(corners[..., 2].min(axis=1), corners[..., 2].max(axis=1))
    x, y = (offsets - _ASIDE).T
    turns = x * np.roll(y, 1, axis=0) - y * np.roll(x, 1, axis=0)
    crossed = (turns > 0).all(axis=0) | (turns < 0).all(axis=0)
    return np.unravel_index(ray, (len(first), len(second))), heights, normals[:, 2], crossed
