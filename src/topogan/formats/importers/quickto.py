"""QuickTO's HDF5 files, in the training layout and the raw one. Julia wrote them transposed."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from topogan.data.store import Sample
from topogan.data.suites import CLAMPS, ElementLoad, on_corners
from topogan.errors import InputError
from topogan.formats.designs.density_files import as_density
from topogan.formats.importers.checks import compare_compliance, misplacement
from topogan.formats.importers.discovery import hdf5_kind
from topogan.formats.importers.reader import Entry, Reader
from topogan.mechanics.fem.grid import check_size
from topogan.mechanics.fem.physics import Elasticity
from topogan.mechanics.fem.solver import solve
from topogan.mechanics.problem import Problem

_RAW = ("topologies", "inputs/VF", "inputs/forces", "inputs/dispBoundConds")
_TRAINING = ("topologies", "vf", "binarySupp", "Fx", "Fy", "compliance")
FILTER_RADIUS = 3.0
OPTIMISED = 0.2  # the greatest `misplacement` at which a design counts as made for its problem


class QuickTO(Reader):
    title = "QuickTO"
    evidence = "compliance"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        counts = {len(array) for array in self.handle}
        if len(counts) > 1:
            raise InputError("its arrays differ in length.\nCopy or download it again.")
        self.count = counts.pop()

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        kinds = {path: kind for path in files if (kind := hdf5_kind(path)) and kind != "topogan"}
        ours = any(kind == "quickto" or not path.suffix for path, kind in kinds.items())
        return list(kinds) if ours else []

    def read(self, index: int) -> Entry:
        arrays = [array[index] for array in self.handle]
        return self._raw(*arrays) if len(arrays) == len(_RAW) else self._training(*arrays)

    def open(self) -> list[h5py.Dataset]:
        file = self.open_files.enter_context(h5py.File(self.path, "r", locking=False))
        arrays = [file[name] for name in (_RAW if "inputs" in file else _TRAINING)]
        check_size(*arrays[0].shape[:-3:-1])
        return arrays

    def _raw(
        self, design: np.ndarray, budget: float, forces: np.ndarray, supports: np.ndarray
    ) -> Entry:
        density = as_density(design.T)
        is_clamp = (supports == supports.flat[0]).all() and supports.flat[0] in (4, 5, 6, 7)
        if not (is_clamp or (supports[2] == 3).all()):
            raise InputError("dispBoundConds is neither a clamp nor pins.\nDownload it again.")
        family = list(CLAMPS)[int(supports.flat[0]) - 4] if is_clamp else "three_pins"
        held = _held(family, supports[:2].T, density.shape)
        loads = [(*_element(row, column, held.shape), x, y) for row, column, x, y in forces.T]
        sample = Sample(_problem(held, loads, float(budget)), density, self.split, family)
        return Entry(sample, mend=partial(_with_forces_exchanged, sample, held, loads))

    def _training(self, *arrays: np.ndarray) -> Entry:
        design, budget, supports, force_x, force_y = (plane[0].T for plane in arrays[:-1])
        density, stored = as_density(design[:-1, :-1]), float(arrays[-1])
        family = next((name for name, side in CLAMPS.items() if supports[side].all()), "three_pins")
        held = _held(family, np.argwhere(supports) + 1, density.shape)
        loads = [
            (*_element(row + 1, column + 1, held.shape), force_x[row, column], force_y[row, column])
            for row, column in np.argwhere((force_x != 0) | (force_y != 0))
        ]
        problem, other = (_problem(held, loads[::way], float(budget[0, 0])) for way in (1, -1))
        if problem != other:  # two loads share a node, and only the compliance tells which won
            problem = min(problem, other, key=lambda p: abs(solve(p, density).compliance - stored))
        sample = Sample(problem, density, self.split, family)
        verify = partial(compare_compliance, problem, density, stored)  # of the forces as recorded
        return Entry(sample, verify, partial(_with_forces_exchanged, sample, held, loads))


def _with_forces_exchanged(
    sample: Sample, held: np.ndarray, loads: list[ElementLoad]
) -> Sample | None:
    """Return the sample with its two forces exchanged, if its design was made for that.

    QuickTO applies the forces in the order drawn, but records their places in sorted order.
    """
    if len(loads) != 2 or sample.density is None:
        return None
    first, second = loads
    # The recorded order is not the one applied, so the second place got its force first.
    exchanged = [(*second[:2], *first[2:]), (*first[:2], *second[2:])]
    try:
        other = _problem(held, exchanged, sample.problem.volume_fraction)
    except InputError:
        return None
    as_recorded, as_exchanged = (
        misplacement(problem, sample.density, FILTER_RADIUS) for problem in (sample.problem, other)
    )
    suits = as_exchanged < min(as_recorded, OPTIMISED)
    return replace(sample, problem=other) if suits else None


def _held(family: str, pins: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of the supported elements: a clamped side, or else the `pins`."""
    held = np.zeros(shape, dtype=bool)
    if family in CLAMPS:
        held[CLAMPS[family]] = True
    else:
        for row, column in pins:
            held[_element(row, column, shape)] = True
    return held


def _element(row: float, column: float, shape: tuple[int, ...]) -> tuple[int, int]:
    """Convert an element's row and column from Julia's indices, which count from 1."""
    if not (1 <= row <= shape[0] and 1 <= column <= shape[1]) or row % 1 or column % 1:
        raise InputError(
            f"a load or pin is at row {row:g}, column {column:g}, which is no element.\n"
            f"Rows count from 1 to {shape[0]}, and columns from 1 to {shape[1]}."
        )
    return int(row) - 1, int(column) - 1


def _problem(held: np.ndarray, loads: list[ElementLoad], budget: float) -> Problem:
    young = 210_000 * budget if budget > 0 else 1  # Problem reports a bad budget
    physics = Elasticity(young=young, plane="strain", void=1e-6)
    return Problem(*on_corners(held, loads), budget, physics=physics)
