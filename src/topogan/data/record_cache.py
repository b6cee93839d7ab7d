"""A bounded file of numbered records that are costly to compute."""

import os
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

_CHECKSUM = 4  # bytes in front of each record


class RecordCache:
    """One sparse file, with a fixed offset and a checksum for each record that fits in `limit`.

    Any number of processes may fill the file at once: a torn write is simply computed again.
    `sizes` are the records' lengths, and `limit` bounds the file's whole folder. Both are in bytes.
    """

    def __init__(self, sizes: np.ndarray, limit: float) -> None:
        self._starts, self._limit = np.append(0, np.cumsum(sizes + _CHECKSUM)), limit
        self._count = int((self._starts[1:] <= limit).sum())
        self._checked = np.zeros(self._count, np.uint32)  # checksums that were verified
        self._file = Path()

    def open(self, folders: Sequence[Path], name: str) -> None:
        """Use the first of the `folders` that is writable. If none is, nothing is cached."""
        size = int(self._starts[self._count])
        for folder in folders if size else ():
            self._file = folder / f"{name}.{size}.bin"  # it may grow to that size
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                self._file.open("ab").close()
                with suppress(OSError):  # only the file's owner may touch it
                    os.utime(self._file)
                self._evict(self._limit - size)
                self._warn_if_too_small()
                return
        self._count = 0

    def get(self, number: int, compute: Callable[[], bytes]) -> bytes | memoryview:
        """Read a record, or else compute it and store it."""
        if number >= self._count:
            return compute()
        start, end = self._starts[number : number + 2]
        with suppress(OSError), self._file.open("rb", buffering=0) as file:
            file.seek(start)
            record = memoryview(file.read(end - start))
            stated, content = int.from_bytes(record[:_CHECKSUM], "little"), record[_CHECKSUM:]
            trusted = stated and stated == self._checked[number] and len(record) == end - start
            if trusted or stated == _checksum(content):
                self._checked[number] = stated
                return content
        made = compute()
        # A full disk, or a file that has been evicted, only means that it is not cached.
        with suppress(OSError), self._file.open("r+b") as file:
            file.seek(start)
            file.write(_checksum(made).to_bytes(_CHECKSUM, "little") + made)
        return made

    def _evict(self, room: float) -> None:
        """Delete the folder's other files, except the most recently used that fit in `room`."""
        others = []
        for path in set(self._file.parent.glob("*.bin")) - {self._file}:
            with suppress(OSError):  # another process may be evicting too
                status, claim = path.stat(), path.stem.rpartition(".")[2]
                size = int(claim) if claim.isdecimal() else status.st_size
                others.append((status.st_mtime, size, path))
        for _, size, path in sorted(others, reverse=True):
            if size <= room:
                room -= size
            else:
                with suppress(OSError):
                    path.unlink()

    def _warn_if_too_small(self) -> None:
        if (whole := self._starts[-1]) > self._limit:
            print(
                f"The encoded samples take {whole / 1e9:.3g} GB, of which {self._limit / 1e9:.3g} "
                "are cached. To train faster, raise loader.cache_gb or loader.workers.",
                file=sys.stderr,
            )


def _checksum(content: bytes | memoryview) -> int:
    return zlib.crc32(content) | 1  # never zero, as unwritten space is
