"""Telling HDF5 files apart, with or without an extension."""

import re
from pathlib import Path

import h5py

from topogan.data.store import is_data_set


def hdf5_kind(path: Path) -> str | None:
    """One of "quickto", "topogan" and "damaged", or None for any other file."""
    if path.suffix.lower() not in ("", ".h5", ".hdf5", ".hdf"):
        return None
    try:
        with h5py.File(path, "r", locking=False) as file:
            if is_data_set(file):
                return "topogan"
            return "quickto" if "topologies" in file else None
    except (OSError, RuntimeError, KeyError):
        # A download may have stopped before even the signature, so the name counts too.
        expected = path.suffix or re.fullmatch(r"\d+ \d+ \d+|test", path.name)
        return "damaged" if expected or _has_signature(path) else None


def _has_signature(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"\x89HDF"
    except OSError:
        return False
