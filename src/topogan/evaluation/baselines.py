"""What a model has to beat: the nearest training design, early SIMP, and coarse SIMP."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from topogan.data.encodings import uniform_plate
from topogan.data.store import Dataset
from topogan.mechanics.geometry.resampling import halved, resized
from topogan.mechanics.geometry.symmetry import canonical_pose
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.optimize.random_starts import random_start
from topogan.mechanics.optimize.simp import coarse_radius, refined
from topogan.mechanics.problem import Problem
from topogan.parallel import map_in_order

EQUAL_TIME = "at the model's time"
PLAIN_STEPS = (2, 3, 5, 7, 10, 15, 20, 30)
COARSE_STEPS = ((5, 0), (10, 0), (20, 0), (15, 3), (20, 5), (30, 8))  # coarse, then fine
RANDOM_STEPS = 20  # coarse ones, from each random start
NEIGHBOURS = 5000  # the most training designs that are searched
_THUMBNAILS = {2: (16, 16), 3: (8, 8, 8)}


class Attempt(NamedTuple):
    density: np.ndarray
    seconds: float


class NearestDesign:
    """Copies the training design whose plate is strained most alike, in canonical pose."""

    def __init__(self, training: Dataset) -> None:
        self.training = training[:NEIGHBOURS]
        problems = (sample.problem for sample in self.training)
        self._thumbnails = np.array(list(map_in_order(_thumbnail, problems)))

    def __call__(self, problem: Problem) -> Attempt:
        began = time.perf_counter()
        distances = ((self._thumbnails - _thumbnail(problem)) ** 2).sum(axis=1)
        samples = (self.training[int(index)] for index in np.argsort(distances, kind="stable"))
        density = np.full(problem.shape, problem.volume_fraction)
        for sample in samples:
            if sample.density is not None:
                posed = canonical_pose(sample.problem).turn(sample.density)
                density = resized(canonical_pose(problem).turn_back(posed), problem.shape)
                break
        return Attempt(problem.with_regions(density), time.perf_counter() - began)


def _thumbnail(problem: Problem) -> np.ndarray:
    """Each place's rank in strain energy, measured against the budget."""
    posed = canonical_pose(problem).turn_problem(problem)
    energy = resized(uniform_plate(posed).fields["energy"], _THUMBNAILS[posed.dimensions]).ravel()
    rank = np.argsort(np.argsort(energy)) / energy.size
    return np.tanh(4 * (rank - 1 + problem.volume_fraction)).astype(np.float32)


class _Course:
    """One run of SIMP on a batch, advanced only as far as it is asked about.

    Each problem is charged an equal share of the time.
    """

    def __init__(self, progress: Iterator[list[np.ndarray]], seconds: float = 0) -> None:
        self._progress, self._seconds = progress, seconds
        self._steps: list[list[Attempt]] = []

    def after(self, steps: int) -> list[Attempt]:
        while len(self._steps) < steps and self._advance():
            pass
        return self._steps[min(steps, len(self._steps)) - 1]

    def given(self, seconds: float, most: int) -> list[Attempt]:
        """The first step that ends at or after that time, which errs in SIMP's favour."""
        steps = map(self.after, range(1, most + 1))
        return next((step for step in steps if step[0].seconds >= seconds), None) or self.after(
            most
        )

    def _advance(self) -> bool:
        began = time.perf_counter()
        if densities := next(self._progress, None):
            self._seconds += (time.perf_counter() - began) / len(densities)
            self._steps.append([Attempt(density, self._seconds) for density in densities])
        return densities is not None


def simp_attempts(
    problem: Problem, seconds: float, simp: Mapping[str, Any]
) -> dict[str, dict[str, Attempt]]:
    """Both kinds of SIMP, as `{kind: {effort: attempt}}`, after set steps and at `seconds`."""
    attempts: dict[str, dict[str, Attempt]] = defaultdict(dict)
    for kind, effort, (attempt,) in simp_baselines([problem], seconds, simp, ONE_BY_ONE):
        attempts[kind][effort] = attempt
    return attempts


def simp_baselines(
    problems: Sequence[Problem], seconds: float, simp: Mapping[str, Any], engine: Engine
) -> Iterator[tuple[str, str, list[Attempt]]]:
    """The kind, the effort and the attempts of each SIMP, on one of the engine's batches.

    `seconds` is the model's time for a problem, or NaN if that is not known.
    """
    options = _step_options(simp)
    count, plates = len(problems), [None] * len(problems)
    plain = _Course(engine.iterate(problems, plates, **options))
    if not np.isnan(seconds):
        yield "SIMP", EQUAL_TIME, plain.given(seconds, simp["steps"])
    for steps in PLAIN_STEPS:
        yield "SIMP", f"{steps} steps", plain.after(steps)

    began = time.perf_counter()
    small = [halved(problem) or problem for problem in problems]
    coarse_options = {**options, "radius": coarse_radius(options["radius"])}
    progress = engine.iterate(small, plates, **coarse_options)
    coarse = _Course(progress, (time.perf_counter() - began) / count)

    def finished(rough: list[Attempt], steps: int) -> list[Attempt]:
        began = time.perf_counter()
        starts = [refined(own.density, p) for own, p in zip(rough, problems, strict=True)]
        spent = rough[0].seconds + (time.perf_counter() - began) / count
        fine = _Course(engine.iterate(problems, starts, **options), spent)
        return fine.after(steps) if steps else [Attempt(start, spent) for start in starts]

    if not np.isnan(seconds):
        yield "coarse SIMP", EQUAL_TIME, finished(coarse.given(seconds, simp["steps"]), 0)
    for first, then in COARSE_STEPS:
        yield "coarse SIMP", f"{first} + {then} steps", finished(coarse.after(first), then)


def simp_from_random_starts(
    problem: Problem,
    count: int,
    rng: np.random.Generator,
    seconds: float,
    simp: Mapping[str, Any],
    engine: Engine,
) -> dict[str, list[Attempt]]:
    """That many runs of coarse SIMP, by effort: after set steps, and at `seconds` for each run."""
    options = {**_step_options(simp), "radius": coarse_radius(simp["radius"])}
    began = time.perf_counter()
    small = halved(problem) or problem
    starts = [random_start(small, rng) for _ in range(count)]
    spent = (time.perf_counter() - began) / count
    batches = (starts[at : at + engine.batch_size] for at in range(0, count, engine.batch_size))
    courses = [_Course(engine.iterate([small] * len(b), b, **options), spent) for b in batches]

    def finished(rough: Attempt) -> Attempt:
        began = time.perf_counter()
        density = refined(rough.density, problem)
        return Attempt(density, rough.seconds + time.perf_counter() - began)

    efforts = {
        f"{RANDOM_STEPS} steps": [course.after(RANDOM_STEPS) for course in courses],
        EQUAL_TIME: [course.given(seconds, simp["steps"]) for course in courses],
    }
    return {effort: list(map(finished, chain(*runs))) for effort, runs in efforts.items()}


def _step_options(simp: Mapping[str, Any]) -> dict[str, Any]:
    return {key: simp[key] for key in ("filter", "radius", "move", "tolerance")}
