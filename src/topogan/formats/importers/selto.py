"""SELTO's voxels, indexed `[x, y, z]`: folders of CSV pairs, or the same as arrays in a `.npz`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from topogan.data.store import Sample
from topogan.errors import InputError, naming
from topogan.formats.designs.array_archives import ArchivedArray, archived_arrays
from topogan.formats.designs.density_files import as_density
from topogan.formats.importers.discovery import natural_order
from topogan.formats.importers.reader import Entry, Reader, split_by_name
from topogan.formats.typed_text import read_text, typed_number
from topogan.mechanics.fem.grid import check_shape, corners, nodes_touching
from topogan.mechanics.fem.physics import Elasticity
from topogan.mechanics.problem import Problem

MAX_TABLE_BYTES = 128 * 2**20
_TABLE = re.compile(r"(\d+)(_info)?\.csv")
_VOXEL_COLUMNS = 11, "x, y, z, design space, three fixed flags, three forces and the density"
_INFO_COLUMNS = 4, "E, ν, the yield stress and the voxel's size"


class Voxels(NamedTuple):
    """One sample as SELTO has it. The names are those of the arrays in a `.npz`."""

    fixed: np.ndarray  # (3, x, y, z)
    force: np.ndarray  # (3, x, y, z), in N/m³
    design_space: np.ndarray  # -1 free, 0 empty, 1 solid
    density: np.ndarray
    h: np.ndarray  # the voxel's size in m, or its three sides
    E: np.ndarray
    nu: np.ndarray


class SELTO(Reader):
    title = "SELTO"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        # The downloads are named like disc_simple_test.
        within = (place for place in (path, *path.parents) if place.is_relative_to(source))
        splits = (split_by_name(place, source) for place in within)
        self.split = next((split for split in splits if split != "train"), "train")
        self._tables: list[Path] = []
        if _is_archive(path):
            with archived_arrays(path, verify=True) as arrays:
                self.count = _count(arrays)
        else:
            files = path.iterdir() if path.is_dir() else [path]
            tables = {_pair(file)[0] for file in files if _TABLE.fullmatch(file.name)}
            self._tables, self.count = sorted(tables, key=natural_order), len(tables)

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        if source.is_file() and _TABLE.fullmatch(source.name):
            return [source] if _pair(source)[1].exists() else []
        infos = (file for file in files if (name := _TABLE.fullmatch(file.name)) and name[2])
        folders = list(dict.fromkeys(file.parent for file in infos))
        archives = {file: _holds_voxels(file) for file in files if _is_archive(file)}
        if not (folders or any(archives.values()) or archives == {source: None}):
            return []
        return folders + [file for file, holds in archives.items() if holds is not False]

    def name(self, index: int) -> str:
        return str(self._tables[index]) if self._tables else super().name(index)

    def files(self, index: int) -> list[Path]:
        return _pair(self._tables[index]) if self._tables else [self.path]

    def read(self, index: int) -> Entry:
        if self._tables:
            voxels = _from_tables(*self.files(index))
        else:
            voxels = Voxels(*(self.handle[name].entry(index) for name in Voxels._fields))
        return Entry(_to_sample(voxels, self.split))

    def open(self) -> dict[str, ArchivedArray]:
        return self.open_files.enter_context(archived_arrays(self.path))


def _to_sample(voxels: Voxels, split: str) -> Sample:
    sides = voxels.h.astype(float).ravel()
    if not (sides.min() > 0 and np.ptp(sides) <= 1e-6 * sides.min()):
        raise InputError(
            f"its voxels measure {' × '.join(f'{side:g}' for side in sides)}, but elements are "
            "cubes.\nResample it to cubes: squeezing the voxels would pose another problem."
        )
    fixed, force, space, density = map(_in_picture_order, voxels[:4])
    if not (np.isin(space, (-1, 0, 1)).all() and np.isin(fixed, (0, 1)).all()):
        raise InputError(
            "a design space is not -1, 0 or 1, or a fixed flag not 0 or 1.\n"
            "See that the columns or arrays are in SELTO's order."
        )
    supports = np.array([nodes_touching(flags != 0) for flags in fixed])
    loads = np.zeros(supports.shape)
    for corner in corners(loads, 3):
        # With the voxel's side as the unit of length, this keeps stresses in Pa.
        corner += force.astype(float) * sides[0] / 8
    density = as_density(density)
    physics = Elasticity(young=voxels.E.item(), poisson=voxels.nu.item())
    solid, empty = space == 1, space == 0
    problem = Problem(supports, loads, density.mean(), solid=solid, empty=empty, physics=physics)
    return Sample(problem, density, split)


def _in_picture_order(by_x: np.ndarray) -> np.ndarray:
    """From `[..., x, y, z]` to `[..., layer, row, column]`. Vectors keep their components."""
    return by_x.swapaxes(-1, -3)[..., ::-1, ::-1, :]


def _from_tables(voxel_file: Path, info_file: Path) -> Voxels:
    rows, info = _rows(voxel_file, *_VOXEL_COLUMNS), _rows(info_file, *_INFO_COLUMNS)
    if len(info) != 1:
        raise InputError(f"{info_file}: it has {len(info)} rows.\nGive one: {_INFO_COLUMNS[1]}.")
    places = rows[:, :3]
    if (places % 1 != 0).any() or places.min() < 0:
        raise InputError("x, y or z is not a whole number from 0.\nGive each voxel's indices.")
    sides = [int(last) + 1 for last in places.max(axis=0)]
    check_shape(sides[::-1])
    order = np.ravel_multi_index(tuple(places.astype(int).T), sides)
    if not np.array_equal(np.sort(order), np.arange(np.prod(sides))):
        raise InputError(
            f"its {len(rows):,} rows are not one for each of {' × '.join(map(str, sides))} voxels."
            "\nIf it is truncated, copy or download it again."
        )
    grids = rows[order.argsort()].T.reshape(-1, *sides)
    young, poisson, _, size = info[0]
    return Voxels(grids[4:7], grids[7:10], grids[3], grids[10], size, young, poisson)


def _rows(path: Path, count: int, columns: str) -> np.ndarray:
    """Read rows of `count` numbers. A file that went through pandas may have a heading."""
    with naming(path):
        text = read_text(path, MAX_TABLE_BYTES).lower().replace("true", "1").replace("false", "0")
        lines = [line for line in text.split("\n") if line.strip()]
        if lines and all(typed_number(cell.strip('"')) is None for cell in lines[0].split(",")):
            lines.pop(0)
        with suppress(ValueError):
            rows = np.loadtxt(lines or ["0"], delimiter=",", quotechar='"', ndmin=2)
            if rows.shape[1] == count and np.isfinite(rows).all():
                return rows
        raise InputError(
            f"not every row is {count} numbers with commas between them.\n"
            f"Copy or download it again. A row is {columns}."
        )


def _count(arrays: dict[str, ArchivedArray]) -> int:
    """Check that the arrays belong together, and return the number of samples."""
    if missing := [name for name in Voxels._fields if name not in arrays]:
        raise InputError(f"{missing[0]} is missing.\nSave the arrays {', '.join(Voxels._fields)}.")
    if len(shape := arrays["density"].shape) != 4:
        raise InputError(f"density has shape {shape}.\nUse (samples, x, y, z).")
    check_shape(shape[:0:-1])
    each, vectors = shape[:1], (shape[0], 3, *shape[1:])
    fitting = [vectors], [vectors], [shape], [shape], [(*each, 3), each], [each], [each]
    for name, shapes in zip(Voxels._fields, fitting, strict=True):
        if arrays[name].shape not in shapes:
            raise InputError(f"{name} has shape {arrays[name].shape}.\nUse {shapes[0]}.")
    return shape[0]


def _pair(table: Path) -> list[Path]:
    number = table.stem.removesuffix("_info")
    return [table.with_name(f"{number}.csv"), table.with_name(f"{number}_info.csv")]


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and path.is_file()


def _holds_voxels(archive: Path) -> bool | None:
    """Whether an archive is SELTO's, or None if it is too damaged to tell."""
    with suppress(OSError, BadZipFile), ZipFile(archive) as file:
        return "design_space.npy" in file.namelist()
    return None
