"""The exact shapes behind a problem's passive regions, kept for export."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from topogan.mechanics.geometry.shapes import Move, Shape, shape_from_dict

_LISTS = ("domain", "solid", "empty")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Drawing:
    """Shapes, in elements from the grid's bottom left and back. Without a domain, the grid is it.

    `regions` is a digest of the masks that they stand for, by which a problem whose masks have
    been replaced knows that its drawing is out of date. `lost` has a grid index for each thin wall
    that the masks leave out, as found when the problem file was read.
    """

    domain: tuple[Shape, ...] = ()
    solid: tuple[Shape, ...] = ()
    empty: tuple[Shape, ...] = ()
    regions: str = ""
    lost: tuple[tuple[float, ...], ...] = ()

    def standing_for(self, solid: np.ndarray, empty: np.ndarray) -> Self:
        return replace(self, regions=_digest(solid, empty))

    def stands_for(self, solid: np.ndarray, empty: np.ndarray) -> bool:
        return self.regions == _digest(solid, empty)

    def moved(self, move: Move) -> Self:
        lists: dict[str, Any] = {
            name: tuple(shape.moved(move) for shape in getattr(self, name)) for name in _LISTS
        }
        return replace(self, lost=(), **lists)

    def to_dict(self, encode: Callable[[Shape], Any] = Shape.to_dict) -> dict[str, Any]:
        return {name: list(map(encode, getattr(self, name))) for name in _LISTS}

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any]) -> Self:
        lists: dict[str, Any] = {name: tuple(map(shape_from_dict, spec[name])) for name in _LISTS}
        return cls(**lists)


def _digest(solid: np.ndarray, empty: np.ndarray) -> str:
    return hashlib.sha256(repr(solid.shape).encode() + np.packbits([solid, empty]).data).hexdigest()
