"""Which points of a lattice lie inside an outline or a mesh, by rays along the lattice's lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

SLACK = 2e-4  # in elements: near the origin, an STL file's single precision misses a node by less
# Rays that count crossings pass beside the lattice's lines, and so miss the mesh's edges.
_ASIDE = SLACK * np.array([1 / np.pi, 1 / np.e])
_ORDERS = ([1, 2, 0], [2, 0, 1], [0, 1, 2])  # of the axes, with that of the rays last
_BATCH = 2**16  # pairs of a triangle and a line or a ray that are held at a time


class Hits(NamedTuple):
    """The places where rays along the last axis touch triangles."""

    rays: tuple[np.ndarray, np.ndarray]  # indices along the first two axes
    heights: np.ndarray
    tilt: np.ndarray  # the unit normal's last component
    crossings: np.ndarray  # 1 where the ray leaves a body, -1 where it enters, 0 where it grazes


def in_outline(edges: np.ndarray, xs: np.ndarray, ys: np.ndarray, slack: float) -> np.ndarray:
    """Which points `[x, y]` lie inside closed rings, or within `slack` of them.

    `edges` is `(count, 2 ends, 2 axes)`.
    """
    on_edge = np.zeros((len(xs), len(ys)), bool)
    crossings = np.zeros((len(xs), len(ys) + 1), bool)
    (x0, y0), (x1, y1) = edges.transpose(1, 2, 0)
    for edge, ray in _lines_within(xs, np.minimum(x0, x1) - slack, np.maximum(x0, x1) + slack):
        low, high = _span_in_strip(x0[edge], y0[edge], x1[edge], y1[edge], xs[ray], slack)
        for pair, point in _lines_within(ys, low - slack, high + slack):
            on_edge[ray[pair], point] = True
        crossed = (x0[edge] <= xs[ray]) != (x1[edge] <= xs[ray])
        np.logical_xor.at(crossings, (ray, ys.searchsorted(low)), crossed)
    return on_edge | np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def in_mesh(
    triangles: np.ndarray, lattice: Sequence[np.ndarray], slack: float = SLACK, facing: int = 0
) -> np.ndarray:
    """Which points `[x, y, z]` lie inside a mesh by their winding number, or within `slack` of it.

    `triangles` is `(count, 3 corners, 3 axes)`. If the caller knows that they face outwards or
    inwards, `facing` is 1 or -1, and then cavities that overlap stay empty.
    """
    votes = np.zeros(tuple(map(len, lattice)), np.int8)
    on_face = np.zeros(votes.shape, bool)
    for order in _ORDERS:
        first, second, along = (lattice[axis] for axis in order)
        steps = np.zeros((len(first), len(second), len(along) + 1), np.int8)
        for rays, heights, tilt, crossings in _hits(triangles[..., order], first, second, slack):
            np.add.at(steps, (*rays, along.searchsorted(heights)), crossings)
            # Every face is square enough to one of the axes for the rays along it to find it.
            reach = np.where(np.abs(tilt) > 0.5, slack / np.abs(tilt), -np.inf)
            for hit, point in _lines_within(along, heights - reach, heights + reach):
                on_face.transpose(order)[rays[0][hit], rays[1][hit], point] = True
        votes.transpose(order)[...] += _votes(steps, facing)
    return on_face | (votes > 3)


def depth_in_mesh(
    triangles: np.ndarray, lattice: Sequence[np.ndarray], slack: float = SLACK, facing: int = 0
) -> np.ndarray:
    """The signed distance, positive inside, for the points beside the surface; ±1 for the rest.

    The arguments are those of `in_mesh`.
    """
    distance = np.ones(tuple(map(len, lattice)), np.float32)
    votes = np.zeros(distance.shape, np.int8)
    for order in _ORDERS:
        first, second, along = (lattice[axis] for axis in order)
        steps = np.zeros((len(first), len(second), len(along) + 1), np.int8)
        for rays, heights, tilt, crossings in _hits(triangles[..., order], first, second, slack):
            after = along.searchsorted(heights)
            np.add.at(steps, (*rays, after), crossings)
            for beside in (np.maximum(after - 1, 0), np.minimum(after, len(along) - 1)):
                to_plane = np.abs((along[beside] - heights) * tilt)
                np.minimum.at(distance.transpose(order), (*rays, beside), to_plane)
        votes.transpose(order)[...] += _votes(steps, facing)
    return np.where(votes > 3, distance, -distance) + slack


def _votes(steps: np.ndarray, facing: int) -> np.ndarray:
    """How many of the two rays from each point, up and down the last axis, find it inside.

    Crossings count with their sign, so that bodies which overlap stay solid. The rays along all
    three axes vote, so that one which slips through a crack is overruled.
    """
    below = steps.cumsum(axis=2, dtype=np.int8)
    windings = -below[..., :-1], below[..., -1:] - below[..., :-1]
    down, up = (facing * winding > 0 if facing else winding != 0 for winding in windings)
    return down.view(np.int8) + up


def _hits(triangles: np.ndarray, xs: np.ndarray, ys: np.ndarray, slack: float) -> Iterator[Hits]:
    """Find, batch by batch, where the rays along the last axis pass within `slack` of triangles."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(normals, axis=1)
    seen = np.abs(normals[:, 2]) > 1e-12 * lengths
    corners = np.ascontiguousarray(triangles[seen].T)  # [axis, corner, triangle]
    normals = normals[seen].T / lengths[seen]
    for hit, rays in _rays_within(corners[0], corners[1], xs, ys, slack):
        (x, y, z), normal = corners.take(hit, axis=2), normals.take(hit, axis=1)
        x, y = x - xs[rays[0]], y - ys[rays[1]]
        heights = z[0] + (normal[0] * x[0] + normal[1] * y[0]) / normal[2]
        x, y = x - _ASIDE[0], y - _ASIDE[1]
        turns = x * np.roll(y, 1, axis=0) - y * np.roll(x, 1, axis=0)
        crossed = (turns > 0).all(axis=0) | (turns < 0).all(axis=0)
        crossings = (np.sign(normal[2]) * crossed).astype(np.int8)
        yield Hits(rays, heights.clip(z.min(axis=0), z.max(axis=0)), normal[2], crossings)


def _rays_within(
    x: np.ndarray, y: np.ndarray, xs: np.ndarray, ys: np.ndarray, slack: float
) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]]:
    """Pair flat triangles, `[corner, triangle]`, with the points within `slack` of them."""
    for triangle, column in _lines_within(xs, x.min(axis=0) - slack, x.max(axis=0) + slack):
        x0, y0 = x.take(triangle, axis=1), y.take(triangle, axis=1)
        x1, y1 = np.roll(x0, 1, axis=0), np.roll(y0, 1, axis=0)
        low, high = _span_in_strip(x0, y0, x1, y1, xs[column], slack)
        for pair, row in _lines_within(ys, low.min(axis=0) - slack, high.max(axis=0) + slack):
            yield triangle[pair], (column[pair], row)


def _span_in_strip(
    x0: np.ndarray, y0: np.ndarray, x1: np.ndarray, y1: np.ndarray, x: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest y of edges within `slack` of `x`, or `inf, -inf` for a miss."""
    run = np.where(x1 == x0, 1e-100, x1 - x0)  # an edge may lie along the strip
    ends = [y0 + ((x + aside - x0) / run).clip(0, 1) * (y1 - y0) for aside in (-slack, slack)]
    missed = (x < np.minimum(x0, x1) - slack) | (x > np.maximum(x0, x1) + slack)
    return np.where(missed, np.inf, np.minimum(*ends)), np.where(missed, -np.inf, np.maximum(*ends))


def _lines_within(
    lines: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pair each range with every line that lies in it, in batches of two arrays of indices."""
    first = lines.searchsorted(low)
    counts = np.maximum(lines.searchsorted(high, "right") - first, 0)
    starts = counts.cumsum() - counts
    for batch in np.split(np.arange(len(first)), np.flatnonzero(np.diff(starts // _BATCH)) + 1):
        if len(ranges := np.repeat(batch, counts[batch])):
            yield ranges, first[ranges] + np.arange(len(ranges)) + starts[batch[0]] - starts[ranges]
