"""Making a design black and white for any objective: the budget is only a ceiling."""

import numpy as np

from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.postprocess.bridging import join_to_supports, join_together
from topogan.mechanics.postprocess.cleanup import fill_hinges, find_anchors
from topogan.mechanics.postprocess.connectivity import floating, label_pieces
from topogan.mechanics.postprocess.overhang import with_props
from topogan.mechanics.postprocess.thickening import Brush, thicken
from topogan.mechanics.problem import Problem, replace_unchecked

MAX_ROUNDS = 12  # of making room in the budget for what joins and props the rest
LEAST_KEPT = 0.75  # of the design meanwhile, for any less would lose whole members


def round_design(
    problem: Problem, density: np.ndarray, ceiling: float, brush: Brush | None = None
) -> np.ndarray:
    """Mark a grey design's densest elements, as many as its volume, and make them a sound part.

    The part exceeds `ceiling`, a share of the grid, only if what joins and props its loads does.
    A `brush` gives its members a least width.
    """
    score = np.where(problem.empty, -np.inf, problem.symmetric(density) + problem.solid)
    order, most = np.argsort(-score, axis=None, kind="stable"), int(ceiling * score.size + 1e-9)
    count, attempts = min(round(density.sum()), most), list[np.ndarray]()
    fewest = max(round(LEAST_KEPT * count), 1)
    while not attempts or (count >= fewest and len(attempts) < MAX_ROUNDS):
        material = problem.solid.copy()
        material.flat[order[:count]] = True
        material = _joined(problem, with_images(material & ~problem.empty, problem.mirror), score)
        material = made_buildable(problem, material, score)
        if brush:
            sized = replace_unchecked(problem, volume_fraction=count / score.size)
            material = fill_hinges(material, score, problem.mirror)
            material = thicken(brush, sized, score.clip(min=0), material)[0]
        attempts.append(material >= 0.5)
        if (excess := int(attempts[-1].sum()) - most) <= 0:
            break
        count -= excess + len(attempts) - 1
    return min(attempts, key=np.count_nonzero)


def made_buildable(problem: Problem, material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Fill the hinges, unless the design has outputs to move, and prop up what overhangs."""
    if problem.outputs is None:
        material = fill_hinges(material, np.where(problem.empty, -np.inf, score), problem.mirror)
    return with_props(problem, material, score)


def _joined(problem: Problem, material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Join the loads, outputs and solid regions to a support, and drop the other pieces."""
    if not problem.physics.loads_need_material:
        return material
    anchors = find_anchors(problem, material, score)
    material = material | anchors
    if problem.outputs is not None:  # an output moves only if the loads reach it
        material = join_together(problem, material, anchors, score)
        if problem.fixed.any():  # springs alone leave it nothing to lever against
            problem = replace_unchecked(problem, springs=None)
    if (floating(problem, material) & anchors).any():
        material |= join_to_supports(problem, material, anchors, score)[0]
    pieces, _ = label_pieces(with_images(material, problem.mirror))
    return np.isin(pieces, pieces[anchors])
