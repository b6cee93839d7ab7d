"""The nodes that an entry of a problem file names, and each one's share of a load."""

from dataclasses import dataclass, replace

import numpy as np

from topogan.errors import InputError, require_choice
from topogan.formats.problems.frame import Frame
from topogan.formats.problems.typed_shapes import FIGURES, ShapeReader
from topogan.formats.problems.typed_values import check_keys
from topogan.mechanics.fem.grid import corners, find_marked, nodes_touching, spread_evenly
from topogan.mechanics.geometry.shapes import Shape

# The axis across each side of the grid, and whether the side is at its far end.
SIDES = {
    "left": ("x", False),
    "right": ("x", True),
    "bottom": ("y", False),
    "top": ("y", True),
    "back": ("z", False),
    "front": ("z", True),
}


@dataclass(frozen=True)
class Places:
    """Finds the nodes that an entry names. Results are nodal weights that sum to 1.

    If the file has a domain, its sides and ranges end where the domain does.
    """

    frame: Frame
    reader: ShapeReader
    empty: np.ndarray
    has_domain: bool

    @property
    def side_key(self) -> str:
        return "face" if len(self.frame.shape) == 3 else "edge"

    def named_by(self, entry: dict, required: list[str], optional: list[str]) -> np.ndarray:
        """Read an entry's place. `required` and `optional` are its keys for other things."""
        self.reader.refuse_in_2d(entry, z="remove z", face="write edge")
        if "edge" in entry and self.side_key == "face":
            raise InputError(
                "edge is for 2D problems, but depth makes this one 3D.\n"
                "Use a face, like {face: left}, or a line on one, like {face: left, y: 0}."
            )
        others = [self.side_key, *required, *optional]
        shape = self.reader.read(entry, others) if entry.keys() & FIGURES else None
        place_keys = [*self.frame.counts, *self.reader.figures, self.side_key]
        check_keys(entry, required, place_keys + optional)
        side = self._side(entry)
        if shape is None:
            return self._in_ranges({**entry, **side})
        spans = {axis: (value, value) for axis, value in side.items()}
        return self.in_shape(replace(shape, spans={**shape.spans, **spans}))

    def in_shape(self, shape: Shape) -> np.ndarray:
        """Weigh the nodes that a shape covers. Over an empty region, those are on its wall."""
        hollow = nodes_touching(self.frame.covered(shape) & self.empty)
        nodes = (self.frame.covered(shape, nodes=True) | hollow) & nodes_touching(~self.empty)
        return self._normalize(nodes * spread_evenly(*nodes.shape))

    def _side(self, entry: dict) -> dict[str, float]:
        """The coordinate that an edge or a face stands for."""
        key, axes = self.side_key, self.frame.counts
        if key not in entry:
            return {}
        side = str(entry[key]).strip().lower()
        require_choice(key, side, [name for name, (axis, _) in SIDES.items() if axis in axes])
        axis, far = SIDES[side]
        if axis in entry:
            raise InputError(f"{key}: {side} already sets {axis}.\nRemove one of the two.")
        if not self.has_domain:
            return {axis: self.frame.spans[axis][far]}
        reached = find_marked(nodes_touching(~self.empty))[-1 - "xyz".index(axis)]
        nodes = reached if axis == "x" else axes[axis] - reached
        outermost = int(nodes.max() if far else nodes.min())
        return {axis: self.frame.origin[axis] + outermost * self.frame.side}

    def _in_ranges(self, entry: dict) -> np.ndarray:
        key, spans = self.side_key, []
        for axis, last in self.frame.counts.items():
            if axis not in entry and key not in entry:
                ways = "x and y, or an edge" if key == "edge" else "x, y and z, or a face"
                raise InputError(f"{axis} is missing.\nGive {ways} such as `{key}: left`.")
            low, high = self.frame.nodes_along(axis, entry[axis]) if axis in entry else (0, last)
            if axis != "x":  # rows count from the top, and layers from the front
                low, high = last - high, last - low
            spans.append(slice(low, high + 1))
        shares = np.zeros(np.add(self.frame.shape, 1))
        block = shares[*spans[::-1]]
        block += spread_evenly(*block.shape)
        if not self.has_domain:
            return shares
        around = corners(np.pad(~self.empty, 1, mode="edge"), self.empty.ndim)
        return self._normalize(shares * np.mean(around, axis=0))

    def _normalize(self, shares: np.ndarray) -> np.ndarray:
        if not shares.any():
            raise InputError(
                f"this place covers no node that material can reach.\nPut it on the grid "
                f"({self.frame.spans_text()}) and in the domain, and make it wider or "
                "element_size smaller."
            )
        return shares / shares.sum()
