"""Listing a source's files in a fixed order, and telling its HDF5 files apart."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import h5py

from topogan.data.store import is_data_set
from topogan.errors import InputError

_SKIPPED = (".parts", ".cache", "__MACOSX")


def files_under(folder: Path) -> Iterator[Path]:
    """Yield every file, except hidden ones and those in topogan's working folders."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.\nMake the folder readable.")

    seen = set()  # links may lead to a folder twice
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        inner = (name for name in folders if name[0] != "." and not name.endswith(_SKIPPED))
        folders[:] = [] if real in seen else sorted(inner, key=natural_order)
        if real not in seen:
            yield from (Path(parent, n) for n in sorted(names, key=natural_order) if n[0] != ".")
        seen.add(real)


def natural_order(name: object) -> list[str]:
    """A sorting key that puts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(name))]


def hdf5_kind(path: Path) -> str | None:
    """Return "quickto", "topogan" or "damaged", or None for any other file."""
    if path.suffix.lower() not in ("", ".h5", ".hdf5", ".hdf"):
        return None
    with suppress(OSError, RuntimeError, KeyError), h5py.File(path, "r", locking=False) as file:
        if is_data_set(file):
            return "topogan"
        return "quickto" if "topologies" in file else None
    # A download may have stopped before even the signature, so the name counts too.
    if path.suffix or re.fullmatch(r"\d+ \d+ \d+|test", path.name):
        return "damaged"
    with suppress(OSError), path.open("rb") as file:
        return "damaged" if file.read(4) == b"\x89HDF" else None
    return None
