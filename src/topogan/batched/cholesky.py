"""A multifrontal Cholesky solver, one level of the dissection at a time."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.batched.dissection import Level, levels_for

# From the leaves up: a level, its pivots' Cholesky factors, and their rows towards the rim.
Factors = list[tuple[Level, Tensor, Tensor]]


def solve_systems(element: Tensor, stiffness: Tensor, fixed: Tensor, loads: Tensor) -> Tensor:
    """Solve a batch of 2D systems. A problem whose factorisation fails gets NaN.

    Args:
        element: `(batch, DOFs, DOFs)`, the stiffness matrix of a solid element.
        stiffness: `(batch, *grid)`, each element's multiple of that.
        fixed: `(batch, components, *nodes)`, the fixed DOFs.
        loads: `(batch, cases, components, *nodes)`.

    Returns:
        The states, shaped like `loads`.
    """
    return factorise(element, stiffness, fixed, loads)[0]


def factorise(
    element: Tensor, stiffness: Tensor, fixed: Tensor, loads: Tensor, springs: Tensor | None = None
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Return `solve_systems`' states, and a function that solves for other loads by the factors.

    `springs`, shaped like `fixed`, is added to the diagonal.
    """
    batch, cases = loads.shape[:2]
    *levels, child = levels_for(tuple(stiffness.shape[1:]), fixed.shape[1], loads.device)
    free = F.pad((~fixed).flatten(1).to(loads.dtype), (0, 1))
    diagonal = 1 - free if springs is None else 1 - free + free * F.pad(springs.flatten(1), (0, 1))
    forces = F.pad(loads.flatten(2), (0, 1)).mT
    # What a front hands to its parent: a matrix on its rim, then a column for each load case.
    handed = stiffness.flatten(1)[..., None, None] * F.pad(element, (0, cases))[:, None]
    factors, halves, failures = [], [], []
    for level in reversed(levels):
        count = level.pivots.shape[1]
        fronts = _assemble(level, child, handed)
        fronts[:, :, :count, -cases:] += forces[:, level.pivots]
        moves = free[:, level.pivots]  # fixed and padded pivots become rows of the identity
        rows = fronts[:, :, :count] * moves[..., None]
        block = rows[..., :count] * moves[..., None, :] + torch.diag_embed(
            diagonal[:, level.pivots]
        )
        lower, failure = torch.linalg.cholesky_ex(block)
        rest = torch.linalg.solve_triangular(lower, rows[..., count:], upper=False)
        child, handed = level, fronts[:, :, count:, count:] - rest[..., :-cases].mT @ rest
        factors.append((level, lower, rest[..., :-cases]))
        halves.append(rest[..., -cases:])
        failures.append(failure)

    failed = torch.cat(failures, dim=1).any(dim=1).view(batch, 1, 1)
    state = _substitute_back(factors, halves, forces).masked_fill(failed, torch.nan)
    return state.mT.reshape(loads.shape), partial(_substitute, factors, free)


def _substitute(factors: Factors, free: Tensor, loads: Tensor) -> Tensor:
    forces, halves = F.pad(loads.flatten(2), (0, 1)).mT, []
    for level, lower, coupling in factors:
        right = forces[:, level.pivots] * free[:, level.pivots, None]
        halves.append(torch.linalg.solve_triangular(lower, right, upper=False))
        forces.index_add_(
            1, level.rim.flatten(), (coupling.mT @ halves[-1]).flatten(1, 2), alpha=-1
        )
    return _substitute_back(factors, halves, forces).mT.reshape(loads.shape)


def _substitute_back(factors: Factors, halves: list[Tensor], forces: Tensor) -> Tensor:
    """`(batch, DOFs, cases)`, from each level's result of the forward substitution."""
    state = torch.zeros_like(forces)
    for (level, lower, coupling), half in zip(factors[::-1], halves[::-1], strict=True):
        known = half - coupling @ state[:, level.rim]
        state[:, level.pivots] = torch.linalg.solve_triangular(lower.mT, known, upper=True)
    return state[:, :-1]


def _assemble(level: Level, child: Level, handed: Tensor) -> Tensor:
    """`(batch, fronts, size, size + cases)`, the sums of what the children hand on."""
    count, size = len(level.pivots), level.pivots.shape[1] + level.rim.shape[1]
    cases = handed.shape[-1] - handed.shape[-2]
    rows = child.targets
    load_columns = torch.arange(size, size + cases, device=rows.device).expand(len(rows), -1)
    columns = torch.cat([rows, load_columns], dim=1)
    entries = (child.parents[:, None] * size + rows)[..., None] * (size + cases) + columns[:, None]
    fronts = handed.new_zeros(len(handed), count * size * (size + cases))
    fronts.scatter_add_(1, entries.view(1, -1).expand(len(handed), -1), handed.flatten(1))
    return fronts.view(len(handed), count, size, size + cases)
