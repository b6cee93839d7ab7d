"""A 2D problem's loads, as arrows or dots."""

import numpy as np
from matplotlib.axes import Axes
from scipy import ndimage

from topogan.mechanics.problem import Problem
from topogan.plots.colours import LOAD

MAX_ARROWS = 24


def draw_loads(axes: Axes, problem: Problem, loads: np.ndarray, reach: float) -> None:
    rows, columns = np.nonzero(loads.any(axis=0))
    if not len(rows):
        return
    if not problem.physics.vector_valued:
        axes.scatter(columns, problem.height - rows, 8, LOAD, linewidths=0, alpha=0.7, zorder=4)
        return
    rows, columns, forces = _arrow_places(loads, reach)
    sizes = np.hypot(*forces)
    arrows = forces / sizes * reach * np.maximum(sizes / sizes.max(), 0.4)
    axes.quiver(
        columns,
        problem.height - rows,
        *arrows,
        color=LOAD,
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=0.022,
        zorder=4,
    )


def _arrow_places(loads: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and forces. A ring or a patch that is smaller than an arrow gets just one."""
    groups, _ = ndimage.label(loads.any(axis=0), np.ones((3, 3)))
    places, forces = [], []
    for number, box in enumerate(ndimage.find_objects(groups), start=1):
        nodes = np.argwhere(groups[box] == number) + [side.start for side in box]
        own, extent = loads[:, *nodes.T].T, np.ptp(nodes, axis=0)
        aligned = np.linalg.norm(own.sum(axis=0)) > 0.99 * np.linalg.norm(own, axis=1).sum()
        if aligned and extent.min() > 0 and extent.max() < reach:
            nodes, own = nodes.mean(axis=0, keepdims=True), own.sum(axis=0, keepdims=True)
        places += list(nodes)
        forces += list(own)
    shown = np.s_[:: -(-len(places) // MAX_ARROWS)]
    rows, columns = np.transpose(places[shown])
    return rows, columns, np.transpose(forces[shown])
