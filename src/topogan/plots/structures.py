"""Problems, designs and solutions as pictures."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from topogan.errors import InputError
from topogan.files import replacing
from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import PEAK_NOTE, figures_text, real_size_text
from topogan.mechanics.fem.solver import Solution
from topogan.mechanics.problem import Problem
from topogan.plots import solids
from topogan.plots.marks import draw_marks
from topogan.plots.overlays import (
    Overlay,
    deflection_of,
    draw_deflected,
    overlay_of,
    solution_to_show,
)

GALLERY_INCHES = 60  # the greatest width, beyond which the panels shrink
Panel = tuple[Problem, np.ndarray | None, str]


class Picture(Figure):
    """A figure that Jupyter shows even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return to_png(self, dpi=90)


def plot(
    subject: Problem | Design | Solution | Sequence[Design], *, field: str | None = None
) -> Picture:
    """Draw a problem, a design, a solution or a list of designs.

    In 3D the material is cut at a density of 0.5, and shown from three sides. A design for `stress`
    or `mass` is coloured by its stress, and one with outputs is also shown deflected.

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
        aim = f", objective {subject.objective}" * (subject.objective != "compliance")
        return _plot_one(subject, None, f"{size}volume fraction {subject.volume_fraction:g}{aim}")
    if not isinstance(subject, Design | Solution):
        raise InputError(
            f"cannot plot {subject!r:.60}.\nGive a Problem, a Solution, a Design or several."
        )
    solution = solution_to_show(subject)
    deflection, enlarged = deflection_of(solution)
    title = f"{_headline(subject)}, volume {subject.density.mean():.3f}{enlarged}"
    if subject.problem.has_units:
        title = "\n".join([title, *figures_text(subject.problem, subject.figures)])
    coloured = solution is subject or (solution is not None and deflection is None)
    overlay = overlay_of(solution, field) if solution and coloured else None
    return _plot_one(subject.problem, subject.density, title, overlay, deflection)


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

    reach = 0.14 * max(height, width)
    draw_marks(axes, problem, reach)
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


def _headline(subject: Design | Solution) -> str:
    if isinstance(subject, Design) and subject.problem.objective != "compliance":
        return f"{subject.problem.objective} {subject.objective:.5g}"
    return f"compliance {subject.compliance:.5g}"


def _aspect(problem: Problem) -> float:
    return solids.aspect(problem) if problem.dimensions == 3 else problem.height / problem.width


def _plot_one(
    problem: Problem,
    density: np.ndarray | None,
    title: str,
    overlay: Overlay | None = None,
    deflection: np.ndarray | None = None,
) -> Picture:
    if problem.dimensions == 3:
        return _plot_solid(problem, density, title, overlay, deflection)
    heading, *lines = title.split("\n")
    figure = sheet([[(problem, density, heading)]], size=6)
    if lines:
        figure.set_figheight(figure.get_figheight() + 0.8)
        figure.supxlabel("\n".join([*lines, PEAK_NOTE.replace(": ", ":\n")]), fontsize=8)
    if overlay and density is not None:
        axes, extent = figure.axes[0], (0, problem.width, 0, problem.height)
        colours = {"norm": overlay.scale.norm, "cmap": overlay.scale.cmap}
        axes.imshow(overlay.values, alpha=np.sqrt(density), extent=extent, **colours)  # type: ignore[arg-type]
        overlay.add_colorbar(figure, ax=axes, shrink=0.7)
    if deflection is not None and density is not None:
        draw_deflected(figure.axes[0], density, deflection)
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
        title = f"{rank}: {_headline(design)}"
        if rank > 1 and design.problem is first.problem and first.problem.objective == "compliance":
            title += f" ({format_excess(design, first)})"
        panels.append((design.problem, design.density, title))
    rows = [panels[start : start + columns] for start in range(0, count, columns)]
    return sheet(rows, size=min(3 / math.sqrt(min(aspect, 1)), 3.9, GALLERY_INCHES / columns))


def _plot_solid(
    problem: Problem,
    density: np.ndarray | None,
    title: str,
    overlay: Overlay | None,
    deflection: np.ndarray | None,
) -> Picture:
    """Three views, placed in inches: a layout engine would double the time to draw them."""
    side, tall = 3.4, 3.4 * float(np.clip(_aspect(problem) + 0.1, 0.4, 1.3))
    width, height = len(solids.VIEWS) * (side + 0.1) + (1.3 if overlay else 0.1), tall + 1.15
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
    field = overlay and (overlay.values, overlay.scale)
    solids.draw_views(figure.axes, problem, density, field=field, deflection=deflection)
    if overlay:
        overlay.add_colorbar(figure, cax=add_panel(width - 1.15, 0.13))
    return figure
