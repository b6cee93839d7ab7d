"""How many good and distinct designs a designer offers for one problem."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from topogan.errors import InputError
from topogan.evaluation.scoring import nan_as_failure, score_design
from topogan.mechanics.postprocess.connectivity import overlap
from topogan.mechanics.problem import Problem, checked_density

DRAWS = 8
GOOD_ERROR = 0.1  # a good design's compliance error is under this
IDLE_ENERGY = 0.02  # times the median strain energy of the design's solid elements
IDLE_SHARE = 0.02  # of the solid elements; a good design has less
SAME = 0.8  # the intersection over union from which two designs count as one

# EngiOpt's defaults. MMD and DPP are comparable only at one bandwidth and one number of designs.
SIGMA, COMPARED = 10.0, 50


def variety(
    problem: Problem, densities: Iterable[ArrayLike], best_compliance: float
) -> dict[str, Any]:
    """Judge several draws for one problem, with one solve each.

    `best_compliance` is the judged compliance of the problem's reference. The result has:

    - `distinct`: how many draws are good and distinct, and `kept`, which, stiffest first;
    - `idle`: the share of the draws that have 2% of idle material or more;
    - `errors` and `idle_shares`: one for each draw, in the order given;
    - `dpp`: of the draws in black and white, so that greyness does not pass for variety.
    """
    checked = [checked_density(problem, density) for density in densities]
    if not checked:
        raise InputError("there are no designs to judge.\nGive one density for each draw.")
    if not best_compliance > 0:
        raise InputError(
            f"best_compliance is {best_compliance!r}.\nGive the reference's, which is positive."
        )
    scores = [score_design(problem, density, best_compliance) for density in checked]
    materials, energies, errors = map(np.array, zip(*scores, strict=True))
    return variety_of_solved(materials, energies, errors, problem.solid)


def variety_of_solved(
    materials: np.ndarray, energies: np.ndarray, errors: np.ndarray, forced: np.ndarray
) -> dict[str, Any]:
    """`variety` of draws that are black and white and solved; their first axis is the draw."""
    errors = nan_as_failure(errors)
    shares = np.array([idle_share(*own, forced) for own in zip(materials, energies, strict=True)])
    good = (errors < GOOD_ERROR) & (shares < IDLE_SHARE)
    kept: list[int] = []
    for at in np.argsort(errors, kind="stable").tolist():
        if good[at] and all(overlap(materials[at], materials[other]) < SAME for other in kept):
            kept.append(at)
    return {
        "distinct": len(kept),
        "kept": kept,
        "idle": float(np.mean(shares >= IDLE_SHARE)),
        "errors": errors.tolist(),
        "idle_shares": shares.tolist(),
        "dpp": dpp(materials),
    }


def idle_share(material: np.ndarray, energy: np.ndarray, forced: np.ndarray) -> float:
    """The share of the material that carries next to nothing. What is `forced` solid never does."""
    working = (energy >= IDLE_ENERGY * np.median(energy[material])) | forced  # not if energy is NaN
    return float(np.mean(~working[material]))


def mmd(x: ArrayLike, y: ArrayLike, sigma: float = SIGMA) -> float:
    """The squared maximum mean discrepancy between two sets of designs: 0 if they are the same.

    It is the biased estimate, in which each design is also paired with itself.
    """
    x, y = _flat(x), _flat(y)
    if x.shape[1] != y.shape[1]:
        raise InputError("the two sets of designs differ in grid.\nCompare designs of one grid.")
    within = _kernel(x, x, sigma).mean() + _kernel(y, y, sigma).mean()
    return float(within - 2 * _kernel(x, y, sigma).mean())


def dpp(x: ArrayLike, sigma: float = SIGMA) -> float:
    """The determinant of the designs' similarities: near 0 if two are alike, 1 if none are."""
    x = _flat(x)
    return float(np.linalg.det(_kernel(x, x, sigma) + 1e-6 * np.eye(len(x))))


def set_measures(
    designs: Sequence[np.ndarray], references: Sequence[np.ndarray]
) -> dict[str, float]:
    """`mmd` and `dpp` of one design for each of the first 50 problems; none on several grids."""
    designs, references = designs[:COMPARED], references[:COMPARED]
    if len({design.shape for design in designs}) != 1:
        return {}
    return {"mmd": mmd(np.array(designs), np.array(references)), "dpp": dpp(np.array(designs))}


def _flat(designs: Any) -> np.ndarray:
    if len({np.shape(design) for design in designs}) != 1:
        raise InputError("there are no designs, or they differ in grid.\nGive some of one grid.")
    return np.asarray(designs, dtype=float).reshape(len(designs), -1)


def _kernel(x: np.ndarray, y: np.ndarray, sigma: float) -> np.ndarray:
    if not sigma > 0:
        raise InputError(f"sigma is {sigma!r}.\nUse a positive bandwidth, say 10.")
    return np.exp(-0.5 * cdist(x, y, "sqeuclidean") / sigma**2)
