"""A batch of problems as tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from topogan.batched.devices import device_named, float64_device
from topogan.errors import InputError
from topogan.mechanics.arrays import BaseProblem
from topogan.mechanics.fem.physics import Physics, flux_matrix
from topogan.mechanics.geometry.mirroring import symmetric
from topogan.mechanics.geometry.resampling import double_arrays, require_doubling
from topogan.mechanics.problem import Problem, make_unchecked


class Parameters(dict[str, Tensor]):
    """A batch's parameters by name."""

    def __missing__(self, name: str) -> Tensor:
        raise InputError(
            f"the problem has no parameter {name}.\nAdd it, like parameters: {{{name}: 1}}."
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Problems(BaseProblem):
    """Problems of one grid and one kind of physics. Numbers are float64.

    Attributes:
        fixed: `(batch, components, *nodes)`.
        loads: `(batch, cases, components, *nodes)`, filled up with cases of no load.
        regions: `(batch, *grid)`, the passive regions: 1 where solid, -1 where empty, else 0.
        volume_fraction: `(batch,)`.
        element: Each problem's stiffness matrix of a solid element.
        flux: Each problem's matrix from an element's DOFs to its stress or heat flux.
        physics: Each problem's law. It stays on the host.
        scale: `(batch, 2)`: an element's side and thickness, unless all are 1. `element` and `flux`
            include them.
        mirror: `(batch, axes)`: whether designs are symmetric along each, unless none is.
        springs: Shaped like `fixed`: each DOF's stiffness to the ground, unless none has one.
        outputs: Likewise, the directions in which mechanisms are to move.
        element_weight: `(batch, cases, components)`: gravity's force on a solid element, or None.
        pin_motions: `(batch, pins, components, *nodes)`: how each pin turns its wall, or None.
        stress_limit: `(batch,)`: the yield stress over the safety factor.
        parameters: The user's own conditions by name, each `(batch,)` or `(batch, *grid)`.
        extras: Each problem's `Problem.extras`, unless none has any. They stay on the host.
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
    springs: Tensor | None = None
    outputs: Tensor | None = None
    element_weight: Tensor | None = None
    pin_motions: Tensor | None = None
    stress_limit: Tensor = None  # type: ignore[assignment]
    parameters: dict[str, Tensor] = field(default_factory=Parameters)
    extras: tuple[dict[str, Any], ...] = ()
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
        """Stack NumPy problems on a device."""
        source, problems = problems, list(problems)
        if len({(p.fixed.shape, flux_matrix(p.physics).shape) for p in problems}) != 1:
            raise InputError(
                "a batch needs problems of one grid and one kind of physics.\nGroup them by both."
            )
        extras = tuple(problem.extras for problem in problems)

        def stack(name: str) -> Tensor:
            return torch.from_numpy(np.array([getattr(problem, name) for problem in problems]))

        def padded(name: str, length: int = 0) -> Any:
            return _padded([getattr(problem, name) for problem in problems], length)

        mirror = [[axis in p.mirror for axis in "xyz"[: p.dimensions]] for p in problems]
        return cls(
            fixed=stack("fixed"),
            loads=padded("loads"),
            regions=stack("regions"),
            volume_fraction=stack("volume_fraction"),
            element=stack("element"),
            flux=stack("flux"),
            scale=stack("scale") if any(p.scale != (1, 1) for p in problems) else None,
            mirror=torch.tensor(mirror) if any(p.mirror for p in problems) else None,
            springs=padded("springs"),
            outputs=padded("outputs"),
            element_weight=padded("element_weight", max(len(p.loads) for p in problems)),
            pin_motions=padded("pin_motions"),
            stress_limit=stack("stress_limit"),
            parameters=Parameters(_stacked_parameters(problems)),
            extras=extras if any(extras) else (),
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
    def law(self) -> Physics:
        return self.physics[0]

    @property
    def objectives(self) -> list[str]:
        """The name of each problem's objective."""
        return [part.get("objective", "compliance") for part in self.extras or [{}] * len(self)]

    @property
    def device(self) -> torch.device:
        return self.loads.device

    def to(self, device: torch.device) -> Self:
        """Move the tensors to that device, or to the CPU if the device has no float64."""
        device = float64_device(device)
        if device == self.device:  # as in a forked loader, which must not ask CUDA what is pinned
            return self
        return self._changed(lambda part: part.to(device, non_blocking=part.is_pinned()))

    def pin_memory(self) -> Self:
        return self._changed(Tensor.pin_memory)

    def repeated(self, times: int) -> Self:
        """Return a batch that has each problem `times` times in a row."""
        physics = tuple(law for law in self.physics for _ in range(times))
        extras = tuple(part for part in self.extras for _ in range(times))
        repeated = self._changed(lambda part: part.repeat_interleave(times, dim=0))
        return replace(repeated, physics=physics, extras=extras, source=None)

    def with_physics(self, **constants: Any) -> Self:
        """Return the batch with another `void` (Emin) or `penalty`."""
        laws = {law: replace(law, **constants) for law in set(self.physics)}
        return replace(self, physics=tuple(laws[law] for law in self.physics))

    def by_law(self, method: str, values: Tensor) -> Tensor:
        if len(set(self.physics)) == 1:
            joined = _apply(getattr(self.law, method), values.flatten(0, 1))
            return joined.unflatten(0, values.shape[:2])
        pairs = zip(self.physics, values, strict=True)
        return torch.stack([_apply(getattr(law, method), part) for law, part in pairs])

    def batch_inside(self, array: Tensor) -> Tensor:
        return array.movedim(0, -1 - self.dimensions)

    def symmetric(self, field: Tensor) -> Tensor:
        """Average each problem's element field with its images in that problem's mirrors."""
        for axis, mirrored in zip(
            "xyz", () if self.mirror is None else self.mirror.T, strict=False
        ):
            field = torch.where(self.spread(mirrored), symmetric(field, axis), field)
        return field

    @property
    def element_volume(self) -> Tensor | float:
        """Each problem's element volume, shaped to broadcast over the grid."""
        return 1.0 if self.scale is None else self.spread(self.scale[:, 0] * self.scale.prod(dim=1))

    def doubled(self) -> Self:
        """Return the batch on a grid with twice as many elements a side."""
        require_doubling([name for part in self.extras for name in part])
        fixed, loads, regions = double_arrays(self)
        return replace(self, fixed=fixed, loads=loads, regions=regions)

    def unstacked(self) -> list[Problem]:
        """Return the NumPy problems of a batch that is on the CPU."""
        return [self._problem(index) for index in range(len(self))]

    def real_cases(self, index: int) -> list[bool]:
        """Tell a problem's load cases from those that only fill up a batch on the CPU."""
        weight = self.element_weight
        parts = [self.loads[index]] if weight is None else [self.loads[index], weight[index]]
        cases = zip(*(part.detach().numpy() for part in parts), strict=True)
        return [any(part.any() for part in case) for case in cases]

    def _problem(self, index: int) -> Problem:
        loads, regions = self.loads.numpy()[index], self.regions.numpy()[index]
        side, thickness = (None, None) if self.scale is None else self.scale[index].tolist()
        mirrored = () if self.mirror is None else self.mirror[index].tolist()
        return make_unchecked(
            fixed=self.fixed.numpy()[index],
            loads=loads[self.real_cases(index)],
            volume_fraction=float(self.volume_fraction[index]),
            solid=regions > 0,
            empty=regions < 0,
            physics=self.physics[index],
            element_size=side,
            thickness=thickness if self.dimensions == 2 else None,
            mirror=tuple(compress("xyz", mirrored)),
            **(self.extras[index] if self.extras else {}),
        )

    def _changed(self, change: Callable[[Tensor], Tensor]) -> Self:
        parts: dict[str, Any] = {k: change(v) for k, v in vars(self).items() if torch.is_tensor(v)}
        parameters = {name: change(values) for name, values in self.parameters.items()}
        return replace(self, **parts, parameters=Parameters(parameters))


def as_tensors(
    problems: Problems | Sequence[Problem], device: torch.device, stacked: Problems | None = None
) -> Problems:
    """Return `problems` as a batch. NumPy problems get the faster solver for their device.

    `stacked` spares the work, unless the problems have been replaced since it was made.
    """
    if isinstance(problems, Problems):
        return problems
    if stacked is not None and stacked.source is problems:
        return stacked
    return Problems.of(problems, device, one_by_one=True)


def _padded(arrays: Sequence[np.ndarray | None], length: int) -> Tensor | None:
    """Stack arrays that may differ along their first axis, or be None, filled up with zeros."""
    if not (given := [array for array in arrays if array is not None]):
        return None
    stack = np.zeros((len(arrays), max(length, *map(len, given)), *given[0].shape[1:]))
    for row, array in zip(stack, arrays, strict=True):
        if array is not None:
            row[: len(array)] = array
    return torch.from_numpy(stack)


def _stacked_parameters(problems: Sequence[Problem]) -> dict[str, Tensor]:
    kinds = {tuple((k, np.ndim(v)) for k, v in problem.parameters.items()) for problem in problems}
    if len(kinds) > 1:
        raise InputError("the problems of a batch have different parameters.\nGive each the same.")
    columns = {name: [p.parameters[name] for p in problems] for name in problems[0].parameters}
    return {name: torch.from_numpy(np.array(values)) for name, values in columns.items()}


def _apply(law: Callable[[Any], Any], values: Tensor) -> Tensor:
    try:
        return torch.as_tensor(law(values))
    except (TypeError, AttributeError):  # a user's, written for NumPy alone
        return torch.as_tensor(law(values.cpu().numpy()), device=values.device)
