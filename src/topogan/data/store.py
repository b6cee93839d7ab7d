"""Data sets in HDF5: raw problems, their designs, and the settings that made them.

Samples may differ in grid, so each array is stored flat and end to end, with `ends/<name>` saying
where each sample's part stops. Only the short per-sample columns are held in memory.
"""

import copy
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, overload

import h5py
import numpy as np

from topogan.errors import InputError, naming, require_choice
from topogan.files import replacing
from topogan.mechanics.physics import physics_from_dict
from topogan.mechanics.problem import Problem

FORMAT, VERSION = "topogan data set", 1
SPLITS = ("train", "validation", "test", "unseen")
_COLUMNS = {
    "height": "i4",
    "width": "i4",
    "cases": "i4",
    "volume_fraction": "f8",
    "split": "u1",
    "family": h5py.string_dtype(),
    "physics": h5py.string_dtype(),
}
_ARRAYS = {"density": "f8", "regions": "i1", "fixed": "i8", "load_index": "i8", "load_value": "f8"}


@dataclass(frozen=True, eq=False)
class Sample:
    """A problem and its reference design, which is None if it came without one."""

    problem: Problem
    density: np.ndarray | None
    split: str = "train"
    family: str = ""


class Dataset(Sequence[Sample]):
    """A data set on disk, or a selection from one. Samples are read when asked for."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self._opened: tuple[int, dict[str, h5py.Dataset]] | None = None
        with self._reading(), _open(self.path) as file:
            if file.attrs.get("format") != FORMAT:
                raise InputError("this is not a topogan data set.\nConvert it: topogan import.")
            if file.attrs["version"] > VERSION:
                raise InputError("a newer topogan wrote this data set.\nUpgrade topogan.")
            self.identity: str = file.attrs["identity"]  # differs for every file ever written
            self.settings: dict[str, Any] = json.loads(file.attrs["settings"])
            self._splits = file["split"][:]
            self._shapes = np.stack([file["height"][:], file["width"][:]], axis=1)
            self._ends = {name: np.append(0, file[f"ends/{name}"][:]) for name in _ARRAYS}
        self.rows = np.arange(len(self._splits))  # this selection's positions in the file

    @property
    def shapes(self) -> np.ndarray:
        """Every sample's `(height, width)`."""
        return self._shapes[self.rows]

    @property
    def counts(self) -> dict[str, int]:
        """The number of samples in each split that has any."""
        sizes = np.bincount(self._splits[self.rows], minlength=len(SPLITS))
        return {name: int(size) for name, size in zip(SPLITS, sizes, strict=True) if size}

    def split(self, name: str) -> "Dataset":
        """The samples of `train`, `validation`, `test` or `unseen`."""
        require_choice("split", name, SPLITS)
        return self.select(self._splits[self.rows] == SPLITS.index(name))

    def select(self, which: Any) -> "Dataset":
        """The samples that a slice, a mask or a list of positions picks."""
        selection = copy.copy(self)
        selection.rows = self.rows[which]
        return selection

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Sample | Dataset":
        if isinstance(index, slice):
            return self.select(index)
        row = int(self.rows[index])
        with self._reading(), naming(f"sample {row}"):
            stored = self._stored()
            record = {name: stored[name][row] for name in _COLUMNS}
            for name, ends in self._ends.items():
                record[name] = stored[name][ends[row] : ends[row + 1]]
            return _to_sample(record)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, {self.counts})"

    def _stored(self) -> dict[str, h5py.Dataset]:
        if self._opened is None or self._opened[0] != os.getpid():  # a fork needs its own handle
            file = _open(self.path)
            if file.attrs.get("identity") != self.identity:
                raise InputError("the file was replaced while in use.\nLoad it again.")
            self._opened = os.getpid(), {name: file[name] for name in (*_COLUMNS, *_ARRAYS)}
        return self._opened[1]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with naming(self.path):
            try:
                yield
            except FileNotFoundError:
                raise InputError("no such file.\nCheck the path, or: topogan generate.") from None
            except (OSError, KeyError, RuntimeError):
                raise InputError(
                    "the file is truncated, damaged or not HDF5.\nCopy or generate it again."
                ) from None


def load_dataset(path: str | Path) -> Dataset:
    """Open a data set that `topogan generate` or `topogan import` wrote."""
    return Dataset(path)


def usual_held_out(count: int) -> int:
    """How many of these samples a validation or test split gets, if nobody says."""
    return min(max(round(0.05 * count), 1), 256)


def write_dataset(path: str | Path, samples: Iterable[Sample], settings: Mapping[str, Any]) -> None:
    """Stream samples into a new file, which appears only once it is whole."""
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(
            format=FORMAT, version=VERSION, identity=uuid.uuid4().hex, settings=json.dumps(settings)
        )
        growing = {"shape": (0,), "maxshape": (None,)}
        packed = {"chunks": (4096,), "compression": "gzip", "compression_opts": 1, "shuffle": True}
        for name, dtype in _COLUMNS.items():
            file.create_dataset(name, dtype=dtype, chunks=(256,), **growing)
        for name, dtype in _ARRAYS.items():
            file.create_dataset(name, dtype=dtype, **packed, **growing)
            file.create_dataset(f"ends/{name}", dtype="i8", chunks=(256,), **growing)
        records = map(_to_record, samples)
        while block := list(islice(records, 64)):
            for name in _COLUMNS:
                _append(file[name], [record[name] for record in block])
            for name in _ARRAYS:
                parts = [record[name] for record in block]
                _append(file[f"ends/{name}"], len(file[name]) + np.cumsum([len(p) for p in parts]))
                _append(file[name], np.concatenate(parts))


def _open(path: Path) -> h5py.File:
    # Finished files never change, and cluster file systems often refuse HDF5's locks.
    return h5py.File(path, "r", locking=False, rdcc_nbytes=2**20)


def _append(stored: h5py.Dataset, values: Any) -> None:
    if len(values):
        stored.resize((len(stored) + len(values),))
        stored[-len(values) :] = values


def _to_record(sample: Sample) -> dict[str, Any]:
    problem = sample.problem
    regions = problem.solid.astype("i1") - problem.empty
    load_index = np.flatnonzero(problem.loads)
    return {
        "height": problem.height,
        "width": problem.width,
        "cases": len(problem.loads),
        "volume_fraction": problem.volume_fraction,
        "split": SPLITS.index(sample.split),
        "family": sample.family,
        "physics": json.dumps(problem.physics.to_dict()),
        "density": np.empty(0) if sample.density is None else np.ravel(sample.density),
        "regions": regions.ravel() if regions.any() else np.empty(0, "i1"),
        "fixed": np.flatnonzero(problem.fixed),
        "load_index": load_index,
        "load_value": problem.loads.flat[load_index],
    }


def _to_sample(record: dict[str, Any]) -> Sample:
    physics = physics_from_dict(json.loads(record["physics"]))
    shape = int(record["height"]), int(record["width"])
    fixed = np.zeros((len(physics.components), shape[0] + 1, shape[1] + 1), dtype=bool)
    fixed.flat[record["fixed"]] = True
    loads = np.zeros((record["cases"], *fixed.shape))
    loads.flat[record["load_index"]] = record["load_value"]
    regions = record["regions"].reshape(shape) if len(record["regions"]) else np.zeros(shape)
    budget = record["volume_fraction"]
    problem = Problem(fixed, loads, budget, solid=regions > 0, empty=regions < 0, physics=physics)
    density = record["density"].reshape(shape) if len(record["density"]) else None
    return Sample(problem, density, SPLITS[record["split"]], record["family"].decode())
