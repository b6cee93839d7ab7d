"""TopoDiff's folders of numbered files, each with a pickled summary of its problems beside it."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from topogan.data.store import Sample
from topogan.data.summary import pick_evenly
from topogan.errors import InputError, naming
from topogan.formats.designs.density_files import read_picture
from topogan.formats.designs.design_files import require_fit
from topogan.formats.importers.plain_pickle import read_pickled_array
from topogan.formats.importers.reader import Entry, Reader, foreign_data
from topogan.mechanics.fem.physics import Elasticity
from topogan.mechanics.problem import Problem

SIDE = 64
LEVEL_1 = 200  # the number of the first test level's first file
PHYSICS = Elasticity(void=1e-3)
_SUMMARY = "_summary.npy"
_NUMBERED = re.compile(r"(?:gt_topo|cons_(?:pf|load|bc)_array)_(\d+)\.(?:png|npy)")


class TopoDiff(Reader):
    title = "TopoDiff"
    evidence = "load arrays"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        self.folder = path.with_name(path.name.removesuffix(_SUMMARY))
        if self.folder.name.endswith("level_2"):
            self.split = "unseen"
        if not path.is_file():
            raise InputError(
                "no such file, and the pictures alone do not give the supports.\n"
                f"Put the summary beside the folder {self.folder.name}."
            )
        self._problems = read_pickled_array(path)
        found = (_NUMBERED.fullmatch(file.name) for file in self.folder.glob("*"))
        numbers = {int(match[1]) for match in found if match}
        self._numbers = sorted(numbers) or range(len(self._problems))
        self.count = len(self._numbers)
        self._first = self._first_number() if numbers else 0
        self.reading = (self._first,) if self._first else ()

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        folders = {path.parent for path in files if _NUMBERED.fullmatch(path.name)}
        summaries = {folder.with_name(folder.name + _SUMMARY) for folder in folders}
        return sorted(summaries | {p for p in files if re.search(rf"data.*{_SUMMARY}$", p.name)})

    def name(self, index: int) -> str:
        return f"{self.folder}, number {self._numbers[index]}"

    def files(self, index: int) -> list[Path]:
        number = self._numbers[index]
        names = (f"gt_topo_{number}.png", f"cons_load_array_{number}.npy")
        return [self.path, *(self.folder / name for name in names)]

    def read(self, index: int) -> Entry:
        _, picture, load_array = self.files(index)
        problem, density = self._problem_of(self._numbers[index], self._first), None
        if picture.exists():
            with naming(picture.name):
                density = (np.rint(255 * (1 - read_picture(picture))) < 127).astype(float)
                require_fit(problem, density)
        verify = partial(_compare_loads, problem, load_array) if load_array.exists() else None
        return Entry(Sample(problem, density, self.split), verify)

    def _first_number(self) -> int:
        """Find the file that the summary's first entry describes. The load arrays decide."""
        lowest, highest = self._numbers[0], self._numbers[-1]
        if highest - lowest + 1 == len(self._problems):
            likely = lowest
        else:  # some files are missing
            likely = LEVEL_1 if self.folder.name.endswith("level_1") and lowest >= LEVEL_1 else 0
        firsts = dict.fromkeys([likely, 0, LEVEL_1, lowest, highest + 1 - len(self._problems)])
        tried = pick_evenly(np.arange(self.count), 16)
        return max(firsts, key=lambda first: sum(self._agrees(i, first) for i in tried))

    def _agrees(self, index: int, first: int) -> bool:
        with suppress(InputError), foreign_data():
            _compare_loads(self._problem_of(self._numbers[index], first), self.files(index)[2])
            return True
        return False

    def _problem_of(self, number: int, first: int) -> Problem:
        if not 0 <= number - first < len(self._problems):
            raise InputError(
                f"{self.path.name} has only {len(self._problems)} entries, from number {first}.\n"
                "Use the summary that belongs to this folder."
            )
        return _problem(self._problems[number - first])


def _problem(entry: dict[str, Any]) -> Problem:
    fixed = np.zeros((2, SIDE + 1, SIDE + 1), dtype=bool)
    for nodes, kind in entry["BC_conf"]:
        numbers = np.ravel(nodes).astype(int)
        if kind not in (1, 2, 3) or ((numbers < 1) | (numbers > fixed[0].size)).any():
            raise InputError(
                f"BC_conf holds {(nodes, kind)!r:.60}.\n"
                f"Nodes count from 1 to {fixed[0].size}, and the type is 1, 2 or 3."
            )
        columns, rows = np.divmod(numbers - 1, SIDE + 1)
        fixed[0, rows, columns] |= kind != 2
        fixed[1, rows, columns] |= kind != 1
    loads = np.zeros(fixed.shape)
    places = np.reshape(entry["load_coord"], (-1, 2))
    forces = (np.ravel(entry[key]) for key in ("x_loads", "y_loads"))
    for (x, y), *force in zip(places, *forces, strict=True):
        row, column = round(SIDE * (1 - y)), round(SIDE * x)
        if not (0 <= row <= SIDE and 0 <= column <= SIDE):
            raise InputError(f"load_coord holds ({x:g}, {y:g}).\nUse numbers from 0 to 1.")
        loads[:, row, column] += [round(float(part), 1) for part in force]  # as its evaluator does
    return Problem(fixed, loads, float(np.ravel(entry["VF"])[0]), physics=PHYSICS)


def _compare_loads(problem: Problem, path: Path) -> float:
    """Check that a load array matches its summary entry, and return the relative difference.

    TopoDiff's stored "compliance" cannot serve as a check, because it is not f·u.
    """
    with naming(path.name), foreign_data():
        pixels = np.lib.format.open_memmap(path, "r").reshape(SIDE, SIDE, 2)
    worst = 0.0
    for row, column in np.argwhere(problem.loads[0].any(axis=0)):
        force = problem.loads[0, :, row, column]
        near = pixels[max(row - 2, 0) : row + 2, max(column - 2, 0) : column + 2]
        gap = np.abs(np.round(near, 1) - force).max(axis=2).min()
        if not gap < 0.11:  # a half may round either way
            raise InputError(
                f"the summary's load {force.tolist()} at x={column}, y={SIDE - row} is not in "
                f"{path.name}.\nUse the summary that belongs to this folder."
            )
        worst = max(worst, float(gap / np.abs(force).max()))
    return worst
