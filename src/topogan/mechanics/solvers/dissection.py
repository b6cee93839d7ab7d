"""Nested dissection: halve the grid again and again, and eliminate each cut last.

Each box of the resulting tree has a *front*: a dense matrix over the DOFs it eliminates (its
pivots: the cut, or all the inside of a leaf) and those on its rim that a larger box eliminates.
The plan depends on the grid alone; where many DOFs are fixed, they can be pruned from it.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from topogan.mechanics.compiled import compiled

LEAF_ELEMENTS = 20


class Plan(NamedTuple):
    """Fronts are listed parents first. Within one, DOFs stand in order of elimination."""

    boxes: np.ndarray  # (fronts, 4) top, bottom, left, right, as lines of nodes
    parents: np.ndarray  # -1 for the root; a box's first child follows it at once
    depths: np.ndarray
    pivots: np.ndarray  # how many DOFs each front eliminates
    starts: np.ndarray  # front f owns starts[f]:starts[f + 1] of the next two
    unknowns: np.ndarray  # indices into a flattened (components, *nodes) array
    targets: np.ndarray  # where a rim DOF stands in the parent's front
    slots: np.ndarray  # (height, width, 4 * components): an element's DOFs in its leaf


@lru_cache(maxsize=32)
def plan_for(height: int, width: int, components: int) -> Plan:
    """Return the plan for a grid with that many DOFs at a node."""
    boxes, parents, depths = _split(height, width)
    return Plan(boxes, parents, depths, *_list_unknowns(boxes, parents, components))


def prune(plan: Plan, fixed: np.ndarray, cases: int) -> Plan:
    """Return the plan without its fixed DOFs. Elements add their share of those past the loads."""
    return Plan(plan.boxes, plan.parents, plan.depths, *_prune(plan, fixed, cases))


@compiled
def is_leaf(box: np.ndarray) -> bool:
    return (box[1] - box[0]) * (box[3] - box[2]) <= LEAF_ELEMENTS


@compiled
def _split(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tree = np.empty((height * width // 2 + 1, 6), np.int64)
    waiting = [(0, height, 0, width, -1, 0)]
    count = 0
    while waiting:
        entry = waiting.pop()
        for index in range(6):
            tree[count, index] = entry[index]
        top, bottom, left, right, _, depth = entry
        if not is_leaf(tree[count]):
            if right - left >= bottom - top:
                cut = (left + right) // 2
                waiting.append((top, bottom, cut, right, count, depth + 1))
                waiting.append((top, bottom, left, cut, count, depth + 1))
            else:
                cut = (top + bottom) // 2
                waiting.append((cut, bottom, left, right, count, depth + 1))
                waiting.append((top, cut, left, right, count, depth + 1))
        count += 1
    return tree[:count, :4].copy(), tree[:count, 4].copy(), tree[:count, 5].copy()


@compiled
def _list_unknowns(
    boxes: np.ndarray, parents: np.ndarray, components: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    height, width = boxes[0, 1], boxes[0, 3]
    nodes = (height + 1) * (width + 1)
    room = 0
    for box in boxes:
        room += components * (3 * (box[1] - box[0] + box[3] - box[2]) + LEAF_ELEMENTS)
    unknowns, targets = np.empty(room, np.uint32), np.zeros(room, np.uint32)
    pivots, starts = np.empty(len(boxes), np.int64), np.zeros(len(boxes) + 1, np.int64)
    slots = np.empty((height, width, 4 * components), np.uint32)
    taken, place = np.zeros(nodes, np.bool_), np.empty(nodes, np.int64)

    for front in range(len(boxes)):
        top, bottom, left, right = boxes[front]
        start = end = starts[front]

        # Pivots: what no larger box has taken of the leaf, or of the line that cuts this box.
        rows, columns = (top, bottom), (left, right)
        if not is_leaf(boxes[front]):
            child = boxes[front + 1]
            if child[3] < right:
                columns = (child[3], child[3])
            else:
                rows = (child[1], child[1])
        for row in range(rows[0], rows[1] + 1):
            for column in range(columns[0], columns[1] + 1):
                node = row * (width + 1) + column
                if not taken[node]:
                    taken[node], place[node] = True, end - start
                    for component in range(components):
                        unknowns[end] = component * nodes + node
                        end += 1
        pivots[front] = end - start

        # The rim: the parent's DOFs that touch this box, in the parent's order.
        parent = parents[front]
        if parent >= 0:
            for entry in range(starts[parent], starts[parent + 1], components):
                node = unknowns[entry]
                row, column = divmod(node, width + 1)
                if top <= row <= bottom and left <= column <= right:
                    place[node] = end - start
                    for component in range(components):
                        unknowns[end] = unknowns[entry + component]
                        targets[end] = entry + component - starts[parent]
                        end += 1
        starts[front + 1] = end

        if is_leaf(boxes[front]):
            for row in range(top, bottom):
                for column in range(left, right):
                    for corner in range(4):
                        entry = place[(row + corner // 2) * (width + 1) + column + corner % 2]
                        for component in range(components):
                            slots[row, column, corner * components + component] = entry + component
    return pivots, starts, unknowns[: starts[-1]].copy(), targets[: starts[-1]].copy(), slots


@compiled
def _prune(
    plan: Plan, fixed: np.ndarray, cases: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    pivots, starts = np.zeros_like(plan.pivots), np.zeros_like(plan.starts)
    unknowns, targets = np.empty_like(plan.unknowns), np.empty_like(plan.targets)
    slots, moved = np.empty_like(plan.slots), np.empty_like(plan.targets)
    for front in range(len(pivots)):
        first, last = plan.starts[front], plan.starts[front + 1]
        above, end = plan.starts[max(plan.parents[front], 0)], starts[front]
        for entry in range(first, last):
            moved[entry] = end - starts[front]
            if not fixed[plan.unknowns[entry]]:
                unknowns[end] = plan.unknowns[entry]
                targets[end] = moved[above + plan.targets[entry]]
                pivots[front] += entry - first < plan.pivots[front]
                end += 1
        starts[front + 1] = end

        box, size = plan.boxes[front], end - starts[front]
        if size and is_leaf(box):
            for entry in range(first, last):
                if fixed[plan.unknowns[entry]]:
                    moved[entry] = size + cases
            for row in range(box[0], box[1]):
                for column in range(box[2], box[3]):
                    for index in range(slots.shape[2]):
                        slot = np.uint64(first) + plan.slots[row, column, index]
                        slots[row, column, index] = moved[slot]
    return pivots, starts, unknowns, targets, slots
