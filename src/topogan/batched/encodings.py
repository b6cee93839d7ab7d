"""The encodings of `data.encodings`, for a batch. Any other is left to NumPy."""

import json
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topogan.batched.problems import Problems
from topogan.batched.solver import Solutions, solve
from topogan.data import encodings as on_host
from topogan.errors import require_choice
from topogan.mechanics.fem.grid import corners, elements_touching
from topogan.mechanics.fem.physics import Physics
from topogan.mechanics.geometry.symmetry import with_mirrored_loads
from topogan.mechanics.problem import Problem

Planes = dict[str, Tensor]  # each broadcasts to `(batch, *grid)`


def rich(problems: Problems) -> tuple[Planes, Planes]:
    physics, solutions, spread = problems.physics[0], _uniform_plates(problems), problems.spread
    fields, budget = solutions.fields, spread(problems.volume_fraction)
    level = _log_relative(problems, fields["energy"])
    flat = level.flatten(1).contiguous()
    below = torch.searchsorted(flat.sort(dim=1).values, flat - 1e-5).view(level.shape)
    margin = below.double() / flat.shape[1] - (1 - budget)
    inputs = {
        "volume_fraction": 5 * (budget - 0.4),
        "energy": level / 2,
        physics.intensity_name: _log_relative(problems, fields[physics.intensity_name]),
        "energy_rank": 3 * margin,
        "within_budget": torch.tanh(10 * margin),
        "regions": 2.0 * problems.regions,
    }

    flux = fields[physics.flux_name] * (problems.regions >= 0)[:, None, None]
    size = flux.square().sum(dim=(1, 2)).sqrt()
    direction = flux / (size + 1e-6 * _mean(problems, size))[:, None, None]
    signs = spread(_signs(problems)[..., None])
    for index, plane in enumerate((signs * direction).sum(dim=1).unbind(1)):
        inputs[f"{physics.flux_name}_{index}"] = plane
    for i, j in combinations_with_replacement(range(flux.shape[2]), 2):
        product = (direction[:, :, i] * direction[:, :, j]).sum(dim=1)
        inputs[f"{physics.flux_name}_{i}{j}"] = 2 * product - 1 if i == j else 3 * product

    acting = problems.loads * ~problems.fixed[:, None]
    loads, state = (_on_elements(problems, signs * nodal) for nodal in (acting, solutions.state))
    supports = elements_touching(problems.fixed, problems.dimensions)
    for index, component in enumerate(physics.components):
        inputs[f"support_{component}"] = 3.0 * supports[:, index]
        inputs[f"load_{component}"] = 4 * loads[:, index]
        inputs[f"state_{component}"] = state[:, index] / 2
    loaded = (acting != 0).flatten(1, 2).any(dim=1)
    inputs["loaded"] = 4.0 * elements_touching(loaded, problems.dimensions)
    return inputs, {}


def classic(problems: Problems, *, logarithm: bool = True) -> tuple[Planes, Planes]:
    physics, fields = problems.physics[0], _uniform_plates(problems).fields
    inputs = {"volume_fraction": problems.spread(problems.volume_fraction)}
    for name in (physics.intensity_name, "energy"):
        relative = fields[name] / _mean(problems, fields[name])
        inputs[name] = relative.log1p() if logarithm else relative

    held = elements_touching(problems.fixed, problems.dimensions).double().unbind(1)
    code = torch.stack([2**index * mask for index, mask in enumerate(held)]).sum(dim=0)
    conditions = {"supports": code / (2 ** len(held) - 1)}
    loads = _on_elements(problems, problems.loads).unbind(1)
    for component, load in zip(physics.components, loads, strict=True):
        conditions[f"load_{component}"] = load
    return inputs, conditions


BATCHED: dict[str, Callable[..., tuple[Planes, Planes]]] = {"rich": rich, "classic": classic}


def encode(spec: Mapping[str, Any], problems: Problems) -> tuple[Planes, Planes]:
    """The inputs and the critic's conditions, by name."""
    options = dict(spec)
    require_choice("batched encoding", name := options.pop("name"), BATCHED)
    if problems.mirror is not None:
        singles = problems.to(torch.device("cpu")).unstacked()
        problems = Problems.of(list(map(with_mirrored_loads, singles)), problems.device)
    return BATCHED[name](problems, **options)


def stacked(planes: Mapping[str, Tensor], problems: Problems) -> Tensor:
    """float32, `(batch, channels, *grid)`, with the channels last in memory."""
    shape = problems.regions.shape
    stack = torch.empty(*shape, len(planes), dtype=torch.float32, device=problems.device)
    for index, plane in enumerate(planes.values()):
        stack[..., index] = plane
    return stack.movedim(-1, 1)


def can_encode(spec: Mapping[str, Any], physics: Physics, device: torch.device) -> bool:
    """Whether `encode` gives there what the NumPy encoding of that name does.

    It is tried on a small problem, for a fork may have edited one and not the other.
    """
    return spec["name"] in BATCHED and _agrees(json.dumps(spec, sort_keys=True), physics, device)


@lru_cache(maxsize=64)
def _agrees(text: str, physics: Physics, device: torch.device) -> bool:
    spec, problem = json.loads(text), _probe(physics)
    wanted, problems = on_host.encode(spec, problem), Problems.of([problem], device)
    try:
        same = all(
            list(found) == list(own)
            and np.allclose(
                stacked(found, problems)[0].cpu(), on_host.stacked(own, problem.shape), atol=1e-4
            )
            for found, own in zip(encode(spec, problems), wanted, strict=True)
        )
    except TypeError:  # it has a new option
        same = False
    if not same:
        warnings.warn(
            f"The batched encoding {spec['name']} does not match NumPy's, so "
            "problems are encoded on the host. To mend that, edit topogan/batched/encodings.py.",
            stacklevel=1,
        )
    return same


def _probe(law: Physics) -> Problem:
    """Small and without symmetry, with two load cases and both kinds of region."""
    shape = (3, 5, 7)[-law.dimensions :]
    fixed = np.zeros((len(law.components), *np.add(shape, 1)), dtype=bool)
    fixed[..., :4, 0] = fixed[-1, ..., -1, 3] = True
    loads = np.zeros((2, *fixed.shape))
    loads[0, ..., -1, -1], loads[1, 0, ..., 0, 4] = 2, -1
    solid, empty = np.zeros((2, *shape), dtype=bool)
    solid[..., 0, 1] = empty[..., 2, 4] = True
    return Problem(fixed, loads, 0.3, solid=solid, empty=empty, physics=law)


def _uniform_plates(problems: Problems) -> Solutions:
    return solve(problems, problems.regions >= 0, check=False)


def _mean(problems: Problems, field: Tensor) -> Tensor:
    return problems.spread(field.flatten(1).mean(dim=1))


def _log_relative(problems: Problems, field: Tensor) -> Tensor:
    ranked = field.flatten(1).sort(dim=1).values
    typical = problems.spread(ranked[:, 3 * ranked.shape[1] // 4])
    return torch.log(field / (typical + 1e-4 * _mean(problems, field)) + 1e-3) + 1


def _on_elements(problems: Problems, nodal: Tensor) -> Tensor:
    """Summed over the load cases and the corners, relative to the largest value at a node."""
    summed = torch.stack(corners(nodal.sum(dim=1), problems.dimensions)).sum(dim=0)
    return summed / problems.spread(nodal.abs().flatten(1).amax(dim=1, keepdim=True))


def _signs(problems: Problems) -> Tensor:
    """For each load case, the sign that makes its strongest load point down."""
    loads = problems.loads.flatten(3)
    upward = loads[:, :, min(loads.shape[2] - 1, 1)] + 1e-3 * loads[:, :, 0]
    upward += 1e-6 * loads[:, :, 2:].sum(dim=2)
    strongest = upward.abs() >= (1 - 1e-9) * upward.abs().amax(dim=2, keepdim=True)
    first = upward.gather(2, strongest.byte().argmax(dim=2, keepdim=True))[..., 0]
    return 1 - 2 * (first > 0).double()
