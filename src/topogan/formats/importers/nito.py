"""NITO's folders of five arrays, with an entry for each sample in each."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from topogan.data.store import Sample
from topogan.errors import InputError, naming
from topogan.formats.designs.density_files import as_density
from topogan.formats.importers.plain_pickle import open_entries
from topogan.formats.importers.point_lists import on_nodes
from topogan.formats.importers.reader import Entry, Reader, foreign_data, split_by_name
from topogan.mechanics.fem.grid import check_size, in_picture_order
from topogan.mechanics.fem.physics import Elasticity
from topogan.mechanics.problem import Problem

PHYSICS = Elasticity(poisson=0.33)
_NAMES = ("shapes.npy", "vfs.npy", "boundary_conditions.npy", "loads.npy", "topologies.npy")


class NITO(Reader):
    title = "NITO"
    radius = 1.5

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        self.split = split_by_name(path / _NAMES[0], path if source.is_file() else source)
        if (path / "Es.npy").exists():
            raise InputError("its designs are of several materials.\nGive the data of one.")
        self._arrays: list[Sequence[np.ndarray]] = []
        for file in self.files(0):
            with naming(file.name), foreign_data():
                if not file.is_file():
                    raise InputError(f"no such file.\nNITO's data are {', '.join(_NAMES)}.")
                self._arrays.append(open_entries(file))
        if len({len(array) for array in self._arrays}) > 1:
            raise InputError("its arrays differ in length.\nUse five that belong together.")
        self.count = len(self._arrays[0])
        if self.count and np.size(self._arrays[0][0]) != 2:
            raise InputError("its problems are not two-dimensional.\nGive NITO's 2D data.")

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        typical = ("topologies.npy", "boundary_conditions.npy", "vfs.npy")
        return sorted({path.parent for path in files if path.name in typical})

    def files(self, index: int) -> list[Path]:
        return [self.path / name for name in _NAMES]

    def read(self, index: int) -> Entry:
        sides, budget, supports, loads, design = (array[index] for array in self._arrays)
        width, height = (int(side) for side in np.ravel(sides))
        check_size(height, width)
        if np.size(design) != width * height:
            raise InputError(
                f"its topology has {np.size(design)} values for {width} × {height} elements.\n"
                "Use five arrays that belong together."
            )
        density = as_density(in_picture_order(np.array(design, float).reshape(width, height)))
        fixed = on_nodes("boundary_conditions", supports, density.shape) != 0
        forces = on_nodes("loads", loads, density.shape)
        problem = Problem(fixed, forces, float(np.asarray(budget).item()), physics=PHYSICS)
        return Entry(Sample(problem, density, self.split))
