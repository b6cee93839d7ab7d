"""Random problems as engineers pose them: decks, symmetry planes, bolt holes and cut-outs.

The order of the random draws defines the seeded suites. Changing it changes their problems.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.fem.grid import elements_touching, nodes_touching
from topogan.mechanics.problem import Problem

Shape = tuple[int, ...]
Span = tuple[float, float]  # the least and the greatest share of a side
# The volume fraction of the design region, by quantile. Low ones are the hard ones.
_BUDGETS = {0: 0.08, 0.25: 0.16, 0.5: 0.26, 0.72: 0.38, 0.88: 0.5, 0.97: 0.62, 1: 0.85}


def draw_structure(rng: Generator, shape: Shape, *, distributed: bool) -> Problem:
    """Draw a 2D problem on a grid of `(height, width)`. A senseless draw raises `InputError`."""
    plate = _Plate(rng, shape)
    plate.add_supports(count_odds=[0.48, 0.34, 0.11, 0.07])
    for _ in range(rng.choice(3, p=[0.55, 0.4, 0.05])):
        plate.add_symmetry_plane()
    plate.add_regions()
    loads = plate.draw_loads(distributed, weak_odds=0.5, separate_odds=0.12)
    problem = plate.to_problem(loads, _BUDGETS)
    if problem.empty.any():  # the supports that material can reach must be enough
        Problem(plate.fixed & nodes_touching(~problem.empty), loads, problem.volume_fraction)
    return problem


class Sketch(ABC):
    """A random problem under construction: the steps that are the same in 2D and 3D."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self.rng, self.shape = rng, shape
        self.regions = np.zeros(shape, int)  # passive regions: 1 solid, -1 empty
        self.fixed = np.zeros((len(shape), *np.add(shape, 1)), bool)

    @abstractmethod
    def add_support(self) -> None: ...

    @abstractmethod
    def distributed_load(self) -> np.ndarray: ...

    @abstractmethod
    def local_load(self) -> np.ndarray: ...

    def add_supports(self, count_odds: list[float]) -> None:
        """Add one to four supports. Loads keep clear of these, but not of symmetry planes."""
        for _ in range(self.rng.choice([1, 2, 3, 4], p=count_odds)):
            self.add_support()
        self.supported = np.logical_or.reduce(self.fixed)

    def draw_loads(self, distributed: bool, weak_odds: float, separate_odds: float) -> np.ndarray:
        """Draw one to three loads. Later ones may be weaker, and each may be a load case."""
        rng = self.rng
        count = rng.choice([1, 2, 3], p=[0.85, 0.12, 0.03] if distributed else [0.55, 0.3, 0.15])
        loads = [self.distributed_load() if distributed else self.local_load()]
        for _ in range(count - 1):
            share = 10 ** rng.uniform(-1.5, 0) if rng.random() < weak_odds else 1
            loads.append(share * self.local_load())
        return np.array(loads) if rng.random() < separate_odds else np.sum(loads, axis=0)

    def to_problem(self, loads: np.ndarray, budgets: dict[float, float]) -> Problem:
        """Finish the problem, with a volume fraction drawn from the quantiles in `budgets`."""
        solid, empty, free = self.regions > 0, self.regions < 0, (self.regions == 0).mean()
        if free < 0.2 or (empty.any() and ndimage.label(~empty)[1] != 1):
            raise InputError("the regions leave no room")
        if np.abs(loads * ~self.fixed).reshape(-1, self.fixed.size).sum(axis=1).min() < 0.02:
            raise InputError("the load lies on the supports")
        share = np.interp(self.rng.random(), list(budgets), list(budgets.values()))
        budget = float(share * free + solid.mean())
        return Problem(self.fixed, loads, budget, solid=solid, empty=empty)

    def loadable(self, nodes: np.ndarray, solid_odds: float) -> np.ndarray:
        """Keep the `nodes` that material can reach, and perhaps put a solid deck under them."""
        nodes = nodes & nodes_touching(self.regions >= 0)
        if (nodes & ~self.supported).sum() < 3:
            raise InputError("the load lies on the supports")
        if self.rng.random() < solid_odds:
            self.make_solid(elements_touching(nodes, nodes.ndim))
        return nodes

    def make_solid(self, elements: Any) -> None:
        """Make the indexed elements solid, except those that are empty."""
        self.regions[elements] += self.regions[elements] == 0

    def random_box(self, spans: Iterable[Span], *, nodes: bool = False) -> tuple[slice, ...]:
        """Index a box of elements, or of nodes, that covers a span of each side."""
        pairs = zip(self.shape if nodes else [side - 1 for side in self.shape], spans, strict=True)
        return tuple(random_range(self.rng, side, *span) for side, span in pairs)


class _Plate(Sketch):
    def add_support(self) -> None:
        rng = self.rng
        spans = {"edge": (1, 1), "part": (0.2, 0.6), "pad": (0, 0.2), "point": (0, 0)}
        kind = rng.choice([*spans, "bolt", "inner"], p=[0.2, 0.12, 0.16, 0.43, 0.045, 0.045])
        if kind == "bolt":
            self.fixed[:, self._drill()] = True
        elif kind == "inner":
            self.fixed[:, *self.random_box([(0, 0.1)] * 2, nodes=True)] = True
        else:
            nodes, across = self._on_edge(*spans[kind])
            held = rng.choice(3, p=[0.55, 0.3, 0.15])
            self.fixed[(np.s_[:], 1 - across, across)[held], *nodes] = True

    def add_symmetry_plane(self) -> None:
        nodes, across = self._on_edge(1, 1)
        self.fixed[1 - across, *nodes] = True

    def add_regions(self) -> None:
        rng = self.rng
        if rng.random() < 0.17:
            self.regions[self.random_box([(0.15, 0.85)] * 2)] = -1
        if rng.random() < 0.07:
            self.regions[self._disc(0.1, 0.35)] = -1
        if rng.random() < 0.02:  # a slit
            self.regions[self.random_box(rng.permutation([(0, 0.04), (0.3, 0.8)]))] = -1
        if rng.random() < 0.08:
            self.make_solid(self.random_box([(0.02, 0.3)] * 2))

    def distributed_load(self) -> np.ndarray:
        rng, nodes = self.rng, np.zeros_like(self.supported)
        across = int(rng.integers(2))
        kinds = ["deck", "floors", "slope", "arc", "scatter", "area"]
        match rng.choice(kinds, p=[0.42, 0.26, 0.13, 0.06, 0.1, 0.03]):
            case "deck":
                self._mark_lines(nodes, across, rng.choice([0, self.shape[across]]))
            case "floors":
                self._mark_lines(nodes, across, self._floors(self.shape[across]))
            case "slope":
                self._mark_curve(nodes, self._slope())
            case "arc":
                self._mark_curve(nodes, self._arc())
            case "scatter" if rng.random() < 0.5:
                nodes[*rng.integers(nodes.shape, size=(rng.integers(3, 40), 2)).T] = True
            case "scatter":  # on a lattice
                gaps = rng.integers(4, max(self.shape) // 3 + 5, 2)
                nodes[*(slice(rng.integers(gap), None, gap) for gap in gaps)] = True
            case "area":
                nodes[self.random_box([(0.05, 0.3)] * 2, nodes=True)] = True
        nodes = self.loadable(nodes, solid_odds=0.15)
        return self._force(1 - across if rng.random() < 0.8 else None) * nodes / nodes.sum()

    def local_load(self) -> np.ndarray:
        rng = self.rng
        clearance = max(3, rng.choice([0.12, 0.3, 0.5]) * np.sqrt(self.regions.size))
        distance, before = ndimage.distance_transform_edt(~self.supported), self.regions.copy()
        for _ in range(8):
            nodes, kind = np.zeros_like(self.supported), rng.choice(4, p=[0.58, 0.12, 0.24, 0.06])
            if kind == 3:
                nodes = self._drill()
            elif kind == 2:
                nodes[*rng.integers(1, self.shape)] = True
            else:
                nodes[self._on_edge(0, 0.08 * kind)[0]] = True
            if nodes.any() and distance[nodes].min() >= clearance:
                axis = int(rng.integers(2)) if rng.random() < 0.4 else None
                return self._force(axis) * nodes / nodes.sum()
            self.regions[...] = before
        raise InputError("no node is clear of the supports")

    def _floors(self, side: int) -> np.ndarray:
        """The positions of one to six parallel lines, evenly spaced or not."""
        count = self.rng.choice(6, p=[0.68, 0.1, 0.08, 0.06, 0.04, 0.04])
        if count and self.rng.random() < 0.6:
            return np.linspace(0, side, count + 1).round().astype(int)
        return self.rng.integers(side + 1, size=count + 1)

    def _mark_lines(self, nodes: np.ndarray, across: int, positions: Any) -> None:
        span = (1, 1) if self.rng.random() < 0.6 else (0.15, 1)
        along = random_range(self.rng, self.shape[1 - across], *span)
        nodes.swapaxes(0, across)[positions, along] = True

    def _slope(self) -> np.ndarray:
        """Points along one or two straight segments in the unit square."""
        ends = np.clip(self.rng.uniform(-0.4, 1.4, (self.rng.integers(2, 4), 2)), 0, 1)
        return np.linspace(ends[:-1], ends[1:], 2 * max(self.shape)).reshape(-1, 2)

    def _arc(self) -> np.ndarray:
        """Points along the part of an ellipse that lies in the unit square."""
        rng = self.rng
        angles = rng.uniform(0, 7) + np.linspace(0, rng.uniform(1.5, 6.3), 8 * max(self.shape))
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        points = np.clip(rng.uniform(-0.2, 1.2, 2), 0, 1) + rng.uniform(0.3, 1, 2) * circle
        return points[((points >= 0) & (points <= 1)).all(axis=1)]

    def _mark_curve(self, nodes: np.ndarray, points: np.ndarray) -> None:
        nodes[*(points * self.shape).round().astype(int).T] = True
        if self.rng.random() < 0.3:  # two nodes wide
            nodes |= ndimage.maximum_filter(nodes, 2)

    def _drill(self) -> np.ndarray:
        """Make a round hole, half of the time with a solid boss, and return its wall's nodes."""
        hole = self._disc(0.04, 0.13)
        if self.rng.random() < 0.5:
            self.make_solid(ndimage.distance_transform_edt(~hole) <= self.rng.uniform(1, 4))
        self.regions[hole] = -1
        return nodes_touching(hole) & nodes_touching(~hole)

    def _disc(self, least: float, most: float) -> np.ndarray:
        radius = min(self.shape) * self.rng.uniform(least, most) + 0.7
        margins = np.minimum(radius + 2, np.divide(self.shape, 2))
        row, column = self.rng.uniform(margins, self.shape - margins)
        rows, columns = np.indices(self.shape) + 0.5
        return np.hypot(rows - row, columns - column) <= radius

    def _force(self, component: int | None) -> np.ndarray:
        """A unit force along that axis, or in any direction, shaped to multiply a mask of nodes."""
        force = self.rng.normal(size=2)
        if component is not None:
            force[1 - component] = 0
        return (force / np.linalg.norm(force))[:, None, None]

    def _on_edge(self, least: float, most: float) -> tuple[tuple[Any, Any], int]:
        """Nodes along a share of one edge, and the array's axis across that edge."""
        across = int(self.rng.integers(2))
        along = random_range(self.rng, self.shape[1 - across], least, most)
        edge = self.rng.choice([0, -1])
        return ((along, edge) if across else (edge, along)), across


def random_range(rng: Generator, side: int, least: float, most: float) -> slice:
    """Draw a range of indices over a share of a side, often at its end or in its middle."""
    length = round(side * rng.uniform(least, most))
    room = side - length
    start = rng.choice([0, room, room // 2, *rng.integers(room + 1, size=2)])
    return slice(start, start + length + 1)
