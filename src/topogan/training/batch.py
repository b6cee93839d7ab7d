"""What the data module hands to the training step."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor

from topogan.batched.encodings import encode, stacked
from topogan.batched.problems import Problems
from topogan.data.examples import Example
from topogan.mechanics.problem import Problem
from topogan.networks.blocks import channels_last


class Batch:
    """Samples that share a grid.

    This is not a dataclass, because Lightning would walk through one and read every problem.

    Attributes:
        problems: The problems, in the pose in which the networks see them. Read on first use.
        inputs: The encoded problems, `(batch, channels, *grid)`.
        conditions: Further channels, which only the critic sees.
        regions: The passive regions, `(batch, 1, *grid)`: 1 where solid and -1 where empty.
        volume_fraction: The budgets, `(batch,)`.
        reference: SIMP's designs, `(batch, 1, *grid)`, or None.
        stacked: The problems as tensors, if the loader has made them.
    """

    def __init__(
        self,
        problems: Sequence[Problem],
        inputs: Tensor,
        conditions: Tensor,
        regions: Tensor,
        volume_fraction: Tensor,
        reference: Tensor | None,
        stacked: Problems | None = None,
    ) -> None:
        self.stacked = stacked
        self.problems, self.inputs, self.conditions = problems, inputs, conditions
        self.regions, self.volume_fraction, self.reference = regions, volume_fraction, reference

    @classmethod
    def of(cls, examples: Sequence[Example], problems: Sequence[Problem]) -> "Batch":
        def joined(name: str) -> Tensor:
            return torch.from_numpy(np.stack([getattr(example, name) for example in examples]))

        # Copied straight into the layout that the networks want.
        shape = len(examples), *examples[0].inputs.shape
        inputs = torch.empty(
            shape, dtype=torch.float32, memory_format=channels_last(len(shape) - 2)
        )
        for place, example in zip(inputs.numpy(), examples, strict=True):
            place[...] = example.inputs
        solved = all(example.reference is not None for example in examples)
        return cls(
            problems,
            inputs,
            joined("conditions"),
            joined("regions"),
            joined("volume_fraction"),
            joined("reference") if solved else None,
        )

    def to(self, *where: Any, **how: Any) -> Self:
        """A copy whose tensors have gone through `Tensor.to`. Pinned ones do not wait for that."""
        moved = self._changed(lambda x: x.to(*where, **{"non_blocking": x.is_pinned(), **how}))
        moved.stacked = self.stacked and self.stacked.to(moved.regions.device)
        return moved

    def pin_memory(self) -> Self:
        pinned = self._changed(Tensor.pin_memory)
        pinned.stacked = self.stacked and self.stacked.pin_memory()
        return pinned

    @property
    def solvable(self) -> Problems | Sequence[Problem]:
        """The problems as the loader stacked them, unless they have been replaced since."""
        is_current = self.stacked is not None and self.stacked.source is self.problems
        return cast(Problems, self.stacked) if is_current else self.problems

    def repeated(self, times: int) -> Self:
        """Return a batch with each sample that many times in a row."""
        if times == 1:
            return self
        batch = self._changed(lambda part: part.repeat_interleave(times, dim=0))
        batch.problems = _Repeated(self.problems, times)
        if isinstance(self.solvable, Problems):
            batch.stacked = replace(self.solvable.repeated(times), source=batch.problems)
        return batch

    def _changed(self, change: Callable[[Tensor], Tensor]) -> Self:
        changed = copy.copy(self)
        vars(changed).update({k: change(v) for k, v in vars(self).items() if torch.is_tensor(v)})
        return changed


@dataclass(frozen=True, eq=False)
class _Repeated(Sequence[Problem]):
    """Stored problems are still read only if a term asks for them, and then once."""

    problems: Sequence[Problem]
    times: int

    @cached_property
    def _all(self) -> list[Problem]:
        return [problem for problem in self.problems for _ in range(self.times)]

    def __len__(self) -> int:
        return len(self.problems) * self.times

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]


class UnencodedBatch(Batch):
    """Fresh problems on their way to the device, where their encoding's solve is done."""

    stacked: Problems

    def __init__(self, problems: Sequence[Problem], encoding: Mapping[str, Any]) -> None:
        stack, self.encoding = Problems.of(problems), encoding
        regions, budgets = stack.regions[:, None].float(), stack.volume_fraction.float()
        nothing = torch.empty(len(problems), 0, *stack.shape)
        super().__init__(problems, nothing, nothing, regions, budgets, None, stack)

    def to(self, *where: Any, **how: Any) -> Any:
        """Return an encoded batch. This leaves Lightning's transfer hooks to the user."""
        moved = super().to(*where, **how)
        stack, regions = moved.stacked, moved.regions
        inputs, conditions = (stacked(p, stack).to(regions) for p in encode(self.encoding, stack))
        return Batch(self.problems, inputs, conditions, regions, moved.volume_fraction, None, stack)


class StepBatches(NamedTuple):
    """All the data of one step. Each update has a list of batches to accumulate over."""

    critic: list[list[Batch]]
    generator: list[Batch]

    def to(self, *where: Any, **how: Any) -> "StepBatches":
        return self._changed(lambda batch: batch.to(*where, **how))

    def pin_memory(self) -> "StepBatches":
        return self._changed(Batch.pin_memory)

    def _changed(self, change: Callable[[Batch], Batch]) -> "StepBatches":
        once = cache(change)  # a batch may serve several updates
        critic = [list(map(once, update)) for update in self.critic]
        return StepBatches(critic, list(map(once, self.generator)))
