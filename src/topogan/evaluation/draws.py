"""Several designs for each problem, from a model and from SIMP's random starts, put to the rule."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from tqdm.auto import tqdm

from topogan.data.store import Dataset
from topogan.errors import InputError
from topogan.evaluation.baselines import Attempt, simp_from_random_starts
from topogan.evaluation.variety import DRAWS, variety
from topogan.evaluation.variety_section import SHOWN, VarietySection
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.problem import Problem

# Draws cost up to 24 solves and 8 runs of SIMP a problem, so by default only the first problems
# get them: those with this many elements together, which are 256 of 32 × 32.
MOST_ELEMENTS, FEWEST_PROBLEMS = 2**18, 4


class Sampler(Protocol):
    def sample(self, problem: Problem, n: int, *, seed: int) -> Sequence[Design]: ...


def varies(designer: Any) -> bool:
    return hasattr(designer, "sample") and bool(getattr(designer, "varies", False))


def affordable(judged: Dataset) -> int:
    """How many of the first problems get draws, unless the caller says."""
    totals = judged.shapes.prod(axis=1).cumsum()
    return max(int((totals <= MOST_ELEMENTS).sum()), FEWEST_PROBLEMS)


def judge_draws(
    sampler: Sampler,
    judged: Dataset,
    best: Sequence[float],
    simp: Mapping[str, Any] | None,
    engine: Engine,
) -> VarietySection:
    """`best` are the references' judged compliances. With `simp`, its settings, SIMP draws too."""
    section, warm = VarietySection(), set()
    for index in tqdm(range(len(judged)), "Drawing", unit=" problems", disable=None, leave=False):
        problem, row = judged[index].problem, int(judged.rows[index])
        # Untimed, as the first batch of single designs is.
        if (novelty := engine.batch_size > 1 and problem.shape) not in warm:
            dict(_draws(sampler, problem, row, simp, engine))
            warm.add(novelty)
        for name, attempts in _draws(sampler, problem, row, simp, engine):
            densities = [attempt.density for attempt in attempts]
            outcome = variety(problem, densities, best[index])
            outcome["seconds"] = sum(attempt.seconds for attempt in attempts)
            section.outcomes.setdefault(name, []).append(outcome)
            if name == "model" and index < SHOWN[problem.dimensions]:
                section.shown.append((problem, densities))
    return section


def _draws(
    sampler: Sampler, problem: Problem, row: int, simp: Mapping[str, Any] | None, engine: Engine
) -> Iterator[tuple[str, list[Attempt]]]:
    # Each problem has its own seeds, or the mean would rest on one lucky or unlucky set of noise.
    began = time.perf_counter()
    designs = list(sampler.sample(problem, DRAWS, seed=DRAWS * row))
    seconds = (time.perf_counter() - began) / DRAWS
    if len(designs) != DRAWS or not all(isinstance(design, Design) for design in designs):
        raise InputError(
            f"the designer's sample did not return {DRAWS} Designs.\n"
            "Return a list of n of tg.Design(problem, density)."
        )
    yield "model", [Attempt(design.density, seconds) for design in designs]
    if simp is not None:
        rng = np.random.default_rng(row)
        runs = simp_from_random_starts(problem, DRAWS, rng, seconds, simp, engine)
        yield from ((f"coarse SIMP, {effort}", attempts) for effort, attempts in runs.items())
