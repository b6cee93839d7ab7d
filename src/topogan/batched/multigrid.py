"""The 3D solver for a batch: conjugate gradients with a Galerkin multigrid cycle, in float64.

It is the method of `mechanics.solvers.multigrid`, with a matrix for each coarse element.
Vectors are `(batch, cases, components, *nodes)`.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.mechanics.fem.grid import corners

COARSEST = 500  # DOFs that are solved directly
LOOK_EVERY, MOST_ITERATIONS = 4, 2000  # a look at the error waits for the device
WEIGHTS = (1.15, 4.3)  # of two steps of Jacobi, from the roots of Chebyshev's polynomial
Operator = Callable[[Tensor], Tensor]


def solve_iteratively(
    element: Tensor,
    stiffness: Tensor,
    fixed: Tensor,
    loads: Tensor,
    start: Tensor | None,
    tolerance: float,
    springs: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Solve a batch of 3D systems, given as to `cholesky.factorise`, from the state `start`.

    Returns the states, and for each problem whether it has converged to `tolerance`.
    """
    free = (~fixed[:, None]).to(loads)

    def multiply(x: Tensor) -> Tensor:
        forces = (element[:, None] @ _gather(x)) * stiffness.flatten(1)[:, None, None]
        forces = _scatter(forces, x.shape[3:])
        return (forces if springs is None else forces.addcmul(springs[:, None], x)) * free

    cycle, loads = _Cycle(element, stiffness, fixed, multiply, springs), loads * free
    state, residual, energy = torch.zeros_like(loads), loads, _dot(loads, loads) * 0
    direction = state if start is None else start * free
    for iteration in range(MOST_ITERATIONS + 1):  # the first finds the start's best multiple
        forces = multiply(direction)
        curvature, slope = _dot(direction, forces), _dot(direction, residual)
        length = _ratio(slope, curvature)
        state, residual = state.addcmul(length, direction), residual.addcmul(-length, forces)
        smooth, energy = cycle(residual), energy + length * slope
        open_ = torch.maximum(_dot(residual, smooth), length * slope) > tolerance**2 * energy
        if iteration % LOOK_EVERY == LOOK_EVERY - 1 and not open_.any():
            break
        turn = _ratio(_dot(smooth, forces), curvature) * min(iteration, 1)
        direction = smooth.addcmul(-turn, direction)
    best = _ratio(_dot(loads, state), _dot(state, multiply(state)))
    return state * best, ~open_.flatten(1).any(dim=1)


class _Cycle:
    """The V-cycle. Supports are exact on the fine grid and stiff springs on the others."""

    def __init__(
        self,
        element: Tensor,
        stiffness: Tensor,
        fixed: Tensor,
        fine: Operator,
        given: Tensor | None,
    ) -> None:
        """`given` holds the problems' own springs, if they have any."""
        parts, nodes = fixed.shape[1], list(fixed.shape[2:])
        children = _children(parts, element.device)
        # A row's absolute sum bounds Jacobi's eigenvalues for any design.
        sums = element.abs().sum(dim=2)[..., None] * stiffness.flatten(1)[:, None]
        springs = sums * _gather(fixed[:, None])[:, 0]
        if given is not None:  # each is shared among the elements at its node
            shares = _gather(given[:, None] / _scatter(torch.ones_like(sums)[:, None], nodes))[:, 0]
            sums, springs = sums + shares, springs + shares
        self.levels = [(fine, ~fixed[:, None] / _scatter(sums[:, None], nodes))]

        springs = springs.mT.unflatten(1, stiffness.shape[1:])
        table = torch.einsum("cua,buv,cvw->bcaw", children, element, children).flatten(2)
        held = torch.einsum("cua,cuw->cuaw", children, children).flatten(2).flatten(0, 1)
        matrices = _families(stiffness).flatten(1, 3) @ table
        matrices += _families(springs).flatten(4).flatten(1, 3) @ held
        matrices = matrices.unflatten(2, element.shape[1:])
        while parts * math.prod(nodes := [count // 2 + 1 for count in nodes]) > COARSEST:
            sums = _scatter(matrices.abs().sum(dim=3).mT[:, None], nodes)
            self.levels.append((partial(_multiply, matrices), 1 / sums))
            families = _families(matrices.unflatten(1, [count - 1 for count in nodes]))
            matrices = (children.mT @ families.flatten(1, 3) @ children).sum(dim=2)

        size = parts * math.prod(nodes)
        unknowns = _gather(torch.arange(size, device=fixed.device).view(1, 1, parts, *nodes))
        places = (unknowns[0, 0].T[:, :, None] * size + unknowns[0, 0].T[:, None]).flatten()
        dense = matrices.new_zeros(len(fixed), size * size).index_add(
            1, places, matrices.flatten(1)
        )
        dense = dense.view(-1, size, size)
        dense.diagonal(dim1=1, dim2=2).mul_(1 + 1e-10)  # or a loose piece would break the factor
        self.factor = torch.linalg.cholesky_ex(dense).L

    def __call__(self, right: Tensor, depth: int = 0) -> Tensor:
        if depth == len(self.levels):
            half = torch.linalg.solve_triangular(self.factor, right.flatten(2).mT, upper=False)
            whole = torch.linalg.solve_triangular(self.factor.mT, half, upper=True)
            return whole.mT.reshape(right.shape)
        multiply, scale = self.levels[depth]
        x = WEIGHTS[0] * scale * right
        x = x.addcmul(scale, right - multiply(x), value=WEIGHTS[1])
        moved, lines = right - multiply(x), [_line(count, x.device) for count in x.shape[3:]]
        for line in lines:
            moved = moved.movedim(3, -1) @ line
        moved = self(moved, depth + 1)
        for line in lines:
            moved = moved.movedim(3, -1) @ line.T
        x = x + moved * (scale > 0)
        for weight in WEIGHTS[::-1]:
            x = x.addcmul(scale, right - multiply(x), value=weight)
        return x


def _multiply(matrices: Tensor, x: Tensor) -> Tensor:
    return _scatter(torch.einsum("beuv,bcve->bcue", matrices, _gather(x)), x.shape[3:])


def _gather(x: Tensor) -> Tensor:
    """Each element's DOFs: `(batch, cases, DOFs, elements)`."""
    return torch.cat(corners(x, 3), dim=2).flatten(3)


def _scatter(forces: Tensor, nodes: Sequence[int]) -> Tensor:
    shares = forces.unflatten(3, [count - 1 for count in nodes]).chunk(8, dim=2)
    total = forces.new_zeros(*shares[0].shape[:3], *nodes)
    for corner, share in zip(corners(total, 3), shares, strict=True):
        corner += share
    return total


def _families(field: Tensor) -> Tensor:
    """`(batch, *grid, ...)` as `(batch, *coarse grid, 8, ...)`, with zeros beyond an odd side."""
    spare = [end for side in field.shape[3:0:-1] for end in (0, side % 2)]
    field = F.pad(field, [0, 0] * (field.ndim - 4) + spare)
    places = product(range(2), repeat=3)
    return torch.stack([field[:, i::2, j::2, k::2] for i, j, k in places], dim=4)


@lru_cache(maxsize=512)  # an upload would wait for the device
@torch.inference_mode(False)
def _line(count: int, device: torch.device) -> Tensor:
    """Linear interpolation to that many nodes, from every other one."""
    distances = np.subtract.outer(np.arange(count) / 2, np.arange(count // 2 + 1))
    return torch.from_numpy(np.maximum(1 - np.abs(distances), 0)).to(device)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _children(parts: int, device: torch.device) -> Tensor:
    """From a coarse element's DOFs to those of each of its eight children."""
    halves = np.array([[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1]]])
    whole = np.einsum("paA,qbB,rcC,iI->pqrabciABCI", halves, halves, halves, np.eye(parts))
    return torch.from_numpy(whole.reshape(8, 8 * parts, 8 * parts)).to(device)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(2, 3, 4, 5), keepdim=True)


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    """0 for a load case that has no load, or has nothing left to find."""
    return torch.where(below == 0, 0, above / below)
