"""Lists of NumPy problems, taken through the batched solver."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topogan.batched.devices import CPU, device_named, float64_device
from topogan.batched.problems import Problems
from topogan.batched.simp import Simp
from topogan.batched.solver import require_solved, solve
from topogan.errors import require_flag
from topogan.mechanics.design import Design
from topogan.mechanics.fem.solver import RTOL_SIMP
from topogan.mechanics.optimize import simp
from topogan.mechanics.optimize.continuation import Stage
from topogan.mechanics.optimize.engine import (
    ONE_BY_ONE,
    Advanced,
    Engine,
    Item,
    Result,
    Solved,
    Starts,
)
from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import Problem
from topogan.registry import check_options

BYTES_AN_ELEMENT = 12_000  # of a solve's factors and fronts
LOOK_EVERY = 10  # steps, to see whether all have settled


@dataclass(frozen=True)
class BatchedEngine(Engine):
    device: torch.device = CPU

    @property
    def name(self) -> str:
        return f"batched on {self.device.type}"

    @property
    def batch_size(self) -> int:
        return 32 if self.device.type == "cpu" else 512

    def in_batches(
        self, work: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        rest = iter(items)
        return chain.from_iterable(map(work, iter(lambda: list(islice(rest, self.batch_size)), [])))

    def compliances(
        self, problems: Sequence[Problem], densities: Sequence[np.ndarray]
    ) -> list[float]:
        return self._compliances(problems, densities, check=True)

    def delivered(self, designs: Sequence[Design]) -> list[float]:
        problems = [without_void(design.problem) for design in designs]
        found = self._compliances(problems, [d.density >= 0.5 for d in designs], check=False)
        return [sys.float_info.max if math.isnan(value) else value for value in found]

    def solved(
        self,
        problems: Sequence[Problem],
        densities: Sequence[np.ndarray],
        states: Starts,
        *,
        skip_void: bool = False,
    ) -> list[Solved]:
        found: dict[int, Solved] = {}
        kinds = [None if state is None else state.shape for state in states]
        for batch, stack in self._batches(problems, kinds):
            start = None if kinds[batch[0]] is None else self._uploaded([states[i] for i in batch])
            density = self._uploaded([densities[at] for at in batch])
            own = solve(stack, density, tolerance=RTOL_SIMP, start=start)
            parts = (part.cpu().numpy() for part in (own.sensitivity, own.state))
            for at, compliance, slope, state in zip(
                batch, own.compliance.tolist(), *parts, strict=True
            ):
                found[at] = Solved(compliance, slope, state[: len(problems[at].loads)])
        return [found[at] for at in range(len(problems))]

    def advance(self, stages: Sequence[Stage], starts: Starts) -> list[Advanced]:
        results: list[Advanced] = [([], start) for start in starts]
        kinds = [
            (s.steps, *s.options.items(), at is None) for s, at in zip(stages, starts, strict=True)
        ]
        for batch, problems in self._batches([stage.problem for stage in stages], kinds):
            _, steps, options = stages[batch[0]]
            if steps:
                run = self._simp(problems, [starts[at] for at in batch], **options)
                for at, result in zip(batch, _advanced(run, steps), strict=True):
                    results[at] = result
        return results

    def iterate(
        self, problems: Sequence[Problem], starts: Starts, **options: Any
    ) -> Iterator[list[np.ndarray]]:
        runs = [
            self._simp(stack, [starts[at] for at in batch], **options)
            for batch, stack in self._batches(problems)
        ]
        order = np.argsort(np.concatenate(list(self._grouped(problems))))
        while not all(run.settled.all() for run in runs):
            for run in runs:
                require_solved(run.problems, run.step())
            densities = [density for run in runs for density in run.density.cpu().numpy()]
            yield [densities[at] for at in order]

    def _compliances(
        self, problems: Sequence[Problem], densities: Sequence[np.ndarray], *, check: bool
    ) -> list[float]:
        found = np.empty(len(problems))
        for batch, stack in self._batches(problems):
            solutions = solve(stack, self._uploaded([densities[at] for at in batch]), check=check)
            found[batch] = solutions.compliance.cpu().numpy()
        return found.tolist()

    def _simp(
        self, problems: Problems, starts: Starts, skip_void: bool = False, **options: Any
    ) -> Simp:
        # Skipping the void saves nothing here, where every front has the size of the largest.
        return Simp(problems, None if starts[0] is None else self._uploaded(starts), **options)

    def _uploaded(self, densities: Starts) -> Tensor:
        return torch.from_numpy(np.array(densities, dtype=float)).to(self.device)

    def _batches(
        self, problems: Sequence[Problem], kinds: Sequence[Hashable] | None = None
    ) -> Iterator[tuple[list[int], Problems]]:
        for batch in self._grouped(problems, kinds):
            yield batch, Problems.of([problems[at] for at in batch], self.device)

    def _grouped(
        self, problems: Sequence[Problem], kinds: Sequence[Hashable] | None = None
    ) -> Iterator[list[int]]:
        """Positions of problems that are alike, as many as fit in a quarter of the memory."""
        groups = defaultdict(list)
        for at, problem in enumerate(problems):
            groups[problem.shape, problem.physics.kind, kinds and kinds[at]].append(at)
        on_cuda = self.device.type == "cuda"
        memory = torch.cuda.get_device_properties(self.device).total_memory if on_cuda else 2**30
        for (shape, *_), group in groups.items():
            size = max(memory // (4 * BYTES_AN_ELEMENT * math.prod(shape)), 1)
            yield from (group[at : at + size] for at in range(0, len(group), size))


def engine_for(device: str | torch.device = "cpu", batched: bool = False) -> Engine:
    """Batched on any device that has float64; on a CPU, only if that is asked for."""
    require_flag("batched", batched)
    solves_on = float64_device(device_named(device))
    return BatchedEngine(device=solves_on) if batched or solves_on != CPU else ONE_BY_ONE


def optimize(
    problems: Iterable[Problem], *, device: str | torch.device = "cpu", **options: Any
) -> list[Design]:
    """`tg.optimize`, with its options, for many problems at once. They may differ in grid."""
    check_options(simp.optimize, options, None)
    return simp.optimize_many(list(problems), engine_for(device, batched=True), **options)


def _advanced(run: Simp, steps: int) -> Iterator[Advanced]:
    history, taken = [], torch.zeros_like(run.budget)
    for step in range(1, steps + 1):
        taken += ~run.settled
        history.append(run.step())
        if step % LOOK_EVERY == 0 and run.settled.all():
            break
    compliances = torch.stack(history, dim=1)
    require_solved(run.problems, compliances.amax(dim=1))
    rows = zip(compliances.tolist(), taken.tolist(), run.density.cpu().numpy(), strict=True)
    return ((own[: int(length)], density) for own, length, density in rows)
