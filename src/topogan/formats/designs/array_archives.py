"""The arrays in a `.npz` file: their sizes before their values, and one entry at a time."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from topogan.errors import InputError

_FAILURES = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class ArchivedArray:
    """An array of numbers, of which only the header has been read."""

    def __init__(self, stream: IO[bytes]) -> None:
        layout = np.lib.format
        try:
            first = layout.read_magic(stream) == (1, 0)
            read_header = layout.read_array_header_1_0 if first else layout.read_array_header_2_0
            self.shape, self.by_columns, self.dtype = read_header(stream)
        except Exception:  # a damaged header fails in many ways
            raise _damaged() from None
        self._stream, self._start = stream, stream.tell()

    def whole(self) -> np.ndarray:
        return self._values(0, self.shape)

    def entry(self, index: int) -> np.ndarray:
        """`array[index]`. A compressed file is quick only if the indices rise."""
        if self.by_columns:
            raise InputError("an array is in Fortran order.\nSave numpy.ascontiguousarray of it.")
        return self._values(index * math.prod(self.shape[1:]), self.shape[1:])

    def _values(self, first: int, shape: tuple[int, ...]) -> np.ndarray:
        if self.dtype.kind not in "biuf":
            raise InputError(f"an array holds {self.dtype}.\nSave plain numbers.")
        try:
            self._stream.seek(self._start + first * self.dtype.itemsize)
            content = self._stream.read(math.prod(shape) * self.dtype.itemsize)
            values = np.frombuffer(content, self.dtype)
            return values.reshape(shape[::-1]).T if self.by_columns else values.reshape(shape)
        except _FAILURES:
            raise _damaged() from None


@contextmanager
def archived_arrays(path: Path, *, verify: bool = False) -> Iterator[dict[str, ArchivedArray]]:
    """By name. An array's checksum is compared at its end, or with `verify` all are at once."""
    with ExitStack() as opened:
        try:
            archive = opened.enter_context(zipfile.ZipFile(path))
            if verify and archive.testzip():
                raise OSError("a checksum is wrong")
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            streams = {name[:-4]: opened.enter_context(archive.open(name)) for name in names}
        except _FAILURES:
            raise _damaged() from None
        yield {name: ArchivedArray(stream) for name, stream in streams.items()}


def _damaged() -> InputError:
    return InputError(
        "the file is truncated, damaged or not an archive of arrays.\n"
        "Copy it again, or save it with numpy.savez."
    )
