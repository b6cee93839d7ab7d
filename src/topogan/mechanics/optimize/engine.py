"""What does the arithmetic for a list of problems. `topogan.batched` has the other engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from topogan.mechanics.design import Design
from topogan.mechanics.fem.solver import RTOL_SIMP, compliance_of, solve_to
from topogan.mechanics.optimize.continuation import Stage
from topogan.mechanics.optimize.optimality import iterate
from topogan.mechanics.problem import Problem
from topogan.parallel import map_in_order

Item = TypeVar("Item")
Result = TypeVar("Result")
Starts = Sequence[np.ndarray | None]  # None is the uniform plate
Advanced = tuple[list[float], np.ndarray | None]  # the compliance before each step, and the end


class Solved(NamedTuple):
    """What a step of SIMP needs of a solve. The next one may start from its `state`."""

    compliance: float
    sensitivity: np.ndarray
    state: np.ndarray


@dataclass(frozen=True)
class Engine:
    """Takes one problem at a time through the compiled solver. `workers=None` is every core."""

    workers: int | None = 1

    @property
    def name(self) -> str:
        return "one by one on cpu"

    @property
    def batch_size(self) -> int:
        """How many problems are worth handing over at once."""
        return 1

    def in_batches(
        self, work: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """`work` gives a result for each item in a list, and may use this engine."""
        return chain.from_iterable(map_in_order(lambda i: list(work([i])), items, self.workers))

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """For work on the host, such as the clean-up."""
        return list(map_in_order(work, items, self.workers) if len(items) > 1 else map(work, items))

    def compliances(
        self, problems: Sequence[Problem], densities: Sequence[np.ndarray]
    ) -> list[float]:
        return [compliance_of(*pair) for pair in zip(problems, densities, strict=True)]

    def delivered(self, designs: Sequence[Design]) -> list[float]:
        return [design.delivered_compliance for design in designs]

    def solved(
        self,
        problems: Sequence[Problem],
        densities: Sequence[np.ndarray],
        states: Starts,
        *,
        skip_void: bool = False,
    ) -> list[Solved]:
        """As exactly as SIMP needs, and in 3D from the earlier `states`."""
        rows = zip(problems, densities, states, strict=True)
        found = (solve_to(RTOL_SIMP, *row, skip_void=skip_void) for row in rows)
        return [Solved(own.compliance, own.sensitivity, own.state) for own in found]

    def advance(self, stages: Sequence[Stage], starts: Starts) -> list[Advanced]:
        """Take each stage's steps of SIMP, or fewer if it settles."""
        return [_advance(*pair) for pair in zip(stages, starts, strict=True)]

    def iterate(
        self, problems: Sequence[Problem], starts: Starts, **options: Any
    ) -> Iterator[list[np.ndarray]]:
        """The densities after each step, until all have settled. For one batch, of one grid."""
        (problem,), (start,) = problems, starts
        return ([density] for _, density in iterate(problem, start, **options))


ONE_BY_ONE = Engine()


def _advance(stage: Stage, density: np.ndarray | None) -> Advanced:
    history, progress = [], iterate(stage.problem, density, **stage.options)
    for compliance, density in islice(progress, stage.steps):  # noqa: B007
        history.append(compliance)
    return history, density
