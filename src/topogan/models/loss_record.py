"""Losses that stay on their device until somebody needs to know them."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from topogan.errors import Diverged


class LossRecord:
    def __init__(self) -> None:
        self._of_step: dict[str, list[Tensor]] = defaultdict(list)
        self._unread: list[tuple[int, Sequence[str], Tensor]] = []

    def add(
        self, step: int, names: Sequence[str], values: Tensor, *, must_be_finite: bool = True
    ) -> None:
        if must_be_finite and values.is_cpu:  # free to read, and stops before a weight is spoilt
            _require_finite(step, names, values.tolist())
        elif must_be_finite:
            self._unread.append((step, names, values))
        for name, value in zip(names, values.unbind(), strict=True):
            self._of_step[name].append(value)

    def take_means(self) -> dict[str, Tensor]:
        """Return each term's mean over the values added since the last call."""
        terms, self._of_step = self._of_step, defaultdict(list)
        return {name: torch.stack(v).mean() if v[1:] else v[0] for name, v in terms.items()}

    def require_finite(self) -> None:
        """Raise if a term was not finite, and keep raising, so that bad weights are never saved."""
        if self._unread:
            numbers = iter(torch.cat([values for *_, values in self._unread]).tolist())
            for step, names, _ in self._unread:
                _require_finite(step, names, [next(numbers) for _ in names])
            self._unread.clear()


def _require_finite(step: int, names: Sequence[str], values: Sequence[float]) -> None:
    for name, value in zip(names, values, strict=True):
        if not math.isfinite(value):
            raise Diverged(
                f"the term {name} is {value} at step {step}.\n"
                "Lower the learning rate or that term's weight. The checkpoint is untouched."
            )
