"""Encoding a batch on its device, by the formulas of `data.encodings`."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from topogan import registry
from topogan.batched.devices import CPU
from topogan.batched.problems import Problems
from topogan.batched.solver import Solutions, solve
from topogan.data import encodings as on_host
from topogan.data.encodings.classic import classic
from topogan.data.encodings.extras import extras_of
from topogan.data.encodings.rich import rich
from topogan.mechanics.fem.physics import Physics
from topogan.mechanics.geometry.symmetry import with_mirrored_loads

Planes = dict[str, Tensor]  # each broadcasts to `(batch, *grid)`
# The encodings that take a batch of tensors as well as one NumPy problem.
BATCHED: dict[str, Callable[..., Any]] = {"rich": rich, "classic": classic}


def can_encode(spec: Mapping[str, Any], physics: Physics, device: torch.device) -> bool:
    """Tell whether `encode` stays on the device. The answer holds for any physics and device.

    It does not for a user's encoding, even one that is registered under a built-in name, nor for
    the channels of a problem's extras.
    """
    name = spec["name"]
    if "extras" in spec:
        return False
    return name in BATCHED and registry.lookup("encoding", name) is BATCHED[name]


def encode(spec: Mapping[str, Any], problems: Problems) -> tuple[Planes, Planes]:
    """Encode a batch. An encoding that takes only NumPy problems is run on the host.

    Args:
        spec: The encoding's `name` and its options, such as `{"name": "rich"}`.
        problems: The batch.

    Returns:
        The inputs and the critic's conditions, by name. Each broadcasts to `(batch, *grid)`.
    """
    if problems.extras or not can_encode(spec, problems.law, problems.device):
        unstacked = problems.to(CPU).unstacked()
        spec = {"extras": sorted({group for p in unstacked for group in extras_of(p)}), **spec}
        singles = [on_host.encode(spec, problem) for problem in unstacked]
        inputs, conditions = (_upload(part, problems) for part in zip(*singles, strict=True))
        return inputs, conditions
    if problems.mirror is not None:
        mirrored = map(with_mirrored_loads, problems.to(CPU).unstacked())
        problems = Problems.of(list(mirrored), problems.device)
    return registry.build("encoding", spec, problems)


def stacked(planes: Mapping[str, Tensor], problems: Problems) -> Tensor:
    """Stack planes into float32 `(batch, channels, *grid)`, with the channels last in memory."""
    shape = problems.regions.shape
    stack = torch.empty(*shape, len(planes), dtype=torch.float32, device=problems.device)
    for index, plane in enumerate(planes.values()):
        stack[..., index] = plane
    return stack.movedim(-1, 1)


@on_host.uniform_plate.register
def _uniform_plates(problems: Problems) -> Solutions:
    return solve(problems, problems.regions >= 0, check=False)


def _upload(channels: tuple[Mapping[str, Any], ...], problems: Problems) -> Planes:
    rows = [torch.from_numpy(on_host.stacked(row, problems.shape)) for row in channels]
    return dict(zip(channels[0], torch.stack(rows, dim=1).to(problems.device), strict=True))
