"""The default encoding: all that one solve says about where material should go.

It is written for one problem in NumPy and for a batch in torch; see `mechanics/arrays.py`.
"""

from itertools import combinations_with_replacement

from topogan.data.encodings import Channels, sum_onto_elements, uniform_plate
from topogan.mechanics.arrays import AnyProblem, Array, kth_smallest, namespace, sort, take
from topogan.mechanics.fem.grid import elements_touching
from topogan.registry import register


@register("encoding", "rich")
def rich(problem: AnyProblem) -> Channels:
    """Encode log fields, the energy's rank, the stress's direction, supports, loads and regions.

    No channel changes with the units or when a load case is reversed, since no design does.
    """
    xp, law, solution = namespace(problem.loads), problem.law, uniform_plate(problem)
    budget, regions = problem.spread(problem.volume_fraction), problem.regions
    energy = _log_relative(problem, solution.fields["energy"])
    levels = problem.flatten(energy)
    # Ties, as in a symmetric problem, share a rank instead of being split by rounding errors.
    rank = xp.searchsorted(sort(levels), levels - 1e-5).reshape(energy.shape)
    margin = xp.asarray(rank, dtype=float) / levels.shape[-1] - (1 - budget)
    inputs = {
        "volume_fraction": 5 * (budget - 0.4),
        "energy": energy / 2,
        law.intensity_name: _log_relative(problem, solution.fields[law.intensity_name]),
        "energy_rank": 3 * margin,
        "within_budget": xp.tanh(10 * margin),
        "regions": 2.0 * regions,
    }

    flux = problem.batch_inside(solution.fields[law.flux_name]) * (regions >= 0)
    size = (flux**2).sum(axis=(0, 1)) ** 0.5
    direction = xp.asarray(flux / (size + 1e-6 * problem.mean(size)), dtype=xp.float32)
    signs = _signs(problem)
    for index, plane in enumerate((signs * direction).sum(axis=0)):
        inputs[f"{law.flux_name}_{index}"] = plane
    for i, j in combinations_with_replacement(range(flux.shape[1]), 2):
        product = (direction[:, i] * direction[:, j]).sum(axis=0)
        inputs[f"{law.flux_name}_{i}{j}"] = 2 * product - 1 if i == j else 3 * product

    fixed = problem.batch_inside(problem.fixed)
    acting = problem.batch_inside(problem.loads) * ~fixed
    supports = elements_touching(fixed, problem.dimensions)
    loads = sum_onto_elements(problem, signs * acting)
    state = sum_onto_elements(problem, signs * problem.batch_inside(solution.state))
    for index, component in enumerate(law.components):
        inputs[f"support_{component}"] = 3.0 * supports[index]
        inputs[f"load_{component}"] = 4 * loads[index]
        inputs[f"state_{component}"] = state[index] / 2
    inputs["loaded"] = 4.0 * elements_touching((acting != 0).any(axis=(0, 1)), problem.dimensions)
    return Channels(inputs)


def _log_relative(problem: AnyProblem, field: Array) -> Array:
    """The logarithm about the upper quartile, which peaks under point loads do not move."""
    values = problem.flatten(field)
    quartile = problem.spread(kth_smallest(values, 3 * values.shape[-1] // 4).clip(min=0))
    return namespace(field).log(field / (quartile + 1e-4 * problem.mean(field)) + 1e-3) + 1


def _signs(problem: AnyProblem) -> Array:
    """For each load case, the sign that makes its strongest load point down, else left or back.

    The result broadcasts over the components and the grid.
    """
    xp, loads = namespace(problem.loads), problem.flatten(problem.batch_inside(problem.loads))
    if problem.dimensions == 3 and loads.shape[1] == 3:
        upward = loads[:, 1] + 1e-3 * loads[:, 0] + 1e-6 * loads[:, 2]
    else:
        upward = loads[:, -1] + 1e-3 * loads[:, 0]
    size = abs(upward)
    strongest = size >= (1 - 1e-9) * xp.amax(size, axis=-1, keepdims=True)
    first = xp.asarray(strongest, dtype=xp.uint8).argmax(-1)
    return problem.spread(1 - 2 * (take(upward, first) > 0))[:, None]
