"""A 2D problem's supports, pins, springs, outputs, gravity and build plate."""

import numpy as np
from matplotlib.axes import Axes

from topogan.mechanics.postprocess.overhang import build_order
from topogan.mechanics.problem import Problem
from topogan.plots.arrows import MAX_ARROWS, draw_loads
from topogan.plots.colours import GRAVITY, OUTPUT, SPRING, SUPPORT

# A spring of length 1: along its axis, and across it.
_ZIGZAG = np.array([[0, 2, 3, 5, 7, 9, 10, 12, 12, 12], [0, 0, 2, -2, 2, -2, 0, 0, 2, -2]]) / 12


def draw_marks(axes: Axes, problem: Problem, reach: float) -> None:
    """Draw all that acts on the design. Arrows are up to `reach` elements long."""
    _draw_supports(axes, problem)
    for loads in problem.loads:
        draw_loads(axes, problem, loads, reach)
    if problem.outputs is not None:
        draw_loads(axes, problem, problem.outputs, 0.9 * reach, OUTPUT)
    if problem.springs is not None:
        _draw_springs(axes, problem, problem.springs, 0.6 * reach)
    corner = np.array([problem.width, problem.height]) + reach / 2
    if any(problem.gravity or ()):
        _draw_direction(axes, corner, np.array(problem.gravity), reach, "g", GRAVITY)
    if direction := problem.build_direction:
        _draw_plate(axes, problem, direction, reach)


def _draw_supports(axes: Axes, problem: Problem) -> None:
    fixed = problem.fixed & ~np.logical_or.reduce([pin.wall for pin in problem.pins])
    clamped = fixed.all(axis=0)
    for marker, nodes in {
        "s": clamped,
        ">": fixed[0] & ~clamped,
        "^": fixed[-1] & ~clamped,
    }.items():
        rows, columns = np.nonzero(nodes)
        area, places = 36 if len(rows) < 8 else 12, (columns, problem.height - rows)
        axes.scatter(*places, area, SUPPORT, marker=marker, linewidths=0, zorder=3)
    for row, column in np.array([pin.centre for pin in problem.pins]):
        for area, face in ((110, "white"), (10, SUPPORT)):
            axes.scatter(column, problem.height - row, area, face, edgecolors=SUPPORT, zorder=3)


def _draw_springs(axes: Axes, problem: Problem, springs: np.ndarray, length: float) -> None:
    """Each points away from the middle of the grid."""
    found = np.argwhere(springs > 0)
    for component, row, column in found[:: max(-(-len(found) // MAX_ARROWS), 1)]:
        node = np.array([[column], [problem.height - row]])
        outward = 1 if 2 * node[component, 0] > problem.shape[-1 - component] else -1
        line = (_ZIGZAG * [[outward * length], [length]])[:: -1 if component else 1]
        axes.plot(*(node + line), color=SPRING, linewidth=1.2, zorder=5)


def _draw_plate(axes: Axes, problem: Problem, direction: str, reach: float) -> None:
    rising, along = direction[0] == "+", "xy".index(direction[1])
    first = build_order(direction, problem.empty)[1][0]
    level = (problem.height - 1 - first if along else first) + (not rising)
    ends = np.array([[level, level], [-reach / 2, problem.shape[along] + reach / 2]])
    ends = ends[:: -1 if along else 1]
    axes.plot(*ends, color=SPRING, linewidth=2.5, zorder=2)
    up = np.eye(2)[along] * (1 if rising else -1)
    _draw_direction(axes, ends[:, 0] + 0.4 * reach * up, up, reach, "build", SPRING)


def _draw_direction(
    axes: Axes, middle: np.ndarray, vector: np.ndarray, reach: float, label: str, colour: str
) -> None:
    half = 0.4 * reach * vector / np.linalg.norm(vector)
    arrow = {"arrowstyle": "->", "color": colour, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", tuple(middle + half), tuple(middle - half), arrowprops=arrow)
    axes.annotate(label, tuple(middle), (3, 3), textcoords="offset points", color=colour, size=8)
