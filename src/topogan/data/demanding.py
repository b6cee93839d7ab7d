"""Random problems on which short runs of an optimiser fail, for training the refiner.

They have loads on many storeys, low budgets, several load cases or a mirror, or they are of heat.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from topogan.data.solids import block_grid, draw_solid
from topogan.data.structures import Shape, draw_structure, random_range
from topogan.errors import InputError
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.fem.physics import Conduction
from topogan.mechanics.geometry.mirroring import symmetric, with_images
from topogan.mechanics.problem import Problem

ELASTIC = ("local_loads", "distributed_loads", "storeys", "low_budget", "load_cases", "mirrored")
CANDIDATES = 4  # problems that are drawn for each one that is kept
THERMAL = ("heated_all_over", "hot_spots")


def draw_elastic(rng: Generator, shape: Shape, family: str) -> Problem:
    """Draw a 2D or 3D problem of one of the families `ELASTIC`."""
    for _ in range(100):  # within the family, or those that fail less often would be drawn more
        with suppress(InputError):
            return _attempt_elastic(rng, shape, family)
    raise InputError("no attempt made sense")


def _attempt_elastic(rng: Generator, shape: Shape, family: str) -> Problem:
    draw = partial(draw_solid if len(shape) == 3 else draw_structure, rng, shape)
    odds = {"local_loads": 0, "distributed_loads": 1, "storeys": 0}.get(family, 0.4)
    distributed, drawn = rng.random() < odds, []
    for _ in range(CANDIDATES):
        with suppress(InputError):
            drawn.append(draw(distributed=distributed))
    if not drawn:
        raise InputError("no candidate made sense")
    # A load next to a support leaves little to design.
    problem = max(drawn, key=_span)
    if family == "storeys":
        problem = _with_storeys(rng, problem)
    elif family == "low_budget":
        problem = _with_share(problem, rng.uniform(0.05, 0.14))
    elif family == "load_cases":
        others = [draw(distributed=False).loads for _ in range(rng.integers(1, 3))]
        problem = replace(problem, loads=np.concatenate([problem.loads, *others]))
    elif family == "mirrored":
        problem = _mirrored(rng, problem)
    # No design exists if the loaded nodes alone use up the budget.
    if problem.loaded_nodes.sum() > 0.4 * problem.volume_fraction * problem.solid.size:
        raise InputError("the loads need more than the budget")
    return problem


def _span(problem: Problem) -> float:
    """The mean distance from the loads to the nearest support."""
    distance = ndimage.distance_transform_edt(~problem.supported_nodes)
    return np.average(distance, weights=np.abs(problem.loads).sum(axis=(0, 1)))


def _with_storeys(rng: Generator, problem: Problem) -> Problem:
    """Replace the loads by line loads, or in 3D area loads, on evenly spaced floors."""
    across = int(rng.integers(problem.dimensions))
    side, nodes = problem.shape[across], np.zeros_like(problem.supported_nodes)
    floors = np.linspace(0, side, rng.integers(3, max(min(side // 8, 14), 3) + 1)).round()
    spans = [(1, 1) if rng.random() < 0.6 else (0.1, 1) for _ in problem.shape]
    box: list = [random_range(rng, n, *span) for n, span in zip(problem.shape, spans, strict=True)]
    box[across] = floors.astype(int)
    nodes[*box] = True
    force = rng.normal(size=problem.dimensions) * rng.choice([0, 0.5])
    force[problem.dimensions - 1 - across] = 1
    return replace(problem, loads=np.multiply.outer(force, nodes & nodes_touching(~problem.empty)))


def _with_share(problem: Problem, share: float) -> Problem:
    """Set the budget so that it fills that share of the design region."""
    budget = share * (problem.regions == 0).mean() + problem.solid.mean()
    return replace(problem, volume_fraction=float(budget))


def _mirrored(rng: Generator, problem: Problem) -> Problem:
    """Ask for a symmetric design. The supports are symmetric too, and mostly the loads."""
    axis = int(rng.integers(problem.dimensions))
    mirror, loads = "xyz"[axis], problem.loads
    if rng.random() < 0.7:
        image = 2 * symmetric(loads, mirror) - loads
        if problem.physics.vector_valued:
            image[:, axis] *= -1
        loads = loads + image
    return replace(problem, fixed=with_images(problem.fixed, mirror), loads=loads, mirror=mirror)


def draw_thermal(rng: Generator, shape: Shape, family: str) -> Problem:
    """Draw a 2D or 3D problem of heat conduction, of one of the families `THERMAL`."""

    def box(least: float, most: float, less: int = 0) -> list:
        return [random_range(rng, side - less, least, most) for side in shape]

    fixed = np.zeros((1, *np.add(shape, 1)), bool)
    for _ in range(rng.choice([1, 2, 3, 4], p=[0.6, 0.2, 0.1, 0.1])):
        where = box(*((0, 0), (0.03, 0.3), (0.3, 1))[rng.choice(3, p=[0.2, 0.65, 0.15])])
        if rng.random() < 0.85:
            where[rng.integers(len(shape))] = rng.choice([0, -1])
        else:
            where = box(0, 0.08)
        fixed[0, *where] = True
    loads = np.full(fixed.shape, float(family == "heated_all_over"))
    for _ in range(rng.integers(1, 7) if family == "hot_spots" else rng.random() < 0.2):
        spot = loads[0, *box(0, rng.choice([0.02, 0.2, 0.6]))]
        spot += rng.uniform(0.1, 0.5) * loads.size / spot.size
    empty = np.zeros(shape, bool)
    empty[*box(0.1, 0.5, less=1)] = rng.random() < 0.15
    physics = Conduction(void=float(rng.choice([1e-3, 10 ** rng.uniform(-4, -2)])))
    problem = Problem(fixed, loads, 0.05, empty=empty, physics=physics)
    problem = _with_share(problem, rng.uniform(0.08, 0.5))
    return _mirrored(rng, problem) if rng.random() < 0.3 else problem


def plate_grid(rng: Generator) -> Shape:
    """Draw a grid of 1,500 to 12,000 elements, up to six times as long as high."""
    ratio, elements = 6 ** rng.random() ** 1.5, 1500 * 8 ** rng.random()
    return int((elements / ratio) ** 0.5), int((elements * ratio) ** 0.5)


def solid_grid(rng: Generator) -> Shape:
    """Draw a grid of 4,000 to 12,000 elements."""
    return block_grid(rng, 4000, 12_000)
