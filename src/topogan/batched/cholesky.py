"""A multifrontal Cholesky solver, one level of the dissection at a time."""

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.batched.dissection import Level, levels_for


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
    batch, cases = loads.shape[:2]
    *levels, child = levels_for(tuple(stiffness.shape[1:]), fixed.shape[1], loads.device)
    free = F.pad((~fixed).flatten(1).to(loads.dtype), (0, 1))
    forces = F.pad(loads.flatten(2), (0, 1)).mT
    # What a front hands to its parent: a matrix on its rim, then a column for each load case.
    handed = stiffness.flatten(1)[..., None, None] * F.pad(element, (0, cases))[:, None]
    factors, failures = [], []
    for level in reversed(levels):
        count = level.pivots.shape[1]
        fronts = _assemble(level, child, handed)
        fronts[:, :, :count, -cases:] += forces[:, level.pivots]
        moves = free[:, level.pivots]  # fixed and padded pivots become rows of the identity
        rows = fronts[:, :, :count] * moves[..., None]
        block = rows[..., :count] * moves[..., None, :] + torch.diag_embed(1 - moves)
        lower, failure = torch.linalg.cholesky_ex(block)
        rest = torch.linalg.solve_triangular(lower, rows[..., count:], upper=False)
        child, handed = level, fronts[:, :, count:, count:] - rest[..., :-cases].mT @ rest
        factors.append((lower, rest))
        failures.append(failure)

    state = torch.zeros_like(forces)
    for level, (lower, rest) in zip(levels, reversed(factors), strict=True):
        known = rest[..., -cases:] - rest[..., :-cases] @ state[:, level.rim]
        state[:, level.pivots] = torch.linalg.solve_triangular(lower.mT, known, upper=True)
    failed = torch.cat(failures, dim=1).any(dim=1).view(batch, 1, 1)
    return state[:, :-1].masked_fill(failed, torch.nan).mT.reshape(loads.shape)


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
