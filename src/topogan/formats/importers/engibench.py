"""EngiBench's beams2d in Parquet: half an MBB beam, with the load anywhere along its top."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from topogan.data.store import Sample
from topogan.errors import InputError
from topogan.extras import require_extra
from topogan.formats.density_files import as_density
from topogan.formats.importers.checks import compare_compliance
from topogan.formats.importers.reader import Entry, Reader
from topogan.mechanics.problem import Problem

_COLUMNS = ("optimal_design", "volfrac", "forcedist", "c")


class EngiBench(Reader):
    title = "EngiBench"
    evidence = "compliance"

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        require_extra("parquet", "reading Parquet", "pyarrow")
        with self._open() as file:
            names, metadata = file.schema_arrow.names, file.metadata
        if missing := [name for name in _COLUMNS if name not in names]:
            raise InputError(
                f"it has no column {', '.join(missing)}.\nGive a file of EngiBench's beams2d."
            )
        self._columns = [name for name in (*_COLUMNS, "overhang_constraint") if name in names]
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._starts, self.count = np.cumsum([0, *sizes]), metadata.num_rows
        self.close()

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        return [path for path in files if path.suffix.lower() in (".parquet", ".pq")]

    def read(self, index: int) -> Entry:
        row = self._row(index)
        if empty := [name for name in _COLUMNS if not row[name].is_valid]:
            raise InputError(f"{empty[0]} is empty.\nFill it in, or remove the row.")
        design = row["optimal_design"].values
        if not hasattr(design, "values"):
            raise InputError("optimal_design is flat.\nUse a release that has a list for each row.")
        density = as_density(design.to_numpy(zero_copy_only=False).tolist())
        problem = _beam(density.shape, row["volfrac"].as_py(), row["forcedist"].as_py())
        overhang = "overhang_constraint" in row and row["overhang_constraint"].as_py()
        sample = Sample(problem, density, self.split, "half_mbb" + "_overhang" * bool(overhang))
        return Entry(sample, partial(compare_compliance, problem, density, float(row["c"].as_py())))

    def close(self) -> None:
        self._rows: Iterator[dict[str, Any]] = iter(())
        self._ahead = range(0)  # the rows that `_rows` has yet to give

    def _open(self) -> Any:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(self.path, buffer_size=2**20, pre_buffer=False)

    def _row(self, index: int) -> dict[str, Any]:
        """A row group may be the whole file, and can be read only from its start."""
        ahead, self._ahead = self._ahead, range(0)  # after a failure, start afresh
        if index not in ahead:
            group = int(np.searchsorted(self._starts, index, side="right")) - 1
            ahead, self._rows = range(*self._starts[group : group + 2]), self._stream(group)
        for _ in range(ahead.start, index + 1):
            row = next(self._rows, None)
        if row is None:
            raise EOFError("rows are missing")
        self._ahead = range(index + 1, ahead.stop)
        return row

    def _stream(self, group: int) -> Iterator[dict[str, Any]]:
        with self._open() as file:
            for batch in file.iter_batches(16, [group], self._columns, use_threads=False):
                for at in range(len(batch)):
                    yield {name: batch[name][at] for name in self._columns}


def _beam(shape: tuple[int, ...], budget: float, distance: float) -> Problem:
    height, width = shape
    fixed = np.zeros((2, height + 1, width + 1), dtype=bool)
    fixed[0, :, 0] = fixed[1, -1, -1] = True
    if not 0 <= distance <= 1:
        raise InputError(f"forcedist is {distance!r}.\nUse a number from 0 to 1.")
    # EngiBench's own index. It misses the top edge unless forcedist × width is whole.
    node, component = divmod(int(1 + (2 * distance * width) * (height + 1)), 2)
    column, row = divmod(node, height + 1)
    loads = np.zeros(fixed.shape)
    loads[component, row, column] = -1
    return Problem(fixed, loads, budget)
