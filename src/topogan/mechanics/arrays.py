"""What lets one formula serve a `Problem` in NumPy and a batch of `Problems` in torch.

Such a formula counts axes from the end, since only a batch has a batch axis in front. It calls the
methods and the functions of `namespace(array)` that both libraries spell alike, such as `clip`,
`sum(axis=...)` and `amax`. The few that differ are here. It must not branch on an array's values,
which would wait for a GPU.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from topogan.mechanics.fem.grid import CORNERS

Array = Any  # a NumPy array or a torch tensor
AnyProblem = Any  # a `Problem`, or a batch of `Problems`


def namespace(array: Array) -> Any:
    """Return the module `numpy` or `torch`, whichever the array belongs to. Loads neither."""
    return np if isinstance(array, (np.ndarray, np.generic, float)) else sys.modules["torch"]


def sort(values: Array) -> Array:
    """Sort along the last axis."""
    return np.sort(values) if isinstance(values, np.ndarray) else values.sort().values


def take(values: Array, index: Array) -> Array:
    """Pick one entry along the last axis, by an integer index for each row."""
    if isinstance(values, np.ndarray):
        return values[*map(np.arange, index.shape), index]  # of one row, or a list of rows
    return values.gather(-1, index[..., None])[..., 0]


def kth_smallest(values: Array, k: Array) -> Array:
    """Return `sort(values)[..., k]`. For tensors, `k` may also have a whole number for each row."""
    if isinstance(values, np.ndarray):
        return np.partition(values, int(k))[int(k)]
    return sort(values)[..., k] if isinstance(k, int) else take(sort(values), k.long())


class BaseProblem:
    """The methods that `Problem` and `batched.Problems` share.

    The defaults are for one problem. Both classes also have `fixed`, `loads`, `volume_fraction`,
    `shape`, `element`, `flux`, `element_volume`, `springs`, `element_weight`, `pin_motions` and
    `symmetric()`.
    """

    regions: Any
    physics: Any
    shape: Any

    @property
    def dimensions(self) -> int:
        return len(self.shape)

    @property
    def law(self) -> Any:
        """The `Physics` that names the components and the fields."""
        return self.physics

    def by_law(self, method: str, values: Array) -> Array:
        """Apply a method of `Physics`, such as "stiffness", to each problem's part of `values`."""
        return getattr(self.physics, method)(values)

    def batch_inside(self, array: Array) -> Array:
        """Move a batch axis from the front to just before the grid's axes, so that load cases and
        components are indexed as for one problem."""
        return array

    def spread(self, values: Array) -> Array:
        """Append a unit axis for each of the grid's, so that the values broadcast over it."""
        return values if isinstance(values, float) else values[..., *[None] * self.dimensions]

    def flatten(self, field: Array) -> Array:
        """Merge the grid's axes, which are the last, into one."""
        return field.reshape(*field.shape[: -self.dimensions], -1)

    def mean(self, field: Array) -> Array:
        """Average a field over the grid. The result broadcasts over the grid."""
        return self.spread(self.flatten(field).sum(axis=-1) / math.prod(self.shape))

    def loads_on(self: AnyProblem, density: Array) -> Array:
        """Return the loads, with the weight of a design of that density in every load case."""
        if (weight := self.element_weight) is None:
            return self.loads
        share = self.onto_nodes([density / 2**self.dimensions] * 2**self.dimensions)
        everywhere = share[..., None, None, *[slice(None)] * self.dimensions]
        return self.loads + self.spread(weight) * everywhere

    def onto_nodes(self, by_corner: Sequence[Array]) -> Array:
        """Sum an element field for each corner onto the nodes: the transpose of `corners`."""
        first, xp = by_corner[0], namespace(by_corner[0])
        shape = (*first.shape[: -self.dimensions], *(side + 1 for side in self.shape))
        total = xp.zeros(shape, dtype=first.dtype, device=first.device)
        for corner, part in zip(CORNERS[self.dimensions], by_corner, strict=True):
            total[corner] += part
        return total

    def with_regions(self, density: Array) -> Array:
        """Return the density capped at 1, with the passive regions set to solid or empty."""
        regions = self.regions
        return namespace(regions).where(regions == 0, density.clip(max=1.0), regions > 0)
