"""The refiner: a small local network takes an optimiser's steps, from coarse grids to fine.

SIMP finds the layout on the coarsest grid. Then each step solves the design, shows the network the
forces that flow through it, and gets the next design. Training differentiates through every solve.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan.batched import Problems, engine_for, solve
from topogan.batched.devices import CPU
from topogan.errors import require_count
from topogan.mechanics.geometry.pyramid import layout_elements, pyramid
from topogan.mechanics.optimize.levels import lay_out
from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import with_physics
from topogan.networks.blocks import clip_gradients
from topogan.networks.generators.refiner_update import DIRECTIONS, MEMORY, Update, observe
from topogan.registry import register

CUT = 0.003  # a lower density is solved as void, which the solver can leave out
RTOL_STEP = 0.03  # of a 3D solve


class Effort(NamedTuple):
    """How many steps are taken where. `Refiner` has the same arguments."""

    layout_steps: int
    coarse_solves: int
    solves: int


@register("generator", "refiner")
class Refiner(nn.Module):
    """One network serves every grid and every step, so it designs at any size.

    Args:
        in_channels: Unused, for the refiner reads the problems themselves.
        width: The network's channels. It has twice as many at half the resolution.
        solves: Solves on the problem's own grid, unless `forward` is given another number.
        coarse_solves: Solves on each coarser grid; if there is none, more on its own.
        layout_steps: SIMP's steps on the coarsest grid, and as many again if that is still grey.
        dimensions: 2 or 3.
    """

    channels_last = True
    reads_inputs = False  # so latent noise is refused
    any_size = True  # a predictor is not to coarsen a large problem for it
    keeps_mirrors = True  # and is to find the symmetries of a problem that names none

    def __init__(
        self,
        in_channels: int,
        *,
        width: int = 16,
        solves: int = 2,
        coarse_solves: int = 3,
        layout_steps: int = 20,
        dimensions: int = 2,
    ) -> None:
        super().__init__()
        self.effort = Effort(layout_steps, coarse_solves, solves)
        for name, count in self.effort._asdict().items():
            require_count(name, count, 1)
        self.directions = nn.Linear(6, DIRECTIONS, bias=False)  # a stress has up to 6 components
        self.update = Update(width, dimensions)

    def forward(
        self,
        inputs: Tensor,
        problems: Problems,
        solves: int | None = None,
        history: list[list[float]] | None = None,
    ) -> Tensor:
        """Return logits. `history` gets, for each problem, the compliance before each step."""
        effort, elements = self.effort, None
        if solves is not None:
            require_count("solves", solves, 1)
            effort = effort._replace(solves=solves)
        singles = [with_physics(without_void(p), penalty=3) for p in problems.to(CPU).unstacked()]
        if self.training:
            # From a rough layout it learns to optimise, and not just to sharpen. A coarser layout
            # also gives a small problem as many levels as a large one.
            effort = Effort(*(int(torch.randint(1 + n // 4, n + 2, ())) for n in effort))
            elements = median(map(layout_elements, singles)) / 5 ** float(torch.rand(()))
        pyramids = [pyramid(problem, elements=elements) for problem in singles]
        coarsest, engine = [grids[0] for grids in pyramids], engine_for(inputs.device)
        layouts = lay_out(coarsest, engine, effort.layout_steps, again=not self.training)

        alike = defaultdict(list)  # problems with the same coarser grids go together
        for index, grids in enumerate(pyramids):
            alike[tuple(grid.shape for grid in grids)].append(index)
        logits: dict[int, Tensor] = {}
        compliances: dict[int, list[float]] = {}
        for indices in alike.values():
            levels = zip(*(pyramids[index] for index in indices), strict=True)
            batches = [Problems.of(level, inputs.device, one_by_one=True) for level in levels]
            start = torch.stack([torch.from_numpy(layouts[index]) for index in indices])
            drawn, solved = self.refine(start[:, None].to(inputs), batches, effort)
            logits.update(zip(indices, drawn, strict=True))
            compliances.update(zip(indices, solved.tolist(), strict=True))
        if history is not None:
            history += [compliances[index] for index in range(len(problems))]
        return torch.stack([logits[index] for index in range(len(problems))])

    def refine(
        self, density: Tensor, grids: Sequence[Problems], effort: Effort
    ) -> tuple[Tensor, Tensor]:
        """Take a batch from its layout to the last grid. Returns logits and compliances."""
        memory = density.new_zeros(len(density), MEMORY, *grids[0].shape)
        last, state, compliances = len(grids) - 1, None, []
        plan = sorted([*range(max(last, 1))] * effort.coarse_solves + [last] * effort.solves)
        # A step solves on one level, and draws on that of the next solve.
        for step, (here, there) in enumerate(pairwise([*plan, last])):
            solutions = solve(
                grids[here],
                ((density - CUT) / (1 - CUT)).clamp(0, 1),
                check=False,
                tolerance=RTOL_STEP,
                start=state,
                differentiable=torch.is_grad_enabled(),
            )
            compliances.append(solutions.compliance.detach())
            seen = torch.cat([density, observe(solutions, self.directions.weight), memory], 1)
            grid, state = grids[there], solutions.state
            if there != here:
                linear = "bilinear" if grid.dimensions == 2 else "trilinear"
                seen, state = F.interpolate(seen, grid.shape, mode=linear), None
            clock = [1 / (len(plan) - step), there != here, 1 / (1 + last - there), 1 / (1 + step)]
            logits, memory = self.update(seen, grid, seen.new_tensor(clock))
            density = clip_gradients(logits.sigmoid())  # a step can amplify a gradient wildly
            memory = clip_gradients(memory)
        return clip_gradients(logits), torch.stack(compliances, 1)
