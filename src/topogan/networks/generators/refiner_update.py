"""One step of the refiner: what its network sees of a solve, and the network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan.batched import Problems, Solutions
from topogan.errors import require_count
from topogan.mechanics.fem.grid import elements_touching
from topogan.networks.blocks import CONVOLUTIONS, cropped, prepare_input
from topogan.networks.constraints import project_to_constraints

MEMORY, DIRECTIONS = 3, 4  # channels: handed from step to step, and for the stress's direction


def observe(solutions: Solutions, directions: Tensor) -> Tensor:
    """Return each element's force, strain energy and direction, free of units and of sign.

    `directions` has a row of learned weights on the stress's components for each of its channels.
    """
    problems = solutions.problems
    work = solutions.work / problems.spread(solutions.compliance.detach())
    stiffness = problems.by_law("stiffness", solutions.density)
    energy = problems.symmetric(stiffness * work).nan_to_num()
    force = (stiffness.nan_to_num() * energy + 1e-30).sqrt()
    # In this unit, the force is the density of a fully stressed sheet that would carry it.
    unit = problems.mean(force) / problems.spread(problems.volume_fraction)
    energy = (energy / unit**2)[:, None].clamp(max=1e6).to(directions)
    force = (force / unit)[:, None].to(directions)
    flux = solutions.fields[problems.law.flux_name].nan_to_num()
    flux = flux * (flux.square().sum((1, 2), keepdim=True) + 1e-100).rsqrt()
    # Squares are the same for a reversed load, and add up over the load cases.
    along = directions[:, : flux.shape[2]] @ problems.flatten(flux).to(directions)
    squares = along.square().sum(1).unflatten(-1, problems.shape)
    # Great in a weak member that nothing relieves, and in the void where one is missing.
    energy = 20 * energy / (energy + 20)
    return torch.cat([force, energy, squares * (4 * force / (force + 0.02))], 1)


class Update(nn.Module):
    """From a design and its forces to the next design. Untrained, it is about SIMP's OC step."""

    channels_last = True

    def __init__(self, width: int, dimensions: int) -> None:
        super().__init__()
        require_count("width", width, 1)
        layer = CONVOLUTIONS[dimensions]
        self.first = layer(9 + DIRECTIONS + MEMORY, width, 3, padding=1)
        self.down = layer(width, 2 * width, 3, stride=2, padding=1)
        self.middle = nn.ModuleList(layer(2 * width, 2 * width, 3, padding=1) for _ in range(2))
        self.up = layer(2 * width, width, 1)
        self.last = layer(width, width, 3, padding=1)
        self.head = layer(width, 1 + MEMORY, 1)
        self.clock = nn.Sequential(nn.Linear(5, 32), nn.SiLU(), nn.Linear(32, 5 + 3 * width))
        self.splits = (4, 1, width, 2 * width)
        with torch.no_grad():
            for name in ("head.weight", "clock.2.weight"):
                self.get_parameter(name).mul_(0.1)

    def forward(self, seen: Tensor, problems: Problems, clock: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits at the budget, and the memory.

        Args:
            seen: The density, what `observe` made of its solve, and the last step's memory.
            problems: The batch, on the grid of `seen`.
            clock: Four numbers that say where in the run this step is.
        """
        density, force, energy, rest = seen.split([1, 1, 1, DIRECTIONS + MEMORY], 1)
        regions, budget = problems.regions[:, None].to(seen), problems.volume_fraction.to(seen)
        nodes = torch.stack([problems.fixed.any(1), (problems.loads != 0).flatten(1, 2).any(1)], 1)
        logs = (torch.cat([density, force, energy, _blur(force)], 1) + 0.01).log()
        planes = [2 * density - 1, logs[:, :3] / 2, (force + 1e-4).log() / 3 + 1]
        planes += [3 * force / (force + 2), rest, regions]
        planes += [elements_touching(nodes, problems.dimensions).to(seen)]
        times = torch.cat([clock.expand(len(seen), -1), budget[:, None]], 1)
        timed = problems.spread(self.clock(times)).to(seen)
        gains, sharpness, fine_bias, coarse_bias = timed.split(self.splits, 1)

        fine = F.silu(self.first(prepare_input(self, [torch.cat(planes, 1)])).add_(fine_bias))
        coarse = F.silu(self.down(fine).add_(coarse_bias))
        for layer in self.middle:
            coarse = coarse + F.silu(layer(coarse))
        fine = fine + cropped(F.interpolate(self.up(coarse), scale_factor=2.0), fine)
        outputs = self.head(fine + F.silu(self.last(fine))).to(seen).contiguous()
        change, memory = outputs.split([1, MEMORY], 1)

        prior = ((0.5 + gains) * logs).sum(1, keepdim=True)
        logits = (prior + 3 * change) * (sharpness + clock[0]).exp()
        # Unbounded logits would learn to outrun the search for the budget.
        logits = 24 * ((logits - problems.mean(logits)) / 24).tanh()
        logits = problems.symmetric(logits[:, 0].to(problems.device))[:, None].to(seen)
        return project_to_constraints(logits, regions, budget), F.softsign(memory)


def _blur(field: Tensor) -> Tensor:
    """Average each element with its neighbours."""
    blurred = F.pad(field, (1, 1) * (field.ndim - 2), mode="replicate")
    for axis, side in enumerate(field.shape[2:], start=2):
        before, centre, after = (blurred.narrow(axis, start, side) for start in range(3))
        blurred = (before + centre + after) / 3
    return blurred
