"""Whole arrays in a problem file, for what no entries can say. They came with version 2.

An array is nested lists, or `{shape: [...], packed: text}`: its bytes, through zlib and base64.
"""

import base64
import math
import zlib
from typing import Any

import numpy as np

from topogan.errors import InputError, naming
from topogan.files import failing_as
from topogan.formats.problems.typed_values import as_list, as_mapping, check_keys, read_entries
from topogan.mechanics.fem.pins import Pin
from topogan.mechanics.given_arrays import as_finite, as_mask, as_numbers
from topogan.mechanics.problem import check_load_cases

MAX_LISTED = 256  # values of an array that is written as lists


def write_array(array: np.ndarray) -> Any:
    """Return an array as plain data: lists if it is small, and packed otherwise."""
    is_mask = array.dtype == bool
    if array.size <= MAX_LISTED:
        return (array.astype(int) if is_mask else array).tolist()
    content = zlib.compress(array.astype("u1" if is_mask else "<f8").tobytes())
    return {"shape": list(array.shape), "packed": base64.urlsafe_b64encode(content).decode()}


def read_array(typed: Any, name: str, shape: tuple[int, ...], *, mask: bool = False) -> np.ndarray:
    """Read an array of finite numbers, or a `mask`, that must have this shape."""
    if (found := _shape_of(typed, name)) != shape:
        raise InputError(f"{name} has shape {found!r:.60}.\nUse {shape}, which fits the grid.")
    if isinstance(typed, dict):
        kind = np.dtype("u1" if mask else "<f8")
        with failing_as(f"{name} is truncated or damaged.\nSave the problem again."):
            stream, content = zlib.decompressobj(), base64.urlsafe_b64decode(typed["packed"])
            content = stream.decompress(content, math.prod(shape) * kind.itemsize + 1)
            if not stream.eof:  # the checksum comes last
                raise EOFError
            typed = np.frombuffer(content, kind).reshape(shape)
    return as_mask(name, typed, shape) if mask else as_finite(name, typed, shape)


def read_arrays(typed: Any, grid: tuple[int, ...], components: int) -> dict[str, Any]:
    """Read the key `arrays`. Its arrays are ordered as a `Problem`'s, and `loads` gains cases."""
    nodes = tuple(side + 1 for side in grid)
    shapes = dict.fromkeys(("fixed", "loads", "springs", "outputs"), (components, *nodes))
    shapes |= {"solid": grid, "empty": grid}

    def read(name: str, array: Any) -> np.ndarray:
        shape = shapes[name]
        if name == "loads" and len(found := _shape_of(array, name)) > len(shape):
            check_load_cases(found[0], grid)
            shape = (found[0], *shape)
        values = read_array(array, name, shape, mask=name in ("fixed", "solid", "empty"))
        return values.reshape(-1, *shapes[name]) if name == "loads" else values

    def read_pin(entry: dict) -> Pin:
        check_keys(entry, ["wall", "centre"])
        return Pin(read_array(entry["wall"], "wall", nodes, mask=True), as_list(entry["centre"]))

    with naming("arrays"):
        given = {} if typed is None else as_mapping(typed)
        check_keys(given, [], [*shapes, "pins"])
        arrays = {name: read(name, array) for name, array in given.items() if name != "pins"}
        return {**arrays, "pins": list(read_entries(given, "pins", read_pin).values())}


def _shape_of(typed: Any, name: str) -> tuple[int, ...]:
    if not isinstance(typed, dict):
        if not isinstance(typed, list):
            raise InputError(f"{name} is {typed!r:.60}.\nList its rows, like [[0, 1], [1, 1]].")
        return as_numbers(name, typed).shape
    with naming(name):
        check_keys(typed, ["shape", "packed"])
        if not all(type(side) is int and side > 0 for side in as_list(typed["shape"])):
            raise InputError(f"shape is {typed['shape']!r:.60}.\nList whole numbers, like [4, 8].")
    return tuple(as_list(typed["shape"]))
