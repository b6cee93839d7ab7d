"""A design: a density field for a problem, and how well it performs."""

import copy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.display import as_png
from topogan.mechanics.fem.figures import amounts
from topogan.mechanics.fem.solver import compliance_of, solve
from topogan.mechanics.postprocess.delivery import delivered_compliance, without_void
from topogan.mechanics.postprocess.member_widths import thinnest_width
from topogan.mechanics.problem import Problem, checked_density


class Check(NamedTuple):
    """A design's delivered compliance beside that of a few coarse SIMP steps, and its cost."""

    compliance: float
    simp_compliance: float
    seconds: float


class Performance(NamedTuple):
    """A delivered design's objective, and its constraints by name, each to be at most 0."""

    objective: float
    constraints: dict[str, float]

    @property
    def violation(self) -> float:
        """By how much the worst constraint is missed, or 0."""
        return max([0.0, *self.constraints.values()])

    @property
    def rank(self) -> tuple[float, float]:
        """A key that sorts the best first: by the constraints, and then by the objective."""
        return self.violation, self.objective


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A physical density field for a problem.

    `history` is the objective before each of the optimiser's steps, and `warnings` says what is
    wrong with the design. A predictor also fills in `raw`, its generator's output before clean-up,
    and if it is asked to, `check`. `fallback` is whether the refiner went wrong, so that SIMP had
    to be run.
    """

    problem: Problem
    density: np.ndarray
    _: KW_ONLY
    history: tuple[float, ...] = ()
    raw: np.ndarray | None = None
    warnings: tuple[str, ...] = ()
    check: Check | None = None
    fallback: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "density", checked_density(self.problem, self.density))

    @cached_property
    def compliance(self) -> float:
        """f·u of the density as it is, summed over the load cases."""
        return compliance_of(self.problem, self.density)

    @cached_property
    def delivered_compliance(self) -> float:
        """The compliance in black and white: thresholded at 0.5, and with Emin 1e-9."""
        binary = ((self.density == 0) | (self.density == 1)).all()
        if binary and without_void(self.problem) is self.problem:
            return self.compliance
        return delivered_compliance(self.problem, self.density)

    @cached_property
    def performance(self) -> Performance:
        """The problem's objective and constraints, for the design as delivered."""
        if self.problem.objective == "compliance":
            return Performance(self.delivered_compliance, {})
        # By name, for any other objective needs torch, which this layer does not load.
        delivered = import_module("topogan.objectives.delivered")
        return delivered.performance_of(self.problem, self.density >= 0.5)

    @property
    def objective(self) -> float:
        """The objective's value for the design as delivered. Less is better."""
        return self.performance.objective

    @property
    def constraints(self) -> dict[str, float]:
        """The objective's constraints as delivered, by name. Each is met if it is at most 0."""
        return self.performance.constraints

    @property
    def rank(self) -> tuple[float, float]:
        """A key that sorts a problem's designs from the best."""
        return self.performance.rank if self.problem.needs_mma else (0.0, self.compliance)

    @cached_property
    def figures(self) -> dict[str, float]:
        """`Solution.figures` as delivered; only volume and mass if that cannot be solved."""
        material = self.density >= 0.5
        try:
            return solve(without_void(self.problem), material).figures
        except InputError:
            return amounts(self.problem, material)

    @cached_property
    def thinnest_members(self) -> float:
        """The width of the thinnest members as delivered, in the problem's unit of length."""
        return thinnest_width(self.density >= 0.5) * self.problem.scale.side

    def noting(self, **notes: Any) -> "Design":
        """Return a copy with other `warnings`, `raw` or `check`. It keeps the cached solves."""
        noted = copy.copy(self)
        vars(noted).update(notes)
        return noted

    def __repr__(self) -> str:
        return f"Design({self.problem!r}, volume={self.density.mean():.3f})"

    _repr_png_ = as_png
