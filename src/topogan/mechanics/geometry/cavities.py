"""Which shells of a mesh are bodies, and which are cavities in them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
import trimesh

from topogan.errors import InputError
from topogan.mechanics.geometry.shells import Shells

PROBES = 32  # points just inside a shell, whose winding numbers tell what surrounds it
_BATCH = 2**9  # segments that are tested at a time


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
    low, high = np.full((labels.max() + 1, 3), np.inf), np.full((labels.max() + 1, 3), -np.inf)
    np.minimum.at(low, labels, corners.min(axis=1))
    np.maximum.at(high, labels, corners.max(axis=1))
    middles = (low + high) / 2
    volumes = np.bincount(labels, np.linalg.det(corners - middles[labels, None])) / 6
    sizes, inward = np.abs(volumes), volumes < 0
    if sizes.max() <= 1e-12 * np.ptp(points, axis=0).max() ** 3:
        raise InputError("the mesh is flat, and encloses nothing.\nExport a solid body.")

    tree = shapely.STRtree(_shadows(low - tolerance, high + tolerance))
    inner, outer = tree.query(_shadows(low, high), "covered_by")
    fits = (low[inner, 2] >= low[outer, 2] - tolerance) & (sizes[inner] < 0.9999 * sizes[outer])
    fits &= high[inner, 2] <= high[outer, 2] + tolerance
    cavity, overruled = np.zeros(len(sizes), bool), np.zeros(len(sizes), bool)
    if fits.any():
        suspects = np.isin(labels, inner[fits])
        touching, crossing = _contacts(shells, suspects, tolerance)
        windings = _windings(corners, labels, suspects, inward, tolerance)
        around = defaultdict(list)
        for pair in zip(inner[fits], outer[fits], strict=True):
            if windings[pair] >= PROBES - 2 and pair not in crossing:  # a probe may find a crack
                around[pair[0]].append(pair[1])
        for shell in sorted(around, key=lambda shell: -sizes[shell]):
            in_cavity = cavity[min(around[shell], key=lambda other: sizes[other])]
            hosts = [other for other in around[shell] if cavity[other] == in_cavity]
            opposed = (inward[hosts] != inward[shell]).any()
            cavity[shell] = in_cavity != (opposed or shell not in touching)
            overruled[shell] = cavity[shell] and not in_cavity and not opposed
    turned = np.where((inward != cavity)[labels, None], triangles[:, ::-1], triangles)
    return Solid(turned, bool(cavity.any()), middles[overruled])


def _contacts(shells: Shells, suspects: np.ndarray, tolerance: float) -> tuple[set, set]:
    """Find the suspect shells that only touch some other, and the pairs of shells that cross."""
    points, triangles, labels = shells
    met: set[tuple] = set()
    crossing: set[tuple] = set()
    for edged, faced in ((suspects, np.ones_like(suspects)), (~suspects, suspects)):
        edges = trimesh.geometry.faces_to_edges(triangles[edged])
        once = edges[:, 0] < edges[:, 1]
        owners = labels[edged].repeat(3)[once], labels[faced]
        for edge, face, margin, _ in _piercings(
            points[edges[once]], points[triangles[faced]], *owners, tolerance
        ):
            pairs = np.stack([owners[0][edge], owners[1][face]], axis=1)
            for found, chosen in ((met, pairs), (crossing, pairs[margin > tolerance])):
                found.update(map(tuple, np.unique([*chosen, *chosen[:, ::-1]], axis=0)))
    return {shell for shell, _ in met - crossing}, crossing


def _windings(
    corners: np.ndarray,
    labels: np.ndarray,
    suspects: np.ndarray,
    inward: np.ndarray,
    tolerance: float,
) -> Counter:
    """For each pair of a suspect shell and another, count the first's probes in the second."""
    faces = np.flatnonzero(suspects)[np.argsort(labels[suspects], kind="stable")]
    normals = trimesh.triangles.cross(corners[faces])
    areas = np.linalg.norm(normals, axis=1)
    shells, starts = np.unique(labels[faces], return_index=True)
    totals, rng = np.add.reduceat(areas, starts), np.random.default_rng(0)
    shares = (np.arange(PROBES) + 0.5) / PROBES
    picks = areas.cumsum().searchsorted(totals.cumsum()[:, None] - totals[:, None] * shares).ravel()
    owners = shells.repeat(PROBES)
    feet = (rng.dirichlet([3] * 3, len(picks))[..., None] * corners[faces[picks]]).sum(axis=1)
    feet -= normals[picks] * (np.where(inward[owners], -2, 2) * tolerance / areas[picks])[:, None]
    rays = np.stack([feet, feet], axis=1)
    rays[:, 1, 2] = corners[..., 2].max() + np.ptp(corners[..., 2])
    turns: Counter = Counter()
    for ray, face, _, signs in _piercings(rays, corners, owners, labels, 0):
        for key, sign in zip(zip(ray, labels[face], strict=True), signs, strict=True):
            turns[key] += sign
    return Counter((owners[ray], other) for (ray, other), winding in turns.items() if winding)


def _piercings(
    segments: np.ndarray,
    corners: np.ndarray,
    segment_shells: np.ndarray,
    face_shells: np.ndarray,
    tolerance: float,
) -> Iterator[tuple[np.ndarray, ...]]:
    """Find, batch by batch, the segments that reach triangles of other shells.

    Yields the two indices, the distance by which the segment's ends and the triangle's edges
    clear the meeting point, and 1 or -1 for the side from which the segment comes.
    """
    low, high = corners.min(axis=1) - tolerance, corners.max(axis=1) + tolerance
    tree = shapely.STRtree(_shadows(low, high))
    for batch in np.array_split(np.arange(len(segments)), len(segments) // _BATCH + 1):
        first, last = segments[batch].min(axis=1), segments[batch].max(axis=1)
        near, face = tree.query(_shadows(first, last))
        close = (first[near, 2] <= high[face, 2]) & (last[near, 2] >= low[face, 2])
        close &= segment_shells[batch[near]] != face_shells[face]
        segment, face = batch[near[close]], face[close]
        ends, triangles = segments[segment], corners[face]
        sides = np.roll(triangles, -1, axis=1) - triangles
        with np.errstate(all="ignore"):  # a segment along a triangle's plane gives NaN
            normals = _unit(np.cross(sides[:, 0], sides[:, 1]))[:, None]
            start, end = np.vecdot(ends - triangles[:, :1], normals).T
            meeting = ends[:, 0] + (ends[:, 1] - ends[:, 0]) * (start / (start - end))[:, None]
            within = np.vecdot(meeting[:, None] - triangles, _unit(np.cross(normals, sides)))
            through = np.minimum(np.maximum(start, end), -np.minimum(start, end))
            margin = np.minimum(within.min(axis=1), through)
        hit = margin >= -tolerance
        yield segment[hit], face[hit], margin[hit], np.sign(end - start)[hit]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _shadows(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Boxes as seen along z, for Shapely's index."""
    return shapely.box(*low.T[:2], *high.T[:2])
