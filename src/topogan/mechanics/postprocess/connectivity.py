"""Black-and-white designs: thresholding at the budget, floating material and hinges."""

from functools import cache

import numpy as np
from scipy import ndimage

from topogan.mechanics.arrays import AnyProblem, Array, kth_smallest, namespace
from topogan.mechanics.fem.grid import corners, elements_touching, nodes_touching
from topogan.mechanics.problem import Problem


def densest(problem: AnyProblem, score: Array) -> Array:
    """Mark the highest-scoring elements that the budget pays for, in one problem or a batch.

    `score` and the result are shaped like `problem.regions`. Ties go to the earlier element.
    """
    xp, regions = namespace(score), problem.regions
    ranks = problem.flatten(xp.where(regions > 0, xp.inf, xp.where(regions < 0, -xp.inf, score)))
    count = xp.round(problem.volume_fraction * ranks.shape[-1]).clip(min=1)
    cut = kth_smallest(ranks, ranks.shape[-1] - count)[..., None]
    above, tied = ranks > cut, ranks == cut
    left = count - above.sum(axis=-1)
    return (above | tied & (tied.cumsum(-1) <= left[..., None])).reshape(regions.shape)


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the intersection over union (IoU) of two masks, or 1 if both are empty."""
    union = (first | second).sum()
    return float((first & second).sum() / union) if union else 1.0


def label_pieces(material: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the pieces from 1, and count them. Corner contact joins, as in a solve or export."""
    return ndimage.label(material, structure=np.ones([3] * material.ndim))


def floating(problem: Problem, material: np.ndarray) -> np.ndarray:
    """Mark the material that reaches no support. Corner contact counts as joined."""
    pieces, count = label_pieces(material)
    loose = np.arange(count + 1) > 0
    loose[pieces[elements_touching(problem.supported_nodes, material.ndim)]] = False
    return loose.take(pieces)


def unsupported_loads(problem: Problem, material: np.ndarray) -> np.ndarray:
    """Mark the loaded nodes that touch no material although they need to."""
    return problem.loaded_nodes & ~nodes_touching(material) & problem.physics.loads_need_material


def hinges(material: np.ndarray) -> np.ndarray:
    """Mark the inner nodes at which elements meet by their corners or, in 3D, edges alone."""
    views = corners(np.asarray(material, bool).view(np.uint8), material.ndim)
    return _hinge_table(material.ndim).take(sum(view << bit for bit, view in enumerate(views)))


def is_hinge(block: np.ndarray) -> bool:
    """Tell whether the elements around one node form a hinge."""
    return _hinge_table(block.ndim)[np.packbits(block, bitorder="little")[0]]


@cache
def _hinge_table(dimensions: int) -> np.ndarray:
    """For each way to fill the elements around a node, as bits, whether they fall apart."""
    count = 2**dimensions
    blocks = (np.arange(2**count)[:, None] >> np.arange(count) & 1).reshape(-1, *[2] * dimensions)
    return np.array([ndimage.label(block)[1] > 1 for block in blocks])
