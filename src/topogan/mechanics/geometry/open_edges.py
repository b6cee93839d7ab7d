"""A mesh's open edges, which form seams where they run along each other, and otherwise gaps.

`ends` is always `(count, 2 ends, 3 axes)`.
"""

from itertools import chain

import numpy as np
from scipy.spatial import KDTree
from trimesh.graph import connected_component_labels

_BATCH = 2**9  # edges that look for their seams at a time


def find_seams(ends: np.ndarray, faces: np.ndarray, width: float) -> np.ndarray:
    """Pair edges with those that they run along within `width`, at T-junctions and cracks."""
    middles, runs = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
    lengths = np.linalg.norm(runs, axis=1)
    directions, tree = runs / lengths[:, None], KDTree(middles)
    found = [np.zeros((4, 0))]
    for start in range(0, len(ends), _BATCH):
        batch = np.arange(start, min(start + _BATCH, len(ends)))
        near = tree.query_ball_point(middles[batch], lengths[batch] / 2 + width)
        edge, other = batch.repeat(list(map(len, near))), np.fromiter(chain(*near), int)
        offset = middles[other] - middles[edge]
        cosine = np.vecdot(directions[edge], directions[other])
        along = np.abs(np.vecdot(offset, directions[edge])) / lengths[edge]
        apart = np.linalg.norm(np.cross(offset, directions[edge]), axis=1)
        fits = (along <= 0.501) & (apart <= width) & (np.abs(cosine) > 0.9)
        fits &= faces[edge] != faces[other]
        found.append(np.stack([edge, other, apart, cosine])[:, fits])
    edge, other, apart, cosine = np.concatenate(found, axis=1)
    # Each edge takes one partner: one that runs against it as it should, and then the nearest.
    order = np.lexsort([apart, cosine > 0])
    best = order[np.unique(other[order], return_index=True)[1]]
    return np.column_stack([edge[best], other[best]]).astype(int)


def gap_areas(ends: np.ndarray, shells: np.ndarray, width: float) -> np.ndarray:
    """Chain each shell's edges into loops, and share each loop's area among its edges."""
    if not len(ends):
        return np.zeros(0)
    apart = 2 * width * shells  # a fourth coordinate, so that no loop strays to another shell
    starts, stops = (np.column_stack([ends[:, end], apart]) for end in (0, 1))
    distances, following = KDTree(starts).query(stops, k=4)
    linked = distances <= width
    links = np.column_stack([linked.nonzero()[0], following[linked]])
    loop = connected_component_labels(links, node_count=len(ends))

    def mean_over_loop(vectors: np.ndarray) -> np.ndarray:
        sums = np.column_stack([np.bincount(loop, column) for column in vectors.T])
        return (sums / np.bincount(loop)[:, None])[loop]

    spokes = ends - mean_over_loop(ends.mean(axis=1))[:, None]
    return np.linalg.norm(mean_over_loop(np.cross(spokes[:, 0], spokes[:, 1])), axis=1) / 2
