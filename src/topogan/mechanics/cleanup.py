"""From scores, a generator's or SIMP's, to a sound black-and-white design, without a solve.

Pieces count as joined only along an edge here, for a corner contact carries nothing in a real part.
"""

import heapq

import numpy as np
from scipy import ndimage

from topogan.mechanics.bridging import joined_to_supports
from topogan.mechanics.compiled import compiled
from topogan.mechanics.connectivity import densest, floating, hinges, unsupported_loads
from topogan.mechanics.grid import elements_touching, marked, nodes_touching
from topogan.mechanics.problem import Problem

VOLUME_TOLERANCE = 1e-3  # of the budget
FAINT = 0.1  # the least density that is taken for a member


def clean_up(
    problem: Problem, score: np.ndarray, *, faint: np.ndarray | None = None
) -> tuple[np.ndarray, list[str]]:
    """A density at the budget, and what could not be put right. High scores become material.

    Members that are only `faint` are thinned like all else, and cut only if the budget demands
    it: a thin tie that is drawn grey may be all that keeps a frame from folding.
    """
    score = np.where(problem.empty, -np.inf, score)
    best, attempts = densest(problem, score), []
    if faint is not None:
        attempts.append(_made_sound(problem, score, best | (faint & ~problem.empty), hollow=True))
    if not attempts or attempts[0][1]:
        attempts.append(_made_sound(problem, score, best, hollow=False))
    return min(attempts, key=lambda attempt: (len(attempt[1]), round(attempt[0].sum())))


def _made_sound(
    problem: Problem, score: np.ndarray, material: np.ndarray, *, hollow: bool
) -> tuple[np.ndarray, list[str]]:
    """With `hollow`, thinning may open holes, so that a grey sheet becomes a web."""
    anchors = problem.solid | _seats(problem, material, score)
    material = _without_hinges(material | anchors, score)
    material, held = joined_to_supports(problem, material, anchors, score)
    material = _without_hinges(material, score)

    budget = problem.volume_fraction * score.size
    # The last material at a support may go only if the budget cannot be met otherwise.
    footing = material & elements_touching(problem.supported_nodes)
    order = np.argsort(score, axis=None)
    framed = np.pad(material, 1)
    _resize(framed, order, (anchors | problem.empty | footing).ravel(), round(budget), hollow)
    if framed.sum() != round(budget):
        locked = anchors | problem.empty | _ends(footing)
        _resize(framed, order, locked.ravel(), round(budget), hollow)
    density = framed[1:-1, 1:-1].astype(float)
    _settle_remainder(density, budget, score, anchors)
    return density, _faults(problem, density, held)


def _seats(problem: Problem, material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each load, the best element that touches it."""
    seats = np.zeros(problem.shape, dtype=bool)
    loaded = problem.loaded_nodes & nodes_touching(~problem.empty)
    if not problem.physics.loads_need_material:  # then one seat for each piece that serves any
        pieces, _ = ndimage.label(material)
        serving = np.unique(pieces[material & elements_touching(loaded)])
        for piece in serving if len(serving) else [pieces.flat[np.argmax(score)]]:
            seats.flat[np.argmax(np.where(pieces == piece, score, -np.inf))] = True
        return seats
    for row, column in zip(*marked(loaded), strict=True):
        around = np.s_[max(row - 1, 0) : row + 1, max(column - 1, 0) : column + 1]
        seats[around].flat[np.argmax(score[around])] = True
    return seats


def _ends(footing: np.ndarray) -> np.ndarray:
    """The tips of each stretch of material along a support."""
    neighbours = ndimage.convolve(footing.astype(int), np.ones((3, 3), int), mode="constant")
    return footing & (neighbours <= 2)


def _without_hinges(material: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Fill the better of the two gaps at each corner-only contact."""
    material = material.copy()
    for row, column in zip(*marked(hinges(material)), strict=True):
        around = np.s_[row : row + 2, column : column + 2]
        gaps = np.where(material[around], -np.inf, score[around])
        if hinges(material[around]).any() and gaps.max() > -np.inf:
            material[around].flat[np.argmax(gaps)] = True
    return material


@compiled
def _resize(
    framed: np.ndarray, order: np.ndarray, locked: np.ndarray, count: int, hollow: bool
) -> None:
    """Remove the worst or add the best elements, never parting a piece or making a hinge."""
    width, surplus = framed.shape[1] - 2, framed.sum() - count
    shrinking = surplus > 0
    queue = order if shrinking else order[::-1].copy()
    places = np.empty_like(queue)
    places[queue] = np.arange(len(queue))
    freed, turn = [0][:0], 0  # a heap of the places passed over, whose surroundings have changed
    while surplus and (freed or turn < len(queue)):
        if freed:
            element = queue[heapq.heappop(freed)]
        else:
            element, turn = queue[turn], turn + 1
        row, column = element // width + 1, element % width + 1
        if locked[element] or framed[row, column] != shrinking:
            continue
        if not _may_flip(framed[row - 1 : row + 2, column - 1 : column + 2], hollow):
            continue
        framed[row, column] = not shrinking
        surplus += -1 if shrinking else 1
        for near_row in range(max(row - 1, 1), min(row + 2, len(framed) - 1)):
            for near_column in range(max(column - 1, 1), min(column + 2, width + 1)):
                place = places[(near_row - 1) * width + near_column - 1]
                if place < turn and framed[near_row, near_column] == shrinking:
                    heapq.heappush(freed, place)


@compiled
def _may_flip(patch: np.ndarray, hollow: bool) -> bool:
    """Whether the centre's neighbours form one run or a whole ring, so that it links nothing."""
    ring = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
    changes = sides = 0
    for index in range(8):
        here, following = patch[ring[index]], patch[ring[(index + 1) % 8]]
        changes += here != following
        sides += here and index % 2 == 1
    enclosed = changes == 0 and sides == 4
    return (changes == 2 and sides > 0) or (enclosed and (hollow or not patch[1, 1]))


def _settle_remainder(
    density: np.ndarray, budget: float, score: np.ndarray, anchors: np.ndarray
) -> None:
    """On a small grid whole elements miss the budget, so one element takes the fraction."""
    remainder = budget - density.sum()
    if not VOLUME_TOLERANCE * budget / 2 < abs(remainder) <= 0.5:
        return
    material = density > 0
    if remainder > 0:
        rim = ndimage.binary_dilation(material) & ~material & (score > -np.inf)
        choice = np.where(rim, score, -np.inf)
    else:
        choice = np.where(material & ~anchors, -score, -np.inf)
    if choice.max() > -np.inf:
        density.flat[np.argmax(choice)] += remainder


def _faults(problem: Problem, density: np.ndarray, held: bool) -> list[str]:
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
