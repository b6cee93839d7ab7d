"""The engine, which runs the solves and SIMP steps for a list of problems.

`batched.engine` has the one for a GPU.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from topogan.mechanics.design import Design
from topogan.mechanics.fem.solver import RTOL_SIMP, compliance_of, solve_to
from topogan.mechanics.optimize.continuation import Stage
from topogan.mechanics.optimize.optimality import iterate
from topogan.mechanics.postprocess.delivery import estimate_delivered
from topogan.mechanics.problem import Problem
from topogan.parallel import Item, Result, map_in_order

Starts = Sequence[np.ndarray | None]  # None is the uniform plate
Advanced = tuple[list[float], np.ndarray | None]  # the compliance before each step, and the density
OnStep = Callable[[float, np.ndarray], None]  # the objective before a step, the density after it


class Solved(NamedTuple):
    """The parts of a solution that a SIMP step needs. The next solve may start from `state`."""

    compliance: float
    sensitivity: np.ndarray
    state: np.ndarray


@dataclass(frozen=True)
class Engine:
    """Takes one problem at a time through the compiled solver. `workers=None` is every core.

    The optimisers call `on_step` after each step, on whatever grid they took it.
    """

    workers: int | None = 1
    on_step: OnStep | None = field(default=None, kw_only=True, repr=False)

    @property
    def name(self) -> str:
        return "one by one on cpu"

    @property
    def batch_size(self) -> int:
        """The number of problems that are worth solving at once."""
        return 1

    def in_batches(
        self, work: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Map `work` over lists of the items. It returns a result for each, and may solve here."""
        return chain.from_iterable(map_in_order(lambda i: list(work([i])), items, self.workers))

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Map `work` over the items on the host's threads, as for the clean-up."""
        return list(map_in_order(work, items, self.workers) if len(items) > 1 else map(work, items))

    def compliances(
        self, problems: Sequence[Problem], densities: Sequence[np.ndarray]
    ) -> list[float]:
        """Solve each problem with its density, and return the compliances."""
        return [compliance_of(*pair) for pair in zip(problems, densities, strict=True)]

    def delivered(self, designs: Sequence[Design]) -> list[float]:
        """Return each design's `delivered_compliance`."""
        return [design.delivered_compliance for design in designs]

    def estimated(self, designs: Sequence[Design]) -> list[float]:
        """Return `delivered` to about four digits, if that is quicker."""
        return [estimate_delivered(design.problem, design.density) for design in designs]

    def solved(
        self,
        problems: Sequence[Problem],
        densities: Sequence[np.ndarray],
        states: Starts,
        *,
        skip_void: bool = False,
    ) -> list[Solved]:
        """Solve each problem as exactly as SIMP needs, in 3D starting from its earlier state."""
        rows = zip(problems, densities, states, strict=True)
        solutions = (solve_to(RTOL_SIMP, *row, skip_void=skip_void) for row in rows)
        return [Solved(s.compliance, s.sensitivity, s.state) for s in solutions]

    def advance(self, stages: Sequence[Stage], starts: Starts) -> list[Advanced]:
        """Take each stage's steps of SIMP, or fewer if it settles."""
        return [_advance(*pair, self.on_step) for pair in zip(stages, starts, strict=True)]

    def iterate(
        self, problems: Sequence[Problem], starts: Starts, **options: Any
    ) -> Iterator[list[np.ndarray]]:
        """Yield one batch's densities after each SIMP step, until all have settled."""
        (problem,), (start,) = problems, starts
        return ([density] for _, density in iterate(problem, start, **options))


ONE_BY_ONE = Engine()


def _advance(stage: Stage, density: np.ndarray | None, on_step: OnStep | None) -> Advanced:
    history, progress = [], iterate(stage.problem, density, **stage.options)
    for compliance, density in islice(progress, stage.steps):
        history.append(compliance)
        if on_step:
            on_step(compliance, density)
    return history, density
