"""Problems, designs and solutions as pictures."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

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
MAX_SAMPLES = 100  # of a data set, in one picture
Panel = tuple[Problem, np.ndarray | None, str]


@runtime_checkable
class Sample(Protocol):
    """A data set's sample, whose package lies above this one."""

    @property
    def problem(self) -> Problem: ...
    @property
    def density(self) -> np.ndarray | None: ...
    @property
    def family(self) -> str: ...


class Picture(Figure):
    """A figure that Jupyter shows even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return to_png(self, dpi=90)


def plot(
    subject: Problem | Design | Solution | Sample | Sequence[Problem | Design | Sample],
    *,
    field: str | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Figure:
    """Draw a problem, a design, a solution, a list of designs, or a slice of a data set.

    In 3D the material is cut at a density of 0.5, and shown from three sides. A design for `stress`
    or `mass` is coloured by its stress, and one with outputs is also shown deflected.

    Args:
        subject: What to draw. A list becomes one picture, numbered in its order.
        field: The field that colours a solution; by default its von Mises stress or its flux.
        ax: Matplotlib's axes to draw on, or for a list one for each item. In 3D it gets one view.

    Returns:
        A Matplotlib figure: with `ax`, the one that holds it.
    """
    if not isinstance(subject, Problem | Design | Solution):
        panels = _panels(subject)
        if ax is None:
            return _gallery(panels)
        for axes, panel in zip(places := _checked_axes(ax, len(panels)), panels, strict=True):
            _draw_on(axes, *panel)
        return _figure_of(places[0])
    given = None if ax is None else _checked_axes(ax, 1)[0]
    if isinstance(subject, Problem):
        size = f"{real_size_text(subject)}, " if subject.has_units else ""
        aim = f", objective {subject.objective}" * (subject.objective != "compliance")
        title = f"{size}volume fraction {subject.volume_fraction:g}{aim}"
        return _plot_one(given, subject, None, title)
    solution = solution_to_show(subject)
    deflection, enlarged = deflection_of(solution)
    title = f"{headline(subject)}, volume {subject.density.mean():.3f}{enlarged}"
    if subject.problem.has_units:
        title = "\n".join([title, *figures_text(subject.problem, subject.figures)])
    coloured = solution is subject or (solution is not None and deflection is None)
    overlay = overlay_of(solution, field) if solution and coloured else None
    return _plot_one(given, subject.problem, subject.density, title, overlay, deflection)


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


def headline(subject: Design | Solution) -> str:
    """The objective's name and its value, for a title."""
    if isinstance(subject, Design) and subject.problem.objective != "compliance":
        return f"{subject.problem.objective} {subject.objective:.5g}"
    return f"compliance {subject.compliance:.5g}"


def _aspect(problem: Problem) -> float:
    return solids.aspect(problem) if problem.dimensions == 3 else problem.height / problem.width


def _checked_axes(ax: Any, count: int) -> list[Axes]:
    places = np.ravel(np.array(ax, dtype=object)).tolist()
    if not all(isinstance(axes, Axes) and axes.name == "rectilinear" for axes in places):
        raise InputError(f"ax is {ax!r:.60}.\nGive plain axes, as from plt.subplots(), also in 3D.")
    if len(places) != count:
        raise InputError(
            f"ax holds {len(places)} axes, but there are {count} to draw.\nGive one for each."
        )
    return places


def _figure_of(axes: Axes) -> Figure:
    return axes.figure.figure  # also from a subfigure


def _plot_one(
    axes: Axes | None,
    problem: Problem,
    density: np.ndarray | None,
    title: str,
    overlay: Overlay | None = None,
    deflection: np.ndarray | None = None,
) -> Figure:
    heading, *lines = title.split("\n")
    if axes is not None:
        _draw_on(axes, problem, density, heading, overlay, deflection)
        return _figure_of(axes)
    if problem.dimensions == 3:
        return _plot_solid(problem, density, title, overlay, deflection)
    figure = sheet([[(problem, density, heading)]], size=6)
    if lines:
        figure.set_figheight(figure.get_figheight() + 0.8)
        figure.supxlabel("\n".join([*lines, PEAK_NOTE.replace(": ", ":\n")]), fontsize=8)
    _draw_solution(figure.axes[0], density, overlay, deflection)
    return figure


def _draw_on(
    axes: Axes,
    problem: Problem,
    density: np.ndarray | None,
    title: str,
    overlay: Overlay | None = None,
    deflection: np.ndarray | None = None,
) -> None:
    """Draw on a user's axes. Of the rest of the figure, only a colour bar is added."""
    axes.set_axis_off()
    axes.set_title(title, fontsize="medium", parse_math=False)
    if problem.dimensions == 2:
        draw(axes, problem, density)
        _draw_solution(axes, density, overlay, deflection)
        return
    field = overlay and (overlay.values, overlay.scale)
    solids.draw_views([axes], problem, density, field=field, deflection=deflection)
    if overlay:
        overlay.add_colorbar(axes.figure, ax=axes, shrink=0.7)


def _draw_solution(
    axes: Axes, density: np.ndarray | None, overlay: Overlay | None, deflection: np.ndarray | None
) -> None:
    if overlay and density is not None:
        extent = (0, density.shape[1], 0, density.shape[0])
        colours = {"norm": overlay.scale.norm, "cmap": overlay.scale.cmap}
        axes.imshow(overlay.values, alpha=np.sqrt(density), extent=extent, **colours)  # type: ignore[arg-type]
        overlay.add_colorbar(axes.figure, ax=axes, shrink=0.7)
    if deflection is not None and density is not None:
        draw_deflected(axes, density, deflection)


def _panels(subject: Any) -> list[Panel]:
    """Designs and problems are numbered from 1. A sample has its index in what was given."""
    items = subject if isinstance(subject, Sequence) else [subject]
    if len(items) > MAX_SAMPLES and isinstance(items[0], Sample):
        raise InputError(
            f"{len(items)} samples are over the limit of {MAX_SAMPLES} for a picture.\n"
            "Plot a slice, like dataset[:8]."
        )
    items = list(items)
    if not items or not all(isinstance(item, Problem | Design | Sample) for item in items):
        raise InputError(
            f"cannot plot {subject!r:.60}.\nGive a Problem, a Solution, a Design or several, "
            "or a data set's samples."
        )
    panels: list[Panel] = []
    for index, item in enumerate(items):
        if isinstance(item, Problem):
            panels.append((item, None, f"{index + 1}: volume fraction {item.volume_fraction:.3g}"))
        elif isinstance(item, Design):
            title, first = f"{index + 1}: {headline(item)}", items[0]
            rival = index and isinstance(first, Design) and item.problem is first.problem
            if rival and item.problem.objective == "compliance":
                title += f" ({format_excess(item, first)})"
            panels.append((item.problem, item.density, title))
        else:
            facts = filter(None, [item.family, f"volume {item.problem.volume_fraction:.2f}"])
            place = f"[{index}] " * isinstance(subject, Sequence)
            panels.append((item.problem, item.density, place + ", ".join(facts)))
    return panels


def _gallery(panels: Sequence[Panel]) -> Picture:
    """Plot panels in a grid with few empty cells, about twice as wide as it is tall."""
    count, aspect = len(panels), float(np.clip(_aspect(panels[0][0]), 0.2, 1.2))
    wanted = math.sqrt(2 * count * (0.8 * aspect + 0.3))
    columns = min(
        range(1, count + 1), key=lambda c: abs(math.log(c / wanted)) + 0.5 * (-count % c) / c
    )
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
