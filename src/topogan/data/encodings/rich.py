"""Everything that one solve says about where material should go."""

from itertools import combinations_with_replacement

import numpy as np

from topogan.data.encodings import Channels, uniform_plate
from topogan.mechanics.fem.grid import corners, elements_touching
from topogan.mechanics.problem import Problem
from topogan.registry import register


@register("encoding", "rich")
def rich(problem: Problem) -> Channels:
    """Log fields, the energy's rank, the stress's direction and sign, supports, loads and regions.

    Nothing here changes with the units, or when a load case is reversed, for no design does.
    """
    physics, solution = problem.physics, uniform_plate(problem)
    energy = solution.fields["energy"]
    # Ties, as in a symmetric problem, share a rank instead of being split by rounding errors.
    level = _log_relative(energy)
    below = np.searchsorted(np.sort(level, axis=None), level - 1e-5) / level.size
    margin = below - (1 - problem.volume_fraction)
    inputs: dict[str, np.ndarray | float] = {
        "volume_fraction": 5 * (problem.volume_fraction - 0.4),
        "energy": level / 2,
        physics.intensity_name: _log_relative(solution.fields[physics.intensity_name]),
        "energy_rank": 3 * margin,
        "within_budget": np.tanh(10 * margin),
        "regions": 2.0 * problem.solid - 2.0 * problem.empty,
    }

    flux = solution.fields[physics.flux_name] * ~problem.empty
    size = np.sqrt((flux**2).sum(axis=(0, 1)))
    direction = (flux / (size + 1e-6 * size.mean())).astype(np.float32)
    signs = _signs(problem)
    for index, plane in enumerate(np.einsum("c,c...->...", signs, direction)):
        inputs[f"{physics.flux_name}_{index}"] = plane
    for i, j in combinations_with_replacement(range(flux.shape[1]), 2):
        product = (direction[:, i] * direction[:, j]).sum(axis=0)
        inputs[f"{physics.flux_name}_{i}{j}"] = 2 * product - 1 if i == j else 3 * product

    loads, state = (
        sum(corners(np.einsum("c,c...->...", signs, nodal), problem.dimensions))
        / np.abs(nodal).max()
        for nodal in (problem.loads * ~problem.fixed, solution.state)
    )
    supports = elements_touching(problem.fixed, problem.dimensions)
    for index, component in enumerate(physics.components):
        inputs[f"support_{component}"] = 3.0 * supports[index]
        inputs[f"load_{component}"] = 4 * loads[index]
        inputs[f"state_{component}"] = state[index] / 2
    inputs["loaded"] = 4.0 * elements_touching(problem.loaded_nodes, problem.dimensions)
    return Channels(inputs)


def _log_relative(field: np.ndarray) -> np.ndarray:
    """The logarithm about the upper quartile, which peaks under point loads do not move."""
    typical = max(np.partition(field, quartile := 3 * field.size // 4, axis=None)[quartile], 0)
    return np.log(field / (typical + 1e-4 * field.mean()) + 1e-3) + 1


def _signs(problem: Problem) -> np.ndarray:
    """For each load case, the sign that makes its strongest load point down."""
    loads = problem.loads
    if problem.dimensions == 3 and loads.shape[1] == 3:
        last = loads[:, 1] + 1e-3 * loads[:, 0] + 1e-6 * loads[:, 2]  # or left, or backwards
    else:
        last = loads[:, -1] + 1e-3 * loads[:, 0]  # a level load points left
    last = last.reshape(len(last), -1)
    strongest = np.argmax(np.abs(last) >= (1 - 1e-9) * np.abs(last).max(axis=1)[:, None], axis=1)
    return np.where(last[np.arange(len(last)), strongest] > 0, -1.0, 1.0)
