"""A mesh's triangles, sorted into closed shells whose triangles all face one way.

trimesh's `fix_winding` and libigl's `bfs_orient` stop at T-junctions, at cracks and where bodies
share an edge, so a shell falls into pieces that may face against each other. libigl's
`split_nonmanifold` makes a false cavity of a wall that two bodies share.

Triangle `t` has the half-edges `3t` to `3t + 2`, as in trimesh's `edges`.
"""

from typing import NamedTuple

import numpy as np
import trimesh
from trimesh.graph import connected_component_labels

from topogan.errors import InputError
from topogan.mechanics.geometry.open_edges import find_seams, gap_areas

CRACK = 1e-3  # of the mesh's size: open edges that run so near each other form a seam
MAX_GAP = 5e-3  # of a shell's area
SCRAP = 1e-6  # of the mesh's area: a smaller open shell is dropped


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

    joints = _joints(mesh)
    loose = np.setdiff1d(np.arange(len(mesh.edges)), joints, assume_unique=True)
    seams = loose[find_seams(mesh.vertices[mesh.edges[loose]], loose // 3, CRACK * mesh.scale)]
    labels, flipped = _orient(mesh, np.concatenate([joints, seams]))

    is_small = np.bincount(labels, mesh.area_faces)[labels] <= SCRAP * mesh.area
    is_scrap = is_small & np.isin(labels, labels[loose // 3])
    is_open = _unbalanced(mesh, labels, flipped) & ~is_scrap.repeat(3)
    is_open[seams] = False
    _refuse_gaps(mesh, np.flatnonzero(is_open), labels, flipped)

    mesh.faces = np.where(flipped[:, None], mesh.faces[:, ::-1], mesh.faces)[~is_scrap]
    mesh.remove_unreferenced_vertices()
    labels = np.unique(labels[~is_scrap], return_inverse=True)[1]
    return Shells(np.array(mesh.vertices), np.array(mesh.faces), labels)


def _surplus(mesh: trimesh.Trimesh) -> np.ndarray:
    """Mark the repeats of triangles, except those that close a body: two may share a wall."""
    repeats = ~mesh.unique_faces()
    if 2 * repeats.sum() == len(repeats) or not repeats.any():  # a two-sided mesh repeats all
        return repeats
    edges = mesh.faces_unique_edges[repeats]
    links = np.concatenate([edges[:, :2], edges[:, 1:]])
    patch = connected_component_labels(links, node_count=len(mesh.edges_unique))
    # Dropping a patch of repeats closes the open edges on its rim, and opens the closed ones.
    on_rim = np.bincount(edges.ravel(), minlength=len(patch)) % 2
    is_open = np.bincount(mesh.edges_unique_inverse) % 2
    mended = np.bincount(patch, on_rim * np.where(is_open, 1, -1))
    repeats[repeats] = mended[patch[edges[:, 0]]] > 0
    return repeats


def _joints(mesh: trimesh.Trimesh) -> np.ndarray:
    """Pair the half-edges on each edge. Where bodies meet, the file's order tells them apart."""
    edge = mesh.edges_unique_inverse
    crowded = np.bincount(edge)[edge] > 2
    joints = _in_twos(edge, np.argsort(edge, kind="stable"))
    if not crowded.any():
        return joints
    # Mend stray flips first. Then pair each edge's nth half-edge up with its nth down, unless a
    # flip remains, which tips the balance by two.
    senses = _senses(mesh, _orient(mesh, joints[~crowded[joints[:, 0]]])[1])
    balanced = np.abs(np.bincount(edge, senses))[edge] < 2
    return _in_twos(edge, np.lexsort([_ranks(2 * edge + (senses > 0)) * balanced, edge]))


def _orient(mesh: trimesh.Trimesh, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's shell, and whether to flip it to oppose the paired half-edges."""
    count, links = len(mesh.faces), pairs // 3
    runs = np.diff(mesh.vertices[mesh.edges], axis=1)[:, 0]
    clash = np.vecdot(runs[pairs[:, 0]], runs[pairs[:, 1]]) > 0
    # Link the fronts, `t`, and the backs, `t + count`, into sides. The larger side is the front.
    links[clash, 1] += count
    links = np.concatenate([links, (links + count) % (2 * count)])
    front, back = connected_component_labels(links, node_count=2 * count).reshape(2, count)
    areas = np.bincount(front, mesh.area_faces, 2 * count)
    flipped = np.where(areas[back] == areas[front], back < front, areas[back] > areas[front])
    return np.unique(np.minimum(front, back), return_inverse=True)[1], flipped


def _unbalanced(mesh: trimesh.Trimesh, labels: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """Mark the half-edges that none in their shell runs against."""
    edge_in_shell = mesh.edges_unique_inverse * len(labels) + labels.repeat(3)
    edge = np.unique(edge_in_shell, return_inverse=True)[1]
    return np.bincount(edge, _senses(mesh, flipped))[edge] != 0


def _refuse_gaps(
    mesh: trimesh.Trimesh, rims: np.ndarray, labels: np.ndarray, flipped: np.ndarray
) -> None:
    """Refuse a shell if its open half-edges, `rims`, surround too much of it."""
    ends, shell = mesh.vertices[mesh.edges[rims]], labels[rims // 3]
    ends = np.where(flipped[rims // 3, None, None], ends[:, ::-1], ends)
    gaps, areas = gap_areas(ends, shell, CRACK * mesh.scale), np.bincount(labels, mesh.area_faces)
    leaks = np.bincount(shell, gaps)[shell] > MAX_GAP * areas[shell]
    if leaks.any():
        place = ", ".join(f"{value:g}" for value in ends[np.argmax(gaps * leaks)].mean(axis=0))
        raise InputError(
            f"the mesh is not closed: {leaks.sum()} of its edges lie on a gap or a loose face, "
            f"as at ({place}).\n"
            "Export a solid body, not its surfaces, or fill the gaps, in MeshLab for example."
        )


def _senses(mesh: trimesh.Trimesh, flipped: np.ndarray) -> np.ndarray:
    """1 for the half-edges that run up the vertices' numbers, and -1 for those that run down."""
    return np.where((mesh.edges[:, 0] < mesh.edges[:, 1]) != flipped.repeat(3), 1, -1)


def _in_twos(keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Pair off the items of equal keys, as they follow each other in `order`."""
    first = np.flatnonzero((_ranks(keys[order])[:-1] % 2 == 0) & (np.diff(keys[order]) == 0))
    return np.column_stack([order[first], order[first + 1]])


def _ranks(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return ranks
