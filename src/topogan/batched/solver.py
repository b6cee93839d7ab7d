"""Finite-element analysis of a batch of density fields."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from topogan.batched.adjoint import solve_states, solve_with_gradient
from topogan.batched.devices import in_float64
from topogan.batched.problems import Problems
from topogan.errors import InputError
from topogan.mechanics.fem.fields import compliance_sensitivity, element_fields, element_work
from topogan.mechanics.fem.solver import RTOL_EXACT, solve_to, unsolvable
from topogan.parallel import map_in_order


@dataclass(frozen=True, eq=False, repr=False)
class Solutions:
    """`tg.Solution` with a leading batch axis. All of a failed solve's numbers are NaN.

    Attributes:
        problems: The batch.
        density: `(batch, *grid)`.
        state: `(batch, cases, components, *nodes)`: displacements or temperatures.
        work: `(batch, *grid)`: each element's uᵀ k u as if it were solid.
        loads: The problems' loads, with the designs' weight.
    """

    problems: Problems
    density: Tensor
    state: Tensor
    work: Tensor
    loads: Tensor = field(default=None, kw_only=True)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.loads is None:
            object.__setattr__(self, "loads", self.problems.loads_on(self.density))

    @cached_property
    def compliance(self) -> Tensor:
        """`(batch,)`: f·u, summed over the load cases."""
        return (self.loads * self.state).flatten(1).sum(dim=1)

    @cached_property
    def sensitivity(self) -> Tensor:
        """`(batch, *grid)`: the compliance's derivative by each element's density."""
        return compliance_sensitivity(self.problems, self.density, self.work, self.state)

    @cached_property
    def fields(self) -> dict[str, Tensor]:
        """`tg.Solution.fields`, each with a leading batch axis."""
        return element_fields(self.problems, self.density, self.state, self.work)


@dataclass(frozen=True, eq=False, repr=False)
class DifferentiableSolutions(Solutions):
    """Solutions whose tensors have gradients to the density and to the problems' loads."""

    stiffness: Tensor

    def __post_init__(self) -> None:
        super().__post_init__()
        if vars(self)["work"] is None:  # left for first use, since many objectives need none
            del vars(self)["work"]

    @cached_property  # type: ignore[misc]
    @torch.enable_grad()
    def work(self) -> Tensor:
        return element_work(self.problems, self.state)

    @cached_property
    def compliance(self) -> Tensor:
        # The gradient of 2 f·u - uᵀ K u at a fixed state is the compliance's, and needs no solve.
        external = (self.loads * self.state.detach()).flatten(1).sum(dim=1)
        stationary = 2 * external - (self.stiffness * self.work.detach()).flatten(1).sum(dim=1)
        return external.detach() + (stationary - stationary.detach())

    @cached_property
    def fields(self) -> dict[str, Tensor]:
        return element_fields(self.problems, self.density, self.state, self.work, self.stiffness)


def solve(
    problems: Problems,
    density: Tensor,
    *,
    check: bool = True,
    tolerance: float = RTOL_EXACT,
    start: Tensor | None = None,
    differentiable: bool = False,
    mass: Tensor | None = None,
) -> Solutions:
    """Solve every problem with its density.

    Args:
        problems: The batch.
        density: `(batch, *grid)`, or `(batch, 1, *grid)` as a network gives it.
        check: Wait for the device, and raise if a solve has failed. Without it that gives NaN.
        tolerance: The relative error at which a 3D solve stops iterating.
        start: The state from which a 3D solve starts.
        differentiable: Give the state, the compliance and the fields gradients to `density` and
            to `problems.loads`, by the adjoint. Otherwise they have none.
        mass: With `differentiable`, the density that gravity acts on, if that is not `density`.

    Returns:
        The solutions, in float64. Their element fields have no channel axis.
    """
    if density.shape == (len(problems), 1, *problems.shape):
        density = density[:, 0]
    if density.shape != problems.regions.shape:
        raise InputError(
            f"density has shape {tuple(density.shape)}.\n"
            f"Use one grid for each problem: {tuple(problems.regions.shape)}."
        )
    solutions: Solutions
    density = in_float64(density).to(problems.device)
    start = None if start is None else start.detach()
    if differentiable:
        loads = problems.loads_on(density if mass is None else mass)
        state, stiffness = solve_with_gradient(problems, density, loads, tolerance, start)
        solutions = DifferentiableSolutions(problems, density, state, None, stiffness, loads=loads)  # type: ignore[arg-type]
    else:
        if problems.loads.requires_grad:
            problems = replace(problems, loads=problems.loads.detach())
        density, one_by_one = density.detach(), problems.one_by_one and density.is_cpu
        solver = partial(_solve_one_by_one, check=check) if one_by_one else _solve_together
        solutions = Solutions(problems, density, *solver(problems, density, tolerance, start))
    if check:
        if not ((density >= 0) & (density <= 1)).all():
            raise InputError("density holds NaN, or lies outside 0 to 1.\nUse values within those.")
        require_solved(problems, solutions.compliance)
    return solutions


def require_solved(problems: Problems, compliance: Tensor) -> None:
    """Raise if any problem's solve has failed. This waits for the device."""
    for physics, solved in zip(problems.physics, compliance.isfinite().tolist(), strict=True):
        if not solved:
            raise unsolvable(physics)


def _solve_together(
    problems: Problems, density: Tensor, tolerance: float, start: Tensor | None
) -> tuple[Tensor, Tensor]:
    stiffness = problems.by_law("stiffness", density)
    state, _ = solve_states(problems, stiffness, problems.loads_on(density), tolerance, start)
    return state, element_work(problems, state)


def _solve_one_by_one(
    problems: Problems, density: Tensor, tolerance: float, start: Tensor | None, *, check: bool
) -> tuple[Tensor, Tensor]:
    state, work = np.zeros(problems.loads.shape), np.empty(density.shape)
    singles, planes = problems.unstacked(), density.numpy()

    def fill(index: int) -> None:
        cases = problems.real_cases(index)
        begin = None if start is None else start[index].numpy()[cases]
        try:
            solution = solve_to(tolerance, singles[index], planes[index], begin, skip_void=True)
            state[index, cases], work[index] = solution.state, solution.work_if_solid
        except InputError:
            if check and not np.isnan(planes[index]).any():  # `solve` reports a NaN density
                raise
            state[index] = work[index] = np.nan

    list(map_in_order(fill, range(len(problems)), torch.get_num_threads()))
    return torch.from_numpy(state), torch.from_numpy(work)
