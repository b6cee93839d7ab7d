"""Smooth random densities, from which SIMP finds other optima than from the uniform plate."""

import math

import numpy as np

from topogan.mechanics.optimize.optimality import uniform
from topogan.mechanics.problem import Problem

# With less of either, SIMP forgets its start; with more contrast, it ends on soft designs.
WAVES = 6  # half waves along each side of a square or a cube, at most
CONTRAST = 2.0  # the standard deviation of the density's logit


def random_start(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Draw a smooth random density that keeps to the problem's passive regions and budget.

    Its blobs are a share of the domain, however fine the grid is.
    """
    free = problem.regions == 0
    density = uniform(problem)
    if not free.any():
        return density
    level, odds = density[free].mean(), np.exp(CONTRAST * _smooth_noise(problem.shape, rng)[free])
    low, high = 1e-12, 1e12
    for _ in range(24):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if np.mean(odds / (odds + middle)) < level else (middle, high)
    density[free] = odds / (odds + low)
    return problem.with_regions(density)


def _smooth_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A sum of the longest cosine waves, with a mean of 0 and a standard deviation of 1."""
    mean_side = math.prod(shape) ** (1 / len(shape))
    counts = [min(1 + max(round(WAVES * side / mean_side), 1), side) for side in shape]
    field = rng.standard_normal(counts)
    for count, side in zip(counts, shape, strict=True):
        waves = np.cos(np.pi * np.outer(np.arange(count), (np.arange(side) + 0.5) / side))
        field = np.tensordot(field, waves, (0, 0))
    return (field - field.mean()) / (field.std() or 1.0)
