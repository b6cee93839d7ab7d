"""Several designs for one problem."""

from collections.abc import Sequence

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.design import Design
from topogan.mechanics.display import as_png
from topogan.mechanics.postprocess.connectivity import overlap
from topogan.mechanics.problem import Problem

ALIKE = 0.9  # the intersection over union from which two designs look like one


class Samples(list[Design]):
    """A list of designs for one problem, which Jupyter shows as one picture."""

    _repr_png_ = as_png


def seeds_of(seed: int, n: int) -> list[int]:
    """A seed for each draw: consecutive, so that they take a generator's styles in turn.

    They begin far apart, or neighbouring seeds would share most designs.
    """
    first = int(np.random.SeedSequence(int(seed)).generate_state(1)[0])
    return list(range(first, first + n))


def ranked(designs: Sequence[Design]) -> Samples:
    """Stiffest first, and with a warning if they offer no choice."""
    designs = sorted(designs, key=lambda design: design.rank)
    problem = designs[0].problem
    if (
        len(designs) == 1
        or (least := _least_overlap(problem, [d.density for d in designs])) < ALIKE
    ):
        return Samples(designs)
    polished = bool(designs[0].history)
    if polished and _least_overlap(problem, [np.asarray(d.raw) for d in designs]) < ALIKE:
        remedy = "They were drawn further apart, so polish less."
    else:
        remedy = (
            "The model's noise changes little here. If that is so for every problem, train it "
            "with smooth noise (generator.noise_grid) and the loss term parting."
        )
    warning = (
        f"The {len(designs)} designs are alike: each overlaps the stiffest by "
        f"{int(100 * least)}% or more. {remedy}"
    )
    return Samples(design.noting(warnings=(*design.warnings, warning)) for design in designs)


def cannot_vary(name: str, problem: Problem, n: int) -> InputError:
    remedy = "Train one on such problems, with generator.noise or model=flow."
    if varied_serves(problem):
        remedy = (
            'Use model=varied, in Python tg.load_predictor("varied"), '
            "or train one with generator.noise or model=flow."
        )
    return InputError(
        f"{name} cannot vary: it has no noise, so its {n} designs would be the same.\n{remedy}"
    )


def varied_serves(problem: Problem) -> bool:
    """Whether the shipped varied model was trained on this kind of problem."""
    return problem.dimensions == 2 and problem.physics.kind == "elasticity"


def _least_overlap(problem: Problem, densities: Sequence[np.ndarray]) -> float:
    """Of the first with each other, leaving out the solid regions that all must share."""
    first, *others = ((density >= 0.5) & ~problem.solid for density in densities)
    return min(overlap(first, other) for other in others)
