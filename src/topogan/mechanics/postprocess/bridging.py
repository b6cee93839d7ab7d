"""Joining loaded pieces of a design to enough supports, along high-scoring paths."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.grid import elements_touching, find_marked, nodes_touching, positions
from topogan.mechanics.fem.pins import resisted
from topogan.mechanics.postprocess.connectivity import label_pieces
from topogan.mechanics.problem import Problem

MAX_BRIDGES = 64


def join_to_supports(
    problem: Problem, material: np.ndarray, anchors: np.ndarray, score: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Keep the pieces that hold an anchor, and bridge each to the supports that it needs.

    Returns the material, and whether every piece is now held.
    """
    hopeless = np.zeros_like(material)
    for _ in range(MAX_BRIDGES):
        labels, _ = ndimage.label(material)
        pieces = [labels == label for label in np.unique(labels[anchors])]
        needs = ((piece, _missing_supports(problem, piece)) for piece in pieces)
        loose = next((n for n in needs if n[1].any() and not (n[0] & hopeless).any()), None)
        if loose is None:
            return np.logical_or.reduce(pieces), not hopeless.any()
        piece, supports = loose
        path = _cheapest_path(piece, elements_touching(supports, score.ndim), material, score)
        if path is None:
            hopeless |= piece
        else:
            # One element wide, a member would bend like a wire.
            material = material | (ndimage.binary_dilation(path & ~material) & ~problem.empty)
    labels, _ = ndimage.label(material)
    return np.isin(labels, labels[anchors]), False


def join_together(
    problem: Problem, material: np.ndarray, anchors: np.ndarray, score: np.ndarray
) -> np.ndarray:
    """Bridge the pieces that hold an anchor to each other. Corner contact joins."""
    for _ in range(MAX_BRIDGES):
        labels, _ = label_pieces(material)
        first = labels == labels[anchors].min()
        if not (others := np.isin(labels, labels[anchors]) & ~first).any():
            break
        if (path := _cheapest_path(first, others, material, score)) is None:
            break
        material = material | (ndimage.binary_dilation(path & ~material) & ~problem.empty)
    return material


def _missing_supports(problem: Problem, piece: np.ndarray) -> np.ndarray:
    """The supported nodes that would stop a motion which this piece's loads drive."""
    nodes, supported = nodes_touching(piece), problem.supported_nodes
    if not (nodes & supported).any():
        return supported
    loads, size = problem.loads_on(1.0 * piece), max(problem.shape)
    near = supported | (nodes & loads.any(axis=(0, 1)))
    places = (coordinate / size for coordinate in positions(find_marked(near)))
    motions = np.array(list(problem.physics.free_motions(*places).values()))
    fixed, on_piece = problem.held[:, near], nodes[near]

    stopped = resisted(motions, problem.pins, near)
    held = stopped[:, fixed & on_piece]
    strengths, directions = np.linalg.eigh(held @ held.T)
    missing, unstopped = np.zeros_like(supported), strengths < 1e-12 * strengths[-1]
    if not unstopped.any():
        return missing
    free, blocked = (np.tensordot(directions[:, unstopped].T, m, 1) for m in (motions, stopped))
    loads = loads[:, :, near] * on_piece / np.abs(loads).max()
    driven = np.tensordot(np.tensordot(loads, free, ([1, 2], [1, 2])), blocked, 1)
    missing[near] = ((np.abs(driven) > 1e-7) & fixed & ~on_piece).any(axis=(0, 1))
    return missing


def _cheapest_path(
    start: np.ndarray, goal: np.ndarray, material: np.ndarray, score: np.ndarray
) -> np.ndarray | None:
    """Find a path by Dijkstra's method. Material is nearly free; void costs more at low scores."""
    from scipy.sparse import csgraph, csr_matrix  # slow to import, and most designs need no bridge

    rank = np.argsort(np.argsort(score, axis=None)).reshape(score.shape) / score.size
    cost = np.where(material, 0.05, 1.3 - rank).ravel()
    index = np.where(score > -np.inf, np.arange(score.size).reshape(score.shape), -1)
    along = (index.swapaxes(0, axis) for axis in range(index.ndim))
    pairs = np.hstack([[lines[:-1].ravel(), lines[1:].ravel()] for lines in along])
    first, second = pairs[:, pairs.min(axis=0) >= 0]
    graph = csr_matrix((cost[first] + cost[second], (first, second)), (score.size,) * 2)
    distance, previous, _ = csgraph.dijkstra(
        graph, False, np.flatnonzero(start), return_predecessors=True, min_only=True
    )
    distance[~goal.ravel()] = np.inf
    element = np.argmin(distance)
    if np.isinf(distance[element]):
        return None
    path = np.zeros_like(start)
    while element >= 0:
        path.flat[element] = True
        element = previous[element]
    return path
