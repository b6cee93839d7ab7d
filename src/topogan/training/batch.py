"""What the data module hands to the training step."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from topogan.data.examples import Example
from topogan.mechanics.problem import Problem


class Batch:
    """Examples of one grid. Tensors are `(batch, channels, height, width)`.

    It is no dataclass, for Lightning would walk through one, and read every problem from disk.
    """

    def __init__(
        self,
        problems: Sequence[Problem],
        inputs: Tensor,
        conditions: Tensor,
        regions: Tensor,
        volume_fraction: Tensor,
        reference: Tensor | None,
    ) -> None:
        self.problems, self.inputs, self.conditions = problems, inputs, conditions
        self.regions, self.volume_fraction, self.reference = regions, volume_fraction, reference

    @classmethod
    def of(cls, examples: Sequence[Example], problems: Sequence[Problem]) -> "Batch":
        def joined(name: str) -> Tensor:
            return torch.from_numpy(np.stack([getattr(example, name) for example in examples]))

        # Copied straight into the layout that the networks want.
        shape = len(examples), *examples[0].inputs.shape
        inputs = torch.empty(shape, dtype=torch.float32, memory_format=torch.channels_last)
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

    def to(self, *where: Any, **how: Any) -> "Batch":
        """A copy whose tensors have gone through `Tensor.to`."""
        moved = copy.copy(self)
        for name, part in vars(self).items():
            if isinstance(part, Tensor):
                setattr(moved, name, part.to(*where, **how))
        return moved


class StepBatches(NamedTuple):
    """All the data of one step. Each update has a list of batches to accumulate over."""

    critic: list[list[Batch]]
    generator: list[Batch]

    def to(self, *where: Any, **how: Any) -> "StepBatches":
        critic = [[batch.to(*where, **how) for batch in update] for update in self.critic]
        return StepBatches(critic, [batch.to(*where, **how) for batch in self.generator])
