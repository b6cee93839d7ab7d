"""The state's gradient to the stiffness and the loads, by the adjoint method.

K is symmetric, so the adjoint λ solves K λ = ∂L/∂u. Then ∂L/∂f is λ, and ∂L/∂K is -λ uᵀ.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from topogan.batched import cholesky, multigrid
from topogan.batched.problems import Problems
from topogan.mechanics.fem.fields import mutual_work
from topogan.mechanics.fem.solver import RTOL_EXACT
from topogan.mechanics.solvers.cholesky import factorise
from topogan.parallel import map_in_order

Inverse = Callable[[Tensor], Tensor]  # from loads to states, for the same K
Solved = tuple[Tensor, Tensor | bool, Inverse]  # the states, whether each converged, and K⁻¹


def solve_with_gradient(
    problems: Problems, density: Tensor, tolerance: float, start: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Return the states and the elements' stiffness, with gradients. A failed solve gives NaN."""
    fixed_density = density.detach()
    stiffness = problems.by_law("stiffness", fixed_density)
    solver = _compiled if problems.one_by_one and density.is_cpu else _on_device
    with torch.no_grad():
        state, converged, inverse = solver(problems, stiffness, tolerance, start)
        state = nan_where_failed(problems, state, converged, tolerance)
    # The law's own slope is finite at a density of 0, where autograd's may not be.
    slope = problems.by_law("stiffness_slope", fixed_density)
    stiffness = stiffness + slope * (density - fixed_density)
    return _Adjoint.apply(stiffness, problems.loads, state, problems, inverse), stiffness


def nan_where_failed(
    problems: Problems, state: Tensor, converged: Tensor | bool, tolerance: float
) -> Tensor:
    """Fill the states of failed solves with NaN. Only an exact solve has to converge."""
    compliance = (problems.loads * state).flatten(1).sum(dim=1)
    sound = (compliance > 0) & (compliance < torch.inf) & (tolerance > RTOL_EXACT or converged)
    return torch.where(problems.spread(sound)[:, None, None], state, torch.nan)


class _Adjoint(torch.autograd.Function):
    """Passes a solved state on, as a function of the stiffness and the loads."""

    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        _stiffness, _loads, state, context.problems, context.inverse = inputs
        context.save_for_backward(state)
        return state.clone()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        adjoint = context.inverse(gradient.contiguous())
        (state,) = context.saved_tensors
        return -mutual_work(context.problems, state, adjoint), adjoint, None, None, None


def _on_device(
    problems: Problems, stiffness: Tensor, tolerance: float, start: Tensor | None
) -> Solved:
    system = (problems.element, stiffness, problems.fixed)
    if problems.dimensions == 2:
        state, inverse = cholesky.factorise(*system, problems.loads)
        return state, True, inverse
    state, converged = multigrid.solve_iteratively(*system, problems.loads, start, tolerance)
    return state, converged, lambda f: multigrid.solve_iteratively(*system, f, None, tolerance)[0]


def _compiled(
    problems: Problems, stiffness: Tensor, tolerance: float, start: Tensor | None
) -> Solved:
    system = (problems.element, stiffness.contiguous(), problems.fixed)

    def each(solver: Callable[..., Any], *batches: Any) -> list[Any]:
        arrays = [part.detach().numpy() if torch.is_tensor(part) else part for part in batches]
        rows = zip(*arrays, strict=True)
        return list(map_in_order(lambda row: solver(*row), rows, torch.get_num_threads()))

    def stack(arrays: Any) -> Tensor:
        return torch.from_numpy(np.stack(list(arrays)))

    if problems.dimensions == 2:
        solved = each(partial(factorise, keep=True), *system, problems.loads)
        states, factors = zip(*solved, strict=True)
        return stack(states), True, lambda f: stack(each(lambda k, g: k.solve(g), factors, f))

    from topogan.mechanics.solvers.multigrid import solve_iteratively  # 2D need not wait for it

    def iterate(loads: Tensor, begin: Tensor | None = None) -> list[Any]:
        starts = [None] * len(loads) if begin is None else begin
        return each(partial(solve_iteratively, tolerance=tolerance), *system, loads, starts)

    results = iterate(problems.loads, start)
    converged = torch.tensor([result.error <= tolerance for result in results])
    return stack(r.state for r in results), converged, lambda f: stack(r.state for r in iterate(f))
