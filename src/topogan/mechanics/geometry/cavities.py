"""Which shells of a mesh are bodies and which are cavities, by libigl's geometric tests."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import igl
import numpy as np
import shapely
import trimesh
from igl.predicates import find_intersections

from topogan.errors import InputError
from topogan.mechanics.geometry.shells import Shells

PROBES = 32  # points just inside a shell, whose winding numbers tell what surrounds it
# Whichever way a gap faces, one of these shifts closes it by a unit or more.
_NUDGES = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


class Solid(NamedTuple):
    triangles: np.ndarray  # all face away from the material
    hollow: bool
    overruled: np.ndarray  # the middle of each cavity that the file had facing like a body


def orient_shells(shells: Shells, tolerance: float) -> Solid:
    """Turn bodies outwards and cavities inwards. A cavity is a shell wholly inside a body.

    A shell that touches another, to within `tolerance`, may as well be an insert or a rib. It is
    a cavity only if it faces the opposite way to the body around it.
    """
    points, triangles, labels = shells
    corners = points[triangles]
    parts = [corners[faces] for faces in trimesh.grouping.group(labels)]
    low = np.array([part.min(axis=(0, 1)) for part in parts])
    high = np.array([part.max(axis=(0, 1)) for part in parts])
    middles = (low + high) / 2
    volumes = np.bincount(labels, np.linalg.det(corners - middles[labels, None])) / 6
    sizes, inward = np.abs(volumes), volumes < 0
    if sizes.max() <= 1e-12 * np.ptp(points, axis=0).max() ** 3:
        raise InputError("the mesh is flat, and encloses nothing.\nExport a solid body.")

    around = defaultdict(list)
    for host, guests in _boxes_within(low, high, tolerance):
        if len(guests := guests[sizes[guests] < 0.9999 * sizes[host]]):
            probes = [_probes(parts[guest], inward[guest], 8 * tolerance) for guest in guests]
            for guest in guests[_surrounds(parts[host], np.array(probes))]:
                around[guest].append(host)

    cavity, overruled = np.zeros((2, len(parts)), bool)
    if around:
        index = shapely.STRtree(_shadows(corners.min(axis=1), corners.max(axis=1)))
    for shell in sorted(around, key=lambda shell: -sizes[shell]):
        near = index.query(_shadows(low[shell] - tolerance, high[shell] + tolerance))
        near = near[labels[near] != shell]
        met, crossed = _contacts(parts[shell], corners[near], labels[near], tolerance)
        if hosts := [host for host in around[shell] if host not in crossed]:
            in_cavity = cavity[min(hosts, key=lambda host: sizes[host])]
            opposed = any(inward[h] != inward[shell] for h in hosts if cavity[h] == in_cavity)
            touching = bool(met - crossed)
            cavity[shell] = in_cavity != (opposed or not touching)
            overruled[shell] = cavity[shell] and not in_cavity and not opposed
    turned = np.where((inward != cavity)[labels, None], triangles[:, ::-1], triangles)
    return Solid(turned, bool(cavity.any()), middles[overruled])


def _boxes_within(low: np.ndarray, high: np.ndarray, margin: float) -> Iterator[tuple]:
    """Each box, with those that fit in it."""
    index = shapely.STRtree(_shadows(low, high))
    for box, (bottom, top) in enumerate(zip(low - margin, high + margin, strict=True)):
        near = index.query(_shadows(bottom, top))
        yield box, near[((bottom <= low[near]) & (high[near] <= top)).all(axis=1)]


def _probes(shell: np.ndarray, inward: bool, depth: float) -> np.ndarray:
    """Points that lie `depth` under a shell's surface."""
    _, faces, feet = igl.random_points_on_mesh(PROBES, *_indexed(shell), seed=0)
    normals = trimesh.unitize(trimesh.triangles.cross(shell[faces]))
    return feet + normals * (depth if inward else -depth)


def _surrounds(shell: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Whether a shell winds around each row of probes. One or two may have found a crack."""
    origin, tree = shell[0, 0], igl.FastWindingNumberBVH()  # it works in single precision
    tree.init(*_indexed(shell - origin))
    windings = tree.winding_number(probes.reshape(-1, 3) - origin).reshape(-1, PROBES)
    return (np.abs(windings) > 0.5).sum(axis=1) >= PROBES - 2


def _contacts(
    shell: np.ndarray, others: np.ndarray, labels: np.ndarray, tolerance: float
) -> tuple[set[int], set[int]]:
    """The labels of the triangles that a shell meets when nudged, and of those that it crosses.

    Two triangles cross if no nudge parts them.
    """
    if not len(others):
        return set(), set()
    nudged = shell + tolerance * _NUDGES[:, None, None]
    own, other = find_intersections(*_indexed(nudged), *_indexed(others))[1].reshape(-1, 2).T
    (_, other), counts = np.unique([own % len(shell), other], axis=1, return_counts=True)
    return set(labels[other]), set(labels[other[counts == len(_NUDGES)]])


def _indexed(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Triangles as libigl takes them: points, and three indices each."""
    return corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3)


def _shadows(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Boxes as seen along z, for Shapely's index."""
    return shapely.box(*low.T[:2], *high.T[:2])
