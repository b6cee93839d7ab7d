"""From scores, a generator's or SIMP's, to a sound black-and-white design, without a solve.

Pieces count as joined only along a whole side here, for a lesser contact carries nothing in a part.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.grid import elements_touching, find_marked, nodes_touching
from topogan.mechanics.geometry.mirroring import array_axes, with_images
from topogan.mechanics.postprocess.bridging import join_to_supports
from topogan.mechanics.postprocess.connectivity import (
    densest,
    floating,
    hinges,
    is_hinge,
    unsupported_loads,
)
from topogan.mechanics.postprocess.thinning import flip_to_count
from topogan.mechanics.problem import Problem

VOLUME_TOLERANCE = 1e-3  # of the budget
MEMBER_THRESHOLD = 0.1  # the least density that is taken for a member


def clean_up(
    problem: Problem, score: np.ndarray, *, faint: np.ndarray | None = None
) -> tuple[np.ndarray, list[str]]:
    """Turn scores into a sound density at the budget, and list the faults that remain.

    High scores become material. `faint` marks grey members, which are thinned like all else and
    cut only if the budget demands it: such a tie may be all that keeps a frame from folding.
    """
    score = np.where(problem.empty, -np.inf, problem.symmetric(score))
    best, attempts = densest(problem, score), []
    if faint is not None:
        attempts.append(_make_sound(problem, score, best | (faint & ~problem.empty), hollow=True))
    if not attempts or attempts[0][1]:
        attempts.append(_make_sound(problem, score, best, hollow=False))
    return min(attempts, key=lambda attempt: (len(attempt[1]), round(attempt[0].sum())))


def _make_sound(
    problem: Problem, score: np.ndarray, material: np.ndarray, *, hollow: bool
) -> tuple[np.ndarray, list[str]]:
    anchors = find_anchors(problem, material, score)
    material = fill_hinges(material | anchors, score, problem.mirror)
    material, held = join_to_supports(problem, material, anchors, score)
    material = fill_hinges(material, score, problem.mirror)
    density = fit_to_budget(problem, score, material, anchors, hollow=hollow)
    return density, find_faults(problem, density, held)


def find_anchors(problem: Problem, material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Mark the elements that must stay: the solid regions, and one at each load or output."""
    return with_images(problem.solid | _seats(problem, material, score), problem.mirror)


def fit_to_budget(
    problem: Problem, score: np.ndarray, material: np.ndarray, kept: np.ndarray, *, hollow: bool
) -> np.ndarray:
    """Thin or thicken a sound design to its budget, never removing what is `kept`.

    With `hollow`, thinning may open holes, so that a grey sheet becomes a web.
    """
    budget = problem.volume_fraction * score.size
    # The last material at a support may go only if the budget cannot be met otherwise.
    footing = material & elements_touching(problem.supported_nodes, score.ndim)
    order, locked = np.argsort(score, axis=None), kept | problem.empty
    count = budget if problem.mirror else round(budget)
    resize = partial(flip_to_count, order=order, count=count, hollow=hollow, mirror=problem.mirror)
    material = resize(material, locked=locked | footing)
    material = resize(material, locked=locked | _ends(footing))
    density = material.astype(float)
    _settle_remainder(density, budget, score, kept, problem.mirror)
    return density


def _seats(problem: Problem, material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each load and each output, the best element that touches it."""
    seats = np.zeros(problem.shape, dtype=bool)
    loaded = (problem.loaded_nodes | problem.output_nodes) & nodes_touching(~problem.empty)
    if not problem.physics.loads_need_material:  # then one seat for each piece that serves any
        pieces, _ = ndimage.label(material)
        serving = np.unique(pieces[material & elements_touching(loaded, score.ndim)])
        for piece in serving if len(serving) else [pieces.flat[np.argmax(score)]]:
            seats.flat[np.argmax(np.where(pieces == piece, score, -np.inf))] = True
        return seats
    for node in zip(*find_marked(loaded), strict=True):
        around = tuple(slice(max(index - 1, 0), index + 1) for index in node)
        seats[around].flat[np.argmax(score[around])] = True
    return seats


def _ends(footing: np.ndarray) -> np.ndarray:
    """The tips of each stretch of material along a support."""
    neighbours = ndimage.convolve(
        footing.astype(int), np.ones([3] * footing.ndim, int), mode="constant"
    )
    return footing & (neighbours <= 2)


def fill_hinges(material: np.ndarray, score: np.ndarray, mirror: Sequence[str]) -> np.ndarray:
    """Fill the best gaps around each contact that is no whole side. The result is symmetric."""
    material = with_images(material, mirror).copy()
    for node in zip(*find_marked(hinges(material)), strict=True):
        around = tuple(slice(index, index + 2) for index in node)
        block = material[around]
        while is_hinge(block) and (gaps := np.where(block, -np.inf, score[around])).max() > -np.inf:
            block.flat[np.argmax(gaps)] = True
    if (with_images(material, mirror) != material).any():  # an image may make another hinge
        return fill_hinges(material, score, mirror)
    return material


def _settle_remainder(
    density: np.ndarray,
    budget: float,
    score: np.ndarray,
    anchors: np.ndarray,
    mirror: Sequence[str],
) -> None:
    """On a small grid whole elements miss the budget, so one, with its images, takes the rest."""
    remainder = budget - density.sum()
    if abs(remainder) <= VOLUME_TOLERANCE * budget / 2:
        return
    material = density > 0
    if remainder > 0:
        rim = ndimage.binary_dilation(material) & ~material & (score > -np.inf)
        choice = np.where(rim, score, -np.inf)
    else:
        choice = np.where(material & ~anchors, -score, -np.inf)
    for axis in array_axes(mirror):
        if score.shape[axis] % 2:  # an element on the mirror has no image to share with
            np.moveaxis(choice, axis, 0)[score.shape[axis] // 2] = -np.inf
    chosen = np.zeros_like(material)
    chosen.flat[np.argmax(choice)] = choice.max() > -np.inf
    chosen = with_images(chosen, mirror)
    if abs(remainder) <= chosen.sum() / 2:
        density[chosen] += remainder / chosen.sum()


def find_faults(problem: Problem, density: np.ndarray, held: bool) -> list[str]:
    """List what is wrong with a design. `held` is whether its loaded parts are all supported."""
    material, volume = density >= 0.5, density.mean()
    faults = {
        f"uses {volume:.4f} of the grid, not its budget of {problem.volume_fraction:.4f}": (
            abs(volume / problem.volume_fraction - 1) > VOLUME_TOLERANCE
        ),
        "has material that reaches no support": floating(problem, material).any(),
        "has a load that touches no material": unsupported_loads(problem, material).any(),
        "has a loaded part that its supports do not hold": not held,
    }
    return [f"The design {fault}." for fault, found in faults.items() if found]
