"""Random 3D problems: clamps, rails, pads and bolts, with local and distributed loads."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from topogan.data.structures import Shape, Sketch, Span, random_range
from topogan.errors import InputError
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.problem import Problem

WHOLE, PART, LINE = (1, 1), (0.25, 0.6), (0, 0)
PAD = (0.04, 0.14)  # stands for a point, which in 3D would be a singularity
# The volume fraction of the design region, by quantile. A solid needs less than a plate.
_BUDGETS = {0: 0.07, 0.18: 0.12, 0.38: 0.18, 0.6: 0.25, 0.82: 0.33, 0.96: 0.45, 1: 0.6}


def draw_solid(rng: Generator, shape: Shape, *, distributed: bool) -> Problem:
    """Draw a problem on `(depth, height, width)` elements. A senseless draw raises `InputError`."""
    block = _Block(rng, shape)
    block.add_supports(count_odds=[0.45, 0.35, 0.12, 0.08])
    if rng.random() < 0.3:
        block.add_symmetry_plane()
    block.add_regions()
    loads = block.draw_loads(distributed, weak_odds=0.4, separate_odds=0.2)
    return block.to_problem(loads, _BUDGETS)


def block_grid(rng: Generator, least: int, most: int) -> Shape:
    """Draw a grid of `least` to `most` elements, with rising sides up to six times apart."""
    usual = [(1, 1, 1), (1, 1, 2), (1, 1, 3), (1, 2, 4), (1, 2, 2)]
    kind = rng.choice(6, p=[0.07, 0.12, 0.07, 0.06, 0.04, 0.64])
    ratios = np.array(usual[kind] if kind < 5 else np.sort(6 ** rng.random(3)), float)
    unit = (rng.uniform(least, most) / ratios.prod()) ** (1 / 3)
    depth, height, width = np.maximum(np.rint(ratios * unit), 2).astype(int).tolist()
    return depth, height, width


class _Block(Sketch):
    def add_support(self) -> None:
        rng = self.rng
        spans = {
            "face": (WHOLE, WHOLE),
            "part": (PART, PART),
            "rail": (WHOLE, LINE),
            "pad": (PAD, PAD),
        }
        kind = rng.choice([*spans, "bolt", "inner"], p=[0.16, 0.13, 0.17, 0.46, 0.035, 0.045])
        if kind == "bolt":
            self.fixed[:, self._drill()] = True
        elif kind == "inner":
            self.fixed[:, *self.random_box([(0, 0.1)] * 3, nodes=True)] = True
        else:
            nodes, across = self._on_face(*spans[kind])
            ways = (np.s_[:], 2 - across, rng.random(3) < 0.55)
            self.fixed[ways[rng.choice(3, p=[0.52, 0.26, 0.22])], *nodes] = True

    def add_symmetry_plane(self) -> None:
        nodes, across = self._on_face(WHOLE, WHOLE)
        self.fixed[2 - across, *nodes] = True

    def add_regions(self) -> None:
        rng = self.rng
        if rng.random() < 0.16:
            spans = [WHOLE if rng.random() < 0.3 else (0.15, 0.8) for _ in self.shape]
            self.regions[self.random_box(spans)] = -1
        if rng.random() < 0.06:
            self.regions[self._bore(0.12, 0.28)] = -1
        if rng.random() < 0.1:
            self.make_solid(self.random_box([(0.02, 0.3)] * 3))

    def distributed_load(self) -> np.ndarray:
        rng, nodes = self.rng, np.zeros_like(self.supported)
        kind = rng.choice(["deck", "floor", "path", "scatter"], p=[0.5, 0.3, 0.12, 0.08])
        across, along, _ = rng.permutation(3).tolist()
        if kind == "path":
            ends = np.clip(rng.uniform(-0.3, 1.3, (rng.integers(2, 4), 3)), 0, 1) * self.shape
            points = np.linspace(ends[:-1], ends[1:], 2 * max(self.shape)).reshape(-1, 3)
            nodes[*points.round().astype(int).T] = True
        elif kind == "scatter":
            nodes[*rng.integers(nodes.shape, size=(rng.integers(3, 16), 3)).T] = True
        else:
            spans: list[Span] = [WHOLE if rng.random() < 0.5 else (0.15, 1) for _ in self.shape]
            spans[along] = (0, 0.15) if rng.random() < 0.5 else spans[along]
            where: list[Any] = list(self.random_box(spans, nodes=True))
            where[across] = rng.choice([0, -1] if kind == "deck" else nodes.shape[across])
            nodes[*where] = True
        nodes = self.loadable(nodes, solid_odds=0.25)
        return self._force(2 - across if rng.random() < 0.75 else None) * nodes / nodes.sum()

    def local_load(self) -> np.ndarray:
        rng, before = self.rng, self.regions.copy()
        clearance = max(2, round(rng.choice([0.12, 0.3, 0.5]) * self.regions.size ** (1 / 3)))
        clear = ~ndimage.maximum_filter(self.supported, 2 * clearance + 1)
        for _ in range(8):
            nodes, kind = np.zeros_like(self.supported), rng.choice(4, p=[0.58, 0.16, 0.2, 0.06])
            if kind == 3:
                nodes = self._drill()
            elif kind == 2:
                reach = 2 if self.regions.size > 10_000 else rng.integers(1, 3)
                nodes[*(slice(first, first + reach) for first in rng.integers(1, self.shape))] = (
                    True
                )
            else:
                nodes[self._on_face(*((PAD, PAD), ((0, 0.05), LINE))[kind])[0]] = True
            if nodes.any() and clear[nodes].all():
                axis = int(rng.integers(3)) if rng.random() < 0.35 else None
                return self._force(axis) * nodes / nodes.sum()
            self.regions[...] = before
        raise InputError("no node is clear of the supports")

    def _drill(self) -> np.ndarray:
        """Make a round hole, half of the time with a solid boss, and return its wall's nodes."""
        hole = self._bore(0.05, 0.13)
        if self.rng.random() < 0.5:
            wall = max(round(self.rng.uniform(0.03, 0.11) * self.regions.size ** (1 / 3)), 1)
            self.make_solid(ndimage.binary_dilation(hole, iterations=wall))
        self.regions[hole] = -1
        return nodes_touching(hole) & nodes_touching(~hole)

    def _bore(self, least: float, most: float) -> np.ndarray:
        """A cylinder right through the block."""
        along = int(self.rng.integers(3))
        section = np.delete(self.shape, along)
        radius = section.min() * self.rng.uniform(least, most) + 0.7
        margins = np.minimum(radius + 1.5, section / 2)
        centre = self.rng.uniform(margins, section - margins)
        disc = np.hypot(*(np.indices(section.tolist()) + 0.5 - centre[:, None, None])) <= radius
        return np.broadcast_to(np.expand_dims(disc, along), self.shape)

    def _force(self, component: int | None) -> np.ndarray:
        """A unit force along that axis, or in any direction, shaped to multiply a mask of nodes."""
        force = self.rng.normal(size=3) * (1 if component is None else np.eye(3)[component])
        return (force / np.linalg.norm(force))[:, None, None, None]

    def _on_face(self, first: Span, second: Span) -> tuple[tuple[Any, ...], int]:
        """A rectangle of nodes on one face, and the array's axis across that face."""
        across, *along = self.rng.permutation(3).tolist()
        where: list[Any] = [self.rng.choice([0, -1])] * 3
        for axis, span in zip(along, (first, second), strict=True):
            where[axis] = random_range(self.rng, self.shape[axis], *span)
        return tuple(where), across
