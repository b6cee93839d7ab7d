"""What an engineer reads off a part, in the problem's own units."""

from collections.abc import Mapping

import numpy as np

from topogan.mechanics.fem.physics import Physics
from topogan.mechanics.problem import Problem

PEAK_NOTE = (
    "A peak under a point load, at a support or in a sharp corner means little: "
    "it grows as the elements shrink."
)
# What follows a value, given the unit of length. A problem does not state its unit of force.
_UNIT_LABELS = {
    "length": " {}",
    "displacement": " {}",
    "material_volume": " {}³",
    "von_mises": " per {}²",
    "heat_flux_magnitude": " per {}²",
}


def state_name(physics: Physics) -> str:
    """Return what the DOFs are called: "displacement" or "temperature"."""
    return "displacement" if physics.vector_valued else "_".join(physics.components)


def amounts(problem: Problem, density: np.ndarray) -> dict[str, float]:
    """Return the material's volume, and its mass if that is known."""
    volume = float(density.sum()) * problem.scale.volume
    weight = getattr(problem.physics, "density", None)
    return {"material_volume": volume, **({"mass": weight * volume} if weight else {})}


def real_size(problem: Problem) -> list[float]:
    """Return the part's width, height, and thickness or depth."""
    side, thickness = problem.scale
    sides = problem.width * side, problem.height * side, (problem.depth or 1) * thickness
    return [float(f"{length:.12g}") for length in sides]  # 121 × 0.1 is 12.1


def real_size_text(problem: Problem) -> str:
    return " × ".join(f"{side:g}" for side in real_size(problem)) + unit_text(problem)


def unit_text(problem: Problem, name: str = "length") -> str:
    """Return the unit of a figure or field, such as " mm³", or "" if the problem states none."""
    if problem.units is None:
        return ""
    return _UNIT_LABELS.get(name.removeprefix("max_"), "").format(problem.units)


def label(name: str) -> str:
    return name.replace("von_mises", "von Mises stress").replace("_", " ")


def figures_text(problem: Problem, figures: Mapping[str, float]) -> list[str]:
    """Format the figures as a line on the part and a line on how it bears its loads."""
    texts = {
        name: f"{label(name)} {float(f'{value:.4g}'):g}{unit_text(problem, name)}"
        for name, value in figures.items()
    }
    sizes = [texts.pop(name) for name in ("material_volume", "mass") if name in texts]
    lines = f"{real_size_text(problem)}: {', '.join(sizes)}", ", ".join(texts.values())
    return [line for line in lines if line]
