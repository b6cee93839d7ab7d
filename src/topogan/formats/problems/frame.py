"""The grid that a problem file asks for, and how its coordinates map onto that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from topogan.errors import InputError, naming
from topogan.formats.problems.typed_values import as_number, as_range, as_whole
from topogan.mechanics.fem.grid import check_shape, in_picture_order, lattice
from topogan.mechanics.geometry.shapes import Shape
from topogan.mechanics.problem import checked_length

SIDE_KEYS = {"x": "width", "y": "height", "z": "depth"}
NEAR = 1e-3  # of an element: a typed coordinate may miss its node by that much


@dataclass(frozen=True)
class Frame:
    """`counts` has the elements along each axis, and `origin` the place of the first node."""

    counts: dict[str, int]
    origin: dict[str, float]
    element_size: float | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.counts.values())[::-1]

    @property
    def side(self) -> float:
        return self.element_size or 1.0

    @property
    def spans(self) -> dict[str, tuple[float, float]]:
        return {axis: (at, at + self.counts[axis] * self.side) for axis, at in self.origin.items()}

    def spans_text(self) -> str:
        return ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in self.spans.items())

    def in_elements(self, shape: Shape) -> Shape:
        factor = 1 / self.side
        return shape.moved({axis: (axis, factor, -at * factor) for axis, at in self.origin.items()})

    def covered(self, shape: Shape, *, nodes: bool = False) -> np.ndarray:
        """The elements whose centres lie in a shape of the file, or the nodes that do."""
        return in_picture_order(self.in_elements(shape).covers(lattice(self.shape, nodes=nodes)))

    def nodes_along(self, axis: str, typed: Any) -> tuple[int, int]:
        """The first and the last node of a range, counted from the origin."""
        start, last, ends = self.origin[axis], self.counts[axis], as_range(typed, axis)
        if self.element_size is None and not start:
            ends = [as_whole(end, axis) for end in ends]
        low, high = ((end - start) / self.side for end in ends)
        if low < -NEAR or high > last + NEAR:
            end = self.spans[axis][1]
            raise InputError(f"{axis} is {typed}, off the grid.\nUse nodes {start:g} to {end:g}.")
        first, final = math.ceil(low - NEAR), math.floor(high + NEAR)
        if first > final:
            before, after = (start + node * self.side for node in (final, first))
            raise InputError(
                f"{axis} is {typed}, where no node lies.\nUse {before:.8g} or {after:.8g}, "
                "a range that holds one of them, or another element_size."
            )
        return first, final


def typed_spans(document: dict, axes: str) -> dict[str, tuple[float, float]]:
    """The grid's ranges, as far as the file gives them and the domain need not."""
    return {
        axis: (at, at + as_number(document[key], key))
        for axis, at in _origin(document.get("origin"), axes).items()
        if (key := SIDE_KEYS[axis]) in document
    }


def read_frame(document: dict, axes: str, domain: Sequence[Shape], mirror: Sequence[str]) -> Frame:
    """A side that is left out is fitted around the domain."""
    size = document.get("element_size")
    if size is not None:
        size = checked_length("element_size", as_number(size, "element_size"))
    typed = {axis: SIDE_KEYS[axis] for axis in axes if SIDE_KEYS[axis] in document}
    origin, counts = _origin(document.get("origin"), axes), {}
    for axis in axes:
        if axis in typed:
            counts[axis] = _count(document, typed[axis], size, list(typed.values()))
        elif document.get("origin") is not None:
            raise InputError(
                f"origin is given, but {SIDE_KEYS[axis]} is not.\nGive both or neither."
            )
        else:
            counts[axis], origin[axis] = _around(domain, axis, size or 1.0, axis in mirror)
    *others, last = [SIDE_KEYS[axis] for axis in typed] + ["element_size"] * (
        size is not None or len(typed) < len(axes)
    )
    with naming(f"{', '.join(others)} and {last}" if others else last):
        check_shape(tuple(counts.values())[::-1])
    return Frame(counts, origin, size)


def _origin(typed: Any, axes: str) -> dict[str, float]:
    if typed is None:
        return dict.fromkeys(axes, 0.0)
    if not isinstance(typed, list) or len(typed) != len(axes):
        raise InputError(f"origin is {typed!r:.60}.\nWrite it like origin: {[0] * len(axes)}.")
    return {axis: as_number(at, "origin") for axis, at in zip(axes, typed, strict=True)}


def _count(document: dict, key: str, size: float | None, keys: list[str]) -> int:
    if size is None:
        return as_whole(document[key], key)
    length = checked_length(key, as_number(document[key], key))
    count = length / size
    if count >= 0.5 and abs(count - round(count)) <= NEAR:
        return round(count)
    fitting = f"{key}: {max(round(count), 1) * size:.8g}"
    if other := _dividing([checked_length(k, as_number(document[k], k)) for k in keys], size):
        fitting = f"element_size: {other:g}, or {fitting}"
    raise InputError(
        f"{key} is {length:g}, which is {count:.5g} elements of {size:g}.\n"
        f"Make it a whole number of them: use {fitting}."
    )


def _dividing(lengths: list[float], size: float) -> float | None:
    """A size near this one that divides every length, and is short to write."""

    def common(a: Fraction, b: Fraction) -> Fraction:
        return common(b, a % b) if b else a

    largest = reduce(common, (Fraction(f"{length:.9g}") for length in lengths))
    near = round(largest / size)
    sizes = (float(largest / parts) for parts in range(max(near - 20, 1), near + 20))
    short = [own for own in sizes if own == float(f"{own:.3g}") and size / 2 <= own <= 2 * size]
    return min(short, key=lambda own: abs(own - size), default=None)


def _around(domain: Sequence[Shape], axis: str, size: float, centred: bool) -> tuple[int, float]:
    """The count and the origin. Unless it is `centred`, the grid starts where the domain does."""
    ends = [end for shape in domain for end in shape.bounds(axis)]
    if not ends or not math.isfinite(length := (max(ends) - min(ends)) / size):
        raise InputError(f"{SIDE_KEYS[axis]} is missing.\nAdd it, or a domain that has one.")
    count = max(math.ceil(length - 10 * NEAR), 1)
    return count, min(ends) - centred * (count - length) * size / 2
