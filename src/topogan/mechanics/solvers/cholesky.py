"""Multifrontal Cholesky along a dissection plan.

A front keeps its upper triangle, with the loads as extra columns, so that factoring it also does
the forward substitution. What lies below the diagonal is scratch and never read into the result.
One buffer holds a working front for each depth of the tree, followed by the finished rows.
"""

import threading
from typing import NamedTuple

import numpy as np

from topogan.mechanics.compiled import compiled
from topogan.mechanics.solvers import tiles
from topogan.mechanics.solvers.dissection import Plan, is_leaf, plan_for, prune
from topogan.mechanics.solvers.tiles import TILE

PANEL = 64  # pivots eliminated in one sweep, so that their rows stay in the cache
KEPT_BUFFER = 2**25  # doubles; mapping fresh pages would cost a small solve as much as its sums
WORTH_PRUNING = 0.08  # the share of fixed DOFs from which a plan without them pays
SLICE = 2**21  # entries of the factor to make between two looks for Ctrl-C
MAX_CASES = 64  # load cases that go along with the factorisation, each a column of every front
_thread = threading.local()


class Factor(NamedTuple):
    """The Cholesky factor of K. Front `n` has its finished rows in `buffer` from `starts[n]`."""

    plan: Plan
    strides: np.ndarray
    starts: np.ndarray
    buffer: np.ndarray
    fixed: np.ndarray
    cases: int  # its columns for loads

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """Solve for any number of other load cases."""
        groups = np.zeros((-(-len(loads) // self.cases), self.cases, len(self.fixed)))
        states = groups.reshape(-1, *loads.shape[1:])[: len(loads)]
        states[:] = loads
        for group in groups:
            left = len(self.plan.pivots)
            while left:
                left = _substitute_forward(left, SLICE, self.plan, self.starts, self.buffer, group)
            self.substitute_back(group)
        return states

    def substitute_back(self, state: np.ndarray) -> np.ndarray:
        np.copyto(state, 0, where=self.fixed)
        plan, done = self.plan, 0
        while done < len(plan.pivots):
            done = _substitute_back(
                done, SLICE, plan, self.strides, self.starts, self.buffer, state
            )
        return state


def solve_system(
    element: np.ndarray, stiffness: np.ndarray, fixed: np.ndarray, loads: np.ndarray
) -> np.ndarray:
    """Solve K u = f, where each element's matrix is `stiffness` times `element`.

    `fixed` is `(components, *nodes)`. `loads` and the result are `(cases, components, *nodes)`.
    """
    return factorise(element, stiffness, fixed, loads, keep=False)[0]


def factorise(
    element: np.ndarray,
    stiffness: np.ndarray,
    fixed: np.ndarray,
    loads: np.ndarray,
    springs: np.ndarray | None = None,
    *,
    keep: bool,
) -> tuple[np.ndarray, Factor]:
    """Return `solve_system`'s state and the factor, which the next solve spoils unless `keep`.

    `springs`, shaped like `fixed`, is added to the diagonal of K.
    """
    loads, further = loads[:MAX_CASES], loads[MAX_CASES:]
    plan, fixed = plan_for(*stiffness.shape, len(fixed)), fixed.flatten()
    if np.count_nonzero(fixed) > WORTH_PRUNING * len(fixed):
        plan = prune(plan, fixed, len(loads))
    strides, fronts, factors = _lay_out(plan.pivots, plan.starts, plan.depths, len(loads))
    buffer = _new_buffer(factors[-1]) if keep else _shared_buffer(factors[-1])
    # Writable copies give the kernels a single signature, and so a single cache entry.
    state = loads.reshape(len(loads), -1).copy()
    diagonal = np.empty(0) if springs is None else springs.flatten()
    system = (element.copy(), stiffness, fixed, diagonal, state)
    left = len(plan.pivots)
    while left:
        left = _factorise(left, SLICE, plan, strides, fronts, factors, buffer, *system)
    factor = Factor(plan, strides, factors, buffer, fixed, len(loads))
    first = factor.substitute_back(state).reshape(loads.shape)
    return np.concatenate([first, factor.solve(further)]) if len(further) else first, factor


def _shared_buffer(size: int) -> np.ndarray:
    buffer = getattr(_thread, "buffer", np.empty(0))
    if len(buffer) < size:
        buffer = _new_buffer(size)
        if size <= KEPT_BUFFER:
            _thread.buffer = buffer
    return buffer


def _new_buffer(size: int) -> np.ndarray:
    buffer = np.empty(size + 2 * TILE)
    return buffer[-buffer.ctypes.data // 8 % TILE :]  # start on a cache line


@compiled
def _lay_out(
    pivots: np.ndarray, starts: np.ndarray, depths: np.ndarray, cases: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each front's row stride, each depth's working area, and each front's finished rows."""
    columns = starts[1:] - starts[:-1] + cases
    # One more row and column take what elements add to pruned DOFs.
    strides = TILE * ((columns + TILE) // TILE | 1)  # an odd stride spreads a column over the cache
    areas = np.zeros(depths.max() + 2, np.int64)
    for front, depth in enumerate(depths):
        areas[depth + 1] = max(areas[depth + 1], strides[front] ** 2 + TILE)
    # Rows are packed from the diagonal on; the last copy may overrun by a vector.
    rows = pivots * columns - pivots * (pivots - 1) // 2 + TILE
    return strides, areas.cumsum(), np.append(areas.sum(), rows).cumsum()


@compiled
def _factorise(
    left: int,
    entries: int,
    plan: Plan,
    strides: np.ndarray,
    fronts: np.ndarray,
    factors: np.ndarray,
    buffer: np.ndarray,
    element: np.ndarray,
    stiffness: np.ndarray,
    fixed: np.ndarray,
    springs: np.ndarray,
    loads: np.ndarray,
) -> int:
    """Factor the fronts before `left`, for about that many entries. Returns how many are left."""
    cases = len(loads)
    for front in range(left - 1, -1, -1):
        if factors[left] - factors[front + 1] > entries:
            return front + 1
        origin, stride, pivots = fronts[plan.depths[front]], strides[front], plan.pivots[front]
        start = plan.starts[front]
        size = plan.starts[front + 1] - start
        if size and is_leaf(plan.boxes[front]):
            _clear(buffer, origin, stride, size + cases)
            _assemble(buffer[origin:], stride, plan.boxes[front], plan.slots, element, stiffness)
        for row in range(pivots):
            unknown = plan.unknowns[start + row]
            for case in range(cases):
                buffer[origin + row * stride + size + case] += loads[case, unknown]
            if fixed[unknown]:  # an infinitely stiff spring: its row of the factor becomes zero
                buffer[origin + row * stride + row] = np.inf
            elif len(springs):
                buffer[origin + row * stride + row] += springs[unknown]

        kept = factors[front]
        _eliminate(buffer, origin, stride, pivots, size, size + cases, (kept, factors[front + 1]))
        for row in range(pivots):
            for entry in range(0, size + cases - row, TILE):
                tiles.copy_vector(buffer, (kept + entry, origin + row * stride + row + entry))
            kept += size + cases - row

        parent = plan.parents[front]
        if parent >= 0:
            above = fronts[plan.depths[parent]]
            parent_size = plan.starts[parent + 1] - plan.starts[parent]
            if front != parent + 1:  # the first of the two children to finish
                _clear(buffer, above, strides[parent], parent_size + cases)
            rim = (origin + pivots * stride + pivots, stride)
            targets = plan.targets[start + pivots : start + size]
            _pass_up(buffer, rim, (above, strides[parent]), targets, parent_size, cases)
    return 0


@compiled
def _clear(buffer: np.ndarray, origin: int, stride: int, size: int) -> None:
    for row in range(0, size, TILE):
        for column in range(row, size, TILE):
            tiles.clear_tile(buffer, (origin + row * stride + column, stride))


@compiled
def _assemble(
    front: np.ndarray,
    stride: int,
    box: np.ndarray,
    slots: np.ndarray,
    element: np.ndarray,
    stiffness: np.ndarray,
) -> None:
    for row in range(box[0], box[1]):
        for column in range(box[2], box[3]):
            scale, places = stiffness[row, column], slots[row, column]
            for j in range(0, len(element), 4):
                # As a tuple, four columns stay in registers and their loop is unrolled.
                four = places[j], places[j + 1], places[j + 2], places[j + 3]
                for i in range(len(element)):
                    line = np.uint64(places[i] * stride)
                    for k, place in enumerate(four):
                        front[line + place] += scale * element[i, np.uint64(j + k)]


@compiled
def _eliminate(
    buffer: np.ndarray,
    origin: int,
    stride: int,
    pivots: int,
    size: int,
    columns: int,
    store: tuple[int, int],
) -> None:
    """Factor the pivots' rows and leave the Schur complement in the rest.

    Meanwhile the `store` for those rows comes into the cache, so that nothing waits for memory.
    """
    fetched, end = store
    for first in range(0, pivots, PANEL):
        last = min(first + PANEL, pivots)
        panel = origin + first * stride
        for row in range(first, size, TILE):
            line, done = origin + row * stride, min(row, last) - first
            if done:
                for column in range(row, columns, 2 * TILE):
                    operands = (line + column, panel + row, panel + column, stride, done)
                    if fetched < end:
                        tiles.prefetch(buffer, fetched)
                        fetched += TILE * TILE
                    if column + TILE < columns:
                        tiles.update_two_tiles(buffer, operands)
                    else:
                        tiles.update_tile(buffer, operands)
            if row < last:
                tiles.factor_tile(buffer, (line + row, stride, last - row))
                for column in range(row + TILE, columns, TILE):
                    tiles.eliminate_tile(buffer, (line + column, line + row, stride, last - row))


@compiled
def _pass_up(
    buffer: np.ndarray,
    rim: tuple[int, int],
    parent: tuple[int, int],
    targets: np.ndarray,
    parent_size: int,
    cases: int,
) -> None:
    """Add a Schur complement to the parent, in strips of columns that stay neighbours there."""
    size, column = len(targets), 0
    while column < size + cases:
        if column < size:
            target, count = np.int64(targets[column]), 1
            while count < min(TILE, size - column) and targets[column + count] == target + count:
                count += 1
        else:
            target, count = np.int64(parent_size + column - size), min(TILE, size + cases - column)
        for row in range(min(column + count, size)):
            destination = parent[0] + targets[row] * parent[1] + target
            tiles.add_vector(buffer, (destination, rim[0] + row * rim[1] + column, count))
        column += count


@compiled
def _substitute_forward(
    left: int, entries: int, plan: Plan, factors: np.ndarray, buffer: np.ndarray, loads: np.ndarray
) -> int:
    """Refill the factor's load columns, using up `loads`. It goes in slices, as `_factorise`."""
    cases = len(loads)
    for front in range(left - 1, -1, -1):
        if factors[left] - factors[front + 1] > entries:
            return front + 1
        unknowns = plan.unknowns[plan.starts[front] : plan.starts[front + 1]]
        size = len(unknowns)
        for case in range(cases):
            local, diagonal = loads[case][unknowns], factors[front]
            for row in range(plan.pivots[front]):
                value = local[row] * buffer[diagonal]  # which holds the diagonal's reciprocal
                buffer[diagonal + size - row + case] = value
                for offset in range(1, size - row):
                    local[np.uint64(row + offset)] -= buffer[np.uint64(diagonal + offset)] * value
                diagonal += size + cases - row
            for row in range(plan.pivots[front], size):
                loads[case, unknowns[row]] = local[row]
    return 0


@compiled
def _substitute_back(
    done: int,
    entries: int,
    plan: Plan,
    strides: np.ndarray,
    factors: np.ndarray,
    buffer: np.ndarray,
    state: np.ndarray,
) -> int:
    """Go on from the front `done`, for about that many entries. Returns how many are done."""
    cases, local = len(state), np.zeros(strides.max() + TILE)
    fetched = factors[done]
    for front in range(done, len(plan.pivots)):
        if factors[front] - factors[done] > entries:
            return front
        start, pivots = plan.starts[front], plan.pivots[front]
        ahead = min(factors[front + 1] + 4096, factors[-1])
        size = plan.starts[front + 1] - start
        for case in range(cases):
            for row in range(pivots, size):
                local[row] = state[case, plan.unknowns[start + row]]
            diagonal = factors[front + 1] - TILE
            for row in range(pivots - 1, -1, -1):
                diagonal -= size + cases - row
                for _ in range(1 + size // 64):
                    if fetched < ahead:
                        tiles.prefetch(buffer, fetched)
                        fetched += TILE * TILE
                # The newest DOFs go one by one: a vector load would wait for their stores.
                near = min(row + 1 + TILE, max(pivots, row + 1))
                span = (diagonal + near - row, near, size - near)
                known = tiles.dot((buffer, local), span)
                for column in range(near - 1, row, -1):
                    known += buffer[np.uint64(diagonal + column - row)] * local[np.uint64(column)]
                local[row] = (buffer[diagonal + size - row + case] - known) * buffer[diagonal]
                state[case, plan.unknowns[start + row]] = local[row]
    return len(plan.pivots)
