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
from topogan.mechanics.fem.pins import releasing_pins
from topogan.mechanics.problem import Problem, checked_density
from topogan.mechanics.solvers.cholesky import factorise
from topogan.parallel import map_in_order

# Tolerances in 3D: of what is reported, inside SIMP, and in a loss. The compliance's relative error
# is about their square.
RTOL_EXACT, RTOL_SIMP, RTOL_LOSS = 1e-7, 1e-3, 1e-2


class Unconverged(InputError):
    """A 3D solve that did not converge. `compliance` is a lower bound."""

    compliance: float


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The result of a solve. `state` is `(cases, components, *nodes)`: the DOFs' values,
    which are displacements or temperatures."""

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
        return compliance_sensitivity(self.problem, self.density, self.work_if_solid, self.state)

    @cached_property
    def work_if_solid(self) -> np.ndarray:
        """Each element's uᵀ k u as if it were solid, summed over the load cases."""
        if self.problem.dimensions == 2:
            return _element_work(self.state, self.problem.element)
        return element_work(self.problem, self.state)  # the 3D solver fills this in itself

    def __repr__(self) -> str:
        return f"Solution({self.problem!r}, compliance={self.compliance:.6g})"


def solve(problem: Problem, density: ArrayLike) -> Solution:
    """Solve every load case of a problem by finite elements.

    Args:
        problem: The problem.
        density: An array of the problem's shape, from 0 (void) to 1 (solid).

    Returns:
        The solution. In 3D the solver iterates, and raises an error if it does not converge.
    """
    return solve_to(RTOL_EXACT, problem, density)


def compliance_of(problem: Problem, density: ArrayLike) -> float:
    """Return the compliance; or, with a warning, a lower bound if a 3D solve does not converge."""
    try:
        return solve(problem, density).compliance
    except Unconverged as error:
        warnings.warn(f"In 3D, {error}", RuntimeWarning, stacklevel=2)
        return error.compliance


def solve_to(
    tolerance: float,
    problem: Problem,
    density: ArrayLike,
    start: np.ndarray | None = None,
    *,
    skip_void: bool = False,
) -> Solution:
    """Solve in 3D to a relative `tolerance`, from the state `start`; in 2D solve directly.

    In 2D, `skip_void` fixes the nodes that only void touches, which about halves the work on a
    clear design. If the void then takes over 0.01% of the energy, the whole grid is solved.
    """
    density = checked_density(problem, density)
    if problem.dimensions == 3:
        return _solve_solid(problem, density, start, tolerance)
    stiffness, loads = problem.physics.stiffness(density), problem.loads_on(density)

    def solve_with(fixed: np.ndarray) -> Solution:
        system = (problem.element, stiffness, fixed, loads, problem.springs)
        state, factor = factorise(*system, keep=False)
        if problem.pins:
            state = releasing_pins(problem, stiffness, factor.solve)(loads, state)
        return _solution(problem, density, loads, state)

    if skip_void and not problem.gravity:
        void = stiffness < 3e-9 * stiffness.max()
        solution = solve_with(problem.fixed | ~(nodes_touching(~void) | problem.loaded_nodes))
        if (stiffness * solution.work_if_solid).sum(where=void) <= 1e-4 * solution.compliance:
            return solution
    return solve_with(problem.fixed)


def _solve_solid(
    problem: Problem, density: np.ndarray, start: np.ndarray | None, tolerance: float
) -> Solution:
    from topogan.mechanics.solvers import multigrid  # which 2D work need not wait for

    physics, loads, results = problem.physics, problem.loads_on(density), []
    stiffness = physics.stiffness(density)

    def inverse(loads: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        system = (problem.element, stiffness, problem.fixed, loads)
        results.append(multigrid.solve_iteratively(*system, start, tolerance, problem.springs))
        return results[-1].state

    if problem.pins:  # a state in which they have turned is no start for one with welds
        state = releasing_pins(problem, stiffness, inverse)(loads, inverse(loads))
    else:
        state = inverse(loads, start)
    solution = _solution(problem, density, loads, state)
    result = max(results, key=lambda result: result.error)
    if tolerance <= RTOL_EXACT and not result.error <= tolerance:  # a poor step is better than none
        error = Unconverged(
            f"the solve did not converge in {result.iterations} iterations; the compliance is "
            f"{solution.compliance:.4g} or more.\nJoin every loaded part firmly to the supports, "
            f"or raise void (now {physics.void:g})."
        )
        error.compliance = solution.compliance
        raise error
    if not problem.pins:
        vars(solution)["work_if_solid"] = result.work
    return solution


def _solution(
    problem: Problem, density: np.ndarray, loads: np.ndarray, state: np.ndarray
) -> Solution:
    compliance = float(np.einsum("i,i", loads.ravel(), state.ravel()))
    if not 0 < compliance < np.inf:
        raise unsolvable(problem.physics)
    return Solution(problem, density, state, compliance)


def unsolvable(physics: Physics) -> InputError:
    """Return the error for a failed solve."""
    return InputError(
        "the stiffness equations cannot be solved in double precision.\n"
        f"Raise void (now {physics.void:g}), or use units that give less extreme numbers."
    )


def solve_many(
    problems: Sequence[Problem], densities: Sequence[ArrayLike], *, workers: int | None = None
) -> list[Solution]:
    """Solve each problem with its density, on `workers` threads or by default on every core."""
    if len(problems) != len(densities):
        raise InputError(
            f"{len(problems)} problems come with {len(densities)} densities.\nGive one for each."
        )
    pairs = zip(problems, densities, strict=True)
    return list(map_in_order(lambda pair: solve(*pair), pairs, workers))


@compiled
def _element_work(state: np.ndarray, element: np.ndarray) -> np.ndarray:
    """`fields.element_work` for one 2D problem, compiled: SIMP needs it at every step."""
    cases, components, height, width = state.shape
    height, width, size = height - 1, width - 1, 4 * components
    work, dofs = np.zeros((height, width)), np.empty((size, width))
    for case in range(cases):
        for row in range(height):
            for dof in range(size):
                corner, component = divmod(dof, components)
                values = state[case, component, row + corner // 2, corner % 2 :]
                # Translation does no work, and would drown the strain of a loose piece.
                origin = state[case, component, row]
                for column in range(width):
                    dofs[dof, column] = values[column] - origin[column]
            for i in range(components, size):
                for j in range(i, size):
                    weight = element[i, j] * (1 if i == j else 2)
                    for column in range(width):
                        work[row, column] += weight * dofs[i, column] * dofs[j, column]
    return np.maximum(work, 0.0)
