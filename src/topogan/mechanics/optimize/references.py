"""Reference designs: SIMP's, repaired where they hold together only by grey or by Emin."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from topogan.mechanics.design import Design
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.optimize.random_starts import random_start
from topogan.mechanics.optimize.simp import REFERENCE, Start, run_many
from topogan.mechanics.problem import Problem, with_physics

EMIN_JUDGED = 1e-3  # the void's stiffness in the rule by which designs are judged
BROKEN_RATIO = 1.5  # a design is broken if it is this many times as soft once delivered
REPAIR_OPTIONS = {**REFERENCE, "steps": 40, "crisp": True, "skip_void": True}
SOFTER = 1.1  # the most that another optimum's compliance may be, over the reference design's
STARTS_EACH = 2  # random starts for each other optimum that is kept


def reference_designs(
    problems: Sequence[Problem],
    engine: Engine = ONE_BY_ONE,
    *,
    starts: Sequence[Start] | None = None,
    **simp: Any,
) -> list[Design]:
    """Run SIMP with the options `simp` on each problem, and repair the designs that end broken."""
    start = simp.pop("start", None)
    designs = run_many(problems, engine, starts=starts or [start] * len(problems), **simp)
    # Fewer steps or thicker members are asked for on purpose, and heat flows through any void.
    usual = simp["steps"] >= REFERENCE["steps"] and simp["radius"] <= REFERENCE["radius"]
    usual = usual and simp.get("member_size") is None
    doubtful = [
        design
        for design in designs
        if usual and design.problem.physics.loads_need_material and not design.problem.needs_mma
    ]
    broken = list(compress(doubtful, are_broken(doubtful, engine)))
    replacements = dict(zip(broken, repair(broken, engine), strict=True))
    return [replacements.get(design, design) for design in designs]


def other_optima(
    references: Sequence[Design],
    rngs: Sequence[np.random.Generator],
    count: int,
    engine: Engine = ONE_BY_ONE,
    **simp: Any,
) -> list[list[Design]]:
    """Find `count` more designs for each reference design's problem, by SIMP from random starts.

    Many starts end in the same optimum, so more are run than are kept. Those that end broken or
    much softer are dropped, and if too few are left the reference design is repeated.
    """
    problems = [design.problem for design in references]
    limits = [value + (SOFTER - 1) * abs(value) for value in _objectives(references, engine)]
    sound: list[list[Design]] = [[] for _ in references]
    for _ in range(STARTS_EACH * count):
        starts = [random_start(*pair) for pair in zip(problems, rngs, strict=True)]
        designs = reference_designs(problems, engine, starts=starts, **simp)
        for index, value in enumerate(_objectives(designs, engine)):
            if value <= limits[index] and not designs[index].warnings:
                sound[index].append(designs[index])
    return [_least_alike(*pair, count) for pair in zip(references, sound, strict=True)]


def _objectives(designs: Sequence[Design], engine: Engine) -> list[float]:
    pairs = zip(designs, engine.delivered(designs), strict=True)
    return [design.objective if design.problem.needs_mma else value for design, value in pairs]


def _least_alike(first: Design, candidates: list[Design], count: int) -> list[Design]:
    """Pick `count` candidates, each in turn the farthest from the nearest of those before it."""
    kept = [first]

    def distance(design: Design) -> float:
        return min(float(np.abs(design.density - other.density).sum()) for other in kept)

    for _ in range(count):
        kept.append(max([first, *candidates], key=distance))
    return kept[1:]


def are_broken(designs: Sequence[Design], engine: Engine = ONE_BY_ONE) -> list[bool]:
    """Tell for each design whether it is far softer as delivered than grey with Emin 1e-3."""
    problems = [with_physics(design.problem, void=EMIN_JUDGED) for design in designs]
    lenient = engine.compliances(problems, [design.density for design in designs])
    return [
        delivered > BROKEN_RATIO * grey
        for delivered, grey in zip(engine.delivered(designs), lenient, strict=True)
    ]


def repair(designs: Sequence[Design], engine: Engine = ONE_BY_ONE) -> list[Design]:
    """Continue each design with crisp SIMP. One that gets no stiffer, or has faults, is kept."""
    problems = [design.problem for design in designs]
    crisp = run_many(problems, engine, starts=designs, **REPAIR_OPTIONS)
    rows = zip(designs, crisp, engine.delivered(designs), engine.delivered(crisp), strict=True)
    return [new if after < before and not new.warnings else old for old, new, before, after in rows]
