"""Problems, designs and solutions as pictures."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure

from topogan.errors import InputError
from topogan.files import replacing
from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import PEAK_NOTE, figures_text, real_size_text, unit_text
from topogan.mechanics.fem.solver import Solution
from topogan.mechanics.problem import Problem
from topogan.plots import solids
from topogan.plots.arrows import draw_loads
from topogan.plots.colours import SUPPORT

GALLERY_INCHES = 60  # the greatest width, beyond which the panels shrink
Panel = tuple[Problem, np.ndarray | None, str]


class _Overlay(NamedTuple):
    """A field that colours the material."""

    values: np.ndarray
    norm: LogNorm
    label: str


class Picture(Figure):
    """A figure that Jupyter shows even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return to_png(self, dpi=90)


def plot(
    subject: Problem | Design | Solution | Sequence[Design], *, field: str | None = None
) -> Picture:
    """Draw a problem, a design, a solution or a list of designs.

    In 3D the material is cut at a density of 0.5, and shown from three sides.

    Args:
        subject: What to draw. A list of designs becomes one picture, numbered in its order.
        field: The field that colours a solution; by default its von Mises stress or its flux.

    Returns:
        A Matplotlib figure.
    """
    designs = subject if isinstance(subject, list | tuple) else ()
    if designs and all(isinstance(design, Design) for design in designs):
        return _gallery(designs)
    if isinstance(subject, Problem):
        size = f"{real_size_text(subject)}, " if subject.has_units else ""
        return _plot_one(subject, None, f"{size}volume fraction {subject.volume_fraction:g}")
    if not isinstance(subject, Design | Solution):
        raise InputError(
            f"cannot plot {subject!r:.60}.\nGive a Problem, a Solution, a Design or several."
        )
    title = f"compliance {subject.compliance:.5g}, volume {subject.density.mean():.3f}"
    if subject.problem.has_units:
        title = "\n".join([title, *figures_text(subject.problem, subject.figures)])
    overlay = _field_overlay(subject, field) if isinstance(subject, Solution) else None
    return _plot_one(subject.problem, subject.density, title, overlay)


def sheet(rows: Sequence[Sequence[Panel]], *, size: float = 2.2) -> Picture:
    """Plot a grid of (problem, density, title) panels, each `size` inches wide."""
    aspect = np.clip(max(_aspect(p) for row in rows for p, _, _ in row), 0.2, 1.2)
    columns = max(map(len, rows))
    height = len(rows) * (size * (0.8 * aspect + 0.2) + 0.3)
    figure = Picture(figsize=(columns * size, height), layout="constrained")
    for row, line in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        for axes in line:
            axes.set_axis_off()
        for (problem, density, title), axes in zip(row, line, strict=False):
            draw(axes, problem, density)
            axes.set_title(title, fontsize=9 if size < 4 else 11, parse_math=False)
    return figure


def draw(axes: Axes, problem: Problem, density: np.ndarray | None) -> None:
    """Draw material in black, supports in blue and loads in red, in units of one element."""
    if problem.dimensions == 3:
        solids.draw_views([axes], problem, density)
        return
    height, width = problem.shape
    if density is None:
        density = np.where(problem.solid, 0.85, np.where(problem.empty, 0, 0.15))
    frame = {"extent": (0, width, 0, height), "interpolation": "nearest"}
    axes.imshow(density, cmap="gray_r", vmin=0, vmax=1, **frame)  # type: ignore[arg-type]
    empty = np.ma.masked_equal(problem.empty, False)
    axes.imshow(empty, cmap=ListedColormap(["#fdf0d5"]), **frame)  # type: ignore[arg-type]
    axes.plot([0, width, width, 0, 0], [0, 0, height, height, 0], color="0.7", linewidth=0.6)

    clamped = problem.fixed.all(axis=0)
    supports = {"s": clamped, ">": problem.fixed[0] & ~clamped, "^": problem.fixed[-1] & ~clamped}
    for marker, nodes in supports.items():
        rows, columns = np.nonzero(nodes)
        area = 36 if len(rows) < 8 else 12
        axes.scatter(columns, height - rows, area, SUPPORT, marker=marker, linewidths=0, zorder=3)

    reach = 0.14 * max(height, width)
    for loads in problem.loads:
        draw_loads(axes, problem, loads, reach)
    axes.set(xlim=(-reach, width + reach), ylim=(-reach, height + reach))


def format_excess(design: Design, stiffest: Design) -> str:
    """A design's compliance relative to the stiffest one's, such as `+2.5%` or `× 140`."""
    ratio = design.compliance / stiffest.compliance
    return f"{ratio - 1:+.1%}" if ratio < 10 else f"× {ratio:.3g}"


def save(figure: Figure, path: str | Path, **options: Any) -> None:
    """Write a figure atomically. `options` go to `savefig`."""
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110, **options)


def to_png(figure: Figure, *, dpi: int) -> bytes:
    content = BytesIO()
    figure.savefig(content, format="png", dpi=dpi)
    return content.getvalue()


def _aspect(problem: Problem) -> float:
    return solids.aspect(problem) if problem.dimensions == 3 else problem.height / problem.width


def _plot_one(
    problem: Problem, density: np.ndarray | None, title: str, overlay: _Overlay | None = None
) -> Picture:
    if problem.dimensions == 3:
        return _plot_solid(problem, density, title, overlay)
    heading, *lines = title.split("\n")
    figure = sheet([[(problem, density, heading)]], size=6)
    if lines:
        figure.set_figheight(figure.get_figheight() + 0.8)
        figure.supxlabel("\n".join([*lines, PEAK_NOTE.replace(": ", ":\n")]), fontsize=8)
    if overlay and density is not None:
        axes, extent = figure.axes[0], (0, problem.width, 0, problem.height)
        image = axes.imshow(
            overlay.values, norm=overlay.norm, alpha=np.sqrt(density), extent=extent
        )
        figure.colorbar(image, ax=axes, label=overlay.label, shrink=0.7)
    return figure


def _gallery(designs: Sequence[Design]) -> Picture:
    """Plot designs in a grid with few empty cells, about twice as wide as it is tall."""
    count, first = len(designs), designs[0]
    aspect = float(np.clip(_aspect(first.problem), 0.2, 1.2))
    wanted = math.sqrt(2 * count * (0.8 * aspect + 0.3))
    columns = min(
        range(1, count + 1), key=lambda c: abs(math.log(c / wanted)) + 0.5 * (-count % c) / c
    )
    panels: list[Panel] = []
    for rank, design in enumerate(designs, 1):
        title = f"{rank}: compliance {design.compliance:.5g}"
        if rank > 1 and design.problem is first.problem:
            title += f" ({format_excess(design, first)})"
        panels.append((design.problem, design.density, title))
    rows = [panels[start : start + columns] for start in range(0, count, columns)]
    return sheet(rows, size=min(3 / math.sqrt(min(aspect, 1)), 3.9, GALLERY_INCHES / columns))


def _plot_solid(
    problem: Problem, density: np.ndarray | None, title: str, overlay: _Overlay | None
) -> Picture:
    """Three views, placed in inches: a layout engine would double the time to draw them."""
    side, tall = 3.4, 3.4 * float(np.clip(_aspect(problem) + 0.1, 0.4, 1.3))
    width, height = len(solids.VIEWS) * (side + 0.1) + (1.1 if overlay else 0.1), tall + 1.15
    height += 0.2 * title.count("\n")
    figure = Picture(figsize=(width, height))
    if problem.has_units and density is not None:
        figure.supxlabel(PEAK_NOTE, fontsize=7, color="0.4")
    figure.suptitle(title, fontsize=11, y=1 - 0.1 / height)

    def add_panel(left: float, wide: float) -> Axes:
        return figure.add_axes((left / width, 0.5 / height, wide / width, tall / height))

    for number, name in enumerate(solids.VIEWS):
        axes = add_panel(0.1 + number * (side + 0.1), side)
        axes.set_axis_off()
        axes.set_title(name, fontsize=9, color="0.4", y=1)
    field = overlay and (overlay.values, ScalarMappable(overlay.norm))
    solids.draw_views(figure.axes, problem, density, field=field)
    if overlay and field:
        figure.colorbar(field[1], cax=add_panel(width - 0.95, 0.13), label=overlay.label)
    return figure


def _field_overlay(solution: Solution, field: str | None) -> _Overlay:
    """A scalar field of the solution, on a logarithmic scale that spans three decades."""
    field, shape = field or solution.problem.physics.intensity_name, solution.problem.shape
    scalars = {name: values for name, values in solution.fields.items() if values.shape == shape}
    if field not in scalars:
        raise InputError(f"cannot draw the field {field!r}.\nUse one of: {', '.join(scalars)}.")
    top = scalars[field].max()
    values = np.maximum(scalars[field], top / 1e3)
    label = field.replace("_", " ") + unit_text(solution.problem, field)
    return _Overlay(values, LogNorm(top / 1e3, top), label)
