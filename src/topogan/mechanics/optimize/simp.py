"""SIMP: minimum compliance at a fixed volume, with coarse steps first and a crisp ending."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError, require_choice, require_count, require_flag
from topogan.mechanics.design import Design
from topogan.mechanics.geometry.resampling import halve_grid, resize, resize_start
from topogan.mechanics.optimize.continuation import Stage, crisp_stages, with_min_penalty
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine, Starts
from topogan.mechanics.optimize.levels import QUICK_SOLVES, check_levels, run_coarse_levels
from topogan.mechanics.optimize.lost_members import restore_members
from topogan.mechanics.optimize.member_size import with_member_size
from topogan.mechanics.optimize.optimality import uniform
from topogan.mechanics.optimize.watching import Callback, watching_engine
from topogan.mechanics.postprocess.cleanup import MEMBER_THRESHOLD, clean_up
from topogan.mechanics.postprocess.shortcomings import find_shortcomings
from topogan.mechanics.problem import Problem, checked_density, checked_length

# The SIMP that makes reference designs, and that the baselines run.
REFERENCE: dict[str, Any] = {
    "filter": "sensitivity",
    "radius": 2.0,
    "move": 0.2,
    "tolerance": 0.01,
    "steps": 100,
}
SMALL_GRID = 4096  # elements; halving such a grid would change the problem too much
Start = ArrayLike | Design | None


def optimize(
    problem: Problem,
    *,
    radius: float = 2.0,
    filter: str = "density",
    steps: int = 100,
    start: Start = None,
    move: float = 0.2,
    tolerance: float = 0.01,
    coarse_steps: int = 0,
    levels: int | str = 1,
    skip_void: bool = False,
    crisp: bool = False,
    member_size: float | None = None,
    callback: Callback | None = None,
) -> Design:
    """Run SIMP for `steps` steps, or until no element changes by `tolerance`.

    Compliance is minimised by optimality criteria. Any other objective, gravity or a build
    direction takes moving asymptotes, which always end black and white, and take no `filter` or
    `levels`.

    Args:
        problem: The problem.
        radius: The cone filter's radius, in elements.
        filter: "density" or "sensitivity".
        steps: The most steps to take.
        start: A warm start: a design, or a density of the problem's shape. The default is uniform.
        move: The move limit: the most that an element changes in a step.
        tolerance: The change under which SIMP has converged.
        coarse_steps: Steps to take first at half the resolution. They are not in the history.
        levels: Work from coarse grids to fine, on that many or on as many as pay ("auto"). The
            coarsest gets `coarse_steps`, by default 20 or 40, and the problem's own gets `steps`.
            This turns `skip_void` on.
        skip_void: Leave empty space out of the solves: faster, and within 0.01% in compliance.
        crisp: Spend the last steps, at most 40, on making the design black and white.
        member_size: The minimum length scale of a black-and-white design, in the problem's unit of
            length. It needs the density filter, and raises `radius` as far as it must.
        callback: Called as `callback(step, design)` after every step, counted from 1. A coarse
            step counts too, and its design is interpolated to the problem's grid.

    Returns:
        The design, with its history and warnings.
    """
    options = dict(locals())
    engine = watching_engine(problem, options.pop("callback"))
    return optimize_many([options.pop("problem")], engine, **options)[0]


def optimize_many(
    problems: Sequence[Problem], engine: Engine = ONE_BY_ONE, **options: Any
) -> list[Design]:
    """Run `optimize` on each problem, with its options and their defaults."""
    options = {**(optimize.__kwdefaults__ or {}), **options}
    if options.pop("callback") is not None:
        raise InputError("a batch takes no callback.\nWatch one problem at a time, by tg.optimize.")
    sized = options["member_size"] is not None
    if sized and options["filter"] == "sensitivity":
        raise InputError("member_size needs the density filter.\nLeave filter out.")
    if options["filter"] == "sensitivity" and any(problem.needs_mma for problem in problems):
        raise only_for_oc("filter", "Leave it out: they take the density filter.")
    designs = run_many(problems, engine, starts=[options.pop("start")] * len(problems), **options)
    how = {"crisp": options["crisp"] or sized, "quick": options["levels"] != 1}
    return [
        design.noting(warnings=(*find_shortcomings(design, **how), *design.warnings))
        for design in designs
    ]


def only_for_oc(option: str, remedy: str) -> InputError:
    """Return the error for an option that moving asymptotes have no use for."""
    return InputError(
        f"{option} is for plain compliance, and not for other objectives, gravity or a build "
        f"direction.\n{remedy}"
    )


def run_simp(problem: Problem, *, start: Start = None, **options: Any) -> Design:
    """Run `optimize` without the solve that looks for shortcomings."""
    return run_many([problem], starts=[start], **options)[0]


def run_many(
    problems: Sequence[Problem],
    engine: Engine = ONE_BY_ONE,
    *,
    steps: int,
    starts: Sequence[Start] | None = None,
    coarse_steps: int = 0,
    levels: int | str = 1,
    crisp: bool = False,
    member_size: float | None = None,
    **options: Any,
) -> list[Design]:
    """Run SIMP on each problem, stage by stage, so that `engine` can take them in batches."""
    require_count("steps", steps)
    require_count("coarse_steps", coarse_steps)
    require_flag("crisp", crisp)
    check_levels(levels)
    check_simp_options(**options)
    densities = list(map(_checked_start, problems, starts or repeat(None)))
    staged = {"steps": steps, "coarse_steps": coarse_steps, "levels": levels, "crisp": crisp}
    options = {**options, **staged, "member_size": member_size}
    designs: dict[int, Design] = {}
    for needs_mma in dict.fromkeys(problem.needs_mma for problem in problems):
        # By name, for moving asymptotes need torch, which this layer does not load.
        run = import_module("topogan.objectives.optimizer").run_mma if needs_mma else _run_oc
        group = [index for index, problem in enumerate(problems) if problem.needs_mma == needs_mma]
        found = run([problems[i] for i in group], engine, [densities[i] for i in group], **options)
        designs.update(zip(group, found, strict=True))
    return [designs[index] for index in range(len(problems))]


def _run_oc(
    problems: Sequence[Problem],
    engine: Engine,
    densities: list[np.ndarray | None],
    *,
    steps: int,
    coarse_steps: int,
    levels: int | str,
    crisp: bool,
    member_size: float | None,
    **options: Any,
) -> list[Design]:
    if member_size is not None:
        if levels != 1:
            raise InputError("member_size cannot use levels.\nUse coarse_steps in their place.")
        del options["filter"]
        size = checked_length("member_size", member_size)
        sized = with_member_size(problems, engine, densities, size, steps, coarse_steps, **options)
        return restore_members(sized, _quick_crisp(problems, engine), engine, size, steps, options)

    penalised = [with_min_penalty(problem, 3) if crisp else problem for problem in problems]
    if levels == 1:
        laid_out = _at_half_resolution(penalised, engine, densities, coarse_steps, options)
    else:
        given = (penalised, engine, densities, levels, coarse_steps, options["radius"])
        laid_out, options = dict(enumerate(run_coarse_levels(*given))), options | QUICK_SOLVES
    densities = [laid_out.get(index, density) for index, density in enumerate(densities)]

    wholes = enumerate(Stage(problem, steps, options) for problem in problems)
    plans = [
        crisp_stages(whole, laid_out=i in laid_out) if crisp else [whole] for i, whole in wholes
    ]
    histories: list[list[float]] = [[] for _ in problems]
    for stages in zip(*plans, strict=True):
        for index, (history, density) in enumerate(engine.advance(stages, densities)):
            histories[index] += history
            densities[index] = density

    def finish(index: int) -> Design:
        problem, density, faults = problems[index], densities[index], list[str]()
        density = uniform(problem) if density is None else problem.symmetric(density)
        if crisp:
            density, faults = clean_up(problem, density, faint=density > MEMBER_THRESHOLD)
        return Design(problem, density, history=tuple(histories[index]), warnings=tuple(faults))

    return engine.each(finish, range(len(problems)))


def _at_half_resolution(
    problems: Sequence[Problem], engine: Engine, starts: Starts, steps: int, options: dict[str, Any]
) -> dict[int, np.ndarray | None]:
    """A start for each problem that can be halved, by its index, from `steps` steps there."""
    halves = {
        i: half for i, problem in enumerate(problems) if steps and (half := halve_grid(problem))
    }
    if not halves:
        return {}
    starts = [resize_start(starts[index], half) for index, half in halves.items()]
    options = {**options, "radius": coarse_radius(options["radius"])}
    rough = run_many(list(halves.values()), engine, starts=starts, steps=steps, **options)
    return {i: refine(design.density, problems[i]) for i, design in zip(halves, rough, strict=True)}


def _quick_crisp(problems: Sequence[Problem], engine: Engine) -> list[Design]:
    """Crisp designs for the price of about ten solves, or of 30 on a small grid."""
    designs: dict[Problem, Design] = {}
    engine = replace(engine, on_step=None)  # these are only a yardstick
    for small, coarse_steps, steps in ((True, 0, 30), (False, 16, 6)):
        group = [problem for problem in problems if (problem.solid.size <= SMALL_GRID) == small]
        options = {**REFERENCE, "coarse_steps": coarse_steps, "steps": steps, "skip_void": True}
        designs.update(zip(group, run_many(group, engine, crisp=True, **options), strict=True))
    return [designs[problem] for problem in problems]


def refine(rough: np.ndarray, problem: Problem) -> np.ndarray:
    """Turn a density from another grid into a start for this problem."""
    return problem.with_regions(resize(rough, problem.shape))


def coarse_radius(radius: float) -> float:
    """Return the filter radius at half the resolution. Under 1.3, chequerboards get through."""
    return max(radius / 2, 1.3)


def check_simp_options(filter: str, radius: float, move: float, tolerance: float, **_: Any) -> None:
    """Raise an `InputError` unless these options of SIMP are valid."""
    require_choice("filter", filter, ("density", "sensitivity"))
    if isinstance(move, str) or not 0 < move <= 1:
        raise InputError(f"move is {move!r}.\nUse a number between 0 and 1, say 0.2.")
    if isinstance(tolerance, str) or not tolerance >= 0:
        raise InputError(f"tolerance is {tolerance!r}.\nUse a number, 0 or more, say 0.01.")
    if isinstance(radius, str) or not 0 < radius < np.inf:
        raise InputError(f"radius is {radius!r}.\nUse a positive number of elements, say 2.")


def _checked_start(problem: Problem, start: Start) -> np.ndarray | None:
    given = start.density if isinstance(start, Design) else start
    return None if given is None else checked_density(problem, given, "start")
