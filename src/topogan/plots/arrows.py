"""A 2D problem's loads, as arrows or dots."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import ndimage

from topogan.mechanics.problem import Problem
from topogan.plots.colours import LOAD

MAX_ARROWS = 24
# An arrow's direction and length are in the data's units.
_DATA_UNITS: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}


def draw_loads(
    axes: Axes, problem: Problem, loads: np.ndarray, reach: float, colour: str = LOAD
) -> None:
    """Draw one load case: forces as arrows up to `reach` elements long, or sources as dots."""
    rows, columns = np.nonzero(loads.any(axis=0))
    if not len(rows):
        return
    if not problem.physics.vector_valued:
        axes.scatter(columns, problem.height - rows, 8, colour, linewidths=0, alpha=0.7, zorder=4)
        return
    rows, columns, *forces = _choose_arrows(loads, reach).T
    sizes = np.hypot(*forces)
    arrows = forces / sizes * reach * np.maximum(sizes / sizes.max(), 0.4)
    tails = columns, problem.height - rows
    axes.quiver(*tails, *arrows, color=colour, units="inches", width=0.022, zorder=4, **_DATA_UNITS)


def _choose_arrows(loads: np.ndarray, reach: float) -> np.ndarray:
    """Each arrow's row, column and force. A ring or patch smaller than an arrow gets just one."""
    groups, _ = ndimage.label(loads.any(axis=0), np.ones((3, 3)))
    arrows = []
    for indices in ndimage.value_indices(groups, ignore_value=0).values():
        nodes, forces = np.transpose(indices), loads[:, *indices].T
        total, extent = forces.sum(axis=0), np.ptp(nodes, axis=0)
        aligned = np.linalg.norm(total) > 0.99 * np.linalg.norm(forces, axis=1).sum()
        if aligned and extent.min() > 0 and extent.max() < reach:
            arrows.append([*nodes.mean(axis=0), *total])
        else:
            arrows += np.hstack([nodes, forces]).tolist()
    return np.array(arrows[:: -(-len(arrows) // MAX_ARROWS)])
