"""The engine that takes lists of NumPy problems through the batched solver."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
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
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Advanced, Engine, Solved, Starts
from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import Problem
from topogan.parallel import Item, Result
from topogan.registry import check_options

BYTES_AN_ELEMENT = 12_000  # of a solve's factors and fronts
LOOK_EVERY = 10  # steps between checks for convergence, each of which waits for the device


@dataclass(frozen=True)
class BatchedEngine(Engine):
    """An `Engine` that solves problems of one grid together on `device`."""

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
        while batch := list(islice(rest, self.batch_size)):
            yield from work(batch)

    def compliances(
        self, problems: Sequence[Problem], densities: Sequence[np.ndarray], *, check: bool = True
    ) -> list[float]:
        found = np.empty(len(problems))
        for indices, stack, density in self._batches(problems, densities):
            found[indices] = solve(stack, density, check=check).compliance.cpu().numpy()
        return found.tolist()

    def delivered(self, designs: Sequence[Design]) -> list[float]:
        problems = [without_void(design.problem) for design in designs]
        found = self.compliances(problems, [d.density >= 0.5 for d in designs], check=False)
        return [sys.float_info.max if math.isnan(value) else value for value in found]

    def estimated(self, designs: Sequence[Design]) -> list[float]:
        return self.delivered(designs)

    def solved(
        self,
        problems: Sequence[Problem],
        densities: Sequence[np.ndarray],
        states: Starts,
        *,
        skip_void: bool = False,
    ) -> list[Solved]:
        found: dict[int, Solved] = {}
        for indices, stack, density, start in self._batches(problems, densities, states):
            solutions = solve(stack, density, tolerance=RTOL_SIMP, start=start)
            parts = (solutions.compliance, solutions.sensitivity, solutions.state)
            rows = zip(indices, *(part.cpu().numpy() for part in parts), strict=True)
            for index, compliance, sensitivity, state in rows:
                cases = len(problems[index].loads)
                found[index] = Solved(float(compliance), sensitivity, state[:cases])
        return [found[index] for index in range(len(problems))]

    def advance(self, stages: Sequence[Stage], starts: Starts) -> list[Advanced]:
        found: dict[int, Advanced] = {}
        problems = [stage.problem for stage in stages]
        keys = [(stage.steps, *stage.options.items()) for stage in stages]
        for indices, stack, start in self._batches(problems, starts, keys=keys):
            _, steps, options = stages[indices[0]]
            if steps:
                results = _advance(Simp(stack, start, **options), steps)
                found.update(zip(indices, results, strict=True))
        return [found.get(index, ([], start)) for index, start in enumerate(starts)]

    def iterate(
        self, problems: Sequence[Problem], starts: Starts, **options: Any
    ) -> Iterator[list[np.ndarray]]:
        batches = self._batches(problems, starts)
        runs = [(indices, Simp(stack, start, **options)) for indices, stack, start in batches]
        while not all(run.settled.all() for _, run in runs):
            found: dict[int, np.ndarray] = {}
            for indices, run in runs:
                require_solved(run.problems, run.step())
                found.update(zip(indices, run.density.cpu().numpy(), strict=True))
            yield [found[index] for index in range(len(problems))]

    def _batches(
        self, problems: Sequence[Problem], *columns: Sequence[Any], keys: Sequence[Hashable] = ()
    ) -> Iterator[tuple[Any, ...]]:
        """Yield each batch's indices, its `Problems`, and its part of each column as a tensor.

        A batch has one grid, physics and key, and fits in a quarter of the memory.
        """
        groups: dict[Any, list[int]] = defaultdict(list)
        for index, problem in enumerate(problems):
            shapes = [np.shape(column[index]) for column in columns]
            kind = problem.shape, problem.physics.kind, *problem.parameters
            groups[*kind, keys and keys[index], *shapes].append(index)
        on_cuda = self.device.type == "cuda"
        memory = torch.cuda.get_device_properties(self.device).total_memory if on_cuda else 2**30
        for (shape, *_), group in groups.items():
            size = max(memory // (4 * BYTES_AN_ELEMENT * math.prod(shape)), 1)
            for first in range(0, len(group), size):
                indices = group[first : first + size]
                stack = Problems.of([problems[index] for index in indices], self.device)
                yield indices, stack, *(self._upload(column, indices) for column in columns)

    def _upload(self, column: Sequence[Any], indices: list[int]) -> Tensor | None:
        if column[indices[0]] is None:
            return None
        return torch.from_numpy(np.array([column[i] for i in indices], float)).to(self.device)


def engine_for(device: str | torch.device = "cpu", batched: bool = False) -> Engine:
    """Choose the engine: batched on any GPU that has float64, and on a CPU only if `batched`."""
    require_flag("batched", batched)
    solves_on = float64_device(device_named(device))
    return BatchedEngine(device=solves_on) if batched or solves_on != CPU else ONE_BY_ONE


def optimize(
    problems: Iterable[Problem], *, device: str | torch.device = "cpu", **options: Any
) -> list[Design]:
    """Run `tg.optimize` on many problems at once, and return their designs in order.

    Args:
        problems: NumPy problems, which may differ in grid and physics.
        device: A torch device, or "auto".
        **options: Those of `tg.optimize`, except `callback`.
    """
    check_options(simp.optimize, options, None)
    return simp.optimize_many(list(problems), engine_for(device, batched=True), **options)


def _advance(run: Simp, steps: int) -> Iterator[Advanced]:
    history, taken = [], torch.zeros_like(run.budget)
    for step in range(1, steps + 1):
        taken += ~run.settled
        history.append(run.step())
        if step % LOOK_EVERY == 0 and run.settled.all():
            break
    compliances = torch.stack(history, dim=1)
    require_solved(run.problems, compliances.amax(dim=1))
    rows = zip(compliances.tolist(), taken.tolist(), run.density.cpu().numpy(), strict=True)
    return ((values[: int(length)], density) for values, length, density in rows)
