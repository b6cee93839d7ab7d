"""Reading a pickled `.npy` file as plain lists, dicts and numbers, without running any of it.

NumPy's own constructors trust the state that a pickle hands them, so the allowed names lead to
stand-ins, which take only the numbers. A file may be larger than memory, so the numbers of its
larger arrays can be left on disk until they are asked for.
"""

import pickle
import pickletools
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from topogan.errors import InputError
from topogan.files import failing_as

_DAMAGED = "the file is truncated, or is no pickled array.\nDownload it again."
_LEFT_ON_DISK = 256  # the bytes from which an array's values stay on disk


@dataclass(frozen=True)
class _Span:
    start: int
    length: int


class _Dtype:
    def __init__(self, code: str, *_flags: Any) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufSUO":
            raise InputError(f"it holds an array of {self.dtype}.\nSave numbers and text only.")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(list):
    def __init__(self, *_placeholders: Any) -> None:
        super().__init__()
        self.on_disk: tuple[_Span, np.dtype, tuple[int, ...], bool] | None = None

    def __setstate__(self, state: tuple) -> None:
        shape, kind, fortran, content = state[-4:]
        if isinstance(content, _Span) and not kind.dtype.hasobject:
            self.on_disk = content, kind.dtype, shape, fortran
            return
        if kind.dtype.hasobject:
            values = np.fromiter(content, object)
        else:
            values = np.frombuffer(_bytes(content), kind.dtype)
        if values.size:
            self.extend(values.reshape(shape or 1, order="F" if fortran else "C").tolist())


def _bytes(content: str | bytes, _encoding: str = "latin1") -> bytes:
    return content.encode("latin1") if isinstance(content, str) else content


def _scalar(kind: _Dtype, content: str | bytes = b"") -> Any:
    return np.frombuffer(_bytes(content), kind.dtype).item() if content else ""


_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Dtype,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("_codecs", "encode"): _bytes,  # how Python 3 writes bytes for Python 2
    ("builtins", "bytes"): lambda: b"",
    **{("builtins", kind.__name__): kind for kind in (list, tuple, dict, set, frozenset)},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if (known, name) not in _ALLOWED:
            raise InputError(
                f"its pickle asks for {f'{module}.{name}'!r:.80}, which could run code.\n"
                "Only NumPy arrays and built-in containers are read: get the original file."
            )
        return _ALLOWED[known, name]

    def persistent_load(self, pid: str) -> _Span:
        return _Span(*map(int, pid.split()))


@dataclass(frozen=True)
class _Entries(Sequence[np.ndarray]):
    path: Path
    entries: list[Any]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        entry = self.entries[index]
        if not getattr(entry, "on_disk", None):
            return np.array(entry, float)
        span, dtype, shape, fortran = entry.on_disk
        with self.path.open("rb") as file:
            file.seek(span.start)
            values = np.frombuffer(file.read(span.length), dtype)
        return values.reshape(shape, order="F" if fortran else "C")


def read_pickled_array(path: Path, *, lazy: bool = False) -> list[Any]:
    """Read a pickled object array as a list. If `lazy`, large arrays' values stay on disk."""
    with failing_as(_DAMAGED), path.open("rb") as file:
        _header(file)
        content = _Unpickler(_skeleton(file) if lazy else file, encoding="latin1").load()
    if not isinstance(content, list):
        raise InputError(_DAMAGED)
    return content


def open_entries(path: Path) -> Sequence[np.ndarray]:
    """Open a `.npy` file, plain or a pickle of ragged arrays, as a sequence of arrays."""
    with path.open("rb") as file:
        pickled = b"'|O'" in _header(file)
    if pickled:
        return _Entries(path, read_pickled_array(path, lazy=True))
    return np.lib.format.open_memmap(path, "r")  # type: ignore[return-value]


def _header(file: BinaryIO) -> bytes:
    version = np.lib.format.read_magic(file)
    return file.read(int.from_bytes(file.read(2 if version == (1, 0) else 4), "little"))


def _skeleton(file: BinaryIO) -> BytesIO:
    """Copy a pickle, with each long run of bytes replaced by its offset and length."""
    skeleton = BytesIO()
    for operation, argument, start in pickletools.genops(file):
        end = file.tell()
        if isinstance(argument, bytes) and len(argument) >= _LEFT_ON_DISK:
            skeleton.write(pickle.PERSID + f"{end - len(argument)} {len(argument)}\n".encode())
        elif operation.name != "FRAME":  # whose length would no longer hold
            file.seek(start or 0)
            skeleton.write(file.read(end - (start or 0)))
    skeleton.seek(0)
    return skeleton
