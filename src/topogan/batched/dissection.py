"""Nested dissection: the order of elimination for a grid of any number of dimensions.

Each level cuts every box of the level above in two, across the same axis. A box's front holds its
pivots, which are the DOFs on its own cut, and then its rim, which are those on earlier cuts.
The last level's boxes are not cut: all that they have left are pivots. The fronts of a level are
padded to one size, so that they can be factored together.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

LEAF = 4  # elements along the longest side of a box that is not cut


class Level(NamedTuple):
    """One level's fronts. Below the last level lie the elements, with a rim and no pivots."""

    pivots: Tensor  # (fronts, count) DOFs; padding points one past the last DOF
    rim: Tensor  # likewise
    parents: Tensor  # (fronts,) among the level above
    targets: Tensor  # where the rim lies in the parent's front; its padding, all zero, goes to 0


@lru_cache(maxsize=512)  # a suite may have hundreds of grids
def levels_for(shape: tuple[int, ...], components: int, device: torch.device) -> list[Level]:
    """Return the levels, from the whole grid down to its elements."""
    nodes = [side + 1 for side in shape]
    padding = math.prod(nodes)
    cuts, cut_at = _cuts(shape)
    owner = np.append(reduce(np.minimum, np.ix_(*cut_at)), len(cuts))  # the level of its pivot

    def unknowns(of_nodes: np.ndarray) -> np.ndarray:
        each = of_nodes[..., None] + padding * np.arange(components)
        each[of_nodes == padding] = padding * components
        return each.reshape(len(of_nodes), -1)

    elements = [np.arange(side + 1) for side in shape]
    levels, above = list[Level](), np.zeros((1, 0), dtype=int)
    for depth, bounds in enumerate([*cuts, elements]):
        inside = _nodes_in_boxes(bounds, nodes)
        pivots = unknowns(_pick(inside, (owner[inside] == depth) & (inside < padding), padding))
        rim = unknowns(_pick(inside, owner[inside] < depth, padding))
        parents = _parents(bounds, cuts[max(depth - 1, 0)])
        targets = _places(rim, parents, above, padding * components)
        arrays = (pivots, rim, parents, targets)
        levels.append(Level(*(torch.from_numpy(array).to(device) for array in arrays)))
        above = np.hstack([pivots, rim])
    return levels


def _cuts(shape: tuple[int, ...]) -> tuple[list[list[np.ndarray]], list[np.ndarray]]:
    """Each level's bounds of boxes along each axis, and the level that cuts at each coordinate."""
    cuts = [[np.array([0, side]) for side in shape]]
    made = []
    while max(longest := [np.diff(bounds).max() for bounds in cuts[-1]]) > LEAF:
        axis, bounds = int(np.argmax(longest)), list(cuts[-1])
        middles = (bounds[axis][:-1] + bounds[axis][1:]) // 2
        bounds[axis] = np.union1d(bounds[axis], middles)
        cuts.append(bounds)
        made.append((axis, middles))
    cut_at = [np.full(side + 1, len(made)) for side in shape]
    for depth, (axis, middles) in enumerate(made):
        cut_at[axis][middles] = depth
    return cuts, cut_at


def _nodes_in_boxes(bounds: Sequence[np.ndarray], nodes: Sequence[int]) -> np.ndarray:
    """`(boxes, count)`, both in picture order. A smaller box is filled up with padding."""
    lows, highs = (
        np.stack(np.meshgrid(*(along[part] for along in bounds), indexing="ij"), -1)
        for part in (slice(-1), slice(1, None))
    )
    offsets = np.array(list(product(*(range(np.diff(along).max() + 1) for along in bounds))))
    places = lows.reshape(-1, 1, len(nodes)) + offsets
    numbers = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), nodes, mode="clip")
    within = (places <= highs.reshape(-1, 1, len(nodes))).all(axis=-1)
    return np.where(within, numbers, math.prod(nodes))


def _pick(values: np.ndarray, mask: np.ndarray, padding: int) -> np.ndarray:
    """Each row's marked values in their order, in rows as long as the longest."""
    order = np.argsort(~mask, axis=1, kind="stable")[:, : mask.sum(axis=1).max()]
    return np.take_along_axis(np.where(mask, values, padding), order, axis=1)


def _parents(bounds: Sequence[np.ndarray], above: Sequence[np.ndarray]) -> np.ndarray:
    pairs = zip(bounds, above, strict=True)
    along = [np.searchsorted(outer, inner[:-1], side="right") - 1 for inner, outer in pairs]
    return np.ravel_multi_index(np.ix_(*along), [len(outer) - 1 for outer in above]).ravel()


def _places(rim: np.ndarray, parents: np.ndarray, fronts: np.ndarray, padding: int) -> np.ndarray:
    """Where each DOF of a rim lies in its parent's front."""
    keys = (np.arange(len(fronts))[:, None] * (padding + 1) + fronts).ravel()
    order = np.argsort(keys)
    real = rim < padding
    wanted = (parents[:, None] * (padding + 1) + rim)[real]
    places = np.zeros_like(rim)
    places[real] = order[np.searchsorted(keys[order], wanted)] % fronts.shape[1]
    return places
