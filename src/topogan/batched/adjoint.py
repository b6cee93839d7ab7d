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
from topogan.mechanics.fem.pins import releasing_pins
from topogan.mechanics.fem.solver import RTOL_EXACT
from topogan.mechanics.solvers.cholesky import factorise
from topogan.parallel import map_in_order

Inverse = Callable[[Tensor], Tensor]  # from loads to states, for the same K
Solved = tuple[Tensor, Tensor | bool, Inverse]  # the states, whether each converged, and K⁻¹


def solve_with_gradient(
    problems: Problems, density: Tensor, loads: Tensor, tolerance: float, start: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Return the states and the elements' stiffness, with gradients. A failed solve gives NaN."""
    fixed_density = density.detach()
    stiffness = problems.by_law("stiffness", fixed_density)
    state, inverse = solve_states(problems, stiffness, loads.detach(), tolerance, start)
    # The law's own slope is finite at a density of 0, where autograd's may not be.
    slope = problems.by_law("stiffness_slope", fixed_density)
    stiffness = stiffness + slope * (density - fixed_density)
    return _Adjoint.apply(stiffness, loads, state, problems, inverse), stiffness


@torch.no_grad()
def solve_states(
    problems: Problems, stiffness: Tensor, loads: Tensor, tolerance: float, start: Tensor | None
) -> tuple[Tensor, Inverse]:
    """Return the states and K⁻¹. A failed solve gives NaN; only an exact one has to converge."""
    solver = _compiled if problems.one_by_one and stiffness.is_cpu else _on_device
    pinned = problems.pin_motions is not None
    state, converged, welded = solver(
        problems, stiffness, loads, tolerance, None if pinned else start
    )
    release = releasing_pins(problems, stiffness, welded) if pinned else lambda _, state: state
    state = release(loads, state)
    compliance = (loads * state).flatten(1).sum(dim=1)
    sound = (compliance > 0) & (compliance < torch.inf) & (tolerance > RTOL_EXACT or converged)
    state = torch.where(problems.spread(sound)[:, None, None], state, torch.nan)
    return state, lambda loads: release(loads, welded(loads))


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
    problems: Problems, stiffness: Tensor, loads: Tensor, tolerance: float, start: Tensor | None
) -> Solved:
    system = (problems.element, stiffness, problems.fixed)
    if problems.dimensions == 2:
        state, inverse = cholesky.factorise(*system, loads, problems.springs)
        return state, True, inverse
    iterate = partial(
        multigrid.solve_iteratively, *system, tolerance=tolerance, springs=problems.springs
    )
    return *iterate(loads, start), lambda f: iterate(f, None)[0]


def _compiled(
    problems: Problems, stiffness: Tensor, loads: Tensor, tolerance: float, start: Tensor | None
) -> Solved:
    system, nothing = (
        (problems.element, stiffness.contiguous(), problems.fixed),
        [None] * len(loads),
    )
    springs = nothing if problems.springs is None else problems.springs

    def each(solver: Callable[..., Any], *batches: Any) -> list[Any]:
        arrays = [part.detach().numpy() if torch.is_tensor(part) else part for part in batches]
        rows = zip(*arrays, strict=True)
        return list(map_in_order(lambda row: solver(*row), rows, torch.get_num_threads()))

    def stack(arrays: Any) -> Tensor:
        return torch.from_numpy(np.stack(list(arrays)))

    if problems.dimensions == 2:
        solved = each(partial(factorise, keep=True), *system, loads, springs)
        states, factors = zip(*solved, strict=True)
        return stack(states), True, lambda f: stack(each(lambda k, g: k.solve(g), factors, f))

    from topogan.mechanics.solvers.multigrid import solve_iteratively  # 2D need not wait for it

    def iterate(loads: Tensor, begin: Tensor | None = None) -> list[Any]:
        starts = nothing if begin is None else begin
        return each(solve_iteratively, *system, loads, starts, [tolerance] * len(loads), springs)

    results = iterate(loads, start)
    converged = torch.tensor([result.error <= tolerance for result in results])
    return stack(r.state for r in results), converged, lambda f: stack(r.state for r in iterate(f))
