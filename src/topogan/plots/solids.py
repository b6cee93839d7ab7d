"""3D problems and designs on Matplotlib's axes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from scipy import ndimage

from topogan.mechanics.problem import Problem
from topogan.plots.meshes import as_xyz
from topogan.plots.rendering import camera, render
from topogan.plots.scenes import Part, cut_level, marker_parts, material_part

# Degrees to the right and above. The first two show all six faces between them.
VIEWS = {
    "from the front, right and top": (32, 24),
    "from the back, left and bottom": (212, -24),
    "from the front": (0, 0),
}
RENDER_DPI = 190  # above the saved resolution, for anti-aliasing


def aspect(problem: Problem) -> float:
    """The height of the first view over its width."""
    width, height, _ = np.abs(camera(*next(iter(VIEWS.values())))) @ problem.shape[::-1]
    return float(height / width)


def draw_views(
    panels: Sequence[Axes],
    problem: Problem,
    density: np.ndarray | None,
    *,
    field: tuple[np.ndarray, ScalarMappable] | None = None,
    deflection: np.ndarray | None = None,
) -> None:
    """Draw one of `VIEWS` on each panel, all to one scale.

    `field` colours the elements, and `deflection` moves the nodes, by so many elements.
    """
    level = 0.5 if density is None else cut_level(density)
    mask = problem.solid if density is None else density >= level
    material, elements = material_part(problem, mask)
    others = marker_parts(problem)
    if deflection is not None:
        points = material.mesh.points
        moves = [
            ndimage.map_coordinates(part, points.T, order=1, mode="nearest")
            for part in as_xyz(deflection)
        ]
        material = material._replace(
            mesh=replace(material.mesh, points=points + np.transpose(moves))
        )
    if field is not None:
        values, scale = field
        material = material._replace(colours=scale.to_rgba(values.ravel()[elements])[:, :3])
        for index, part in enumerate(others):
            if part.opacity < 1:  # a translucent sheet would tint the field
                others[index] = part._replace(opacity=part.opacity / 3, hidden=0)

    box = np.array(list(product(*((0, side) for side in problem.shape[::-1]))))
    outermost = np.concatenate([box, *(part.mesh.points for part in others)])
    views = [camera(*angles) for angles in VIEWS.values()][: len(panels)]
    seen = [outermost @ view[:2].T for view in views]
    span = np.max([np.ptp(points, axis=0) for points in seen], axis=0) + 0.04 * box.max()
    for axes, view, points in zip(panels, views, seen, strict=True):
        low = (points.min(axis=0) + points.max(axis=0) - span) / 2
        _draw_view(axes, [material, *others], view, low, span)
        _draw_box(axes, box, view)
        if len(panels) > 1:
            _draw_directions(axes, view)
    if level < 0.5:
        note = f"cut at {level:.2g}"
        panels[0].text(0, 0, note, fontsize=7, color="0.4", transform=panels[0].transAxes)


def _draw_view(
    axes: Axes, parts: list[Part], view: np.ndarray, low: np.ndarray, span: np.ndarray
) -> None:
    extent = (low[0], low[0] + span[0], low[1], low[1] + span[1])
    cell = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    inches = (cell.size / span).min() * span.max() / axes.figure.dpi
    inches *= 1.25 if axes.get_subplotspec() else 1  # the layout will later enlarge such a panel
    image = render(parts, view, extent, round(inches * RENDER_DPI))
    axes.imshow(image, extent=extent, interpolation="bilinear", resample=False, zorder=2)
    axes.set(xlim=extent[:2], ylim=extent[2:])


def _draw_box(axes: Axes, box: np.ndarray, view: np.ndarray) -> None:
    """The domain's edges. The three at its farthest corner pass behind the material."""
    places = box @ view.T
    farthest = places[:, 2].argmin()
    edges = [(a, b) for a, b in combinations(range(8), 2) if (box[a] != box[b]).sum() == 1]
    for behind in (True, False):
        lines = [places[[*edge], :2] for edge in edges if (farthest in edge) == behind]
        colour, order = ("0.8", 1) if behind else ("0.6", 3)
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, zorder=order))


def _draw_directions(axes: Axes, view: np.ndarray) -> None:
    """A small x, y, z triad under the panel."""
    line = {"arrowstyle": "-", "color": "0.4", "lw": 0.7, "shrinkA": 0, "shrinkB": 0}
    for name, direction in zip("xyz", view[:2].T, strict=True):
        if np.hypot(*direction) > 0.1:
            axes.annotate(
                name,
                (0.08, -0.06),
                tuple(20 * direction),
                xycoords="axes fraction",
                textcoords="offset points",
                arrowprops=line,
                bbox={"pad": 0, "fc": "none", "ec": "none"},
                color="0.3",
                fontsize=8,
                ha="center",
                va="center",
            )
