"""Finite-element analysis of a batch of density fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from topogan.batched.cholesky import solve_systems
from topogan.batched.devices import in_float64
from topogan.batched.multigrid import solve_iteratively
from topogan.batched.problems import Problems, as_tensors
from topogan.errors import InputError
from topogan.mechanics.fem.grid import corners
from topogan.mechanics.fem.solver import RTOL_EXACT, solve_to, unsolvable
from topogan.mechanics.problem import Problem
from topogan.parallel import map_in_order


@dataclass(frozen=True, eq=False, repr=False)
class Solutions:
    """`tg.Solution` with a leading axis of problems.

    `work` is each element's uᵀ k u if it were solid. All of a failed solve's numbers are NaN.
    """

    problems: Problems
    density: Tensor
    state: Tensor
    work: Tensor

    @cached_property
    def compliance(self) -> Tensor:
        return (self.problems.loads * self.state).flatten(1).sum(dim=1)

    @cached_property
    def sensitivity(self) -> Tensor:
        return -self.problems.by_law("stiffness_slope", self.density) * self.work

    @cached_property
    def fields(self) -> dict[str, Tensor]:
        problems, physics = self.problems, self.problems.physics[0]
        stiffness = problems.by_law("stiffness", self.density)
        flux = _applied(problems.flux, _strained(problems, self.state)) * stiffness[:, None, None]
        return {
            physics.flux_name: flux,
            physics.intensity_name: problems.by_law("intensity", flux).amax(dim=1),
            "energy": stiffness * self.work / (2 * problems.element_volume),
        }


def solve(
    problems: Problems,
    density: Tensor,
    *,
    check: bool = True,
    tolerance: float = RTOL_EXACT,
    start: Tensor | None = None,
) -> Solutions:
    """Solve every problem with its density; together they are `(batch, *grid)`.

    `check` waits for the device, and raises if a solve has failed. Without it that gives NaN.
    A 3D solve iterates, from the state `start`, until it is within `tolerance`.
    """
    if density.shape != problems.regions.shape:
        raise InputError(
            f"density has shape {tuple(density.shape)}.\n"
            f"Use one grid for each problem: {tuple(problems.regions.shape)}."
        )
    density = in_float64(density.detach()).to(problems.device)
    one_by_one = problems.one_by_one and density.is_cpu
    solver = partial(_one_by_one, check=check) if one_by_one else _together
    solutions = Solutions(problems, density, *solver(problems, density, tolerance, start))
    if check:
        if not ((density >= 0) & (density <= 1)).all():
            raise InputError("density holds NaN, or lies outside 0 to 1.\nUse values within those.")
        require_solved(problems, solutions.compliance)
    return solutions


def require_solved(problems: Problems, compliance: Tensor) -> None:
    for physics, solved in zip(problems.physics, compliance.isfinite().tolist(), strict=True):
        if not solved:
            raise unsolvable(physics)


def solve_on_device(problems: Sequence[Problem], density: Tensor) -> tuple[Tensor, Tensor]:
    """Compliances and their sensitivities, as `losses.tensor_solver` was released with."""
    solutions = solve(as_tensors(problems, density.device), density)
    return solutions.compliance, solutions.sensitivity


def _together(
    problems: Problems, density: Tensor, tolerance: float, start: Tensor | None
) -> tuple[Tensor, Tensor]:
    stiffness = problems.by_law("stiffness", density)
    system = (problems.element, stiffness, problems.fixed, problems.loads)
    converged: Tensor | bool = True
    if problems.dimensions == 2:
        state = solve_systems(*system)
    else:
        state, converged = solve_iteratively(*system, start, tolerance)
    compliance = (problems.loads * state).flatten(1).sum(dim=1)
    sound = (compliance > 0) & (compliance < torch.inf) & (tolerance > RTOL_EXACT or converged)
    state = torch.where(problems.spread(sound)[:, None, None], state, torch.nan)
    unknowns = _strained(problems, state)
    return state, (unknowns * _applied(problems.element, unknowns)).sum(dim=(1, 2)).clamp(min=0)


def _one_by_one(
    problems: Problems, density: Tensor, tolerance: float, start: Tensor | None, *, check: bool
) -> tuple[Tensor, Tensor]:
    state, work = np.zeros(problems.loads.shape), np.empty(density.shape)
    singles, planes, loads = problems.unstacked(), density.numpy(), problems.loads.numpy()

    def fill(at: int) -> None:
        cases = [case.any() for case in loads[at]]
        begin = None if start is None else start[at].numpy()[cases]
        try:
            solution = solve_to(tolerance, singles[at], planes[at], begin, skip_void=True)
            state[at, cases], work[at] = solution.state, solution.work_if_solid
        except InputError:
            if check and not np.isnan(planes[at]).any():  # `solve` reports a NaN density
                raise
            state[at] = work[at] = np.nan

    list(map_in_order(fill, range(len(problems)), torch.get_num_threads()))
    return torch.from_numpy(state), torch.from_numpy(work)


def _strained(problems: Problems, state: Tensor) -> Tensor:
    """Each element's unknowns less its translation, which would drown a loose piece's strain."""
    views = corners(state, problems.dimensions)
    return torch.cat([corner - views[0] for corner in views], dim=2)


def _applied(matrices: Tensor, unknowns: Tensor) -> Tensor:
    return (matrices[:, None] @ unknowns.flatten(3)).unflatten(3, unknowns.shape[3:])
