import os

# Before torch loads: test processes run side by side, and none may reach W&B's servers.
os.environ.update(OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")

import gc
import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import topogan as tg
from topogan.mechanics import compiled

compiled._compilations.announced = True  # or what a test prints would depend on Numba's cache

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

FORKED = """
import os, runpy, sys
for descriptor, path in enumerate(files, 1):
    os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
os.environ.clear()
os.environ.update(environment)
os.chdir(folder)
sys.path.insert(0, str(folder))
sys.argv[1:] = arguments
runpy.run_module("topogan", run_name="__main__", alter_sys=True)
"""


def pytest_collection_finish():
    gc.freeze()  # or each full collection searches the million objects that imports have made


@pytest.fixture(scope="session")
def reference_data():
    """Other programs' results, which are kept outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TOPOGAN_REFERENCE_DATA", default))
    if not folder.is_dir():
        pytest.skip("the reference data are absent; TOPOGAN_REFERENCE_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def cantilever():
    """Makes a problem clamped on the left and loaded at the bottom right corner."""

    def make(height=8, width=14, volume_fraction=0.4, force=(0, -1), **options):
        fixed = np.zeros((2, height + 1, width + 1), dtype=bool)
        fixed[:, :, 0] = True
        loads = np.zeros(fixed.shape)
        loads[:, -1, -1] = force
        return tg.Problem(fixed, loads, volume_fraction, **options)

    return make


@pytest.fixture(scope="session")
def block():
    """Makes a 3D problem clamped on the left, with a slanted load near the other end."""

    def make(depth=4, height=6, width=9, volume_fraction=0.3, force=(0.3, -1, 0.2), **options):
        fixed = np.zeros((len(force), depth + 1, height + 1, width + 1), dtype=bool)
        fixed[..., 0] = True
        loads = np.zeros(fixed.shape)
        loads[:, 1, -1, -1] = force
        return tg.Problem(fixed, loads, volume_fraction, **options)

    return make


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder: (status, stdout, stderr)."""
    from topogan.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["topogan", *map(str, arguments)])
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code or 0
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a new Python process in an empty folder and returns what it printed.

    A plain `-m topogan` is forked from a process that has imported the libraries but nothing of
    topogan's, which saves seconds. Anything else gets a fresh interpreter.
    """

    def run(*arguments, **environment):
        arguments, env = [*map(str, arguments)], {**os.environ, **environment}
        if arguments[:2] == ["-m", "topogan"] and not environment and sys.platform == "linux":
            done = forked_topogan(arguments[2:], tmp_path)
        else:
            command = [sys.executable, *arguments]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def forked_topogan(arguments, folder):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["lightning", "matplotlib.figure", "numba", "scipy.ndimage"])
    with tempfile.TemporaryDirectory() as streams:
        out, err = Path(streams, "out"), Path(streams, "err")
        names = {"arguments": arguments, "folder": folder, "environment": dict(os.environ)}
        process = context.Process(target=exec, args=(FORKED, {**names, "files": (out, err)}))
        process.start()
        process.join()
        texts = (path.read_text("utf-8") for path in (out, err))
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A generated data set: 16 training, 4 validation and 4 test problems of 18 × 12."""
    from topogan.data.generation import generate
    from topogan.data.recipe import Recipe

    recipe = Recipe(width=18, height=12, train=16, validation=4, test=4)
    return generate(recipe, tmp_path_factory.mktemp("data") / "tiny.h5", progress=False)


@pytest.fixture
def train_tiny(tiny_data, tmp_path_factory):
    """`tg.train` for four steps on the tiny data, with no pictures, report or W&B."""

    def run(*overrides):
        folder = tmp_path_factory.mktemp("run")
        quiet = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false")
        return tg.train(
            *quiet, f"data.path={tiny_data.path}", f"hydra.run.dir={folder}", *overrides
        )

    return run


@pytest.fixture
def typed(tmp_path):
    """Reads a problem from the text of its file, which lies in `tmp_path`."""

    def read(text):
        (tmp_path / "part.yaml").write_text(text)
        return tg.load_problem(tmp_path / "part.yaml")

    return read


@pytest.fixture(scope="session")
def lug():
    """A small real part without any symmetry: 60 × 30 × 4, with two holes and a cut corner."""
    from topogan.formats.problems.problem_file import problem_from_dict

    holes = [
        {"x": 12, "y": 11, "diameter": 8.5, "boss": 17, "fix": "xy"},
        {"x": 50, "y": 19, "diameter": 6, "boss": 14, "force": [100, -300]},
    ]
    sizes = {"width": 60, "height": 30, "thickness": 4, "element_size": 1.25}
    corner = {"polygon": [[40, 0], [60, 0], [60, 7]]}
    physics = {"young": 70000, "density": 2.7e-6, "yield_stress": 240}
    rest = {"volume_fraction": 0.45, "physics": physics, "holes": holes, "empty": corner}
    return problem_from_dict(sizes | rest)


@pytest.fixture(scope="session")
def deck():
    """A loaded deck above two pins, at so low a budget that plain SIMP leaves the deck grey."""
    from topogan.formats.problems.problem_file import problem_from_dict

    supports = [{"x": 0, "y": 0, "fix": "xy"}, {"x": 56, "y": 0, "fix": "y"}]
    sizes = {"width": 56, "height": 24, "volume_fraction": 0.25}
    loads = {"edge": "top", "force": [0, -1]}
    return problem_from_dict({**sizes, "supports": supports, "loads": loads})
