"""Solving a sample again, to find out whether it was read as its authors meant it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from topogan.data.store import Sample
from topogan.errors import InputError
from topogan.mechanics.fem.solver import solve
from topogan.mechanics.optimize.filters import ConeFilter
from topogan.mechanics.problem import Problem

COMPLIANCE_TOLERANCE = 1e-3
DISPLACEMENT_TOLERANCE = 0.02
STIFFER = 2  # an optimised design is not beaten this many times over by its own mirror image
MISREADINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "upside down": np.flipud,
    "mirrored left to right": np.fliplr,
    "turned by 180°": np.flip,
    "transposed": np.transpose,
    "with solid and void exchanged": lambda density: 1 - density,
}
SOLID_MISREADINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "upside down": lambda density: density[:, ::-1],
    "mirrored left to right": lambda density: density[..., ::-1],
    "mirrored front to back": lambda density: density[::-1],
    "with y and z counted from the bottom and back": lambda density: density[::-1, ::-1],
    "read as [x, y, z]": lambda density: density.T[::-1, ::-1],
    "with solid and void exchanged": lambda density: 1 - density,
}
_REMEDY = "An axis, a sign or the physics is not what this format should have."


def compare_compliance(problem: Problem, density: np.ndarray, stored: float) -> float:
    """Solve a design, and return the relative difference from the `stored` compliance."""
    solved = solve(problem, density).compliance
    difference = abs(stored / solved - 1)
    if not difference <= COMPLIANCE_TOLERANCE:
        raise InputError(f"its compliance is {solved:.6g}, but {stored:.6g} is stored.\n{_REMEDY}")
    return difference


def compare_displacement(problem: Problem, stored: np.ndarray) -> float:
    """Solve the solid plate, and return its difference from `stored`, up to a positive scale."""
    solved = solve(problem, np.ones(problem.shape)).state[0]
    with np.errstate(all="ignore"):
        directions = [field / np.linalg.norm(field) for field in (stored.astype(float), solved)]
    difference = float(np.linalg.norm(directions[0] - directions[1]))
    if not difference <= DISPLACEMENT_TOLERANCE:
        raise InputError(
            f"the plate's displacement is {difference:.0%} off the stored one.\n{_REMEDY}"
        )
    return difference


def misplacement(problem: Problem, density: np.ndarray, radius: float) -> float:
    """Score a design: 0 if material lies where it is most strained, as after SIMP; 1 if at random.

    Compliance cannot tell which of two problems a design was made for: one may just be easier.
    """
    benefit = ConeFilter(problem.shape, radius)(-solve(problem, density).sensitivity)
    worth = np.log(benefit.ravel() + 1e-12 * benefit.mean())
    best = np.sort(worth) @ np.sort(density, axis=None)
    span = best - worth.mean() * density.sum()
    return float((best - worth @ density.ravel()) / span) if span > 1e-6 else 1.0


def misreading(sample: Sample) -> str | None:
    """Name the flip or inversion that would make a design far stiffer, or return None."""
    if sample.density is None:
        return None
    physics = sample.problem.physics
    problem = replace(sample.problem, physics=replace(physics, void=max(physics.void, 1e-3)))

    def cost(density: np.ndarray) -> float:
        # Penalise a design that is stiffer only because it is over the budget.
        volume = max(density.mean() / problem.volume_fraction, 1)
        return solve(problem, density).compliance * volume**physics.penalty

    ways = MISREADINGS if problem.dimensions == 2 else SOLID_MISREADINGS
    others = {name: turn(sample.density) for name, turn in ways.items()}
    costs = {name: cost(other) for name, other in others.items() if other.shape == problem.shape}
    best = min(costs, key=costs.__getitem__)
    return best if STIFFER * costs[best] < cost(sample.density) else None
