"""The coarsest level, solved by a banded factorisation in float64."""

import numpy as np

from topogan.mechanics.compiled import inner
from topogan.mechanics.solvers.multigrid.assembly import entry
from topogan.mechanics.solvers.multigrid.levels import FIRST, GHOSTS, RIGHT, SCALE, Level

LIFT = 1e-10  # of the diagonal, so that a loose piece cannot make a pivot negative


@inner
def factor(level: Level, band: np.ndarray) -> None:
    """L D Lᵀ. Row k of `band` holds row k of D Lᵀ, from the diagonal on."""
    parts, nodes = level.parts, level.rows * level.columns
    band[:] = 0
    for layer, node, neighbour in np.ndindex(level.layers, nodes, 14):
        back, rest = (neighbour + 13) // 9, (neighbour + 13) % 9
        step = (back - 1) * nodes + (rest // 3 - 1) * level.columns + rest % 3 - 1
        for i, j in np.ndindex(parts, parts):
            offset = step * parts + j - i
            if offset >= 0:
                where = entry(level.plane, parts, node, i, j, neighbour + 13)
                band[(layer * nodes + node) * parts + i, offset] += level.stencils[layer, where]
    for row in range(len(band)):
        band[row, 0] *= 1 + LIFT
    width = band.shape[1]
    for row in range(len(band)):
        for below in range(1, min(width, len(band) - row)):
            multiple = band[row, below] / band[row, 0]
            if multiple:
                for column in range(width - below):
                    above = band[row, np.uint64(below + column)]
                    band[row + below, np.uint64(column)] -= multiple * above


@inner
def substitute(level: Level, band: np.ndarray) -> None:
    parts, nodes, width = level.parts, level.rows * level.columns, band.shape[1]
    values = np.zeros(len(band) + width)
    for layer, part, node in np.ndindex(level.layers, parts, nodes):
        load = level.vectors[RIGHT, GHOSTS + layer, part * level.plane + node]
        values[(layer * nodes + node) * parts + part] = load
    for row in range(len(band)):
        multiple = values[row] / band[row, 0]
        for below in range(1, width):
            values[np.uint64(row + below)] -= multiple * band[row, np.uint64(below)]
    for row in range(len(band) - 1, -1, -1):
        known = 0.0
        for below in range(1, width):
            known += band[row, np.uint64(below)] * values[np.uint64(row + below)]
        values[row] = (values[row] - known) / band[row, 0]
    for layer, part, node in np.ndindex(level.layers, parts, nodes):
        place = (GHOSTS + layer, part * level.plane + node)
        free = level.vectors[SCALE][place] > 0
        level.vectors[FIRST][place] = values[(layer * nodes + node) * parts + part] if free else 0
