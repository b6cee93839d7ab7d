"""SIMP from coarse grids to fine: the steps that come before those on the problem's own grid."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.geometry.pyramid import pyramid
from topogan.mechanics.geometry.resampling import resize, resize_start
from topogan.mechanics.optimize.continuation import Stage
from topogan.mechanics.optimize.engine import Engine, Starts
from topogan.mechanics.problem import Problem

LAYOUT_STEPS, LEVEL_STEPS = 20, 8  # on the coarsest grid, and on each one after it
GREY = 0.15  # a layout is grey if ρ(1 − ρ) sums to more than this share of its material
LEAST_RADIUS = 1.2  # a narrower filter lets chequerboards through
# A step needs only a rough sensitivity, so its solve leaves the void out, and in 3D stops early.
QUICK_SOLVES: dict[str, Any] = {"skip_void": True, "accuracy": 0.05}
_OPTIONS = {"filter": "sensitivity", "move": 0.4, "tolerance": 0.01, **QUICK_SOLVES}


def lay_out(
    problems: Sequence[Problem],
    engine: Engine,
    steps: int,
    *,
    again: bool,
    starts: Starts | None = None,
    radii: Sequence[float] | None = None,
) -> list[np.ndarray]:
    """Find each problem's layout on the grid that it has, by `steps` steps of SIMP.

    With `again`, a layout that is still grey gets as many once more: its thin members form late.
    """
    stages = list(map(_stage, problems, repeat(steps), radii or repeat(LEAST_RADIUS)))
    layouts = _advance(dict(enumerate(stages)), engine, starts or [None] * len(stages))
    grey = [i for i, x in enumerate(layouts) if again and (x * (1 - x)).sum() > GREY * x.sum()]
    return _advance({index: stages[index] for index in grey}, engine, layouts)


def run_coarse_levels(
    problems: Sequence[Problem],
    engine: Engine,
    starts: Starts,
    levels: int | str,
    layout_steps: int,
    radius: float,
) -> list[np.ndarray]:
    """Return a start on each problem's own grid, where the filter has that `radius`.

    A problem that has no coarser grid is laid out on its own. 0 `layout_steps` are the default.
    """
    pyramids = [pyramid(problem, levels)[:-1] or [problem] for problem in problems]
    radii = [
        [radius * min(max(grid.shape) / max(problem.shape), 0.5) for grid in grids]
        for problem, grids in zip(problems, pyramids, strict=True)
    ]
    densities = lay_out(
        [grids[0] for grids in pyramids],
        engine,
        layout_steps or LAYOUT_STEPS,
        again=not layout_steps,
        starts=starts,
        radii=[row[0] for row in radii],
    )
    for level in range(1, max(map(len, pyramids), default=0)):
        deeper = [index for index, grids in enumerate(pyramids) if level < len(grids)]
        stages = {i: _stage(pyramids[i][level], LEVEL_STEPS, radii[i][level]) for i in deeper}
        densities = _advance(stages, engine, densities)
    return [p.with_regions(resize(x, p.shape)) for p, x in zip(problems, densities, strict=True)]


def check_levels(levels: Any) -> None:
    """Raise an `InputError` unless `levels` is "auto" or a number of grids."""
    is_count = isinstance(levels, int | np.integer) and not isinstance(levels, bool)
    if levels != "auto" and not (is_count and levels >= 1):
        raise InputError(f"levels is {levels!r}.\nUse auto, or a number of grids, 1 or more.")


def _stage(problem: Problem, steps: int, radius: float) -> Stage:
    return Stage(problem, steps, {**_OPTIONS, "radius": max(radius, LEAST_RADIUS)})


def _advance(stages: Mapping[int, Stage], engine: Engine, densities: Starts) -> list[Any]:
    """Run each stage from the density of its index, on any grid. The others stay as they are."""
    starts = [resize_start(densities[index], stage.problem) for index, stage in stages.items()]
    found = dict(zip(stages, engine.advance(list(stages.values()), starts), strict=True))
    return [found[i][1] if i in found else density for i, density in enumerate(densities)]
