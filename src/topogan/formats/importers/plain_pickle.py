"""Reading a pickled `.npy` file as plain lists, dicts and numbers, without running any of it.

NumPy's own constructors trust the state that a pickle hands them, so the allowed names lead to
stand-ins, which take only the numbers.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from topogan.errors import InputError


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

    def __setstate__(self, state: tuple) -> None:
        shape, kind, fortran, content = state[-4:]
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


def read_pickled_array(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            version = np.lib.format.read_magic(file)
            file.seek(int.from_bytes(file.read(2 if version == (1, 0) else 4), "little"), 1)
            content = _Unpickler(file, encoding="latin1").load()
    except InputError:
        raise
    except Exception:  # a damaged pickle can raise anything
        content = None
    if not isinstance(content, list):
        raise InputError("the file is truncated, or is no pickled array.\nDownload it again.")
    return content
