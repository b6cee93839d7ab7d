"""Finite-element analysis of a density field."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError
from topogan.mechanics.compiled import compiled
from topogan.mechanics.grid import corners, nodes_touching
from topogan.mechanics.physics import Physics, element_matrix, flux_matrix
from topogan.mechanics.problem import Problem, checked_density
from topogan.mechanics.solvers.cholesky import solve_system
from topogan.parallel import map_in_order


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """`state` is `(cases, components, height + 1, width + 1)`: displacements or temperatures."""

    problem: Problem
    density: np.ndarray
    state: np.ndarray
    compliance: float

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """Element fields. For elasticity: `stress`, `von_mises` and `energy`.

        The stress is `(cases, 3, height, width)`: xx, yy and xy at the centres. The von Mises
        stress is that of the worst load case, and the energy density is summed over the cases.
        """
        physics = self.problem.physics
        stiffness = physics.stiffness(self.density)
        unknowns = np.concatenate(corners(self.state), axis=1)
        flux = stiffness * np.einsum("fu,cuhw->cfhw", flux_matrix(physics), unknowns)
        return {
            physics.flux_name: flux,
            physics.intensity_name: physics.intensity(flux).max(axis=0),
            "energy": stiffness * self.work_if_solid / 2,
        }

    @property
    def sensitivity(self) -> np.ndarray:
        """The derivative of the compliance with respect to each element's density."""
        return -self.problem.physics.stiffness_slope(self.density) * self.work_if_solid

    @cached_property
    def work_if_solid(self) -> np.ndarray:
        return _element_work(self.state, element_matrix(self.problem.physics))

    def __repr__(self) -> str:
        return f"Solution({self.problem!r}, compliance={self.compliance:.6g})"


def solve(problem: Problem, density: ArrayLike) -> Solution:
    """Solve every load case of `problem` with the given `(height, width)` density."""
    density = checked_density(problem, density)
    return _solve(problem, density, problem.physics.stiffness(density), problem.fixed)


def solve_skipping_void(problem: Problem, density: np.ndarray) -> Solution:
    """Hold still the nodes that only void touches, which about halves the work on a clear design.

    If the void then takes more than 0.01% of the energy, the whole grid is solved after all.
    """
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
    physics = problem.physics
    state = solve_system(element_matrix(physics), stiffness, fixed, problem.loads)
    with np.errstate(all="ignore"):
        compliance = float((problem.loads * state).sum())
    if not 0 < compliance < np.inf:
        raise unsolvable(physics)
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
