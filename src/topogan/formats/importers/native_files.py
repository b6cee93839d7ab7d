"""topogan's own formats as sources: folders of problem files with designs, and data sets."""

import os
import re
from collections import defaultdict
from pathlib import Path

from topogan.data.store import Dataset, Sample
from topogan.errors import InputError, naming
from topogan.formats.designs.density_files import READERS, are_archives
from topogan.formats.designs.design_files import read_density, require_fit
from topogan.formats.importers.discovery import files_under, hdf5_kind, natural_order
from topogan.formats.importers.reader import Entry, Reader, split_by_folder
from topogan.formats.problems.problem_file import load_problem, shape_files_of

PROBLEM_SUFFIXES = (".yaml", ".yml", ".json")


class ProblemFolder(Reader):
    """Pairs a problem with the design whose path is the same, but for "problem" and "design"."""

    title = "a folder of problem files"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        self._folder = path.parent if path.is_file() else path
        files = [path] if path.is_file() else list(files_under(path))
        self._shapes = {file: shape_files_of(file) for file in files if _is_problem(file)}
        drawn = {os.path.normpath(shape) for named in self._shapes.values() for shape in named}
        groups = defaultdict(list)
        for file in files:
            if _is_problem(file) or (_is_design(file) and os.path.normpath(file) not in drawn):
                name = file.relative_to(self._folder)
                stem = name.with_suffix("")
                if _is_design(file) and file.with_name("design.h5").is_file():
                    if file.name != "design.npy":
                        continue
                    stem = name.parent  # `optimize problem=a.yaml out=a` wrote this folder
                groups[re.sub("(problem|design)s?", "*", str(stem).casefold())].append(str(name))
        self._groups = [groups[key] for key in sorted(groups, key=natural_order)]
        self._groups = [group for group in self._groups if not are_archives(group)]  # logs, say
        self.count = len(self._groups)

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        return [source] if any(map(_is_problem, files)) else []

    def name(self, index: int) -> str:
        return str(min(self._pair(index), key=_is_design))

    def files(self, index: int) -> list[Path]:
        pair = self._pair(index)
        return pair + [shape for file in pair for shape in self._shapes.get(file, ())]

    def read(self, index: int) -> Entry:
        problems = [file for file in self._pair(index) if _is_problem(file)]
        designs = [file for file in self._pair(index) if _is_design(file)]
        if len(problems) != 1:
            raise InputError(
                f"{len(problems) or 'no'} problem files have this name.\n"
                "Give each design exactly one, or move this file out of the folder."
            )
        problem, density = load_problem(problems[0]), None
        if designs:
            design = min(designs, key=lambda file: list(READERS).index(file.suffix.lower()))
            density = read_density(design, problem.shape)
            with naming(design):
                require_fit(problem, density)
        return Entry(Sample(problem, density, split_by_folder(problems[0], self.path)))

    def _pair(self, index: int) -> list[Path]:
        return [self._folder / name for name in sorted(self._groups[index])]


class Stored(Reader):
    title = "topogan's own format"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        self.count, self.settings = len(self.handle), self.handle.settings

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        return [path for path in files if hdf5_kind(path) in ("topogan", "damaged")]

    def open(self) -> Dataset:
        return Dataset(self.path)

    def read(self, index: int) -> Entry:
        return Entry(self.handle[index])


def _is_problem(path: Path) -> bool:
    return path.suffix.lower() in PROBLEM_SUFFIXES and not _is_ignored(path)


def _is_design(path: Path) -> bool:
    return path.suffix.lower() in READERS and not _is_ignored(path)


def _is_ignored(path: Path) -> bool:
    """Hidden files, a spreadsheet's lock, and the summaries that topogan itself writes."""
    return path.name.startswith((".", "~$")) or path.stem.rpartition(".")[2] == "summary"
