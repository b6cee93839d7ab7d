"""A problem's further attributes in a data set: JSON for each sample, with arrays stored once."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import h5py
import numpy as np

from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.shapes import Mesh, Shape
from topogan.mechanics.problem import Problem

WITH_PARTS = 4  # the version of a file with the array `part`
WITH_SHAPES = 5  # the version of one that may name a unit, and has the arrays below
WITH_EXTRAS = 6  # the version of one that may hold `Problem.extras`, or over 64 load cases
SHAPE_ARRAYS = {"shape_points": "f8", "shape_indices": "i8"}
MAX_CORNERS = 128  # of a polygon that each sample's JSON repeats
_ATTRIBUTES = ("element_size", "thickness", "units", "origin", "mirror", "drawing")


class PartWriter:
    """Encodes the parts of one file. `version` is the earliest that holds them all, or 0."""

    def __init__(self, append: Callable[[str, np.ndarray], int]) -> None:
        """`append` adds values to one of the `SHAPE_ARRAYS`, and returns where they start."""
        self.version = 0
        self._append = append
        self._starts: dict[tuple[str, bytes], int] = {}  # by the array, and the values' digest

    def encode(self, problem: Problem) -> bytes:
        """A real part's attributes and any extras as JSON, or nothing for a plain problem."""
        part = {name: value for name in _ATTRIBUTES if (value := getattr(problem, name))}
        if (extras := problem.extras) or len(problem.loads) > 64:
            self.version = WITH_EXTRAS
        if "parameters" in extras:  # as pairs, for a user's names may be any
            extras["parameters"] = list(extras["parameters"].items())
        part |= extras
        if not part and not problem.has_units:
            return b""
        self.version = max(self.version, WITH_SHAPES if problem.units else WITH_PARTS)
        if problem.drawing:
            part["drawing"] = problem.drawing.to_dict(self._encode_shape)
        return json.dumps(part, default=self._store_once).encode()

    def _encode_shape(self, shape: Shape) -> dict[str, Any]:
        if not isinstance(shape, Mesh) and len(shape.points) <= MAX_CORNERS:
            return shape.to_dict()
        self.version = max(self.version, WITH_SHAPES)
        return shape.to_dict(self._store_once)

    def _store_once(self, array: np.ndarray) -> dict[str, Any]:
        name = "shape_points" if array.dtype.kind == "f" else "shape_indices"
        values = array.astype(SHAPE_ARRAYS[name]).ravel()
        if (key := (name, hashlib.sha256(values.data).digest())) not in self._starts:
            self._starts[key] = self._append(name, values)
        return {"array": name, "start": self._starts[key], "shape": array.shape}


def kind_of(text: bytes) -> tuple[Any, ...]:
    """Return what an encoded part states: its objective, its keys and its parameters' names."""
    part = json.loads(text or "{}")
    return part.get("objective"), *part, *(name for name, _ in part.get("parameters", ()))


class PartReader:
    """Decodes the parts of one open file. Samples share their meshes in memory too."""

    def __init__(self, stored: Mapping[str, h5py.Dataset]) -> None:
        @lru_cache(maxsize=256)
        def read(name: str, start: int, shape: tuple[int, ...]) -> np.ndarray:
            array = stored[name][start : start + math.prod(shape)].reshape(shape)
            array.flags.writeable = False
            return array

        self._read = read

    def decode(self, text: bytes, solid: np.ndarray, empty: np.ndarray) -> dict[str, Any]:
        """The further arguments of a `Problem` that has these passive regions."""
        part = json.loads(text or "{}", object_hook=self._resolve)
        if "drawing" in part:
            part["drawing"] = Drawing.from_dict(part["drawing"]).standing_for(solid, empty)
        if "parameters" in part:
            part["parameters"] = dict(part["parameters"])
        return part

    def _resolve(self, spec: dict[str, Any]) -> Any:
        if "array" not in spec:
            return spec
        return self._read(spec["array"], spec["start"], tuple(spec["shape"]))
