"""What a solution adds to a design's picture: a field in colour, and its deflected shape."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import FigureBase

from topogan.errors import InputError
from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import unit_text
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.fem.solver import Solution, solve
from topogan.mechanics.postprocess.delivery import without_void
from topogan.plots.colours import LOAD, OUTPUT

DEFLECTION = 0.07  # the largest that is drawn, as a share of the longest side


class Overlay(NamedTuple):
    """A field that colours the material. `limit` is a value that it should stay under."""

    values: np.ndarray
    scale: ScalarMappable
    label: str
    limit: float = math.inf

    def add_colorbar(self, figure: FigureBase, **place: Any) -> None:
        limited = self.limit < math.inf
        label = self.label + f"\nred: over the limit of {self.limit:.4g}" * limited
        figure.colorbar(self.scale, label=label, extend="max" if limited else "neither", **place)


def solution_to_show(subject: Design | Solution) -> Solution | None:
    """Return a solution itself, or the delivered design's if its stress or its motion matters."""
    if isinstance(subject, Solution):
        return subject
    problem = subject.problem
    if problem.objective in ("stress", "mass") or problem.outputs is not None:
        with suppress(InputError):  # a broken design is still worth seeing
            return solve(without_void(problem), subject.density >= 0.5)
    return None


def overlay_of(solution: Solution, field: str | None) -> Overlay:
    """Colour a scalar field: logarithmically over three decades, or as a stress up to its limit."""
    problem, intensity = solution.problem, solution.problem.physics.intensity_name
    field = field or intensity
    scalars = {name: f for name, f in solution.fields.items() if f.shape == problem.shape}
    if field not in scalars:
        raise InputError(f"cannot draw the field {field!r}.\nUse one of: {', '.join(scalars)}.")
    values, label = scalars[field], field.replace("_", " ") + unit_text(problem, field)
    top = values.max()
    if field != intensity or problem.objective not in ("stress", "mass"):
        return Overlay(
            np.maximum(values, top / 1e3), ScalarMappable(LogNorm(top / 1e3, top)), label
        )
    limit, colours = problem.stress_limit, colormaps["viridis"].with_extremes(over=LOAD)
    scale = ScalarMappable(Normalize(0, limit if limit < math.inf else top), colours)
    return Overlay(values, scale, label, limit)


def deflection_of(solution: Solution | None) -> tuple[np.ndarray | None, str]:
    """For a problem with outputs, return its nodes' motion as drawn, and a note of its scale."""
    if (
        not solution
        or solution.problem.outputs is None
        or not solution.problem.physics.vector_valued
    ):
        return None, ""
    problem, moved = solution.problem, solution.state.sum(axis=0) / solution.problem.scale.side
    material = nodes_touching(solution.density >= min(0.5, solution.density.max()))
    largest = np.linalg.norm(moved, axis=0)[material].max()
    if not largest:
        return None, ""
    factor = float(f"{DEFLECTION * max(problem.shape) / largest:.2g}")
    return factor * moved * material, f", deflected × {factor:g}"


def draw_deflected(axes: Axes, density: np.ndarray, deflection: np.ndarray) -> None:
    """Draw the outline of a 2D design's material, with its nodes moved."""
    rows, columns = np.indices(deflection.shape[1:])
    places = np.stack([columns + deflection[0], len(density) - rows + deflection[1]], axis=-1)
    material = np.pad(density >= 0.5, 1)
    level = np.stack([places[:, :-1], places[:, 1:]], axis=2)[np.diff(material[:, 1:-1], axis=0)]
    upright = np.stack([places[:-1], places[1:]], axis=2)[np.diff(material[1:-1], axis=1)]
    axes.add_collection(LineCollection([*level, *upright], colors=OUTPUT, linewidths=1.2))
