"""SIMP's step by optimality criteria (OC), for one problem in NumPy or for a batch in torch."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.arrays import AnyProblem, Array, namespace
from topogan.mechanics.compiled import compile_as, compiled
from topogan.mechanics.fem.solver import RTOL_SIMP, solve_to
from topogan.mechanics.optimize.filters import ConeFilter
from topogan.mechanics.problem import Problem

MIN_DENSITY = 1e-3  # the update multiplies, so an exact zero could never grow back
HALVINGS, LEAST_SCALE, MOST_SCALE = 40, 1e-10, 1e26  # of the bisection for the volume constraint


class Simp:
    """SIMP's state from step to step. `batched.simp.Simp` is the same with torch's solver.

    The options are those of `tg.optimize`; `accuracy` is the relative tolerance of a 3D solve.

    Attributes:
        problems: One `Problem`, or in the subclass a batch.
        variables: The design variables, shaped like `problems.regions`.
        density: The physical density: the variables after the density filter, if that is used.
        settled: Whether each problem has converged. One that has keeps its variables.
    """

    def __init__(
        self,
        problems: AnyProblem,
        start: Array | None = None,
        *,
        filter: str,
        radius: float,
        move: float,
        tolerance: float,
        skip_void: bool = False,
        accuracy: float = RTOL_SIMP,
    ) -> None:
        if problems.element_weight is not None:  # then more material can be softer
            raise InputError(
                "optimality criteria, as in simp_step and the refiner, cannot take gravity.\n"
                "Use tg.optimize, or a one-shot generator with the loss term objective."
            )
        self.problems, self.move, self.tolerance = problems, move, tolerance
        self.filters_density, self.cone = filter == "density", self._make_filter(radius)
        self._skip_void, self._accuracy, self._state = skip_void, accuracy, None
        xp = namespace(problems.loads)
        ones = xp.ones_like(problems.regions, dtype=float)
        self.free = ones * (problems.regions == 0)
        self._move_limits = move * self.free
        # The physical volume is linear in the variables; `cost` is its gradient. A filtered
        # variable adds to its free neighbours, and a passive element also counts itself.
        self.cost = ones
        if self.filters_density:
            self.cost = problems.symmetric(self.cone.adjoint(self.free)) + (1 - self.free)
        self.budget = problems.volume_fraction * math.prod(problems.shape)
        self.settled = xp.zeros_like(self.budget, dtype=bool)
        if start is None:
            self.variables = self.density = uniform(problems)
        else:
            self.variables = problems.with_regions(problems.symmetric(start).clip(min=MIN_DENSITY))
            self.density = self._physical_density()

    def step(self, solutions: Any = None, favour: Array | None = None) -> Array:
        """Take one step, and return the compliance before it.

        `solutions` of the present density, if given, spare the solve. `favour` multiplies each
        element's sensitivity.
        """
        problems, old = self.problems, self.variables
        solutions = solutions or self._solve()
        self._state = solutions.state
        benefit = solutions.sensitivity / problems.spread(-solutions.compliance)
        if favour is not None:
            benefit = benefit * favour
        if self.filters_density:
            benefit = self.cone.adjoint(benefit * self.free)
        else:
            benefit = self.cone(old * benefit) / old.clip(min=MIN_DENSITY)
        move = self._move_limits * problems.spread(~self.settled)
        fields = (old, problems.symmetric(benefit), self.cost, move)
        old, benefit, cost, move = map(problems.flatten, fields)
        new = oc_update(old, benefit, cost, self.budget, move)
        self.settled = has_settled(new - old, self.move, self.tolerance)
        self.variables = new.reshape(self.variables.shape)
        self.density = self._physical_density()
        return solutions.compliance

    def _physical_density(self) -> Array:
        if not self.filters_density:
            return self.variables
        return self.problems.with_regions(self.problems.symmetric(self.cone(self.variables)))

    def _make_filter(self, radius: float) -> ConeFilter:
        return ConeFilter(self.problems.shape, radius)

    def _solve(self) -> Any:
        system = (self.problems, self.density, self._state)
        return solve_to(self._accuracy, *system, skip_void=self._skip_void)


def oc_update(variables: Array, benefit: Array, cost: Array, budget: Array, move: Array) -> Array:
    """Scale each variable by the root of its benefit for its cost, and all to meet the budget.

    Args:
        variables: `(elements,)`, or `(batch, elements)` as tensors, from 0 to 1.
        benefit: Minus the objective's gradient, shaped like `variables`.
        cost: The volume's gradient, shaped like `variables` and positive.
        budget: For each problem, what `cost` times the new variables is to sum to.
        move: The most that a variable may change: one number, or one for each.

    Returns:
        The new variables.
    """
    # The tiny addend lets unstrained material take up a budget that nothing else can.
    target = variables * (benefit / cost) ** 0.5 + 1e-25
    lower, upper = (variables - move).clip(min=0.0), (variables + move).clip(max=1.0)
    bisect = _compiled_bisect if isinstance(variables, np.ndarray) else _bisect
    scale = bisect(cost * target, cost * lower, cost * upper, budget)
    return (scale * target.T).T.clip(lower, upper)


def _bisect(target: Array, lower: Array, upper: Array, budget: Array) -> Array:
    """The largest scale at which the clipped target keeps to the budget."""
    scale, factor = 0 * budget + LEAST_SCALE, MOST_SCALE / LEAST_SCALE
    for _ in range(HALVINGS):
        factor = math.sqrt(factor)
        trial = scale * factor
        scale = _where(_clipped_sum(trial, target, lower, upper) > budget, scale, trial)
    return scale


def _where(condition: Array, if_true: Array, if_false: Array) -> Array:
    return if_true.where(condition, if_false)


def _clipped_sum(scale: Array, target: Array, lower: Array, upper: Array) -> Array:
    return (scale[:, None] * target).clamp_(lower, upper).sum(dim=1)


def _clipped_sum_loop(scale: float, target: Array, lower: Array, upper: Array) -> float:
    total = 0.0
    for index in range(len(target)):
        total += min(max(scale * target[index], lower[index]), upper[index])
    return total


# For NumPy the bisection is compiled, with scalars and a loop in place of torch's operations.
# Run from Python, its many small calls would slow a small problem's step.
compile_as(_where, lambda condition, if_true, if_false: if_true if condition else if_false)
compile_as(_clipped_sum, _clipped_sum_loop)
_compiled_bisect = compiled(_bisect)


def has_settled(change: Array, move: float, tolerance: float) -> Array:
    """Tell whether a step's `change`, `(..., elements)`, is small enough to stop."""
    # A step that only the move limit kept small is no sign of having settled.
    return (abs(change) < min(tolerance, 0.99 * move)).all(axis=-1)


def uniform(problem: AnyProblem) -> Array:
    """Return the density that spreads the budget evenly outside the passive regions."""
    regions = problem.flatten(problem.regions)
    spare = problem.volume_fraction * regions.shape[-1] - (regions > 0).sum(axis=-1)
    level = spare / (regions == 0).sum(axis=-1).clip(min=1)
    return problem.with_regions(problem.spread(level))


def iterate(
    problem: Problem, start: np.ndarray | None, **options: Any
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the compliance before each SIMP step and the density after it, until settled."""
    simp = Simp(problem, start, **options)
    while not simp.settled:
        yield simp.step(), simp.density
