"""What the importers of Parquet files share: reading a row at a time, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from topogan.errors import InputError
from topogan.extras import require_extra
from topogan.formats.importers.reader import Reader


class ParquetReader(Reader):
    columns: ClassVar[tuple[str, ...]]
    optional_columns: ClassVar[tuple[str, ...]] = ()
    data_set: ClassVar[str]  # which has those columns

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        require_extra("parquet", "reading Parquet", "pyarrow")
        with open_parquet(path) as file:
            names, metadata = file.schema_arrow.names, file.metadata
        if missing := [name for name in self.columns if name not in names]:
            raise InputError(
                f"it has no column {', '.join(missing)}.\nGive a file of {self.data_set}."
            )
        self._read = [name for name in (*self.columns, *self.optional_columns) if name in names]
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._starts, self.count = np.cumsum([0, *sizes]), metadata.num_rows
        self.close()

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        return [path for path in files if path.suffix.lower() in (".parquet", ".pq")]

    def close(self) -> None:
        self._rows: Iterator[dict[str, Any]] = iter(())
        self._ahead = range(0)  # the rows that `_rows` has yet to give

    def row(self, index: int) -> dict[str, Any]:
        """Read a row as Arrow scalars by column. A row group can only be read from its start."""
        ahead, self._ahead = self._ahead, range(0)  # after a failure, start afresh
        if index not in ahead:
            group = int(np.searchsorted(self._starts, index, side="right")) - 1
            ahead, self._rows = range(*self._starts[group : group + 2]), self._stream(group)
        for _ in range(ahead.start, index + 1):
            row = next(self._rows, None)
        if row is None:
            raise EOFError("rows are missing")
        self._ahead = range(index + 1, ahead.stop)
        if empty := [name for name in self.columns if not row[name].is_valid]:
            raise InputError(f"{empty[0]} is empty.\nFill it in, or remove the row.")
        return row

    def _stream(self, group: int) -> Iterator[dict[str, Any]]:
        with open_parquet(self.path) as file:
            for batch in file.iter_batches(16, [group], self._read, use_threads=False):
                for index in range(len(batch)):
                    yield {name: batch[name][index] for name in self._read}


def open_parquet(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(path, buffer_size=2**20, pre_buffer=False)
