"""Reference designs: SIMP's, mended where they hold together only in grey or by the void."""

from typing import Any

from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem, with_physics
from topogan.mechanics.simp import REFERENCE, run_simp
from topogan.mechanics.solver import solve

LENIENT_VOID = 1e-3
BROKEN = 1.5
MENDING = {**REFERENCE, "steps": 40, "crisp": True, "skip_void": True}


def reference_design(problem: Problem, **simp: Any) -> Design:
    design = run_simp(problem, **simp)
    # Fewer steps or thicker members are asked for on purpose, and heat flows through any void.
    usual = simp["steps"] >= REFERENCE["steps"] and simp["radius"] <= REFERENCE["radius"]
    if usual and problem.physics.loads_need_material and is_broken(design):
        return mended(design)
    return design


def is_broken(design: Design) -> bool:
    """Whether it is far softer as delivered than with its grey and a helpful void."""
    lenient = solve(with_physics(design.problem, void=LENIENT_VOID), design.density)
    return design.delivered_compliance > BROKEN * lenient.compliance


def mended(design: Design) -> Design:
    """Its crisp ending; or itself, if that is no stiffer or cannot keep to the budget."""
    crisp = run_simp(design.problem, start=design.density, **MENDING)
    sound = not crisp.warnings and crisp.delivered_compliance < design.delivered_compliance
    return crisp if sound else design
