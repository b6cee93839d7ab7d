"""From a generator's logits to the design that a user gets: cleaned up, polished and checked."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from topogan.inference.checking import checked
from topogan.inference.training_range import SLACK, novelties
from topogan.mechanics.design import Check, Design
from topogan.mechanics.geometry.mirroring import symmetric
from topogan.mechanics.geometry.resampling import resize
from topogan.mechanics.geometry.symmetry import Pose
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.optimize.simp import run_many
from topogan.mechanics.postprocess.cleanup import MEMBER_THRESHOLD, VOLUME_TOLERANCE, clean_up
from topogan.mechanics.postprocess.pieces import loose_pieces
from topogan.mechanics.postprocess.rounding import round_design
from topogan.mechanics.postprocess.shortcomings import missed_aims, problem_warnings
from topogan.mechanics.problem import Problem
from topogan.objectives.outcome import ceiling_of

GREYING = 0.4  # the uniform plate's share in the start of a polish, so that new members can grow


class Drawn(NamedTuple):
    """A generator's logits for one problem, and the compliances of any solves that it reports."""

    logits: np.ndarray
    history: tuple[float, ...]

    def turned_back(self, pose: Pose, shape: tuple[int, ...]) -> "Drawn":
        return self._replace(logits=enlarged(pose.turn_back(self.logits), shape))

    def cleaned(self, problem: Problem) -> Design:
        return cleaned(problem, self.logits).noting(history=self.history)


class Choice(NamedTuple):
    """The better of a drawn design and its polish."""

    design: Design
    as_drawn: bool


def enlarged(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Logits on the problem's own grid.

    A solid's walls are often drawn one element thin, and between logits far below zero they would
    vanish. So there it is the densities that are interpolated.
    """
    if len(shape) == 2 or logits.shape == shape:
        return resize(logits, shape)
    return _as_densities(partial(resize, shape=shape), logits)


def _as_densities(average: Callable[[np.ndarray], np.ndarray], logits: np.ndarray) -> np.ndarray:
    solid, void = (average(expit(side * logits.clip(-200, 200))) for side in (1, -1))
    return np.log(solid / void)


def cleaned(problem: Problem, logits: np.ndarray) -> Design:
    if problem.mirror:  # a mean of logits would lose each member that only one side has
        logits = _as_densities(partial(symmetric, mirror=problem.mirror), logits)
    raw = problem.with_regions(expit(logits))
    if problem.needs_mma:
        ceiling = ceiling_of(problem)
        design = Design(problem, round_design(problem, raw, ceiling), raw=raw)
        return design.noting(warnings=(*problem_warnings(problem), *missed_aims(design, ceiling)))
    density, faults = clean_up(problem, logits, faint=raw > MEMBER_THRESHOLD)
    return Design(problem, density, raw=raw, warnings=(*problem_warnings(problem), *faults))


def solved(designs: Sequence[Design], engine: Engine) -> list[Design]:
    found = engine.compliances([d.problem for d in designs], [d.density for d in designs])
    return [design.noting(compliance=value) for design, value in zip(designs, found, strict=True)]


def polish_designs(
    drawn: Sequence[Design], steps: int, details: Mapping[str, Any], engine: Engine
) -> list[Choice]:
    """Polish each design for that many steps, as the model's `details` say, and keep the better."""
    if not steps:
        return [Choice(design, True) for design in drawn]
    problems = [design.problem for design in drawn]
    starts = list(map(_polish_start, drawn))
    options = {"steps": steps, "crisp": True, "tolerance": 0, **details["polish"]}
    polished = solved(run_many(problems, engine, starts=starts, **options), engine)
    return [_better(*pair) for pair in zip(drawn, polished, strict=True)]


def _polish_start(design: Design) -> np.ndarray:
    greying = 0 if design.problem.needs_mma else GREYING  # MMA's projection greys by itself
    return (1 - greying) * np.asarray(design.raw) + greying * design.problem.volume_fraction


def with_warnings(choice: Choice, details: Mapping[str, Any], check: Check | None = None) -> Design:
    """Add the check and the loose pieces, and for a design as drawn what is new to the model."""
    design, slack = choice.design, 1 if check else SLACK
    loose = loose_pieces(design.problem, design.density)
    design = design.noting(warnings=(*design.warnings, *loose))
    unfamiliar = novelties(design.problem, details["trained_on"], slack) if choice.as_drawn else []
    if check:
        return checked(design, check, unfamiliar)
    return design.noting(warnings=(*unfamiliar, *design.warnings))


def _better(drawn: Design, polished: Design) -> Choice:
    if not _improves(polished, drawn):
        return Choice(drawn.noting(history=polished.history), True)
    warnings = (*problem_warnings(drawn.problem), *polished.warnings)
    return Choice(polished.noting(raw=drawn.raw, warnings=warnings, fallback=drawn.fallback), False)


def _improves(new: Design, old: Design) -> bool:
    """As good, for compliance by both measures, and not by going further over the budget."""
    if old.problem.needs_mma:
        allowed = max(old.density.mean(), ceiling_of(old.problem))
        return new.density.mean() <= allowed and new.rank <= old.rank
    allowed = max(old.density.mean(), old.problem.volume_fraction * (1 + VOLUME_TOLERANCE))
    return (
        new.density.mean() <= allowed
        and new.compliance <= old.compliance
        and new.delivered_compliance <= old.delivered_compliance
    )
