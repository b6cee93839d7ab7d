"""SIMP's steps for a batch, as `mechanics.optimize.optimality` takes them for one problem."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.batched.problems import Problems
from topogan.batched.solver import Solutions, solve
from topogan.mechanics.fem.solver import RTOL_SIMP
from topogan.mechanics.optimize.filters import cone
from topogan.mechanics.optimize.optimality import FLOOR

HALVINGS, LEAST_SCALE, MOST_SCALE = 40, 1e-10, 1e26  # of the search for the budget


class Simp:
    """Holds the densities from step to step. A problem that has settled keeps its own.

    A failed solve shows as NaN in the compliance and the density. In 2D no step waits for a device.
    """

    def __init__(
        self,
        problems: Problems,
        start: Tensor | None = None,
        *,
        filter: str,
        radius: float,
        move: float,
        tolerance: float,
        accuracy: float = RTOL_SIMP,
    ) -> None:
        self.problems, self.move, self.filters_density = problems, move, filter == "density"
        # A step that only the move limit kept small is no sign of having settled.
        self.tolerance = min(tolerance, 0.99 * move)
        self.cone = _cone_filter(problems.shape, radius, problems.device)
        self.free, solid = problems.regions == 0, (problems.regions > 0).double()
        # The physical volume is linear in the variables: their cost, and what solid regions take.
        cost = self.cone.adjoint(self.free.double()) if self.filters_density else self.free.double()
        cost = problems.symmetric(cost)
        allowed = problems.volume_fraction * math.prod(problems.shape)
        self.cost, self.budget = cost * self.free, allowed - _total(solid * (1 + cost))
        self.settled = torch.zeros(len(problems), dtype=torch.bool, device=problems.device)
        self._accuracy = accuracy  # of a 3D solve
        self._state: Tensor | None = None
        if start is None:
            level = (allowed - _total(solid)) / _total(self.free).clamp(min=1)
            self.variables = self.density = problems.with_regions(problems.spread(level))
        else:
            self.variables = problems.with_regions(problems.symmetric(start).clamp(min=FLOOR))
            self.density = self._physical()

    def step(self, solutions: Solutions | None = None, favour: Tensor | None = None) -> Tensor:
        """Returns the compliances before it. `solutions`, if they are known, spare the solve.

        `favour` multiplies what each element's material is taken to be worth.
        """
        problems, old = self.problems, self.variables
        solutions = solutions or solve(
            problems, self.density, check=False, tolerance=self._accuracy, start=self._state
        )
        self._state = solutions.state
        benefit = solutions.sensitivity / problems.spread(-solutions.compliance)
        if favour is not None:
            benefit = benefit * favour
        if self.filters_density:
            benefit = self.cone.adjoint(benefit * self.free)
        else:
            benefit = self.cone(old * benefit) / old.clamp(min=FLOOR)
        moving = self.free & problems.spread(~self.settled)
        self.variables = torch.where(moving, self._updated(problems.symmetric(benefit)), old)
        self.settled = (self.variables - old).abs().flatten(1).amax(dim=1) < self.tolerance
        self.density = self._physical()
        return solutions.compliance

    def _physical(self) -> Tensor:
        if not self.filters_density:
            return self.variables
        return self.problems.with_regions(self.problems.symmetric(self.cone(self.variables)))

    def _updated(self, benefit: Tensor) -> Tensor:
        """Scale each variable by the root of its benefit for its cost, and all to the budget."""
        old, cost = self.variables, self.cost
        # The tiny addend lets unstrained material take up a budget that nothing else can.
        wish = old * torch.where(self.free, benefit / cost, 0).sqrt() + 1e-25
        lower, upper = (old - self.move).clamp(min=0), (old + self.move).clamp(max=1)
        costly = [(cost * part).flatten(1) for part in (wish, lower, upper)]
        low = torch.full_like(self.budget, LEAST_SCALE)
        for halving in range(1, HALVINGS + 1):
            scale = low * (MOST_SCALE / LEAST_SCALE) ** 0.5**halving
            volume = (scale[:, None] * costly[0]).clamp_(costly[1], costly[2]).sum(dim=1)
            low = torch.where(volume > self.budget, low, scale)
        return (self.problems.spread(low) * wish).clamp_(lower, upper)


class ConeFilter:
    def __init__(self, shape: tuple[int, ...], radius: float, device: torch.device) -> None:
        self._cone = torch.from_numpy(cone(shape, radius))[None, None].to(device)
        self._convolve = getattr(F, f"conv{len(shape)}d")
        self._totals = self._summed(self._cone.new_ones(1, *shape))

    def __call__(self, field: Tensor) -> Tensor:
        return self._summed(field) / self._totals

    def adjoint(self, gradient: Tensor) -> Tensor:
        return self._summed(gradient / self._totals)

    def _summed(self, field: Tensor) -> Tensor:
        # A GPU may convolve by a transform, whose rounding would make zeros negative.
        return self._convolve(field[:, None], self._cone, padding="same")[:, 0].clamp_(min=0)


_cone_filter = lru_cache(maxsize=512)(ConeFilter)  # an upload would wait for the device


def _total(field: Tensor) -> Tensor:
    return field.flatten(1).sum(dim=1)
