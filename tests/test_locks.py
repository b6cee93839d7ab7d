"""On file systems without flock, as Lustre and NFS may be mounted."""

import errno
import os

import pytest

from topogan import locks
from topogan.data.generation import generate
from topogan.data.recipe import Recipe
from topogan.errors import TopoganError

fcntl = pytest.importorskip("fcntl")
KILLED_ON_ANOTHER_NODE = """
import errno, fcntl, os, pathlib, socket, sys
def flock(*_): raise OSError(errno.ENOSYS, "no flock")
fcntl.flock, socket.gethostname = flock, lambda: "another-node"
from topogan import locks
locks.LEASE = 0.5
with locks.holding(pathlib.Path(sys.argv[1])):
    os._exit(0)
"""


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE", 0.5)


def test_work_starts_and_outlives_a_holder_that_was_killed(no_flock, python, train_tiny, tmp_path):
    for lock in ("run/.lock", ".set.h5.lock"):
        python("-c", KILLED_ON_ANOTHER_NODE, lock)
    assert train_tiny(f"hydra.run.dir={tmp_path / 'run'}", "trainer.max_steps=1").metrics
    recipe = Recipe(width=12, height=8, train=1, validation=0, test=0)
    assert len(generate(recipe, tmp_path / "set.h5", progress=False)) == 1


def test_a_holder_that_lives_keeps_others_out(no_flock, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE", 0.2)
    monkeypatch.setattr(locks, "LEASE", 1.5)
    second, refusal = locks.holding(tmp_path / ".lock"), "another process"
    with locks.holding(tmp_path / ".lock"), pytest.raises(TopoganError, match=refusal), second:
        pass
