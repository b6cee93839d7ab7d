"""A mesh's triangles, sorted into closed shells whose triangles all face one way.

Triangle `t` has the half-edges `3t` to `3t + 2`, as in trimesh's `edges`.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree
from trimesh.graph import connected_component_labels

from topogan.errors import InputError

CRACK = 1e-3  # of the mesh's size: open edges that run so near each other form a seam
MAX_GAP = 5e-3  # of a shell's area
SCRAP = 1e-6  # of the mesh's area: a smaller open shell is dropped
_BATCH = 2**9  # open edges that look for their seams at a time


class Shells(NamedTuple):
    points: np.ndarray
    triangles: np.ndarray  # each shell faces the way that most of it did
    labels: np.ndarray  # the shell of each triangle, from 0


def find_shells(corners: np.ndarray) -> Shells:
    """Join triangles, `(count, 3 corners, 3 axes)`, into shells. Refuse a shell with a wide gap."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners))
    mesh.update_faces((mesh.faces != np.roll(mesh.faces, 1, axis=1)).all(axis=1))
    if not len(mesh.faces) or not mesh.area:
        raise InputError("the mesh's triangles have no area.\nExport a solid body.")
    mesh.update_faces(~_surplus(mesh))
    joints = _joints(mesh, np.zeros(len(mesh.faces), bool))
    plain = np.bincount(mesh.edges_unique_inverse)[mesh.edges_unique_inverse[joints[:, 0]]] == 2
    if not plain.all():  # stray flips would mislead the pairing where bodies meet
        joints = _joints(mesh, _orient(mesh, joints[plain])[1])
    loose = np.setdiff1d(np.arange(len(mesh.edges)), joints)
    seams = loose[_seams(mesh.vertices[mesh.edges[loose]], loose // 3, CRACK * mesh.scale)]
    labels, flipped = _orient(mesh, np.concatenate([joints, seams]))
    triangles = np.where(flipped[:, None], mesh.faces[:, ::-1], mesh.faces)

    edges = np.where(flipped.repeat(3)[:, None], mesh.edges[:, ::-1], mesh.edges)
    # A pair of half-edges that could not be made to run against each other closes nothing.
    in_shell = mesh.edges_unique_inverse * len(labels) + labels.repeat(3)
    edge = np.unique(in_shell, return_inverse=True)[1]
    is_open = np.bincount(edge, np.sign(edges[:, 1] - edges[:, 0]))[edge] != 0
    is_open[seams] = False
    areas = np.bincount(labels, mesh.area_faces)
    shell_of = labels.repeat(3)[is_open]
    ends = mesh.vertices[edges[is_open]]
    gaps = _gap_areas(ends, shell_of, CRACK * mesh.scale)
    leaky = np.bincount(shell_of, gaps, len(areas)) > MAX_GAP * areas
    scrap = areas <= SCRAP * mesh.area * np.isin(np.arange(len(areas)), labels[loose // 3])
    if (on_gap := (leaky & ~scrap)[shell_of]).any():
        place = ", ".join(f"{value:g}" for value in ends[np.argmax(gaps * on_gap)].mean(axis=0))
        raise InputError(
            f"the mesh is not closed: {on_gap.sum()} of its edges lie on a gap or a loose face, "
            f"as at ({place}).\n"
            "Export a solid body, not its surfaces, or fill the gaps, in MeshLab for example."
        )
    kept = ~scrap[labels]
    used, triangles = np.unique(triangles[kept], return_inverse=True)
    labels = np.unique(labels[kept], return_inverse=True)[1]
    return Shells(np.array(mesh.vertices[used]), triangles.reshape(-1, 3), labels)


def _surplus(mesh: trimesh.Trimesh) -> np.ndarray:
    """Mark the repeats of triangles, except those that close a body: two may share a wall."""
    repeats = ~mesh.unique_faces()
    if 2 * repeats.sum() == len(repeats) or not repeats.any():  # a two-sided mesh repeats all
        return repeats
    edges = mesh.faces_unique_edges[repeats]
    patch = _components(np.concatenate([edges[:, :2], edges[:, 1:]]), len(mesh.edges_unique))
    on_rim = np.bincount(edges.ravel(), minlength=len(patch)) % 2
    unpaired = np.bincount(mesh.edges_unique_inverse) % 2
    mended = np.bincount(patch, on_rim * (2 * unpaired - 1))  # edges that dropping a patch closes
    repeats[repeats] = mended[patch[edges[:, 0]]] > 0
    return repeats


def _joints(mesh: trimesh.Trimesh, flipped: np.ndarray) -> np.ndarray:
    """Pair the half-edges on each edge. Where bodies meet, the file's order tells them apart."""
    edge = mesh.edges_unique_inverse
    forward = (mesh.edges[:, 0] < mesh.edges[:, 1]) != flipped.repeat(3)
    # Unless a triangle is flipped, which tips the balance by two, opposite half-edges pair up.
    balanced = np.abs(np.bincount(edge, 2 * forward - 1))[edge] < 2
    order = np.lexsort([_ranks(2 * edge + forward) * balanced, edge])
    first = np.flatnonzero((_ranks(edge[order])[:-1] % 2 == 0) & (np.diff(edge[order]) == 0))
    return np.stack([order[first], order[first + 1]], axis=1)


def _seams(ends: np.ndarray, faces: np.ndarray, width: float) -> np.ndarray:
    """Pair open edges with those that they run along, at T-junctions and hairline cracks."""
    middles, runs = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
    lengths, tree, found = np.linalg.norm(runs, axis=1), KDTree(middles), [np.zeros((4, 0))]
    for batch in np.array_split(np.arange(len(ends)), len(ends) // _BATCH + 1)[: len(ends)]:
        near = tree.query_ball_point(middles[batch], lengths[batch] / 2 + width)
        edge, other = batch.repeat(list(map(len, near))), np.fromiter(chain(*near), int)
        along, offset = runs[edge] / lengths[edge, None], middles[other] - middles[edge]
        cosine = np.vecdot(along, runs[other]) / lengths[other]
        apart = np.linalg.norm(np.cross(offset, along), axis=1)
        beside = (np.abs(np.vecdot(offset, along)) <= 0.501 * lengths[edge]) & (apart <= width)
        fits = beside & (np.abs(cosine) > 0.9) & (faces[edge] != faces[other])
        found.append(np.stack([edge, apart, cosine > 0, other])[:, fits])
    pairs = np.concatenate(found, axis=1)
    # Each edge takes one partner: one that runs against it as it should, and then the nearest.
    edge, *_, other = pairs[:, np.lexsort(pairs[1:])].astype(int)
    return np.stack([edge, other], axis=1)[_ranks(other) == 0]


def _orient(mesh: trimesh.Trimesh, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's shell, and whether to flip it to oppose the paired half-edges."""
    count, faces = len(mesh.faces), pairs // 3
    runs = np.diff(mesh.vertices[mesh.edges], axis=1)[:, 0]
    clash = np.vecdot(runs[pairs[:, 0]], runs[pairs[:, 1]]) > 0
    # Link the triangles' fronts and backs into sides. A shell has two, or one if it is twisted.
    faces[:, 1] += count * clash
    sides = _components(np.concatenate([faces, (faces + count) % (2 * count)]), 2 * count)
    front, back = sides.reshape(2, count)
    areas = np.bincount(front, mesh.area_faces, sides.max() + 1)
    flipped = (areas[back] > areas[front]) | ((areas[back] == areas[front]) & (back < front))
    return np.unique(np.minimum(front, back), return_inverse=True)[1], flipped


def _gap_areas(ends: np.ndarray, shells: np.ndarray, width: float) -> np.ndarray:
    """Share the area of each gap among the open edges around it."""
    if not len(ends):
        return np.zeros(0)
    starts = KDTree(np.column_stack([ends[:, 0], 2 * width * shells]))
    apart, following = starts.query(np.column_stack([ends[:, 1], 2 * width * shells]), k=4)
    links = np.stack([np.indices(following.shape)[0], following], axis=2)[apart <= width]
    gap = _components(links, len(ends))
    sizes = np.bincount(gap)

    def totals(vectors: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(gap, column) for column in vectors.T], axis=1)

    spokes = ends - (totals(ends.mean(axis=1)) / sizes[:, None])[gap, None]
    return (np.linalg.norm(totals(np.cross(spokes[:, 0], spokes[:, 1])), axis=1) / 2 / sizes)[gap]


def _components(links: np.ndarray, count: int) -> np.ndarray:
    return connected_component_labels(links, node_count=count)


def _ranks(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return ranks
