"""Detecting damage in a data set of version 1, which has no checksums."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

_HEAP = b"GCOL\x01"
_FRONT = 2**14  # the attributes are written first, so their heaps begin within these bytes
_REFERENCE = np.dtype([("length", "<u4"), ("heap", "<u8"), ("object", "<u4")])


def require_sound_heaps(path: Path, texts: Iterable[h5py.Dataset] = ()) -> None:
    """Walk the heaps that hold the file's texts. HDF5 itself would hang on a zeroed one."""
    with path.open("rb") as file:
        starts = {found.start() for found in re.finditer(_HEAP, file.read(_FRONT))}
        for column in texts:
            for first in range(0, len(column), column.chunks[0]):
                chunk = np.frombuffer(column.id.read_direct_chunk((first,))[1], _REFERENCE)
                starts.update(chunk["heap"][: len(column) - first].tolist())
        for start in starts:
            _walk_heap(file, start)


def require_every_chunk(arrays: Iterable[h5py.Dataset]) -> None:
    """Check that no chunk is missing from its index. HDF5 would read such a chunk as zeros."""
    for array in arrays:
        starts: list[h5py.h5d.StoreInfo] = []
        array.id.chunk_iter(starts.append)
        if [info.chunk_offset[0] for info in starts] != list(range(0, len(array), array.chunks[0])):
            raise OSError("chunks are missing")


def _walk_heap(file: BinaryIO, start: int) -> None:
    file.seek(start)
    header = file.read(16)
    if not header.startswith(_HEAP):
        raise OSError("a heap is missing")
    offset, end = start + 16, start + int.from_bytes(header[8:], "little")
    while offset + 16 <= end:
        file.seek(offset)
        header = file.read(16)
        size = int.from_bytes(header[8:], "little")
        is_free_space = not any(header[:2])  # whose size includes its header
        step = size if is_free_space else 16 + -(-size // 8) * 8
        if not 0 < step <= end - offset:
            raise OSError("a heap is damaged")
        offset += step
