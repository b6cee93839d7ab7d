"""A batch of problems as tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from topogan.batched.devices import device_named, float64_device
from topogan.errors import InputError
from topogan.mechanics.fem.physics import Physics, flux_matrix
from topogan.mechanics.fem.solver import real_element
from topogan.mechanics.problem import Problem, unchecked


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Problems:
    """Problems of one grid and one kind of physics. Numbers are float64.

    Attributes:
        fixed: `(batch, components, *nodes)`.
        loads: `(batch, cases, components, *nodes)`, filled up with cases of no load.
        regions: `(batch, *grid)`: 1 where solid, -1 where empty and 0 where free.
        volume_fraction: `(batch,)`.
        element: Each problem's stiffness matrix of a solid element.
        flux: Each problem's matrix from an element's unknowns to its stress or heat flux.
        physics: Each problem's law. It stays on the host.
        scale: `(batch, 2)`: an element's side and thickness, unless all are 1. `element` and `flux`
            include them.
        mirror: `(batch, axes)`: whether designs are symmetric along each, unless none is.
        one_by_one: On a CPU, use the compiled solver, which is the faster there.
        source: The NumPy problems that were stacked.
    """

    fixed: Tensor
    loads: Tensor
    regions: Tensor
    volume_fraction: Tensor
    element: Tensor
    flux: Tensor
    physics: tuple[Physics, ...]
    scale: Tensor | None = None
    mirror: Tensor | None = None
    one_by_one: bool = False
    source: Sequence[Problem] | None = None

    @classmethod
    def of(
        cls,
        problems: Sequence[Problem],
        device: str | torch.device = "cpu",
        *,
        one_by_one: bool = False,
    ) -> Self:
        source, problems = problems, list(problems)
        if len({(p.fixed.shape, flux_matrix(p.physics).shape) for p in problems}) != 1:
            raise InputError(
                "a batch needs problems of one grid and one kind of physics.\nGroup them by both."
            )
        cases = max(len(problem.loads) for problem in problems)
        loads = np.zeros((len(problems), cases, *problems[0].fixed.shape))
        for own, problem in zip(loads, problems, strict=True):
            own[: len(problem.loads)] = problem.loads

        def stacked(part: Callable[[Problem], Any]) -> Tensor:
            return torch.from_numpy(np.array([part(problem) for problem in problems]))

        return cls(
            fixed=stacked(lambda p: p.fixed),
            loads=torch.from_numpy(loads),
            regions=stacked(lambda p: p.solid.astype(np.int8) - p.empty),
            volume_fraction=stacked(lambda p: p.volume_fraction),
            element=stacked(real_element),
            flux=stacked(lambda p: flux_matrix(p.physics) / p.scale.side),
            scale=stacked(lambda p: p.scale) if any(p.scale != (1, 1) for p in problems) else None,
            mirror=stacked(_mirrored_axes) if any(p.mirror for p in problems) else None,
            physics=tuple(problem.physics for problem in problems),
            one_by_one=one_by_one,
            source=source,
        ).to(device_named(device) if isinstance(device, str) else device)

    def __len__(self) -> int:
        return len(self.physics)

    def __repr__(self) -> str:
        return f"Problems({len(self)} of shape {self.shape}, on {self.device})"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.regions.shape[1:])

    @property
    def dimensions(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> torch.device:
        return self.loads.device

    def to(self, device: torch.device) -> Self:
        """On that device, or on the CPU if it has no float64."""
        device = float64_device(device)
        if device == self.device:  # as in a forked loader, which must not ask CUDA what is pinned
            return self
        return self._changed(lambda part: part.to(device, non_blocking=part.is_pinned()))

    def pin_memory(self) -> Self:
        return self._changed(Tensor.pin_memory)

    def repeated(self, times: int) -> Self:
        """With each problem that many times in a row."""
        physics = tuple(law for law in self.physics for _ in range(times))
        repeated = self._changed(lambda part: part.repeat_interleave(times, dim=0))
        return replace(repeated, physics=physics, source=None)

    def with_physics(self, **constants: Any) -> Self:
        """With another `void` or `penalty`."""
        laws = {law: replace(law, **constants) for law in set(self.physics)}
        return replace(self, physics=tuple(laws[law] for law in self.physics))

    def by_law(self, method: str, values: Tensor) -> Tensor:
        """A method of `Physics`, such as "stiffness", on each problem's part of `values`."""
        if len(set(self.physics)) == 1:
            joined = _applied(getattr(self.physics[0], method), values.flatten(0, 1))
            return joined.unflatten(0, values.shape[:2])
        pairs = zip(self.physics, values, strict=True)
        return torch.stack([_applied(getattr(law, method), own) for law, own in pairs])

    def with_regions(self, density: Tensor) -> Tensor:
        return torch.where(self.regions == 0, density.clamp(max=1), self.regions > 0)

    def symmetric(self, field: Tensor) -> Tensor:
        """The mean of each problem's element field and its mirror images."""
        for axis, mirrored in enumerate(() if self.mirror is None else self.mirror.T, start=1):
            field = torch.where(self.spread(mirrored), (field + field.flip(-axis)) / 2, field)
        return field

    @property
    def element_volume(self) -> Tensor | float:
        """It broadcasts over the grid."""
        return 1.0 if self.scale is None else self.spread(self.scale[:, 0] * self.scale.prod(dim=1))

    def spread(self, values: Tensor) -> Tensor:
        """Values with a unit axis for each of the grid's, so that they broadcast over it."""
        return values[..., *[None] * self.dimensions]

    def doubled(self) -> Self:
        """With twice as many elements a side. A node between two fixed ones is fixed too."""
        fixed, loads, regions = self.fixed, self.loads, self.regions
        for axis in range(-self.dimensions, 0):
            fixed = _interleaved(fixed, fixed & fixed.roll(-1, axis), axis)
            loads = _interleaved(loads, torch.zeros_like(loads), axis)
            regions = torch.stack([regions, regions], axis).flatten(axis - 1, axis)
        return replace(self, fixed=fixed, loads=loads, regions=regions)

    def unstacked(self) -> list[Problem]:
        """As NumPy problems, from tensors that are on the CPU."""
        parts = (self.fixed, self.loads, self.regions, self.volume_fraction)
        rows = zip(*(part.numpy() for part in parts), self.physics, strict=True)
        return [
            unchecked(
                fixed=fixed,
                loads=loads[[case.any() for case in loads]],
                volume_fraction=float(budget),
                solid=regions > 0,
                empty=regions < 0,
                physics=law,
                **self._part(at),
            )
            for at, (fixed, loads, regions, budget, law) in enumerate(rows)
        ]

    def _part(self, at: int) -> dict[str, Any]:
        part: dict[str, Any] = {}
        if self.scale is not None:
            side, thickness = self.scale[at].tolist()
            part.update(element_size=side, thickness=thickness if self.dimensions == 2 else None)
        if self.mirror is not None:
            part.update(mirror=tuple(compress("xyz", self.mirror[at].tolist())))
        return part

    def _changed(self, change: Callable[[Tensor], Tensor]) -> Self:
        parts: dict[str, Any] = {k: change(v) for k, v in vars(self).items() if torch.is_tensor(v)}
        return replace(self, **parts)


def as_tensors(
    problems: Problems | Sequence[Problem], device: torch.device, stacked: Problems | None = None
) -> Problems:
    """For functions that take either. NumPy problems get the faster solver for their device.

    `stacked` spares the work, unless the problems have been replaced since it was made.
    """
    if isinstance(problems, Problems):
        return problems
    if stacked is not None and stacked.source is problems:
        return stacked
    return Problems.of(problems, device, one_by_one=True)


def _mirrored_axes(problem: Problem) -> list[bool]:
    return [axis in problem.mirror for axis in "xyz"[: problem.dimensions]]


def _applied(law: Callable[[Any], Any], values: Tensor) -> Tensor:
    try:
        return torch.as_tensor(law(values))
    except (TypeError, AttributeError):  # a user's, written for NumPy alone
        return torch.as_tensor(law(values.cpu().numpy()), device=values.device)


def _interleaved(nodes: Tensor, between: Tensor, axis: int) -> Tensor:
    both = torch.stack([nodes, between], axis).flatten(axis - 1, axis)
    return both.narrow(axis, 0, both.shape[axis] - 1)
