"""TopologyGAN's arrays: a row a sample, made of blocks whose row 0 is the bottom."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from topogan.data.store import Sample
from topogan.errors import InputError
from topogan.formats.designs.array_archives import ArchivedArray
from topogan.formats.designs.density_files import as_density
from topogan.formats.importers.checks import compare_displacement
from topogan.formats.importers.reader import Entry, Reader
from topogan.mechanics.problem import Problem

ROW = 171_841
NODES, ELEMENTS = (64, 128), (63, 127)
_BLOCKS = {
    "budget": (0, NODES),
    "supports": (8192, NODES),
    "load_x": (16384, NODES),
    "load_y": (24576, NODES),
    "design": (32768, ELEMENTS),
    "displacement": (40769, (*NODES, 2)),
}


class TopologyGAN(Reader):
    title = "TopologyGAN"
    evidence = "displacement"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        self.count = len(self._rows())

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        lengths = {path: _row_length(path) for path in files if path.suffix.lower() == ".npy"}
        if ROW not in lengths.values() and lengths != {source: None}:
            return []
        return [path for path, length in lengths.items() if length in (ROW, None)]

    def read(self, index: int) -> Entry:
        row = self._rows()[index]
        block = {
            name: np.array(row[start : start + np.prod(shape)], dtype=float).reshape(shape)[::-1]
            for name, (start, shape) in _BLOCKS.items()
        }
        codes = block["supports"]
        if not np.isin(codes, (0, 1, 2, 3)).all():
            raise InputError("a support code is not 0, 1, 2 or 3.\nDownload the file again.")
        fixed = np.array([np.isin(codes, (1, 3)), np.isin(codes, (2, 3))])
        loads = np.array([block["load_x"], block["load_y"]])
        problem = Problem(fixed, loads, float(block["budget"][0, 0]))
        verify = partial(compare_displacement, problem, np.moveaxis(block["displacement"], -1, 0))
        return Entry(Sample(problem, as_density(block["design"]), self.split), verify)

    def _rows(self) -> np.ndarray:
        # Mapped anew for each sample, or every page that was read would stay in memory.
        return np.atleast_2d(np.lib.format.open_memmap(self.path, "r"))


def _row_length(path: Path) -> int | None:
    """Read only the header, so that a truncated file is still recognised. None if that fails."""
    with suppress(OSError, InputError), path.open("rb") as file:
        shape = ArchivedArray(file).shape
        return shape[-1] if shape else 0
    return None
