"""The levels' matrices, by Galerkin's rule. Supports are exact on the fine grid and stiff springs
on the others, which keeps the cycle symmetric and positive."""

import numpy as np

from topogan.mechanics.compiled import inner
from topogan.mechanics.solvers.multigrid.lanes import BLOCK, add_to_stencils
from topogan.mechanics.solvers.multigrid.levels import GHOSTS, SCALE, Level, System

SOFTEST = 1e-14  # the cycle's least modulus, which keeps its products within float32


@inner
def prepare_fine(system: System, layer: int) -> None:
    """The moduli in float32, and Jacobi's scale."""
    fine, modulus, diagonal = system.fine, system.modulus, system.diagonal
    padded, plane, nodes = layer + GHOSTS, fine.plane, fine.rows * fine.columns
    for node in range(plane):
        value = modulus[padded, node]
        fine.moments[padded, node] = max(value, SOFTEST) if value > 0 else 0
    for part in range(fine.parts):
        scale = fine.vectors[SCALE, padded, part * plane : part * plane + nodes]
        scale[:] = 0
        for corner in range(8):
            target = scale[corner // 2 % 2 * fine.columns + corner % 2 :]
            source, weight = modulus[padded - corner // 4], diagonal[corner, part]
            for node in range(len(target)):
                target[node] += weight * (source[node] + SOFTEST)
        held, springs = system.fixed[padded, part * plane :], system.springs[padded, part * plane :]
        for node in range(nodes if system.sprung[layer] else 0):
            scale[node] += springs[node]
        for node in range(nodes):
            scale[node] = 0 if held[node] else 1 / scale[node]


@inner
def weigh(fine: Level, level: Level, layer: int) -> None:
    """The moments of one layer of coarse elements, an axis at a time."""
    basis, stride, count = level.basis, level.stride, len(level.basis)
    sheet, line = np.empty(fine.plane), np.zeros(stride * level.columns)
    for first in range(count):
        sheet[:] = 0
        for within in range(min(stride, fine.layers - 1 - layer * stride)):
            _add_times(sheet, fine.moments[GHOSTS + layer * stride + within], basis[first, within])
        for second, row in np.ndindex(count, level.rows - 1):
            line[:] = 0
            for within in range(min(stride, fine.rows - 1 - row * stride)):
                source = sheet[(row * stride + within) * fine.columns :]
                _add_times(line[: fine.columns], source, basis[second, within])
            for third in range(count):
                start = ((first * count + second) * count + third) * level.plane
                for column in range(level.columns - 1):
                    total = 0.0
                    for within in range(stride):
                        total += basis[third, within] * line[np.uint64(column * stride + within)]
                    level.moments[GHOSTS + layer, start + row * level.columns + column] = total


@inner
def assemble(system: System, level: Level, layer: int) -> None:
    """One layer's stencils, and as their scale the rows' sums, which is safe for any design."""
    parts, plane, count = level.parts, level.plane, level.table.shape[3]
    stencils = level.stencils[layer]
    stencils[:] = 0
    arrays = (level.moments, level.table, stencils)
    for block, corner in np.ndindex(plane // BLOCK, 8):
        back, down, right = corner // 4, corner // 2 % 2, corner % 2
        source = (GHOSTS + layer - back) * count * plane + block * BLOCK
        source -= down * level.columns + right
        for i, j in np.ndindex(parts, parts):
            target = entry(plane, parts, block * BLOCK, i, j, 13 - 9 * back - 3 * down - right)
            entries = ((corner * parts + i) * parts + j) * count * 8
            add_to_stencils(arrays, (source, entries, target, count, plane))
    _add_springs(system, level, layer)

    scale, sums = level.vectors[SCALE, GHOSTS + layer], np.empty(27 * BLOCK, stencils.dtype)
    for block in range(len(scale) // BLOCK):
        sums[:] = 0
        for j in range(parts):
            source = stencils[(block * parts + j) * len(sums) :]
            for index in range(len(sums)):
                sums[index] += abs(source[index])
        for lane in range(BLOCK):
            total = 0.0
            for neighbour in range(27):
                total += sums[np.uint64(neighbour * BLOCK + lane)]
            scale[block * BLOCK + lane] = 1 / total if total > 0 else 0


@inner
def entry(plane: int, parts: int, node: int, i: int, j: int, neighbour: int) -> int:
    """Where a layer's stencils have the force i at this node from the neighbour's component j."""
    block = (i * plane + node) // BLOCK
    return ((block * parts + j) * 27 + neighbour) * BLOCK + node % BLOCK


@inner
def _add_springs(system: System, level: Level, layer: int) -> None:
    fine, diagonal = system.fine, system.diagonal
    stride, moduli, stencils = level.stride, fine.moments.ravel(), level.stencils[layer]
    for within in range(max((layer - 1) * stride + 1, 0), min((layer + 1) * stride, fine.layers)):
        held, springs = system.fixed[GHOSTS + within], system.springs[GHOSTS + within]
        found, sprung = 0, system.sprung[within]
        for unknown in range(len(held)):
            found += held[unknown]
        for unknown in range(len(held) if found or sprung else 0):
            spring = springs[unknown] if sprung and not held[unknown] else 0.0
            if not (held[unknown] or spring):
                continue
            part, node = divmod(unknown, fine.plane)
            row, column = divmod(node, fine.columns)
            for corner in range(8 * held[unknown]):
                element = (GHOSTS + within - corner // 4) * fine.plane + node
                element -= corner // 2 % 2 * fine.columns + corner % 2
                spring += diagonal[corner, part] * moduli[element]
            cell = (within // stride, row // stride, column // stride)
            place = (within / stride - cell[0], row / stride - cell[1], column / stride - cell[2])
            for near in range(4 * (layer - cell[0]), 4 * (layer - cell[0] + 1)):
                weight = spring * _hat(near, place)
                if not weight:
                    continue
                coarse_node = (cell[1] + near // 2 % 2) * level.columns + cell[2] + near % 2
                for other in range(8):
                    neighbour = 13 + _step(other) - _step(near)
                    where = entry(level.plane, level.parts, coarse_node, part, part, neighbour)
                    stencils[where] += weight * _hat(other, place)


@inner
def _hat(corner: int, place: tuple[float, float, float]) -> float:
    back = place[0] if corner & 4 else 1 - place[0]
    down = place[1] if corner & 2 else 1 - place[1]
    return back * down * (place[2] if corner & 1 else 1 - place[2])


@inner
def _step(corner: int) -> int:
    return 9 * (corner >> 2) + 3 * (corner >> 1 & 1) + (corner & 1)


@inner
def _add_times(target: np.ndarray, source: np.ndarray, factor: float) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]
