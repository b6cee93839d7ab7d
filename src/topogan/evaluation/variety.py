"""Diversity metrics: the count of good, distinct designs for a problem, and MMD and DPP."""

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
IDLE_ENERGY = 0.02  # an element is idle below this share of the median strain energy
IDLE_SHARE = 0.02  # a good design has a smaller share of idle elements than this
SAME_IOU = 0.8  # from this intersection over union, two designs count as one

# EngiOpt's defaults. MMD and DPP are comparable only at one bandwidth and one number of designs.
SIGMA, COMPARED = 10.0, 50


def variety(
    problem: Problem, densities: Iterable[ArrayLike], best_compliance: float
) -> dict[str, Any]:
    """Measure the variety of several draws for one problem, with one solve each.

    `best_compliance` is the judged compliance of the problem's reference. The result has:

    - `kept`: the indices of the good and distinct draws, stiffest first; `distinct`: their number;
    - `idle`: the share of the draws that have 2% of idle material or more;
    - `errors` and `idle_shares`: one for each draw, in the order given;
    - `dpp`: of the thresholded draws, so that greyness does not count as variety.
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
    """Measure the `variety` of draws that are already thresholded and solved.

    `materials` and `energies` are `(draws, *grid)`, `errors` is `(draws,)`, and `forced` is the
    mask of the passive solid region.
    """
    errors = nan_as_failure(errors)
    shares = np.array([idle_share(*draw, forced) for draw in zip(materials, energies, strict=True)])
    good = (errors < GOOD_ERROR) & (shares < IDLE_SHARE)
    kept: list[int] = []
    for draw in np.argsort(errors, kind="stable").tolist():
        if good[draw] and all(overlap(materials[draw], materials[k]) < SAME_IOU for k in kept):
            kept.append(draw)
    return {
        "distinct": len(kept),
        "kept": kept,
        "idle": float(np.mean(shares >= IDLE_SHARE)),
        "errors": errors.tolist(),
        "idle_shares": shares.tolist(),
        "dpp": dpp(materials),
    }


def idle_share(material: np.ndarray, energy: np.ndarray, forced: np.ndarray) -> float:
    """The share of the material that carries almost no load. Passive solid is never idle."""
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
    """DPP diversity, the kernel's determinant: near 0 if two designs are alike, 1 if none are."""
    x = _flat(x)
    return float(np.linalg.det(_kernel(x, x, sigma) + 1e-6 * np.eye(len(x))))


def set_measures(
    designs: Sequence[np.ndarray], references: Sequence[np.ndarray]
) -> dict[str, float]:
    """The `mmd` and `dpp` of the first 50 problems' designs, or nothing if their grids differ."""
    if len({design.shape for design in designs[:COMPARED]}) != 1:
        return {}
    stacked = np.array(designs[:COMPARED])
    return {"mmd": mmd(stacked, np.array(references[:COMPARED])), "dpp": dpp(stacked)}


def _flat(designs: Any) -> np.ndarray:
    if len({np.shape(design) for design in designs}) != 1:
        raise InputError("there are no designs, or they differ in grid.\nGive some of one grid.")
    return np.asarray(designs, dtype=float).reshape(len(designs), -1)


def _kernel(x: np.ndarray, y: np.ndarray, sigma: float) -> np.ndarray:
    if not sigma > 0:
        raise InputError(f"sigma is {sigma!r}.\nUse a positive bandwidth, say 10.")
    return np.exp(-0.5 * cdist(x, y, "sqeuclidean") / sigma**2)
