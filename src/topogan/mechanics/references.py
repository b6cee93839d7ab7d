"""Reference designs: SIMP's, mended where they hold together only in grey or by the void."""

from dataclasses import replace
from typing import Any

from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem, restated
from topogan.mechanics.simp import REFERENCE, run_simp
from topogan.mechanics.solver import solve

LENIENT_VOID = 1e-3
BROKEN = 1.5
MENDING = {**REFERENCE, "steps": 40, "crisp": True, "skip_void": True}


def reference_design(problem: Problem, **simp: Any) -> Design:
    """A SIMP that is cut short with `steps` is meant to be unfinished, and is left so."""
    design = run_simp(problem, **simp)
    return mended(design) if simp["steps"] >= REFERENCE["steps"] and is_broken(design) else design


def is_broken(design: Design) -> bool:
    """Whether it is far softer as delivered than with its grey and a helpful void."""
    lenient = solve(with_lenient_void(design.problem), design.density)
    return design.delivered_compliance > BROKEN * lenient.compliance


def mended(design: Design) -> Design:
    crisp = run_simp(design.problem, start=design.density, **MENDING)
    return min(design, crisp, key=lambda candidate: candidate.delivered_compliance)


def with_lenient_void(problem: Problem) -> Problem:
    return restated(problem, physics=replace(problem.physics, void=LENIENT_VOID))
