"""Calling an objective: the one way by which the optimiser, the loss and the judge all do."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from topogan import registry
from topogan.batched.solver import Solutions
from topogan.errors import InputError
from topogan.mechanics.problem import Problem


class Outcome(NamedTuple):
    """An objective's value, and its constraints by name. Each is `(batch,)`."""

    value: Tensor
    constraints: dict[str, Tensor]

    @property
    def violation(self) -> Tensor:
        """By how much each design misses its worst constraint, or 0."""
        return torch.stack([torch.zeros_like(self.value), *self.constraints.values()]).amax(dim=0)


def evaluate_objective(solutions: Solutions, norm: float | None = None) -> Outcome:
    """Call the problems' objective. It gets `norm` if it has such a parameter."""
    name, *others = set(solutions.problems.objectives)
    if others:
        raise InputError(
            f"a batch has both the objectives {name} and {others[0]}.\nUse one for a data set."
        )
    function = registry.lookup("objective", name)
    smooth = norm is not None and "norm" in inspect.signature(function).parameters
    returned = function(solutions, norm=norm) if smooth else function(solutions)
    value, *rest = returned if isinstance(returned, tuple | list) else [returned]
    count = len(solutions.problems)
    if not torch.is_tensor(value) or value.numel() != count:
        found = f"shape {tuple(value.shape)}" if torch.is_tensor(value) else type(value).__name__
        raise InputError(
            f"objective {name} returned {found}.\nReturn a tensor with one value for each "
            f"design, ({count},), and after it any constraints."
        )
    constraints = {}
    for label, values in _labelled(rest):
        if not torch.is_tensor(values) or (values.shape[:1] or (1,)) != (count,):
            raise InputError(
                f"objective {name}: {label} is {values!r:.60}.\n"
                f"Return a tensor with a row for each design, such as ({count},)."
            )
        columns = values.reshape(count, -1).unbind(dim=1)
        for number, column in enumerate(columns, start=1):
            constraints[label if len(columns) == 1 else f"{label}.{number}"] = column
    return Outcome(value.reshape(count), constraints)


def has_budget(objective: str) -> bool:
    """Whether `volume_fraction` is a ceiling under this objective, and not only the start."""
    return getattr(registry.lookup("objective", objective), "has_budget", True)


def ceiling_of(problem: Problem) -> float:
    """Return the most that a design for this problem may take, as a share of the grid."""
    return problem.volume_fraction if has_budget(problem.objective) else 1.0


def _labelled(constraints: list[Any]) -> list[tuple[str, Any]]:
    """Name the constraints, which may come one by one, in a list or in a dict."""
    flat = [c for part in constraints for c in (part if isinstance(part, tuple | list) else [part])]
    named: list[tuple[str, Any]] = []
    for number, part in enumerate(flat, start=1):
        named += part.items() if isinstance(part, Mapping) else [(f"constraint {number}", part)]
    return named
