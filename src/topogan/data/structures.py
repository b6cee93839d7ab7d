"""Random problems as engineers pose them: decks, mirror planes, bolt holes and cut-outs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.fem.grid import elements_touching, nodes_touching
from topogan.mechanics.problem import Problem

Shape = tuple[int, ...]
# The budget as a share of the free elements, by quantile. Low ones are the hard ones.
_BUDGETS = {0: 0.08, 0.25: 0.16, 0.5: 0.26, 0.72: 0.38, 0.88: 0.5, 0.97: 0.62, 1: 0.85}


def draw_structure(rng: Generator, shape: Shape, *, distributed: bool) -> Problem:
    """One attempt, which raises `InputError` if it makes no sense."""
    sketch = _Sketch(rng, shape, np.zeros(shape, int), np.zeros((2, *np.add(shape, 1)), bool))
    for _ in range(rng.choice([1, 2, 3, 4], p=[0.48, 0.34, 0.11, 0.07])):
        sketch.add_support()
    firm = np.logical_or.reduce(sketch.fixed)
    for _ in range(rng.choice(3, p=[0.55, 0.4, 0.05])):
        sketch.add_mirror_plane()
    sketch.add_regions()

    count = rng.choice([1, 2, 3], p=[0.85, 0.12, 0.03] if distributed else [0.55, 0.3, 0.15])
    loads = [sketch.distributed_load(firm) if distributed else sketch.local_load(firm)]
    for _ in range(count - 1):
        share = 10 ** rng.uniform(-1.5, 0) if rng.random() < 0.5 else 1
        loads.append(share * sketch.local_load(firm))
    return sketch.problem(np.array(loads) if rng.random() < 0.12 else np.sum(loads, axis=0))


@dataclass
class _Sketch:
    rng: Generator
    shape: Shape
    regions: np.ndarray  # 1 solid, -1 empty
    fixed: np.ndarray

    def add_support(self) -> None:
        rng = self.rng
        spans = {"edge": (1, 1), "part": (0.2, 0.6), "pad": (0, 0.2), "point": (0, 0)}
        kind = rng.choice([*spans, "bolt", "inner"], p=[0.2, 0.12, 0.16, 0.43, 0.045, 0.045])
        if kind == "bolt":
            self.fixed[:, self._drill()] = True
        elif kind == "inner":
            self.fixed[:, *(stretch(self.rng, side, 0, 0.1) for side in self.shape)] = True
        else:
            nodes, across = self._on_rim(*spans[kind])
            held = rng.choice(3, p=[0.55, 0.3, 0.15])
            self.fixed[(np.s_[:], 1 - across, across)[held], *nodes] = True

    def add_mirror_plane(self) -> None:
        nodes, across = self._on_rim(1, 1)
        self.fixed[1 - across, *nodes] = True

    def add_regions(self) -> None:
        rng = self.rng
        if rng.random() < 0.17:
            self.regions[*(stretch(self.rng, side - 1, 0.15, 0.85) for side in self.shape)] = -1
        if rng.random() < 0.07:
            self.regions[self._disc(0.1, 0.35)] = -1
        if rng.random() < 0.02:  # a slit
            spans = rng.permutation([(0, 0.04), (0.3, 0.8)])
            slit = (
                stretch(self.rng, n - 1, *span) for n, span in zip(self.shape, spans, strict=True)
            )
            self.regions[*slit] = -1
        if rng.random() < 0.08:
            block = self.regions[*(stretch(self.rng, side - 1, 0.02, 0.3) for side in self.shape)]
            block += block == 0

    def distributed_load(self, firm: np.ndarray) -> np.ndarray:
        rng = self.rng
        kinds = (self._deck, self._floors, self._slope, self._arc, self._scatter, self._area)
        across = int(rng.integers(2))
        nodes = kinds[rng.choice(6, p=[0.42, 0.26, 0.13, 0.06, 0.1, 0.03])](across)
        nodes &= nodes_touching(self.regions >= 0)
        if (nodes & ~firm).sum() < 3:
            raise InputError("the load lies on the supports")
        if rng.random() < 0.15:  # a solid deck
            self.regions[elements_touching(nodes) & (self.regions == 0)] = 1
        return self._force(1 - across if rng.random() < 0.8 else None) * nodes / nodes.sum()

    def local_load(self, firm: np.ndarray) -> np.ndarray:
        rng = self.rng
        clearance = max(3, rng.choice([0.12, 0.3, 0.5]) * np.sqrt(self.regions.size))
        distance, before = ndimage.distance_transform_edt(~firm), self.regions.copy()
        for _ in range(8):
            nodes, kind = np.zeros_like(firm), rng.choice(4, p=[0.58, 0.12, 0.24, 0.06])
            if kind == 3:
                nodes = self._drill()
            elif kind == 2:
                nodes[*rng.integers(1, self.shape)] = True
            else:
                nodes[self._on_rim(0, 0.08 * kind)[0]] = True
            if nodes.any() and distance[nodes].min() >= clearance:
                axis = int(rng.integers(2)) if rng.random() < 0.4 else None
                return self._force(axis) * nodes / nodes.sum()
            self.regions[...] = before
        raise InputError("no node is clear of the supports")

    def problem(self, loads: np.ndarray) -> Problem:
        solid, empty, free = self.regions > 0, self.regions < 0, (self.regions == 0).mean()
        if free < 0.2 or ndimage.label(~empty)[1] != 1:
            raise InputError("the regions leave no room")
        acting = np.abs(loads * ~self.fixed).reshape(-1, self.fixed.size).sum(axis=1)
        if acting.min() < 0.02:
            raise InputError("the load lies on the supports")
        share = np.interp(self.rng.random(), list(_BUDGETS), list(_BUDGETS.values()))
        budget = float(share * free + solid.mean())
        if empty.any():  # the supports that material can reach must be enough
            Problem(self.fixed & nodes_touching(~empty), loads, budget)
        return Problem(self.fixed, loads, budget, solid=solid, empty=empty)

    def _deck(self, across: int) -> np.ndarray:
        return self._lines(across, self.rng.choice([0, self.shape[across]]))

    def _floors(self, across: int) -> np.ndarray:
        side, count = self.shape[across], self.rng.choice(6, p=[0.68, 0.1, 0.08, 0.06, 0.04, 0.04])
        if count and self.rng.random() < 0.6:
            return self._lines(across, np.linspace(0, side, count + 1).round().astype(int))
        return self._lines(across, self.rng.integers(side + 1, size=count + 1))

    def _lines(self, across: int, places: Any) -> np.ndarray:
        nodes = np.zeros(self.fixed.shape[1:], bool)
        span = (1, 1) if self.rng.random() < 0.6 else (0.15, 1)
        nodes.swapaxes(0, across)[places, stretch(self.rng, self.shape[1 - across], *span)] = True
        return nodes

    def _slope(self, _: int) -> np.ndarray:
        ends = np.clip(self.rng.uniform(-0.4, 1.4, (self.rng.integers(2, 4), 2)), 0, 1)
        return self._along(np.linspace(ends[:-1], ends[1:], 2 * max(self.shape)).reshape(-1, 2))

    def _arc(self, _: int) -> np.ndarray:
        rng = self.rng
        angles = rng.uniform(0, 7) + np.linspace(0, rng.uniform(1.5, 6.3), 8 * max(self.shape))
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        points = np.clip(rng.uniform(-0.2, 1.2, 2), 0, 1) + rng.uniform(0.3, 1, 2) * circle
        return self._along(points[((points >= 0) & (points <= 1)).all(axis=1)])

    def _along(self, points: np.ndarray) -> np.ndarray:
        nodes = np.zeros(self.fixed.shape[1:], bool)
        nodes[*(points * self.shape).round().astype(int).T] = True
        return ndimage.maximum_filter(nodes, 2) if self.rng.random() < 0.3 else nodes

    def _scatter(self, _: int) -> np.ndarray:
        rng, nodes = self.rng, np.zeros(self.fixed.shape[1:], bool)
        if rng.random() < 0.5:
            nodes[*rng.integers(nodes.shape, size=(rng.integers(3, 40), 2)).T] = True
        else:
            gaps = rng.integers(4, max(self.shape) // 3 + 5, 2)
            nodes[*(slice(rng.integers(gap), None, gap) for gap in gaps)] = True
        return nodes

    def _area(self, _: int) -> np.ndarray:
        nodes = np.zeros(self.fixed.shape[1:], bool)
        nodes[*(stretch(self.rng, side, 0.05, 0.3) for side in self.shape)] = True
        return nodes

    def _drill(self) -> np.ndarray:
        """Make a round hole, half of the time with a solid boss, and give its wall's nodes."""
        hole = self._disc(0.04, 0.13)
        if self.rng.random() < 0.5:
            boss = ndimage.distance_transform_edt(~hole) <= self.rng.uniform(1, 4)
            self.regions[boss & (self.regions == 0)] = 1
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

    def _on_rim(self, least: float, most: float) -> tuple[tuple[Any, Any], int]:
        """Nodes along a share of one edge, and the array's axis across that edge."""
        across = int(self.rng.integers(2))
        along, edge = (
            stretch(self.rng, self.shape[1 - across], least, most),
            self.rng.choice([0, -1]),
        )
        return ((along, edge) if across else (edge, along)), across


def stretch(rng: Generator, side: int, least: float, most: float) -> slice:
    """Neighbours that cover a share of a side, often at its end or in its middle."""
    length = round(side * rng.uniform(least, most))
    room = side - length
    start = rng.choice([0, room, room // 2, *rng.integers(room + 1, size=2)])
    return slice(start, start + length + 1)
