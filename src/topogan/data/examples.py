"""Encoded samples, computed on first use and then cached on disk beside their data set."""

import hashlib
import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import topogan
from topogan import registry
from topogan.data.encodings import encode, stacked
from topogan.data.encodings.extras import extras_of
from topogan.data.record_cache import RecordCache
from topogan.data.store import Dataset
from topogan.errors import InputError, require_choice
from topogan.mechanics.geometry.symmetry import Pose, canonical_pose, poses
from topogan.mechanics.problem import Problem

POSING = ("canonical", "augment", "none")
CACHE_GB = 4.0
LAYOUT = "channels last"  # of a cached record
Key = tuple[
    int, int
]  # a sample's position in the file, and the index of its pose (flip or rotation)


class Example(NamedTuple):
    """One encoded sample: float32 arrays of shape `(channels, *grid)`, and the volume fraction."""

    inputs: np.ndarray
    conditions: np.ndarray
    regions: np.ndarray
    reference: np.ndarray | None
    volume_fraction: np.float32


def make_example(
    encoding: Mapping[str, Any], problem: Problem, density: np.ndarray | None
) -> Example:
    """Encode a problem. `regions` holds the passive regions: 1 for solid, -1 for empty."""
    inputs, conditions = (stacked(part, problem.shape) for part in encode(encoding, problem))
    regions = problem.solid[None].astype(np.float32) - problem.empty
    reference = None if density is None else density[None].astype(np.float32)
    return Example(inputs, conditions, regions, reference, np.float32(problem.volume_fraction))


class Examples:
    """A data set through one encoding, indexed by `(row, pose index)`.

    Args:
        path: The data set's file.
        encoding: The encoding's name and options.
        pose: `canonical` turns each problem to one standard orientation. `augment` offers every
            flip and rotation, for data augmentation. `none` leaves the problems as stored.
        spare_folder: Where the cache goes if the data set's folder is read-only.
        cache_gb: The cache's size. Examples that do not fit are computed each time.
    """

    def __init__(
        self,
        path: Path,
        encoding: Mapping[str, Any],
        pose: str,
        spare_folder: Path,
        cache_gb: float = CACHE_GB,
    ) -> None:
        if isinstance(cache_gb, bool) or not isinstance(cache_gb, int | float) or not cache_gb >= 0:
            raise InputError(f"loader.cache_gb is {cache_gb!r}.\nUse a number, 0 or more.")
        require_choice("pose", pose, POSING)
        self.dataset, self.encoding, self.pose = Dataset(path), encoding, pose
        if not len(self.dataset):
            raise InputError(f"{path}: the data set is empty.\nGenerate or import it again.")
        kinds = self.dataset.one_of_each_kind()
        if groups := sorted({group for problem in kinds for group in extras_of(problem)}):
            self.encoding = encoding = {**encoding, "extras": groups}
        if len({tuple(problem.parameters) for problem in kinds}) > 1:
            raise InputError(
                f"{path}: its problems have different parameters.\nGive each the same."
            )
        self.shapes, self.poses = self.dataset.shapes, poses(self.dataset.dimensions)
        self.inputs, self.conditions = map(list, encode(encoding, self.dataset[0].problem))
        self._splits = np.cumsum([len(self.inputs), len(self.conditions), 1])
        sizes = 4 * (1 + (self._splits[-1] + 1) * self.shapes.prod(axis=1, dtype=np.int64))
        turns = len(self.poses) if pose == "augment" else 1
        name = f"{self.dataset.path.name}.cache"
        folders = [self.dataset.path.parent / name, spare_folder / name]
        self._cache = RecordCache(np.tile(sizes, turns), 1e9 * cache_gb)
        self._cache.open(folders, self._cache_name())

    def __getitem__(self, key: Key) -> Example:
        row, turn = key
        record = self._cache.get(turn * len(self.dataset) + row, lambda: self._encode_record(key))
        values = np.frombuffer(record, np.float32)
        planes = values[1:].reshape(-1, *self.shape(key))
        inputs, conditions, regions, reference = np.split(planes, self._splits)
        inputs = inputs.reshape(*inputs.shape[1:], -1).transpose(-1, *range(inputs.ndim - 1))
        solved = not np.isnan(reference.flat[0])
        return Example(inputs, conditions, regions, reference if solved else None, values[0])

    def shape(self, key: Key) -> tuple[int, ...]:
        """The grid of an example, in its pose."""
        sides = self.shapes[key[0]].tolist()
        if self.pose == "canonical":
            return tuple(sorted(sides))
        return tuple(sides[axis] for axis in self.poses[key[1]].order(len(sides)))

    def posed(self, key: Key) -> tuple[Problem, np.ndarray | None]:
        """Read a problem and its design, and turn both to the key's pose."""
        sample = self.dataset[int(key[0])]
        pose = self.pose_of(sample.problem, key[1])
        density = None if sample.density is None else pose.turn(sample.density)
        return pose.turn_problem(sample.problem), density

    def pose_of(self, problem: Problem, turn: int = 0) -> Pose:
        """The flip or rotation to apply: the problem's canonical one, or number `turn`."""
        return canonical_pose(problem) if self.pose == "canonical" else self.poses[turn]

    def _encode_record(self, key: Key) -> bytes:
        example = make_example(self.encoding, *self.posed(key))
        reference = example.regions * np.nan if example.reference is None else example.reference
        inputs = np.moveaxis(example.inputs, 0, -1)  # channels last, as a batch will have them
        parts = (example.volume_fraction, inputs, example.conditions, example.regions, reference)
        return b"".join(part.tobytes() for part in parts)

    def _cache_name(self) -> str:
        function = registry.lookup("encoding", self.encoding["name"])
        try:  # editing an encoding must not leave its old inputs in use
            source = inspect.getsource(inspect.getmodule(function) or function)
        except (OSError, TypeError):
            source = repr(getattr(function, "__code__", function))
        recipe = [self.dataset.identity, self.encoding, self.pose, source]
        recipe += [topogan.__version__, LAYOUT]
        digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
        return f"{self.encoding['name']}-{digest}"


@dataclass(frozen=True)
class StoredProblems(Sequence[Problem]):
    """A batch's problems, read only if a loss term or a metric asks for them."""

    examples: Examples
    keys: list[Key]

    @property
    def poses(self) -> list[Pose]:
        """The flip or rotation that was applied to each stored problem."""
        stored = self.examples.dataset
        return [self.examples.pose_of(stored[row].problem, turn) for row, turn in self.keys]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return StoredProblems(self.examples, self.keys[index])
        return self.examples.posed(self.keys[index])[0]
