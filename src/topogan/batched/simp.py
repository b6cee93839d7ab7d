"""SIMP for a batch: the steps of `mechanics.optimize.optimality`, with torch's solver."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.batched.solver import Solutions, solve
from topogan.mechanics.optimize import filters, optimality


class ConeFilter(filters.ConeFilter):
    """The cone filter for tensors of shape `(batch, *shape)`."""

    def __init__(self, shape: tuple[int, ...], radius: float, device: torch.device) -> None:
        self._cone = torch.from_numpy(filters.cone(shape, radius))[None, None].to(device)
        self._totals = self._correlate(self._cone.new_ones(1, *shape))

    def _correlate(self, field: Tensor) -> Tensor:
        convolve = F.conv2d if field.ndim == 3 else F.conv3d
        # A GPU may convolve by a transform, whose rounding would make zeros negative.
        return convolve(field[:, None], self._cone, padding="same")[:, 0].clamp_(min=0)


_cached_filter = lru_cache(maxsize=512)(ConeFilter)  # an upload would wait for the device


class Simp(optimality.Simp):
    """SIMP on a batch of `Problems`. In 2D no step waits for the device.

    A failed solve shows as NaN in the compliance and the density. `skip_void` saves nothing here,
    where every front has the size of the largest.
    """

    def _make_filter(self, radius: float) -> ConeFilter:
        return _cached_filter(self.problems.shape, radius, self.problems.device)

    def _solve(self) -> Solutions:
        system = (self.problems, self.density)
        return solve(*system, check=False, tolerance=self._accuracy, start=self._state)
