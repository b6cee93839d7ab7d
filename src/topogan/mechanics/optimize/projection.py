"""From design variables to a nearly black-and-white density: a filter, then a smooth step."""

import math

import numpy as np

from topogan.mechanics.fem.grid import elements_touching
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.optimize.filters import cone, correlate
from topogan.mechanics.problem import Problem


class Projection:
    """The density filter and the Heaviside projection of one problem, with their gradient.

    With `void_outside`, the filter sees void beyond the rim and in empty regions, or a member there
    would need only half the width. At supports it sees nothing, so that an eroded copy can stand.

    Attributes:
        filtered: The variables after the filter, since they were last set.
        sharpness: The projection's beta.
    """

    def __init__(self, problem: Problem, radius: float, *, void_outside: bool) -> None:
        self.problem, self.free, self.sharpness = problem, problem.regions == 0, 1.0
        self._cone = cone((math.ceil(radius),) * problem.dimensions, radius)
        totals = self._correlate(1.0 * ~problem.empty)
        if void_outside:
            held = elements_touching(problem.supported_nodes, problem.dimensions) & ~problem.empty
            near = self._correlate(1.0 * with_images(held, problem.mirror)) / radius * 2
            totals = np.minimum(near, 1) * totals + (1 - np.minimum(near, 1)) * self._cone.sum()
        self._totals = np.where(problem.empty, np.inf, totals)

    def set_variables(self, variables: np.ndarray) -> None:
        self.variables, self.filtered = variables, self._correlate(variables) / self._totals

    def density(self, threshold: float) -> np.ndarray:
        """Return the density that is 0.5 where the filtered one is at `threshold`."""
        return self.problem.with_regions(self._project(threshold)[0].clip(0))

    def gradient(self, slopes: np.ndarray | float, threshold: float) -> np.ndarray:
        """Carry a gradient by the density projected at `threshold` back to the free variables."""
        by_filtered = slopes * self._project(threshold)[1] * self.free
        return self._correlate(by_filtered / self._totals)[self.free]

    def _project(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """The Heaviside projection of the filtered density, and its derivative."""
        sharpness = self.sharpness
        below, above = math.tanh(sharpness * threshold), math.tanh(sharpness * (1 - threshold))
        step = np.tanh(sharpness * (self.filtered - threshold))
        return (below + step) / (below + above), sharpness * (1 - step**2) / (below + above)

    def _correlate(self, field: np.ndarray) -> np.ndarray:
        return self.problem.symmetric(correlate(field, self._cone))
