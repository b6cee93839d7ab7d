"""What the front end is told of a problem and of a design. Arrays go as base64, row by row."""

import base64
import math
from typing import Any

import numpy as np

from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import PEAK_NOTE, figures_text, label, unit_text
from topogan.mechanics.fem.solver import solve
from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import Problem


def problem_view(problem: Problem) -> dict[str, Any]:
    """The passive regions, and a bit on each node for a support, a load, a spring and an output."""
    springs = False if problem.springs is None else problem.springs.any(axis=0)
    kinds = problem.fixed.any(axis=0), problem.loaded_nodes, springs, problem.output_nodes
    nodes = sum(marked * 2**bit for bit, marked in enumerate(kinds))
    return {"regions": _encoded(problem.regions, "i1"), "nodes": _encoded(nodes, "u1")}


def design_view(design: Design, solved: bool) -> dict[str, Any]:
    """The design as delivered: black and white. Its objective's `value` takes a solve."""
    material, problem = design.density >= 0.5, design.problem
    return {
        "material": _encoded(material, "u1"),
        "objective": problem.objective,
        "value": design.objective if solved and math.isfinite(design.objective) else None,
        "volume": float(material.mean()),
        "warnings": list(design.warnings),
    }


def fields_view(design: Design, case: int) -> dict[str, Any]:
    """The stress of the worst load case, and the displacements in elements under one case."""
    problem, physics = design.problem, design.problem.physics
    solution = solve(without_void(problem), design.density >= 0.5)
    name = physics.intensity_name
    figures = figures_text(problem, solution.figures)
    state = solution.state[min(case, len(solution.state) - 1)] / problem.scale.side
    return {
        "stress": _encoded(solution.fields[name], "<f4"),
        "name": label(name) + unit_text(problem, name),
        "displacement": _encoded(state, "<f4") if physics.vector_valued else None,
        "figures": figures if problem.has_units else figures[1:],
        "note": PEAK_NOTE,
    }


def _encoded(array: Any, dtype: str) -> str:
    return base64.b64encode(np.asarray(array, dtype).tobytes()).decode()
