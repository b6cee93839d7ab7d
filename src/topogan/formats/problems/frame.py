"""The grid that a problem file asks for, and the map from the file's coordinates to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from topogan.errors import InputError, naming
from topogan.formats.problems.typed_values import as_number, as_range, as_whole, comma_hint
from topogan.mechanics.fem.grid import check_shape, in_picture_order, lattice
from topogan.mechanics.geometry.shapes import Shape
from topogan.mechanics.problem import checked_length

SIDE_KEYS = {"x": "width", "y": "height", "z": "depth"}
NEAR = 1e-3  # of an element: a typed coordinate may miss its node by that much
Spans = dict[str, tuple[float, float]]  # a range of coordinates for each axis


@dataclass(frozen=True)
class Frame:
    """A grid in the file's coordinates: the elements along each axis, and the first node."""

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
    def spans(self) -> Spans:
        return {a: (start, start + self.counts[a] * self.side) for a, start in self.origin.items()}

    def spans_text(self) -> str:
        return ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in self.spans.items())

    def in_elements(self, shape: Shape) -> Shape:
        """Convert a shape from the file's coordinates to the grid's."""
        factor = 1 / self.side
        return shape.moved({a: (a, factor, -start * factor) for a, start in self.origin.items()})

    def covered(self, shape: Shape, *, nodes: bool = False) -> np.ndarray:
        """A mask of the elements whose centres lie in a shape, or of the nodes that lie in it."""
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


def typed_spans(document: dict, axes: str) -> Spans:
    """The grid's ranges along the axes whose side the file states."""
    return {
        axis: (start, start + as_number(document[key], key))
        for axis, start in _origin(document.get("origin"), axes).items()
        if (key := SIDE_KEYS[axis]) in document
    }


def read_frame(document: dict, axes: str, domain: Sequence[Shape], mirror: Sequence[str]) -> Frame:
    """Read the grid. A side that the file leaves out is fitted around the domain."""
    size = document.get("element_size")
    if size is not None:
        size = _length(document, "element_size")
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
            counts[axis], origin[axis] = _fit_around(domain, axis, size or 1.0, axis in mirror)
    sized = size is not None or len(typed) < len(axes)
    *others, last = [*typed.values(), "element_size"] if sized else typed.values()
    with naming(f"{', '.join(others)} and {last}" if others else last):
        check_shape(tuple(counts.values())[::-1])
    return Frame(counts, origin, size)


def _origin(typed: Any, axes: str) -> dict[str, float]:
    if typed is None:
        return dict.fromkeys(axes, 0.0)
    if not isinstance(typed, list) or len(typed) != len(axes):
        remedy = f"Write it like origin: {[0] * len(axes)}.{comma_hint(typed, len(axes))}"
        raise InputError(f"origin is {typed!r:.60}.\n{remedy}")
    return {axis: as_number(value, "origin") for axis, value in zip(axes, typed, strict=True)}


def _count(document: dict, key: str, size: float | None, keys: list[str]) -> int:
    if size is None:
        return as_whole(document[key], key)
    length = _length(document, key)
    count = length / size
    if count >= 0.5 and abs(count - round(count)) <= NEAR:
        return round(count)
    fitting = f"{key}: {max(round(count), 1) * size:.8g}"
    if other := _suggest_size([_length(document, side) for side in keys], size):
        fitting = f"element_size: {other:g}, or {fitting}"
    raise InputError(
        f"{key} is {length:g}, which is {count:.5g} elements of {size:g}.\n"
        f"Make it a whole number of them: use {fitting}."
    )


def _length(document: dict, key: str) -> float:
    return checked_length(key, as_number(document[key], key))


def _suggest_size(lengths: list[float], size: float) -> float | None:
    """An element size near `size`, of three digits at most, that divides every length."""
    ratios = (Fraction(f"{length:.9g}").as_integer_ratio() for length in lengths)
    numerators, denominators = zip(*ratios, strict=True)
    largest = Fraction(math.gcd(*numerators), math.lcm(*denominators))
    near = round(largest / size)
    sizes = (float(largest / parts) for parts in range(max(near - 20, 1), near + 20))
    short = [new for new in sizes if new == float(f"{new:.3g}") and size / 2 <= new <= 2 * size]
    return min(short, key=lambda new: abs(new - size), default=None)


def _fit_around(
    domain: Sequence[Shape], axis: str, size: float, centred: bool
) -> tuple[int, float]:
    """Return the element count and origin. Unless `centred`, the grid starts with the domain."""
    ends = [end for shape in domain for end in shape.bounds(axis)]
    if not ends or not math.isfinite(length := (max(ends) - min(ends)) / size):
        raise InputError(f"{SIDE_KEYS[axis]} is missing.\nAdd it, or a domain that has one.")
    count = max(math.ceil(length - 10 * NEAR), 1)
    return count, min(ends) - centred * (count - length) * size / 2
