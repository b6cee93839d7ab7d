"""The optimiser's steps: filter, project, solve, differentiate, and move by MMA."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from topogan.batched.problems import Problems
from topogan.batched.solver import require_solved, solve
from topogan.errors import InputError
from topogan.mechanics.fem.solver import RTOL_SIMP
from topogan.mechanics.optimize.continuation import with_min_penalty
from topogan.mechanics.optimize.engine import OnStep
from topogan.mechanics.optimize.mma import MovingAsymptotes
from topogan.mechanics.optimize.optimality import has_settled, uniform
from topogan.mechanics.optimize.projection import Projection
from topogan.mechanics.problem import Problem
from topogan.objectives.delivered import batch_of_one
from topogan.objectives.outcome import evaluate_objective, has_budget
from topogan.objectives.overhang import as_printed

# From the first step to the last: the projection's beta, and the p of an objective's p-norm.
SHARPNESS, NORM = (1, 20), (4, 24)
MAX_CONSTRAINTS = 64  # each costs an adjoint solve in every step
# A p-norm's gradient vanishes away from the peak. Without this much curvature in a constraint's
# approximation, MMA would strip everything else as fast as the move limit allows.
CURVATURE = 0.3
# Grey material is weak, so a constraint that the start misses is eased at first: by at most SLACK,
# and until STRICT_FROM. Otherwise the whole domain would fill up before a layout could form.
SLACK, STRICT_FROM = 1.0, 0.6
WORST_CASE = 2  # how far the worse of a design and its eroded copy outweighs the other


class Iterate(NamedTuple):
    """How far the continuation has come, from 0 to 1, and the design there.

    `value` is the objective, or None after the last step.
    """

    progress: float
    variables: np.ndarray
    density: np.ndarray
    value: float | None


def descend(
    problem: Problem,
    start: np.ndarray | None,
    span: tuple[float, float],
    *,
    steps: int,
    radius: float,
    thresholds: Sequence[float],
    move: float,
    tolerance: float,
    device: torch.device,
    on_step: OnStep | None = None,
) -> Iterator[Iterate]:
    """Go through a `span` of the continuation. Yield the design before each step, and at the end.

    It is projected at the first of the `thresholds`. All are solved, and the worst counts most.
    """
    projection = Projection(problem, radius, void_outside=len(thresholds) > 1)
    problems = batch_of_one(with_min_penalty(problem, 3), device).repeated(len(thresholds))
    variables = problem.with_regions(
        uniform(problem) if start is None else problem.symmetric(start)
    )
    free, responses = projection.free, _Responses(problems)
    asymptotes, step = MovingAsymptotes(int(free.sum())), 0 if free.any() else steps
    value: float | None = None
    while True:
        progress = span[0] + (span[1] - span[0]) * step / steps if step < steps else span[1]
        projection.sharpness = _between(SHARPNESS, progress)
        projection.set_variables(variables)
        projected = torch.tensor(np.array([projection.density(t) for t in thresholds]))
        density = as_printed(problem, projected.requires_grad_())
        if on_step and value is not None:  # a step's density is known only now
            on_step(value, density[0].detach().numpy())
        rows = responses(density, progress) if step < steps else []
        value = rows[0].item() if rows else None
        yield Iterate(progress, variables, density[0].detach().numpy(), value)
        if not rows:
            return

        curvatures = [0.0] + [CURVATURE] * (len(rows) - 1)
        if has_budget(problem.objective):
            rows.append(density[0].mean() / problem.volume_fraction - 1)
            curvatures.append(0.0)
        slopes = (_gradient(row, projected, problem.objective) for row in rows)
        gradients = [sum(map(projection.gradient, slope, thresholds)) for slope in slopes]
        constraints = np.array([row.item() for row in rows[1:]])
        limit = move / 2 / projection.sharpness**0.35  # a sharper projection is linear over less
        old, variables = variables[free], variables.copy()
        variables[free] = asymptotes.step(old, constraints, np.array(gradients), limit, curvatures)
        # A design that has settled goes on to a sharper projection at once.
        step += 1 + (steps // 10 if has_settled(variables[free] - old, limit, tolerance) else 0)


class _Responses:
    """Solves a design's copies, and returns its objective and constraints as scalars."""

    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self._state: Tensor | None = None
        self._offsets: Tensor | None = None

    def __call__(self, density: Tensor, progress: float) -> list[Tensor]:
        problems = self.problems
        density = density.to(problems.device)
        # Faint material would sag under a weight that falls more slowly than its stiffness.
        mass = density**3 / (0.1 + 0.9 * density**2)
        options: dict[str, Any] = {"tolerance": RTOL_SIMP, "start": self._state, "mass": mass}
        solutions = solve(problems, density, check=False, differentiable=True, **options)
        require_solved(problems, solutions.state.flatten(1)[:, 0])  # a failed one is all NaN
        self._state, smooth = (
            solutions.state,
            evaluate_objective(solutions, _between(NORM, progress)),
        )
        if len(smooth.constraints) > MAX_CONSTRAINTS:
            raise InputError(
                f"objective {problems.objectives[0]} has {len(smooth.constraints)} constraints, "
                f"over the limit of {MAX_CONSTRAINTS}.\nJoin them by a p-norm, as stress does."
            )
        if not smooth.constraints:
            return [_worst(smooth.value)]
        with torch.no_grad():
            exact = evaluate_objective(solutions).constraints.values()
        # A p-norm overstates its peak, so each constraint is moved to the design's true value.
        found = torch.stack([_worst(_compressed(c)) for c in smooth.constraints.values()])
        true = torch.stack([_compressed(values[0]) for values in exact])
        if self._offsets is None:
            self._offsets, self._slack = true - found.detach(), true.clamp(0, SLACK)
        self._offsets = (self._offsets + true - found.detach()) / 2
        slack = self._slack * max(1 - progress / STRICT_FROM, 0)
        return [_worst(smooth.value), *(found + self._offsets - slack)]


def _compressed(constraint: Tensor) -> Tensor:
    """The logarithm of a ratio that was given less 1. It goes on straight below a half."""
    return constraint.clamp(min=-0.5).log1p() + 2 * (constraint + 0.5).clamp(max=0)


def _worst(values: Tensor) -> Tensor:
    """A smooth maximum over a design's copies."""
    fixed = values.detach()
    return (values * (WORST_CASE * fixed / fixed.abs().max().clamp(min=1e-300)).softmax(0)).sum()


def _gradient(row: Tensor, density: Tensor, objective: str) -> np.ndarray:
    if not row.requires_grad:
        raise InputError(
            f"objective {objective} or one of its constraints has no gradient to the density.\n"
            "Compute it from the solutions' tensors, without detach or NumPy."
        )
    (gradient,) = torch.autograd.grad(row, density, retain_graph=True)
    if not (row.isfinite() and gradient.isfinite().all()):
        raise InputError(
            f"objective {objective} or its gradient is NaN or infinite.\n"
            "Keep its roots, logarithms and divisions away from 0, which a density can be."
        )
    return gradient.numpy()


def _between(ends: tuple[float, float], progress: float) -> float:
    return ends[0] * math.pow(ends[1] / ends[0], progress)
