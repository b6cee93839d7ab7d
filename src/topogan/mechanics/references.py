"""Reference designs: SIMP's, mended where they hold together only in grey or by the void."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from topogan.mechanics.design import Design
from topogan.mechanics.engine import ONE_BY_ONE, Engine
from topogan.mechanics.problem import Problem, with_physics
from topogan.mechanics.simp import REFERENCE, run_many

LENIENT_VOID = 1e-3
BROKEN = 1.5
MENDING = {**REFERENCE, "steps": 40, "crisp": True, "skip_void": True}


def reference_designs(
    problems: Sequence[Problem], engine: Engine = ONE_BY_ONE, **simp: Any
) -> list[Design]:
    start = simp.pop("start", None)
    designs = run_many(problems, engine, starts=[start] * len(problems), **simp)
    # Fewer steps or thicker members are asked for on purpose, and heat flows through any void.
    usual = simp["steps"] >= REFERENCE["steps"] and simp["radius"] <= REFERENCE["radius"]
    doubtful = [
        design for design in designs if usual and design.problem.physics.loads_need_material
    ]
    broken = list(compress(doubtful, are_broken(doubtful, engine)))
    replacements = dict(zip(broken, mended(broken, engine), strict=True))
    return [replacements.get(design, design) for design in designs]


def are_broken(designs: Sequence[Design], engine: Engine = ONE_BY_ONE) -> list[bool]:
    """Whether each is far softer as delivered than with its grey and a helpful void."""
    problems = [with_physics(design.problem, void=LENIENT_VOID) for design in designs]
    lenient = engine.compliances(problems, [design.density for design in designs])
    return [
        own > BROKEN * grey for own, grey in zip(engine.delivered(designs), lenient, strict=True)
    ]


def mended(designs: Sequence[Design], engine: Engine = ONE_BY_ONE) -> list[Design]:
    """Each one's crisp ending; or itself, if that is no stiffer or cannot keep to the budget."""
    crisp = run_many([design.problem for design in designs], engine, starts=designs, **MENDING)
    rows = zip(designs, crisp, engine.delivered(designs), engine.delivered(crisp), strict=True)
    return [new if after < before and not new.warnings else old for old, new, before, after in rows]
