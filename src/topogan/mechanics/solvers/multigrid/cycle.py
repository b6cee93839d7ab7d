"""The cycle's operations, each on a range of layers: products, smoothing and transfers."""

import numpy as np

from topogan.mechanics.compiled import inner
from topogan.mechanics.solvers.multigrid import lanes
from topogan.mechanics.solvers.multigrid.levels import FIRST, GHOSTS, RIGHT, SCALE, Level, System

Element = tuple[np.ndarray, np.ndarray, bool]  # the moduli, the modes' matrix, and `mirrored`


@inner
def fine_forces(
    fine: Level, element: Element, state: np.ndarray, forces: np.ndarray, layer: int, first: bool
) -> np.ndarray:
    """K times the state on one layer of nodes, with no matrix but the element's.

    Call it for layer after layer: the two rows of `forces` carry the sums from one to the next.
    """
    modulus, modes, mirrored = element
    plane, length = fine.plane, fine.parts * fine.plane
    arrays = (state, modulus, modes, forces)
    sizes = ((fine.rows - 1) * fine.columns, fine.columns, plane, length)
    for slab in range(layer - first, layer + 1):
        forces[(slab + 1) % 2] = 0
        if not 0 <= slab < fine.layers - 1:
            continue
        front, back = slab % 2 * forces.shape[1], (slab + 1) % 2 * forces.shape[1]
        source, scale = (GHOSTS + slab) * length, (GHOSTS + slab) * plane
        if mirrored:
            lanes.add_forces_of_three(arrays, (source, scale, 0, front, back, *sizes))
            continue
        for i, j in np.ndindex(fine.parts, fine.parts):
            pair = (source + j * plane, scale, 64 * (i * fine.parts + j))
            lanes.add_forces_of_one(arrays, (*pair, front + i * plane, back + i * plane, *sizes))
    return forces[layer % 2]


@inner
def add_spring_forces(system: System, state: np.ndarray, forces: np.ndarray, layer: int) -> None:
    if system.sprung[layer]:
        springs, moved = system.springs[GHOSTS + layer], state[GHOSTS + layer]
        for index in range(len(springs)):
            forces[index] += springs[index] * moved[index]


@inner
def add_work(
    fine: Level, element: Element, state: np.ndarray, work: np.ndarray, layer: int
) -> None:
    _, modes, mirrored = element
    plane, length = fine.plane, fine.parts * fine.plane
    source, arrays = (GHOSTS + layer) * length, (state, modes, work)
    rest = ((GHOSTS + layer) * plane, (fine.rows - 1) * fine.columns, fine.columns, plane, length)
    if mirrored:
        lanes.add_work_of_three(arrays, (source, source, 0, *rest))
        return
    for i, j in np.ndindex(fine.parts, fine.parts):
        pair = (source + i * plane, source + j * plane, 64 * (i * fine.parts + j))
        lanes.add_work_of_one(arrays, (*pair, *rest))


@inner
def relax(
    system: System,
    level: Level,
    scratch: np.ndarray,
    source: int,
    weight: np.float32,
    layers: range,
) -> None:
    """A step of Jacobi from one vector to the other; with a weight of 0, the residual instead."""
    state, parts, plane = level.vectors[source], level.parts, level.plane
    element = (level.moments, system.single_modes, system.mirrored)
    for layer in layers:
        padded, forces = GHOSTS + layer, scratch[0]
        if level.stride == 1:
            forces = fine_forces(level, element, state, scratch, layer, layer == layers.start)
            add_spring_forces(system, state, forces, layer)
        else:
            for i in range(parts):
                stencil = (layer * parts + i) * parts * 27 * plane
                starts = (padded * parts * plane, stencil, i * plane)
                sizes = (parts, level.columns, plane, parts * plane)
                lanes.apply_stencils((state, level.stencils, forces), (*starts, *sizes))
        right, scale = level.vectors[RIGHT, padded], level.vectors[SCALE, padded]
        old, new = state[padded], level.vectors[source ^ 1, padded]
        if weight:
            for index in range(len(new)):
                new[index] = old[index] + weight * scale[index] * (right[index] - forces[index])
        else:
            for index in range(len(new)):
                new[index] = (right[index] - forces[index]) * np.float32(scale[index] > 0)


@inner
def guess(level: Level, weight: np.float32, layer: int) -> None:
    """The first step of Jacobi, which starts from zero and so needs no product."""
    vectors, padded = level.vectors, GHOSTS + layer
    right, scale, new = vectors[RIGHT, padded], vectors[SCALE, padded], vectors[FIRST, padded]
    for index in range(len(new)):
        new[index] = weight * scale[index] * right[index]


@inner
def restrict(level: Level, coarse: Level, source: int, sheet: np.ndarray, layer: int) -> None:
    """One coarse layer's right side, from the finer residual."""
    residual, padded, half = level.vectors[source], GHOSTS + 2 * layer, np.float32(0.5)
    columns, nodes = level.columns, level.rows * level.columns
    summed, line = sheet[0], sheet[1]
    summed[nodes : nodes + 2 * columns] = 0
    line[0] = line[columns + 1] = line[columns + 2] = 0
    for part in range(level.parts):
        start = part * level.plane
        for node in range(nodes):
            dof = np.uint64(start + node)
            near = residual[padded - 1, dof] + residual[padded + 1, dof]
            summed[node] = residual[padded, dof] + half * near
        for row in range(coarse.rows):
            middle, above = 2 * row * columns, (2 * row - 1) * columns if row else nodes
            below = middle + columns
            for column in range(columns):
                near = summed[np.uint64(above + column)] + summed[np.uint64(below + column)]
                line[np.uint64(column + 1)] = summed[np.uint64(middle + column)] + half * near
            target = part * coarse.plane + row * coarse.columns
            for column in range(coarse.columns):
                near = line[np.uint64(2 * column)] + line[np.uint64(2 * column + 2)]
                total = line[np.uint64(2 * column + 1)] + half * near
                coarse.vectors[RIGHT, GHOSTS + layer, np.uint64(target + column)] = total


@inner
def correct(
    level: Level, coarse: Level, source: int, target: int, sheet: np.ndarray, layer: int
) -> None:
    """Add the coarser level's solution, interpolated, to one layer."""
    front = coarse.vectors[source, GHOSTS + layer // 2]
    back = coarse.vectors[source, GHOSTS + (layer + 1) // 2]
    state, scale = level.vectors[target, GHOSTS + layer], level.vectors[SCALE, GHOSTS + layer]
    columns, rows, half = level.columns, sheet[0], np.float32(0.5)
    for part in range(level.parts):
        # The even rows, where the coarse nodes lie; then each row from the two that are nearest.
        for row in range(coarse.rows):
            start, left = part * coarse.plane + row * coarse.columns, np.float32(0)
            for column in range(coarse.columns):
                value = half * (front[np.uint64(start + column)] + back[np.uint64(start + column)])
                even = row * (columns + 2) + 2 * column
                rows[np.uint64(even)], rows[np.uint64(even + 1)] = half * (left + value), value
                left = value
        for row in range(level.rows):
            above, below = row // 2 * (columns + 2) + 1, (row + 1) // 2 * (columns + 2) + 1
            for column in range(columns):
                value = rows[np.uint64(above + column)] + rows[np.uint64(below + column)]
                node = np.uint64(part * level.plane + row * columns + column)
                state[node] += half * value * np.float32(scale[node] > 0)
