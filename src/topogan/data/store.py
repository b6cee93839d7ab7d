"""Data sets in HDF5: raw problems, their designs, and the settings that made them.

Samples may differ in grid, so each array is stored flat and end to end, with `ends/<name>` saying
where each sample's part stops. Only the short per-sample columns are held in memory.

A file of 3D samples has the column `depth` too, and version 3. One of 2D samples keeps version 2,
so that earlier releases read it. Likewise a file has version 4, 5 or 6 only if its problems need
it, as `stored_parts` decides.

Every byte that is read lies under one of HDF5's checksums. Its heap of texts of any length has
none, so texts are stored at a fixed length.
"""

import copy
import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, overload

import h5py
import numpy as np

from topogan.data.stored_parts import (
    SHAPE_ARRAYS,
    WITH_EXTRAS,
    WITH_PARTS,
    WITH_SHAPES,
    PartReader,
    PartWriter,
    kind_of,
)
from topogan.data.unchecked_files import require_every_chunk, require_sound_heaps
from topogan.errors import Damaged, InputError, naming, require_choice
from topogan.files import replacing
from topogan.mechanics.fem.grid import AXES
from topogan.mechanics.fem.physics import physics_from_dict
from topogan.mechanics.problem import MAX_LOAD_CASES, Problem

FORMAT = "topogan data set"
VERSIONS = {2: 2, 3: 3}  # by the number of dimensions
SPLITS = ("train", "validation", "test", "unseen")
_COLUMNS = {  # after those of the grid
    "cases": "i4",
    "volume_fraction": "f8",
    "split": "u1",
    "family": "S",
    "physics": "S",
}
_TEXTS, _ON_ELEMENTS = ("family", "physics"), ("density", "regions")
_ARRAYS = {"density": "f8", "regions": "i1", "fixed": "i8", "load_index": "i8", "load_value": "f8"}
# Compressed, even a chunk that is all zeros fails its check.
_PACKED = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True}
_SLAB = 2**20  # values that are read at a time, when all are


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
        self._opened: tuple[int, dict[str, h5py.Dataset], PartReader] | None = None
        with self._reading(), _open(self.path) as file:
            if not is_data_set(file):
                raise InputError("this is not a topogan data set.\nConvert it: topogan import.")
            if (version := file.attrs["version"]) > WITH_EXTRAS:
                raise InputError("a newer topogan wrote this data set.\nUpgrade topogan.")
            self.dimensions = 3 if "depth" in file else 2  # of every sample
            arrays = [*_ARRAYS, "part"] if version >= WITH_PARTS else _ARRAYS
            self._shared = list(SHAPE_ARRAYS) if version >= WITH_SHAPES else []
            self._has_extras = version >= WITH_EXTRAS
            self._columns = _columns(self.dimensions)
            if version < 2:
                require_every_chunk(file[name] for name in (*self._columns, *_ARRAYS))
                require_sound_heaps(self.path, [file[name] for name in _TEXTS])
            self.identity = _text(file.attrs["identity"])  # differs for every file ever written
            self.settings: dict[str, Any] = json.loads(file.attrs["settings"])
            self.made_by = _text(file.attrs.get("made_by", ""))  # the solver, if it was generated
            self._splits = file["split"][:]
            self._shapes = np.stack([file[axis][:] for axis in AXES[-self.dimensions :]], axis=1)
            self._ends = {name: np.append(0, file[f"ends/{name}"][:]) for name in arrays}
            self._require_consistent(file)
        self.rows = np.arange(len(self._splits))  # this selection's positions in the file

    @property
    def shapes(self) -> np.ndarray:
        """Every sample's `(height, width)`, or in 3D `(depth, height, width)`."""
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

    def one_of_each_kind(self) -> list[Problem]:
        """A problem for each combination of objective and further keys, such as gravity."""
        if not self._has_extras:
            return [sample.problem for sample in self[:1]]
        with self._reading():
            texts, ends = self._stored()[0]["part"][:].tobytes(), self._ends["part"]
            kinds = {
                kind_of(texts[ends[row] : ends[row + 1]]): i for i, row in enumerate(self.rows)
            }
        return [self[index].problem for index in kinds.values()]

    def fingerprint(self) -> str:
        """A digest of the whole file's samples. Reading them all also finds any damage."""
        digest = hashlib.sha256()
        with self._reading():
            for name, stored in self._stored()[0].items():
                for start in range(0, len(stored), _SLAB):
                    values = stored[start : start + _SLAB]
                    digest.update(b"\0".join(values) if name in _TEXTS else values)
        for ends in self._ends.values():
            digest.update(ends.data)
        return digest.hexdigest()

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
            stored, parts = self._stored()
            record = {name: stored[name][row] for name in self._columns}
            for name, ends in self._ends.items():
                record[name] = stored[name][ends[row] : ends[row + 1]]
            return _to_sample(record, parts)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, {self.counts})"

    def _stored(self) -> tuple[dict[str, h5py.Dataset], PartReader]:
        if self._opened is None or self._opened[0] != os.getpid():  # a fork needs its own handle
            file = _open(self.path)
            if _text(file.attrs["identity"]) != self.identity:
                raise InputError("the file was replaced while in use.\nLoad it again.")
            stored = {name: file[name] for name in (*self._columns, *self._ends, *self._shared)}
            self._opened = os.getpid(), stored, PartReader(stored)
        return self._opened[1:]

    def _require_consistent(self, file: h5py.File) -> None:
        elements = self._shapes.prod(axis=1, dtype=np.int64)
        sound = (self._shapes > 0).all() and (self._splits < len(SPLITS)).all()
        sound &= (file["cases"][:] <= MAX_LOAD_CASES).all()
        for name, ends in self._ends.items():
            sizes = np.diff(ends)
            fitting = (sizes == 0) | (sizes == elements) if name in _ON_ELEMENTS else sizes >= 0
            sound &= fitting.all() and ends[-1] == len(file[name])
        if not sound:
            raise OSError("the columns and the arrays disagree")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with naming(self.path):
            try:
                yield
            except FileNotFoundError:
                raise InputError("no such file.\nCheck the path, or: topogan generate.") from None
            except InputError:
                raise
            except (OSError, LookupError, RuntimeError, TypeError, ValueError, AttributeError):
                raise Damaged(
                    "the file is truncated, damaged or not HDF5.\n"
                    "Copy it again, or remove it and generate or import it anew."
                ) from None


def is_data_set(file: h5py.File) -> bool:
    """Whether topogan wrote the file. Only names are read, as no checksum covers `format`."""
    return all(name in file.attrs for name in ("format", "version", "identity", "settings"))


def load_dataset(path: str | Path) -> Dataset:
    """Open a data set that `topogan generate` or `topogan import` wrote."""
    return Dataset(path)


def default_held_out(count: int) -> int:
    """The default size of a validation or test split: 5% of `count`, from 1 to 256."""
    return min(max(round(0.05 * count), 1), 256)


def write_dataset(
    path: str | Path, samples: Iterable[Sample], settings: Mapping[str, Any], made_by: str = ""
) -> None:
    """Stream samples into a new file, which appears only once it is whole.

    `settings` are stored as JSON, and `made_by` names the solver of generated designs.
    """
    samples = iter(samples)
    first = list(islice(samples, 1))
    dimensions = first[0].problem.dimensions if first else 2
    types, arrays = _columns(dimensions), _ARRAYS | {"part": "u1"}
    columns: dict[str, list] = {name: [] for name in types | arrays}  # of an array, the lengths
    samples = _require_dimensions(dimensions, chain(first, samples))
    # The layout of HDF5 1.10 is the first with checksums on all of its indexes.
    # With a chunk cache, a full disk fails a write while a dataset closes, and HDF5 then crashes.
    options = {"locking": False, "libver": ("v110", "v110"), "rdcc_nbytes": 0}
    with replacing(path) as draft, h5py.File(draft, "w", **options) as file:
        file.attrs.update(format=FORMAT, version=VERSIONS[dimensions])
        texts = {"identity": uuid.uuid4().hex, "settings": json.dumps(settings), "made_by": made_by}
        file.attrs.update({name: np.bytes_(text) for name, text in texts.items() if text})
        for name, dtype in (arrays | SHAPE_ARRAYS).items():
            file.create_dataset(name, (0,), dtype, chunks=(4096,), maxshape=(None,), **_PACKED)
        parts = PartWriter(lambda name, values: _append(file[name], values))
        records = (_to_record(sample, parts) for sample in samples)
        while block := list(islice(records, 64 if dimensions == 2 else 4)):  # solids are large
            for name in types:
                columns[name] += [record[name] for record in block]
            for name in arrays:
                columns[name] += [len(record[name]) for record in block]
                _append(file[name], np.concatenate([record[name] for record in block]))
        file.attrs.modify("version", max(VERSIONS[dimensions], parts.version))
        if parts.version < WITH_PARTS:
            del file["part"], arrays["part"]
        for name in SHAPE_ARRAYS if parts.version < WITH_SHAPES else ():
            del file[name]
        finished = {name: np.array(columns[name], dtype) for name, dtype in types.items()}
        finished |= {f"ends/{name}": np.cumsum(columns[name], dtype="i8") for name in arrays}
        for name, values in finished.items():
            file.create_dataset(name, data=values, chunks=(256,), maxshape=(None,), **_PACKED)


def _columns(dimensions: int) -> dict[str, str]:
    return dict.fromkeys(AXES[-dimensions:], "i4") | _COLUMNS


def _require_dimensions(dimensions: int, samples: Iterable[Sample]) -> Iterator[Sample]:
    for number, sample in enumerate(samples):
        if sample.problem.dimensions != dimensions:
            raise InputError(
                f"sample {number} is {sample.problem.dimensions}D, but those before it are "
                f"{dimensions}D.\nKeep 2D and 3D problems in separate data sets."
            )
        yield sample


def _open(path: Path) -> h5py.File:
    # Finished files never change, and cluster file systems often refuse HDF5's locks.
    return h5py.File(path, "r", locking=False, rdcc_nbytes=2**20)


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else attribute


def _append(stored: h5py.Dataset, values: Any) -> int:
    """Add values to an array, and return where they start."""
    start = len(stored)
    if len(values):
        stored.resize((start + len(values),))
        stored[start:] = values
    return start


def _to_record(sample: Sample, parts: PartWriter) -> dict[str, Any]:
    problem = sample.problem
    regions = problem.solid.astype("i1") - problem.empty
    load_index = np.flatnonzero(problem.loads)
    return {
        **dict(zip(AXES[-problem.dimensions :], problem.shape, strict=True)),
        "cases": len(problem.loads),
        "volume_fraction": problem.volume_fraction,
        "split": SPLITS.index(sample.split),
        "family": sample.family.encode(),
        "physics": json.dumps(problem.physics.to_dict()).encode(),
        "density": np.empty(0) if sample.density is None else np.ravel(sample.density),
        "regions": regions.ravel() if regions.any() else np.empty(0, "i1"),
        "fixed": np.flatnonzero(problem.fixed),
        "load_index": load_index,
        "load_value": problem.loads.flat[load_index],
        "part": np.frombuffer(parts.encode(problem), "u1"),
    }


def _to_sample(record: dict[str, Any], parts: PartReader) -> Sample:
    shape = tuple(int(record[axis]) for axis in AXES if axis in record)
    physics = physics_from_dict(json.loads(record["physics"])).in_dimensions(len(shape))
    fixed = np.zeros((len(physics.components), *(side + 1 for side in shape)), dtype=bool)
    fixed.flat[record["fixed"]] = True
    loads = np.zeros((record["cases"], *fixed.shape))
    loads.flat[record["load_index"]] = record["load_value"]
    regions = record["regions"].reshape(shape) if len(record["regions"]) else np.zeros(shape)
    solid, empty = regions > 0, regions < 0
    part = parts.decode(bytes(record.get("part", b"")), solid, empty)
    budget = record["volume_fraction"]
    problem = Problem(fixed, loads, budget, solid=solid, empty=empty, physics=physics, **part)
    density = record["density"].reshape(shape) if len(record["density"]) else None
    return Sample(problem, density, SPLITS[record["split"]], record["family"].decode())
