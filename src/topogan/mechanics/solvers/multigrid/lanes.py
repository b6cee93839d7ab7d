"""The multigrid's inner loops, as SIMD kernels whose vectors run along a layer of the grid.

A layer is flat, row after row. An element sits at its first corner, and the last of each row and
the last row are dummies of no stiffness, so no loop has to look out for an edge.
"""

from functools import partial, reduce
from itertools import product
from operator import add
from typing import Any

from llvmlite import ir

from topogan.mechanics.solvers.vectors import INT32, Memory, Registers, Value, kernel, loop

BLOCK = 16  # nodes whose stencils lie side by side; a layer's length is a multiple of it


def _walsh(values: list[Value]) -> list[Value]:
    """Sums and differences along each axis, from an element's corners to its modes or back."""
    for bit in (1, 2, 4):
        values = [
            values[k ^ bit] - values[k] if k & bit else values[k] + values[k ^ bit]
            for k in range(8)
        ]
    return values


def _modes(state: Memory, node: Value, row: Value, layer: Value) -> list[Value]:
    corners = product((0, 1), repeat=3)
    return _walsh([state[node + layer * z + row * y + x] for z, y, x in corners])


def _modal_forces(modes: list[list[Value]], matrix: Memory, block: Value) -> list[list[Value]]:
    """Mode 0 is translation, which does no work.

    Of three components only those modes act on each other that mirror alike: 57 pairs of 576.
    """
    parts = range(len(modes))

    def force(i: int, mode: int) -> Value:
        terms = (
            matrix.spread(block + ((i * len(parts) + j) * 8 + mode) * 8 + other) * modes[j][other]
            for j, other in product(parts, range(1, 8))
            if len(parts) == 1 or mode ^ (1 << i) == other ^ (1 << j)
        )
        return reduce(add, terms)

    return [[matrix.zero, *(force(i, mode) for mode in range(1, 8))] for i in parts]


def _add_forces(parts: int, state: Memory, modulus: Memory, *rest: Any) -> None:
    """Add a layer of elements' forces to the layers of nodes in front and behind."""
    matrix, forces, source, scale, block, front, back, count, row, plane, layer = rest
    before = Registers([state.zero] * 4 * parts)  # what the last vector put on its right nodes
    by_one = ir.VectorType(INT32, state.lanes)(list(range(state.lanes - 1, 2 * state.lanes - 1)))
    for element in loop(count, state.lanes):
        modes = [_modes(state, source + element + plane * j, row, layer) for j in range(parts)]
        stiffness = modulus[scale + element]
        for i, (zero, *modal) in enumerate(_modal_forces(modes, matrix, block)):
            nodal = _walsh([zero, *(force * stiffness for force in modal)])
            for edge, start in enumerate((front, front + row, back, back + row)):
                left, right = nodal[2 * edge], nodal[2 * edge + 1]
                shifted = before[4 * i + edge].emit("shuffle_vector", right, by_one)
                before[4 * i + edge] = right
                forces[start + element + plane * i] += left + shifted


def _add_work(parts: int, state: Memory, matrix: Memory, work: Memory, *rest: Any) -> None:
    """Add uᵀ k u for a layer of elements."""
    left, right, block, target, count, row, plane, layer = rest
    for element in loop(count, state.lanes):
        first = [_modes(state, left + element + plane * j, row, layer) for j in range(parts)]
        second = [_modes(state, right + element + plane * j, row, layer) for j in range(parts)]
        forces = _modal_forces(second, matrix, block)
        terms = (first[i][mode] * forces[i][mode] for i in range(parts) for mode in range(1, 8))
        work[target + element] += reduce(add, terms)


def _apply_stencils(state: Memory, stencils: Memory, forces: Memory, *rest: Any) -> None:
    """One component of a layer's forces."""
    source, first, target, parts, row, plane, layer = rest
    for node in loop(plane, BLOCK):
        totals = Registers([state.zero] * 3)  # three sums, so that none waits for the last
        for j in loop(parts):
            block, centre = first + (node * parts + j * BLOCK) * 27, source + node + plane * j
            for index, (back, down, right) in enumerate(product((-1, 0, 1), repeat=3)):
                neighbour = state[centre + layer * back + row * down + right]
                totals[right] += stencils[block + index * BLOCK] * neighbour
        forces[target + node] = totals[0] + totals[1] + totals[2]


def _add_to_stencils(moments: Memory, table: Memory, stencils: Memory, *rest: Any) -> None:
    """What the elements at one corner of a block of nodes add to one entry of their stencils."""
    source, entries, target, count, plane = rest
    totals = Registers([moments.zero] * 8)
    for index in loop(count):
        moment = moments[source + index * plane]
        for corner in range(8):
            totals[corner] += table.spread(entries + index * 8 + corner) * moment
    for corner, (back, down, right) in enumerate(product((0, 1), repeat=3)):
        stencils[target + (9 * back + 3 * down + right) * BLOCK] += totals[corner]


add_forces_of_three, add_forces_of_one = (kernel(partial(_add_forces, n)) for n in (3, 1))
add_work_of_three, add_work_of_one = (kernel(partial(_add_work, n)) for n in (3, 1))
apply_stencils = kernel(_apply_stencils, BLOCK)
add_to_stencils = kernel(_add_to_stencils, BLOCK)
