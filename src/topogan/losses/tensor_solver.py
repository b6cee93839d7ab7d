"""The solver's nested dissection as batched torch operations, for densities on an accelerator.

All fronts of one depth are padded to one size and factored together. A padded front holds its
pivots, then its rim, then a spare row and column that collect the padding; loads follow as columns.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from topogan.mechanics.grid import corners
from topogan.mechanics.physics import element_matrix
from topogan.mechanics.problem import Problem
from topogan.mechanics.solvers.dissection import is_leaf, plan_for


class Level(NamedTuple):
    pivots: int
    unknowns: Tensor  # (fronts, size); padding points one past the last unknown
    parents: Tensor  # (fronts,) among the level above
    targets: Tensor  # (fronts, rim) places in the parent
    elements: Tensor  # those whose leaf is on this level
    leaves: Tensor  # their fronts
    slots: Tensor  # (elements, unknowns of an element) places in the leaf


def solve_on_device(problems: Sequence[Problem], density: Tensor) -> tuple[Tensor, Tensor]:
    """Compliances and their sensitivities, for float64 densities `(batch, height, width)`."""
    cases = max(len(problem.loads) for problem in problems)
    padded = [np.pad(p.loads, [(0, cases - len(p.loads)), *[(0, 0)] * 3]) for p in problems]
    loads = density.new_tensor(np.array(padded))
    fixed = torch.tensor(np.array([p.fixed for p in problems]), device=density.device)
    element = density.new_tensor(np.array([element_matrix(p.physics) for p in problems]))
    laws = [(p.physics, d) for p, d in zip(problems, density, strict=True)]

    stiffness = torch.stack([physics.stiffness(d) for physics, d in laws])
    state = _solve(element, stiffness, fixed, loads)
    unknowns = torch.cat([corner - corners(state)[0] for corner in corners(state)], dim=2)
    work = torch.einsum("bcihw,bij,bcjhw->bhw", unknowns, element, unknowns)
    slopes = torch.stack([physics.stiffness_slope(d) for physics, d in laws])
    return (loads * state).flatten(1).sum(dim=1), -slopes * work


def _solve(element: Tensor, stiffness: Tensor, fixed: Tensor, loads: Tensor) -> Tensor:
    batch, cases = loads.shape[:2]
    levels = _levels(*stiffness.shape[1:], fixed.shape[1], stiffness.device)
    free = torch.nn.functional.pad(~fixed.flatten(1), (0, 1)).to(loads)
    forces = torch.nn.functional.pad(loads.flatten(2), (0, 1)).mT
    factors, below = [], None
    for level in reversed(levels):
        (count, size), pivots = level.unknowns.shape, level.pivots
        fronts = loads.new_zeros(batch, count, size + 1, size + 1 + cases)
        blocks = stiffness.flatten(1)[:, level.elements, None, None] * element[:, None]
        _scatter(fronts, level.leaves, level.slots, level.slots, blocks)
        if below is not None:
            child, complement = below
            spare_and_loads = torch.arange(size, size + 1 + cases, device=loads.device)
            columns = torch.cat([child.targets, spare_and_loads.expand(len(child.targets), -1)], 1)
            _scatter(fronts, child.parents, child.targets, columns, complement)

        own = level.unknowns[:, :pivots]
        fronts[:, :, :pivots, size + 1 :] += forces[:, own]
        moves = free[:, own]  # fixed and padded pivots become rows of the identity
        rows = fronts[:, :, :pivots] * moves[..., None]
        block = rows[..., :pivots] * moves[..., None, :] + torch.diag_embed(1 - moves)
        lower = torch.linalg.cholesky_ex(block).L
        rest = torch.linalg.solve_triangular(lower, rows[..., pivots:], upper=False)
        below = level, fronts[:, :, pivots:size, pivots:] - rest[..., : size - pivots].mT @ rest
        factors.append((lower, rest))

    state = torch.zeros_like(forces)
    for level, (lower, rest) in zip(levels, reversed(factors), strict=True):
        own, rim = level.unknowns[:, : level.pivots], level.unknowns[:, level.pivots :]
        known = rest[..., -cases:] - rest[..., : rim.shape[1]] @ state[:, rim]
        state[:, own] = torch.linalg.solve_triangular(lower.mT, known, upper=True)
    return state[:, :-1].mT.reshape(loads.shape)


def _scatter(fronts: Tensor, which: Tensor, rows: Tensor, columns: Tensor, blocks: Tensor) -> None:
    """Add `blocks[:, k]` to the given rows and columns of front `which[k]`."""
    height, width = fronts.shape[2:]
    entries = (which[:, None, None] * height + rows[:, :, None]) * width + columns[:, None, :]
    fronts.flatten(1).index_add_(1, entries.flatten(), blocks.flatten(1))


@lru_cache(maxsize=8)
def _levels(height: int, width: int, components: int, device: torch.device) -> list[Level]:
    plan = plan_for(height, width, components)
    padding = components * (height + 1) * (width + 1)
    rims = np.diff(plan.starts) - plan.pivots
    leaf_of = np.empty((height, width), dtype=int)
    for front, box in enumerate(plan.boxes):
        if is_leaf(box):
            leaf_of[box[0] : box[1], box[2] : box[3]] = front

    position = np.zeros(len(rims), dtype=int)  # of each front within its level
    gap = np.zeros(len(rims), dtype=int)  # the padding between its pivots and its rim

    def padded(front: int | np.ndarray, place: np.ndarray) -> np.ndarray:
        return place + gap[front] * (place >= plan.pivots[front])

    levels: list[Level] = []
    for depth in range(plan.depths.max() + 1):
        fronts = np.flatnonzero(plan.depths == depth)
        pivots, rim = int(plan.pivots[fronts].max()), int(rims[fronts].max())
        position[fronts], gap[fronts] = range(len(fronts)), pivots - plan.pivots[fronts]
        unknowns = np.full((len(fronts), pivots + rim), padding)
        targets = np.full((len(fronts), rim), levels[-1].unknowns.shape[1] if levels else 0)
        for index, front in enumerate(fronts.tolist()):
            start, end = plan.starts[front : front + 2]
            unknowns[index, padded(front, np.arange(end - start))] = plan.unknowns[start:end]
            above = plan.targets[start + plan.pivots[front] : end]
            targets[index, : len(above)] = padded(plan.parents[front], above)
        elements = np.flatnonzero(plan.depths[leaf_of] == depth)
        leaves = leaf_of.flat[elements]
        slots = padded(leaves[:, None], plan.slots.reshape(height * width, -1)[elements])
        parents = position[plan.parents[fronts]]
        arrays = (unknowns, parents, targets, elements, position[leaves], slots)
        levels.append(Level(pivots, *(torch.tensor(a, device=device).long() for a in arrays)))
    return levels
