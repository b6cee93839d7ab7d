"""Reading the arrays of a `.npz` file lazily: the shape first, and one entry at a time."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from topogan.errors import InputError
from topogan.files import failing_as

_DAMAGED = (
    "the file is truncated, damaged or not an archive of arrays.\n"
    "Copy it again, or save it with numpy.savez."
)


class ArchivedArray:
    """An array of numbers, of which only the header has been read."""

    @failing_as(_DAMAGED)
    def __init__(self, stream: IO[bytes]) -> None:
        npy = np.lib.format
        is_v1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_v1 else npy.read_array_header_2_0
        self.shape, self.by_columns, self.dtype = read_header(stream)
        self._stream, self._start = stream, stream.tell()

    def whole(self) -> np.ndarray:
        return self._values(0, self.shape)

    def entry(self, index: int) -> np.ndarray:
        """`array[index]`. A compressed file is quick only if the indices rise."""
        if self.by_columns:
            raise InputError("an array is in Fortran order.\nSave numpy.ascontiguousarray of it.")
        return self._values(index * math.prod(self.shape[1:]), self.shape[1:])

    @failing_as(_DAMAGED)
    def _values(self, first: int, shape: tuple[int, ...]) -> np.ndarray:
        if self.dtype.kind not in "biuf":
            raise InputError(f"an array holds {self.dtype}.\nSave plain numbers.")
        self._stream.seek(self._start + first * self.dtype.itemsize)
        content = self._stream.read(math.prod(shape) * self.dtype.itemsize)
        values = np.frombuffer(content, self.dtype)
        return values.reshape(shape, order="F" if self.by_columns else "C")


@contextmanager
def archived_arrays(path: Path, *, verify: bool = False) -> Iterator[dict[str, ArchivedArray]]:
    """Open a `.npz` file's arrays, by name. `verify` tests all checksums before any is read."""
    with ExitStack() as stack:
        with failing_as(_DAMAGED):
            archive = stack.enter_context(zipfile.ZipFile(path))
            if verify and archive.testzip():
                raise InputError(_DAMAGED)
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            streams = {name[:-4]: stack.enter_context(archive.open(name)) for name in names}
        yield {name: ArchivedArray(stream) for name, stream in streams.items()}
