"""A lock between processes that works on any file system and outlives no killed holder."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from topogan.errors import TopoganError

PATIENCE = 3.0  # seconds
LEASE = 20.0  # seconds without a sign of life, after which a holder is taken for dead
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


@contextmanager
def holding(path: Path, *, waiting: str | None = None) -> Iterator[None]:
    """Hold the lock file `path`. If it is taken, print `waiting` and wait, or without it raise."""
    lock: BaseFileLock = FileLock(path, fallback_to_soft=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _acquire(lock, PATIENCE, waiting)
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            # Lustre and NFS may lack flock. A plain marker file would outlive a killed holder.
            marker = path.with_suffix(".lease")
            lock = SoftFileLease(marker, lease_duration=LEASE, heartbeat_interval=LEASE / 10)
            _acquire(lock, LEASE + PATIENCE, waiting)
    except OSError as error:
        raise TopoganError(
            f"{path.parent}: cannot be written ({error.strerror}).\nChoose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: BaseFileLock, seconds: float, waiting: str | None) -> None:
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        if waiting is None:
            raise TopoganError(
                f"{Path(lock.lock_file).parent}: another process is working in it.\n"
                "Let it end, or choose another folder."
            ) from None
        print(waiting, file=sys.stderr)
        lock.acquire()
