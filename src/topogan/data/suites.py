"""The families of random problems that data sets and benchmarks are drawn from."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.ndimage import distance_transform_edt

from topogan import registry
from topogan.data.beyond_compliance import MECHANISMS, STRESSED, draw_mechanism, draw_stressed
from topogan.data.demanding import (
    ELASTIC,
    THERMAL,
    draw_elastic,
    draw_thermal,
    plate_grid,
    solid_grid,
)
from topogan.data.solids import block_grid, draw_solid
from topogan.data.structures import Shape, draw_structure
from topogan.errors import InputError
from topogan.mechanics.fem.grid import nodes_touching, size_text, spread_evenly
from topogan.mechanics.fem.physics import Conduction, Elasticity
from topogan.mechanics.geometry.resampling import coarsen, shrink_shape
from topogan.mechanics.geometry.symmetry import POSES
from topogan.mechanics.problem import Problem

CLEARANCE = 10  # nodes between a load and any support; in proportion on grids under 32 a side
STANDARD = ("clamp", "partial_clamp", "two_pins", "pin_and_roller", "half_mbb", "clamp_and_pin")
PIECES = ("one_piece", "two_pieces", "three_pieces", "four_pieces")
WIDE = ("benchmarks", "local_loads", "distributed_loads")
SOLID = WIDE[1:]
# QuickTO's clamped elements, in the order of its codes 4 to 7.
CLAMPS: dict[str, Any] = {
    "clamp_left": np.s_[:, 0],
    "clamp_bottom": np.s_[-1],
    "clamp_right": np.s_[:, -1],
    "clamp_top": np.s_[0],
}
QUICKTO = (*CLAMPS, "three_pins")
ElementLoad = tuple[int, int, float, float]  # an element's row and column, and the force


@dataclass(frozen=True)
class Suite:
    """Random problems in several families of supports.

    Attributes:
        families: Their names, which are stored with the samples.
        grid: `grid(rng)` gives `(height, width)` or `(depth, height, width)`, unless the recipe
            sets them.
        attempt: `attempt(rng, shape, family)` gives a problem, or raises `InputError` to be
            called again.
        odds: The relative probability of each family. By default they are equal.
        dimensions: 2 or 3, if the suite can fill only such grids.
    """

    families: tuple[str, ...]
    grid: Callable[[Generator], Shape]
    attempt: Callable[[Generator, Shape, str], Problem]
    odds: tuple[float, ...] | None = None
    dimensions: int | None = None

    def draw(self, rng: Generator, shape: Shape, allowed: list[str]) -> tuple[Problem, str]:
        """Draw a problem from one of the `allowed` families. Returns it and the family's name."""
        odds = np.isin(self.families, allowed) * np.array(self.odds or 1.0)
        for _ in range(1000):
            family = str(rng.choice(self.families, p=odds / odds.sum()))
            try:
                return self.attempt(rng, shape, family), family
            except InputError as error:
                cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"no problem fits a grid of {size_text(shape)} ({cause}).\n"
            "Use a larger one, or mend the suite."
        )


def suite_named(name: str) -> Suite:
    """Look up a suite. A registered function `draw(rng, shape)` is wrapped in a `Suite`."""
    part = SUITES.get(str(name)) or registry.lookup("suite", name)
    if isinstance(part, Suite):
        return part
    return Suite((name,), lambda _: (32, 32), lambda rng, shape, _: part(rng, shape))


def _standard(rng: Generator, shape: Shape, family: str, clearance: float = CLEARANCE) -> Problem:
    pose = POSES[rng.integers(len(POSES))]
    height, width = shape[::-1] if pose.transpose else shape
    fixed = np.zeros((2, height + 1, width + 1), dtype=bool)
    match family:
        case "clamp":
            fixed[:, :, 0] = True
        case "partial_clamp":
            fixed[:, _uniform_range(rng, height, 1 / 3, 1 / 2), 0] = True
        case "two_pins":
            fixed[:, -1, [0, -1]] = True
        case "pin_and_roller":
            fixed[:, -1, 0] = fixed[1, -1, -1] = True
        case "half_mbb":
            fixed[0, :, 0] = fixed[1, -1, -1] = True
        case "clamp_and_pin":
            fixed[:, :, 0] = fixed[:, rng.integers(height + 1), -1] = True
    loads = _unit_loads(rng, fixed, [False], clearance)
    return pose.turn_problem(Problem(fixed, loads.sum(axis=0), rng.uniform(0.3, 0.5)))


def _mixed(rng: Generator, shape: Shape, family: str, clearance: float = CLEARANCE) -> Problem:
    fixed = _support_pieces(rng, shape, family)
    loads = _unit_loads(rng, fixed, [False], clearance)
    return Problem(fixed, loads.sum(axis=0), rng.uniform(0.3, 0.5))


def _general(
    rng: Generator, shape: Shape, family: str, clearance: float = CLEARANCE, *, apart: bool = False
) -> Problem:
    fixed = _support_pieces(rng, shape, family)
    loads = _unit_loads(rng, fixed, list(rng.random(rng.integers(1, 4)) < 0.5), clearance)
    return Problem(fixed, loads if apart else loads.sum(axis=0), rng.uniform(0.3, 0.6))


def _broad(rng: Generator, shape: Shape, family: str) -> Problem:
    """Standard, mixed and general on 1,024 elements, plus load cases, line loads and regions."""
    if shape == (32, 32) and (family in STANDARD or rng.random() < 0.85):
        return (_standard if family in STANDARD else _mixed)(rng, shape, family, CLEARANCE / 2)
    clearance = rng.uniform(3, 8)
    if family in STANDARD:
        if rng.random() < 0.6:
            raise InputError("off the square, most draws are to be of the general kind")
        problem = _standard(rng, shape, family, clearance)
    else:
        problem = _general(rng, shape, family, clearance, apart=rng.random() < 0.12)
    if rng.random() < 0.06:
        loads = np.zeros(problem.fixed.shape)
        block = loads[:, rng.choice([0, -1]), None, _uniform_range(rng, shape[1], 0.1, 1)]
        block += _direction(rng)[:, None, None] * spread_evenly(*block.shape[1:])
        problem = replace(problem, loads=loads)
    if rng.random() < 0.15:
        empty = _patch(rng, shape, 0.15, 0.6)
        solid = _patch(rng, shape, 0.04, 0.25) & ~empty & (rng.random() < 0.4)
        budget = problem.volume_fraction * (1 - empty.mean())
        problem = replace(problem, solid=solid, empty=empty, volume_fraction=budget)
    return problem


def _wide(rng: Generator, shape: Shape, family: str) -> Problem:
    """Retry within the family, or the families that fail less often would be drawn more often."""
    for _ in range(100):
        with suppress(InputError):
            if family == "benchmarks":
                return _benchmark(rng, shape)
            distributed = family == "distributed_loads"
            if len(shape) == 3:
                return draw_solid(rng, shape, distributed=distributed)
            # A predictor coarsens a large problem, which leaves a line load uneven.
            scale = rng.uniform(1, 2) if rng.random() < 0.2 else 1
            height, width = (round(side * scale) for side in shape)
            problem = draw_structure(rng, (height, width), distributed=distributed)
            if fitted := problem if scale == 1 else coarsen(problem, shape):
                return fitted
    raise InputError("no attempt made sense")


def _roomy(rng: Generator, shape: Shape, family: str) -> Problem:
    if family == "standard":
        return _standard(rng, shape, str(rng.choice(STANDARD)))
    return _wide(rng, shape, family)


def _benchmark(rng: Generator, shape: Shape) -> Problem:
    odds = (0.3, 0.55, 0.15) if shape[0] == shape[1] else (0.1, 0, 0.9)
    kind = rng.choice(3, p=odds)
    family = str(rng.choice(PIECES if kind else STANDARD))
    return (_standard, _mixed, _general)[kind](rng, shape, family, rng.uniform(4, CLEARANCE))


def _quickto(rng: Generator, shape: Shape, family: str) -> Problem:
    held = np.zeros(shape, dtype=bool)
    if family in CLAMPS:
        held[CLAMPS[family]] = True
    else:
        held.flat[rng.choice(held.size, min(3, held.size), replace=False)] = True
    loads = [(*element, *rng.uniform(-90, 90, 2)) for element in rng.integers(shape, size=(2, 2))]
    fixed, forces = on_corners(held, loads)
    return Problem(fixed, forces, rng.uniform(0.4, 0.9), physics=Elasticity(plane="strain"))


def on_corners(held: np.ndarray, loads: list[ElementLoad]) -> tuple[np.ndarray, np.ndarray]:
    """Put QuickTO's supports and loads on all four nodes of their elements.

    Returns `fixed` and `loads` for a `Problem`. On a shared node the later load wins.
    """
    fixed = np.array([nodes_touching(held)] * 2)
    forces = np.zeros(fixed.shape)
    for row, column, *force in loads:
        forces[:, row : row + 2, column : column + 2] = np.reshape(force, (2, 1, 1))
    return fixed, forces


def _heat(rng: Generator, shape: Shape, family: str) -> Problem:
    fixed = np.zeros((1, shape[0] + 1, shape[1] + 1), dtype=bool)
    for _ in range(1 if family == "one_sink" else 2):
        edge = _edge(rng, fixed)
        edge[:, _uniform_range(rng, edge.shape[1] - 1, 0.1, 0.3)] = True
    loads = np.zeros(fixed.shape)
    for _ in range(rng.integers(1, 4)):
        rows, columns = (_uniform_range(rng, side, 0.1, 0.25) for side in shape)
        block = loads[0, rows, columns]
        block += rng.uniform(0.5, 1) * spread_evenly(*block.shape)
    return Problem(fixed, loads, rng.uniform(0.2, 0.4), physics=Conduction())


def _support_pieces(rng: Generator, shape: Shape, family: str) -> np.ndarray:
    fixed = np.zeros((2, shape[0] + 1, shape[1] + 1), dtype=bool)
    for _ in range(PIECES.index(family) + 1):
        edge = _edge(rng, fixed)[:, :: rng.choice([1, -1])]
        middle = (edge.shape[1] - 1) // 2
        nodes = (np.s_[:1], np.s_[middle : middle + 1], np.s_[: middle + 1], np.s_[:])
        axes = (np.s_[:1], np.s_[1:], np.s_[:])
        edge[axes[rng.integers(3)], nodes[rng.integers(4)]] = True
    return fixed


def _unit_loads(
    rng: Generator, fixed: np.ndarray, inside: list[bool], clearance: float
) -> np.ndarray:
    """Draw a unit point load for each entry of `inside`: in the interior, or else on an edge."""
    clearance *= min(1, (min(fixed.shape[1:]) - 1) / 32)
    clear = distance_transform_edt(~fixed.any(axis=0)) >= clearance
    interior = np.pad(np.ones_like(clear[1:-1, 1:-1]), 1)
    loads = np.zeros((len(inside), *fixed.shape))
    for load, is_inside in zip(loads, inside, strict=True):
        nodes = np.argwhere(clear & (interior == is_inside))
        if not len(nodes):
            raise InputError("no node is clear of the supports")
        load[:, *rng.choice(nodes)] = _direction(rng)
    return loads


def _direction(rng: Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def _edge(rng: Generator, nodal: np.ndarray) -> np.ndarray:
    return (nodal[:, 0], nodal[:, -1], nodal[:, :, 0], nodal[:, :, -1])[rng.integers(4)]


def _uniform_range(rng: Generator, side: int, least: float, most: float) -> slice:
    """Draw a range of nodes over a share of a side, at a uniformly random position."""
    length = round(side * rng.uniform(least, most))
    start = rng.integers(side - length + 1)
    return slice(start, start + length + 1)


def _patch(rng: Generator, shape: Shape, least: float, most: float) -> np.ndarray:
    """Draw a disc or a rectangle of elements, which may overhang the grid's edge."""
    rows, columns = (np.abs(np.arange(side) - rng.uniform(0, side)) for side in shape)
    reach = rng.uniform(least, most, 2) * shape / 2
    if rng.random() < 0.5:
        return np.hypot(rows[:, None], columns) <= reach.min()
    return (rows[:, None] <= reach[0] * 1.4) & (columns <= reach[1] * 1.4)


def _any_grid(rng: Generator, least: int = 32, most: int = 140) -> Shape:
    while True:
        height, width = (int(side) for side in rng.integers(least, most + 1, 2))
        if max(height, width) <= 3 * min(height, width):
            return height, width


def _broad_grid(rng: Generator) -> Shape:
    """At most 1,024 elements: larger grids are shrunk, as a predictor would shrink them."""
    draws = (lambda _: (64, 64), partial(_any_grid, least=16, most=32), _any_grid)
    return shrink_shape(draws[rng.choice(3, p=[0.5, 0.04, 0.46])](rng), 32 * 32)


def _wide_grid(rng: Generator) -> Shape:
    """Mostly as many elements as 64 × 64, and up to four times as long as high."""
    ratio = (1, 2, 4, 4 ** rng.random() ** 1.5)[rng.choice(4, p=[0.42, 0.1, 0.04, 0.44])]
    elements = 64 * 64 / (1 if rng.random() < 0.82 else rng.uniform(1.5, 6))
    return int((elements / ratio) ** 0.5), int((elements * ratio) ** 0.5)


def _roomy_grid(rng: Generator) -> Shape:
    return (64, 64) if rng.random() < 0.5 else _wide_grid(rng)


def _varied_block(rng: Generator) -> Shape:
    """Mostly coarse grids, which are cheap to train on, and some as fine as a predictor's."""
    return block_grid(rng, *((7000, 9000) if rng.random() < 0.22 else (3000, 4400)))


SUITES = registry.table("suite")
_plane, _block = partial(Suite, dimensions=2), partial(Suite, odds=(0.8, 0.2), dimensions=3)
_BUILT_IN = {
    "standard": _plane(STANDARD, lambda _: (64, 64), _standard),
    "mixed": _plane(PIECES, lambda _: (64, 64), _mixed),
    "general": _plane(PIECES, _any_grid, _general),
    "broad": _plane(STANDARD + PIECES, _broad_grid, _broad, odds=(1,) * 6 + (4,) * 4),
    "wide": _plane(WIDE, _wide_grid, _wide, odds=(0.28, 0.24, 0.48)),
    "balanced": _plane(WIDE, _wide_grid, _wide, odds=(0.56, 0.14, 0.3)),
    "roomy": _plane(("standard", *WIDE), _roomy_grid, _roomy, odds=(0.65, 0.2, 0.1, 0.05)),
    "quickto": _plane(QUICKTO, lambda _: (50, 140), _quickto, odds=(1, 1, 1, 1, 6)),
    "heat": _plane(("one_sink", "two_sinks"), lambda _: (32, 32), _heat),
    "stress": _plane(STRESSED, lambda _: (32, 32), draw_stressed),
    "mechanism": _plane(MECHANISMS, lambda _: (24, 32), draw_mechanism),
    "solid": _block(SOLID, partial(block_grid, least=27_000, most=33_000), _wide),
    "coarse_solid": _block(SOLID, partial(block_grid, least=3000, most=4400), _wide),
    "varied_solid": _block(SOLID, _varied_block, _wide),
    "demanding": _plane(ELASTIC, plate_grid, draw_elastic, odds=(5, 5, 3, 3, 2, 3)),
    "demanding_heat": _plane(THERMAL, plate_grid, draw_thermal, odds=(3, 2)),
    "demanding_solid": _block(ELASTIC, solid_grid, draw_elastic, odds=(9, 3, 1, 2, 2, 4)),
    "demanding_solid_heat": _block(THERMAL, solid_grid, draw_thermal, odds=(3, 2)),
}
for _name, _suite in _BUILT_IN.items():
    registry.register("suite", _name)(_suite)
