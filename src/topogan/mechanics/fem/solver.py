"""Finite-element analysis of a density field."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError
from topogan.mechanics.compiled import compiled
from topogan.mechanics.fem.fields import compliance_sensitivity, element_fields, element_work
from topogan.mechanics.fem.figures import amounts, state_name
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.fem.physics import Physics
from topogan.mechanics.problem import Problem, checked_density
from topogan.mechanics.solvers.cholesky import solve_system
from topogan.parallel import map_in_order

# Tolerances in 3D: of what is reported, inside SIMP, and in a loss. The compliance's relative error
# is about their square.
RTOL_EXACT, RTOL_SIMP, RTOL_LOSS = 1e-7, 1e-3, 1e-2


class Unconverged(InputError):
    """An iteration that gave up. `compliance` is how far it came, which is a lower bound."""

    compliance: float


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """`state` is `(cases, components, *nodes)`: displacements or temperatures."""

    problem: Problem
    density: np.ndarray
    state: np.ndarray
    compliance: float

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """Element fields. For elasticity: `stress`, `von_mises` and `energy`.

        The stress is `(cases, components, *grid)`, at the centres: xx, yy and xy, or in 3D xx, yy,
        zz, xy, yz and xz. The von Mises stress is that of the worst load case, and the energy
        density is summed over the cases.
        """
        return element_fields(self.problem, self.density, self.state, self.work_if_solid)

    @cached_property
    def figures(self) -> dict[str, float]:
        """In the problem's units: `material_volume`, `max_displacement` and `max_von_mises`, and
        `mass` and `safety_factor` if the material has a density and a yield stress.

        The peaks are those of the worst load case, in elements with a density of 0.5 or more.
        """
        problem, physics = self.problem, self.problem.physics
        figures = amounts(problem, self.density)
        material = self.density >= min(0.5, self.density.max())
        moved = np.linalg.norm(self.state, axis=1).max(axis=0)
        figures[f"max_{state_name(physics)}"] = float(
            moved[nodes_touching(material) | problem.loaded_nodes].max()
        )
        peak = float(self.fields[physics.intensity_name][material].max())
        figures[f"max_{physics.intensity_name}"] = peak
        if peak and (strength := getattr(physics, "yield_stress", None)):
            figures["safety_factor"] = strength / peak
        return figures

    @property
    def sensitivity(self) -> np.ndarray:
        """The derivative of the compliance with respect to each element's density."""
        return compliance_sensitivity(self.problem, self.density, self.work_if_solid)

    @cached_property
    def work_if_solid(self) -> np.ndarray:
        """Each element's uᵀ k u as if it were solid, summed over the load cases."""
        if self.problem.dimensions == 2:
            return _element_work(self.state, self.problem.element)
        return element_work(self.problem, self.state)  # the 3D solver fills this in itself

    def __repr__(self) -> str:
        return f"Solution({self.problem!r}, compliance={self.compliance:.6g})"


def solve(problem: Problem, density: ArrayLike) -> Solution:
    """Solve every load case of `problem` with the given density, of the problem's shape.

    In 3D the solver iterates, and raises an error if it does not converge.
    """
    density = checked_density(problem, density)
    if problem.dimensions == 3:
        return _solve_solid(problem, density, None, RTOL_EXACT)
    return _solve(problem, density, problem.physics.stiffness(density), problem.fixed)


def compliance_of(problem: Problem, density: ArrayLike) -> float:
    """For a design that must not be lost, however loose: a lower bound will do, with a warning."""
    try:
        return solve(problem, density).compliance
    except Unconverged as error:
        warnings.warn(f"In 3D, {error}", RuntimeWarning, stacklevel=2)
        return error.compliance


def solve_to(
    tolerance: float,
    problem: Problem,
    density: np.ndarray,
    start: np.ndarray | None = None,
    *,
    skip_void: bool = False,
) -> Solution:
    """In 3D, no more exactly than that, and from the state `start`. In 2D, exactly."""
    if problem.dimensions == 3:
        return _solve_solid(problem, checked_density(problem, density), start, tolerance)
    return (solve_skipping_void if skip_void else solve)(problem, density)


def solve_skipping_void(problem: Problem, density: np.ndarray) -> Solution:
    """Hold still the nodes that only void touches, which about halves the work on a clear design.

    If the void then takes more than 0.01% of the energy, the whole grid is solved after all.
    """
    if problem.dimensions == 3:  # where it would save nothing
        return solve(problem, density)
    density = checked_density(problem, density)
    stiffness = problem.physics.stiffness(density)
    void = stiffness < 3e-9 * stiffness.max()
    idle = ~(nodes_touching(~void) | problem.loaded_nodes)
    solution = _solve(problem, density, stiffness, problem.fixed | idle)
    if (stiffness * solution.work_if_solid).sum(where=void) > 1e-4 * solution.compliance:
        return _solve(problem, density, stiffness, problem.fixed)
    return solution


def _solve(
    problem: Problem, density: np.ndarray, stiffness: np.ndarray, fixed: np.ndarray
) -> Solution:
    state = solve_system(problem.element, stiffness, fixed, problem.loads)
    return _solution(problem, density, state)


def _solve_solid(
    problem: Problem, density: np.ndarray, start: np.ndarray | None, tolerance: float
) -> Solution:
    from topogan.mechanics.solvers import multigrid  # which 2D work need not wait for

    physics = problem.physics
    system = (problem.element, physics.stiffness(density), problem.fixed, problem.loads)
    result = multigrid.solve_iteratively(*system, start, tolerance)
    solution = _solution(problem, density, result.state)
    if tolerance <= RTOL_EXACT and not result.error <= tolerance:  # a poor step is better than none
        error = Unconverged(
            f"the solve did not converge in {result.iterations} iterations; the compliance is "
            f"{solution.compliance:.4g} or more.\nJoin every loaded part firmly to the supports, "
            f"or raise void (now {physics.void:g})."
        )
        error.compliance = solution.compliance
        raise error
    vars(solution)["work_if_solid"] = result.work
    return solution


def _solution(problem: Problem, density: np.ndarray, state: np.ndarray) -> Solution:
    with np.errstate(all="ignore"):
        compliance = float((problem.loads * state).sum())
    if not 0 < compliance < np.inf:
        raise unsolvable(problem.physics)
    return Solution(problem, density, state, compliance)


def unsolvable(physics: Physics) -> InputError:
    return InputError(
        "the stiffness equations cannot be solved in double precision.\n"
        f"Raise void (now {physics.void:g}), or use units that give less extreme numbers."
    )


def solve_many(
    problems: Sequence[Problem], densities: Sequence[ArrayLike], *, workers: int | None = None
) -> list[Solution]:
    """Solve many problems at once, by default on every core."""
    if len(problems) != len(densities):
        raise InputError(
            f"{len(problems)} problems come with {len(densities)} densities.\nGive one for each."
        )
    pairs = zip(problems, densities, strict=True)
    return list(map_in_order(lambda pair: solve(*pair), pairs, workers))


@compiled
def _element_work(state: np.ndarray, element: np.ndarray) -> np.ndarray:
    """uᵀ k u of every element, summed over the load cases."""
    cases, components, height, width = state.shape
    height, width, size = height - 1, width - 1, 4 * components
    work, unknowns = np.zeros((height, width)), np.empty((size, width))
    for case in range(cases):
        for row in range(height):
            for unknown in range(size):
                corner, component = divmod(unknown, components)
                values = state[case, component, row + corner // 2, corner % 2 :]
                # Translation does no work, and would drown the strain of a loose piece.
                origin = state[case, component, row]
                for column in range(width):
                    unknowns[unknown, column] = values[column] - origin[column]
            for i in range(components, size):
                for j in range(i, size):
                    weight = element[i, j] * (1 if i == j else 2)
                    for column in range(width):
                        work[row, column] += weight * unknowns[i, column] * unknowns[j, column]
    return np.maximum(work, 0.0)
