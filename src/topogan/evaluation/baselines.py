"""Baselines for a model: the nearest training design, and SIMP cut short or on coarser grids."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from topogan.data.encodings import uniform_plate
from topogan.data.store import Dataset
from topogan.mechanics.geometry.resampling import halve_grid, resize
from topogan.mechanics.geometry.symmetry import canonical_pose
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.optimize.random_starts import random_start
from topogan.mechanics.optimize.simp import REFERENCE, coarse_radius, refine, run_many
from topogan.mechanics.problem import Problem
from topogan.parallel import map_in_order

EQUAL_TIME = "at the model's time"
PLAIN_STEPS = (2, 3, 5, 7, 10, 15, 20, 30)
COARSE_STEPS = ((5, 0), (10, 0), (20, 0), (15, 3), (20, 5), (30, 8))  # coarse, then fine
LEVELS_STEPS = (1, 2, 4, 10)  # on the problem's own grid, after the coarser ones
MMA_STEPS = (1, 2, 5, 10, 20, 40)
RANDOM_STEPS = 20  # coarse steps from each random start
NEIGHBOURS = 5000  # the most training designs that are searched
_THUMBNAIL_SHAPES = {2: (16, 16), 3: (8, 8, 8)}


class Attempt(NamedTuple):
    """A design's density, and the time it took to make."""

    density: np.ndarray
    seconds: float


class NearestDesign:
    """Nearest-neighbour baseline: copies the design of the most similar training problem.

    Problems are compared in canonical pose, by the strain energy of their solid plates.
    """

    def __init__(self, training: Dataset) -> None:
        self.training = training[:NEIGHBOURS]
        problems = (sample.problem for sample in self.training)
        self._thumbnails = np.array(list(map_in_order(_thumbnail, problems)))

    def __call__(self, problem: Problem) -> Attempt:
        began = time.perf_counter()
        distances = ((self._thumbnails - _thumbnail(problem)) ** 2).sum(axis=1)
        density = np.full(problem.shape, problem.volume_fraction)
        for index in np.argsort(distances, kind="stable").tolist():
            if (sample := self.training[index]).density is not None:
                posed = canonical_pose(sample.problem).turn(sample.density)
                density = resize(canonical_pose(problem).turn_back(posed), problem.shape)
                break
        return Attempt(problem.with_regions(density), time.perf_counter() - began)


def _thumbnail(problem: Problem) -> np.ndarray:
    """A small soft mask of the most strained elements that the volume fraction allows."""
    posed = canonical_pose(problem).turn_problem(problem)
    energy = resize(uniform_plate(posed).fields["energy"], _THUMBNAIL_SHAPES[posed.dimensions])
    rank = np.argsort(np.argsort(energy, axis=None)) / energy.size
    return np.tanh(4 * (rank - 1 + problem.volume_fraction)).astype(np.float32)


class _SimpRun:
    """A timed run of SIMP on one batch. It takes steps on demand, and keeps every one.

    `seconds` is the time already spent on each problem. The problems share each step's time.
    """

    def __init__(self, progress: Iterator[list[np.ndarray]], seconds: float = 0) -> None:
        self._progress, self._seconds = progress, seconds
        self._history: list[list[Attempt]] = []

    def after(self, steps: int) -> list[Attempt]:
        """The designs after that many steps, or the last ones if SIMP converged sooner."""
        began = time.perf_counter()
        while len(self._history) < steps and (densities := next(self._progress, None)):
            self._seconds += (time.perf_counter() - began) / len(densities)
            self._history.append([Attempt(density, self._seconds) for density in densities])
            began = time.perf_counter()
        return self._history[min(steps, len(self._history)) - 1]

    def at_time(self, seconds: float, max_steps: int) -> list[Attempt]:
        """The first step that ends at or after `seconds`, which errs in SIMP's favour."""
        late = (steps for steps in range(1, max_steps) if self.after(steps)[0].seconds >= seconds)
        return self.after(next(late, max_steps))


def simp_baselines(
    problems: Sequence[Problem], seconds: float, simp: Mapping[str, Any], engine: Engine
) -> Iterator[tuple[str, str, list[Attempt]]]:
    """Run each SIMP baseline on one batch, and yield its kind, its effort and its designs.

    `seconds` is the model's time for one problem, or NaN if unknown. `simp` holds SIMP's settings.
    """
    options, uniform_starts = _step_options(simp), [None] * len(problems)
    plain = _SimpRun(engine.iterate(problems, uniform_starts, **options))
    if not np.isnan(seconds):
        yield "SIMP", EQUAL_TIME, plain.at_time(seconds, simp["steps"])
    for steps in PLAIN_STEPS:
        yield "SIMP", f"{steps} steps", plain.after(steps)

    began = time.perf_counter()
    small = [halve_grid(problem) or problem for problem in problems]
    progress = engine.iterate(small, uniform_starts, **_step_options(simp, coarse=True))
    coarse = _SimpRun(progress, (time.perf_counter() - began) / len(problems))
    if not np.isnan(seconds):
        yield "coarse SIMP", EQUAL_TIME, _upsample(coarse.at_time(seconds, simp["steps"]), problems)
    for coarse_steps, fine_steps in COARSE_STEPS:
        attempts = _upsample(coarse.after(coarse_steps), problems)
        if fine_steps:
            progress = engine.iterate(problems, [start.density for start in attempts], **options)
            attempts = _SimpRun(progress, attempts[0].seconds).after(fine_steps)
        yield "coarse SIMP", f"{coarse_steps} + {fine_steps} steps", attempts

    options = {**REFERENCE, "crisp": True, "levels": "auto"}
    yield from _whole_runs("coarse-to-fine SIMP", problems, LEVELS_STEPS, seconds, options, engine)


def mma_baselines(
    problems: Sequence[Problem], seconds: float, simp: Mapping[str, Any], engine: Engine
) -> Iterator[tuple[str, str, list[Attempt]]]:
    """`simp_baselines` for any objective: the optimiser, with its continuation in a few steps."""
    options = {key: value for key, value in simp.items() if key != "start"} | {
        "crisp": True,
        "coarse_steps": 0,
    }
    return _whole_runs("MMA", problems, MMA_STEPS, seconds, options, engine)


def _whole_runs(
    kind: str,
    problems: Sequence[Problem],
    efforts: Sequence[int],
    seconds: float,
    options: Mapping[str, Any],
    engine: Engine,
) -> Iterator[tuple[str, str, list[Attempt]]]:
    """Run the optimiser anew for each number of steps."""
    runs = {}
    for steps in efforts:
        began = time.perf_counter()
        designs = run_many(problems, engine, **{**options, "steps": steps})
        taken = (time.perf_counter() - began) / len(problems)
        runs[steps] = [Attempt(design.density, taken) for design in designs]
    if not np.isnan(seconds):  # the first that takes as long, which errs in the optimiser's favour
        late = (run for run in runs.values() if run[0].seconds >= seconds)
        yield kind, EQUAL_TIME, next(late, runs[efforts[-1]])
    for steps, attempts in runs.items():
        yield kind, f"{steps} step{'s' * (steps > 1)}", attempts


def simp_from_random_starts(
    problem: Problem,
    count: int,
    rng: np.random.Generator,
    seconds: float,
    simp: Mapping[str, Any],
    engine: Engine,
) -> dict[str, list[Attempt]]:
    """Run coarse SIMP from `count` random starts.

    Returns the designs by effort: after `RANDOM_STEPS` steps, and after `seconds` for each run.
    """
    began = time.perf_counter()
    small = halve_grid(problem) or problem
    starts = [random_start(small, rng) for _ in range(count)]
    setup = (time.perf_counter() - began) / count
    fixed_steps, equal_time = [], []
    for first in range(0, count, engine.batch_size):
        batch = starts[first : first + engine.batch_size]
        progress = engine.iterate([small] * len(batch), batch, **_step_options(simp, coarse=True))
        run = _SimpRun(progress, setup)
        fixed_steps += _upsample(run.after(RANDOM_STEPS), [problem] * len(batch))
        equal_time += _upsample(run.at_time(seconds, simp["steps"]), [problem] * len(batch))
    return {f"{RANDOM_STEPS} steps": fixed_steps, EQUAL_TIME: equal_time}


def _upsample(coarse: Sequence[Attempt], problems: Sequence[Problem]) -> list[Attempt]:
    """Move one batch's coarse designs onto the problems' grid, and add the time that takes."""
    began = time.perf_counter()
    densities = list(map(refine, (attempt.density for attempt in coarse), problems))
    seconds = coarse[0].seconds + (time.perf_counter() - began) / len(problems)
    return [Attempt(density, seconds) for density in densities]


def _step_options(simp: Mapping[str, Any], *, coarse: bool = False) -> dict[str, Any]:
    radius = coarse_radius(simp["radius"]) if coarse else simp["radius"]
    return {key: simp[key] for key in ("filter", "move", "tolerance")} | {"radius": radius}
