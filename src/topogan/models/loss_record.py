"""Losses that stay on their device, and in their process, until somebody needs to know them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from topogan.errors import Diverged

Entry = tuple[int, Sequence[str], Tensor]  # a step, and the names and values of its terms
Fault = tuple[int, str, float]  # a step, and the name and value of a term that was not finite


class LossRecord:
    def __init__(self, processes: int = 1) -> None:
        self._processes = processes
        self._of_step: dict[str, list[Tensor]] = defaultdict(list)
        self._means: dict[str, Tensor] = {}
        self._unread: list[Entry] = []
        self._fault: Fault | None = None
        self._unshared = False

    def add(
        self, step: int, names: Sequence[str], values: Tensor, *, must_be_finite: bool = True
    ) -> None:
        self._unshared = self._processes > 1
        if must_be_finite and values.is_cpu and self._processes == 1:
            _refuse(_first_fault([(step, names, values)]))  # free, and no weight is spoilt yet
        elif must_be_finite:
            self._unread.append((step, names, values))
        for name, value in zip(names, values.unbind(), strict=True):
            self._of_step[name].append(value)

    def take_means(self) -> dict[str, Tensor]:
        """Return each term's mean over the values that this process added since the last call."""
        terms, self._of_step = self._of_step, defaultdict(list)
        self._means = {name: torch.stack(v).mean() if v[1:] else v[0] for name, v in terms.items()}
        return self._means

    def share(self, device: torch.device) -> dict[str, Tensor]:
        """Return the last means over all processes, or raise in all if a term was not finite.

        Every process must call this. A term that skipped its batch in some is the others' mean.
        """
        if self._unshared:
            self._read()
            reports: list[Any] = [None] * self._processes
            own = {name: mean.item() for name, mean in self._means.items()}
            torch.distributed.all_gather_object(reports, (own, self._fault))
            self._fault = min((f for _, f in reports if f), key=lambda f: f[0], default=None)
            for name in dict.fromkeys(name for means, _ in reports for name in means):
                values = [means[name] for means, _ in reports if name in means]
                self._means[name] = torch.full((), sum(values) / len(values), device=device)
            self._unshared = False
        self.require_finite()
        return self._means

    def require_finite(self) -> None:
        """Raise if a term was not finite, and keep raising, so that bad weights are never saved."""
        self._read()
        _refuse(self._fault)

    def _read(self) -> None:
        if self._unread:
            self._fault, self._unread = self._fault or _first_fault(self._unread), []


def _first_fault(entries: list[Entry]) -> Fault | None:
    numbers = iter(torch.cat([values for *_, values in entries]).tolist())
    terms = ((step, name, next(numbers)) for step, names, _ in entries for name in names)
    return next((term for term in terms if not math.isfinite(term[2])), None)


def _refuse(fault: Fault | None) -> None:
    if fault:
        step, name, value = fault
        raise Diverged(
            f"the term {name} is {value} at step {step}.\n"
            "Lower the learning rate or that term's weight. The checkpoint is untouched."
        )
