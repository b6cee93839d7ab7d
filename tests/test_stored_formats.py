"""Files of format version 1 must load, and answer alike, for ever. Never remake them."""

import json
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import topogan as tg
from topogan.compat.old_names import MOVED
from topogan.data.generation import is_outdated
from topogan.data.recipe import Recipe
from topogan.formats.run_folder import RunFolder
from topogan.mechanics.fem.grid import lattice

V1 = Path(__file__).parent / "fixtures" / "v1"


def test_a_problem_file():
    problem = tg.load_problem(V1 / "problem.yaml")
    assert (len(problem.loads), problem.solid.sum(), problem.empty.sum()) == (2, 8, 12)
    density = np.linspace(0.1, 1, 96).reshape(8, 12)
    assert tg.solve(problem, density).compliance == pytest.approx(734.27742033, rel=1e-8)


def test_a_data_set():
    dataset = tg.load_dataset(V1 / "dataset.h5")
    assert dataset.counts == {"train": 4, "validation": 2, "test": 2}
    assert dataset.settings["suite"] == "broad"
    solved = [tg.solve(sample.problem, sample.density).compliance for sample in dataset]
    expected = [6.351447, 8.070022, 2.225866, 9.45447, 8.981989, 0.918128, 6.40808, 5.010459]
    np.testing.assert_allclose(solved, expected, atol=1e-6)


def test_a_data_set_of_solids():
    dataset = tg.load_dataset(V1.with_name("v3") / "dataset.h5")
    assert (dataset.dimensions, dataset.shapes.tolist()) == (3, [[2, 3, 4], [3, 2, 5]])
    beam, sink = dataset
    assert np.argwhere(beam.problem.loads).tolist() == [[0, 1, 0, 3, 4], [1, 2, 2, 0, 4]]
    assert beam.problem.fixed[..., 0].all()
    assert (beam.problem.solid[0, 2, 3], beam.problem.empty[1, 1, 1]) == (True, True)
    np.testing.assert_array_equal(beam.density, np.arange(24).reshape(2, 3, 4) / 32)
    assert (sink.problem.physics.kind, sink.density, sink.split) == ("conduction", None, "test")


def test_a_data_set_of_real_parts():
    part, plain = (sample.problem for sample in tg.load_dataset(V1.with_name("v4") / "dataset.h5"))
    assert (part.scale, part.origin, part.mirror) == ((2, 3), (-4, 10), ("y",))
    assert part.physics == tg.Elasticity(young=70000, density=2.7e-6, yield_stress=240)
    (domain,), (box, boss), (hole,) = part.drawing.domain, part.drawing.solid, part.drawing.empty
    assert (hole.points.tolist(), hole.radius, boss.radius) == ([[3, 4]], 1.25, 2.5)
    assert (domain.figure("xy").area, box.bounds("x")) == (72, (11, 12))
    assert (plain.has_units, plain.mirror, plain.drawing) == (False, (), None)

    (solid,) = (sample.problem for sample in tg.load_dataset(V1.with_name("v4") / "solids.h5"))
    (mesh,) = solid.drawing.domain
    assert (solid.shape, mesh.triangles.shape, mesh.bounds("z")) == ((2, 3, 4), (12, 3), (0, 2))
    assert mesh.covers(lattice(solid.shape, nodes=True)).all()


def test_a_data_set_that_names_its_unit_and_stores_a_mesh_once():
    samples = tg.load_dataset(V1.with_name("v5") / "dataset.h5")
    hollow, pulled, plain = (sample.problem for sample in samples)
    assert [problem.units for problem in (hollow, pulled, plain)] == ["in", "in", None]
    assert (hollow.shape, hollow.origin, plain.drawing) == ((3, 4, 5), (1000, 0, -2), None)
    (mesh,), (again,) = hollow.drawing.domain, pulled.drawing.domain
    assert (mesh.triangles.shape, mesh.hollow, mesh.points is again.points) == ((24, 3), True, True)
    outside = ~mesh.covers(lattice(hollow.shape, nodes=False))
    assert np.argwhere(outside).tolist() == [[1, 1, 1], [2, 1, 1]]
    assert np.argwhere(hollow.empty).tolist() == [[1, 2, 1], [1, 2, 2]]


def test_a_data_set_with_objectives_and_a_design_folder():
    sample = tg.load_dataset(V1.with_name("v6") / "design.h5")[0]
    problem, summary = sample.problem, json.loads((V1.with_name("v6") / "summary.json").read_text())
    assert (problem.objective, problem.build_direction) == ("mechanism", "-x")
    assert (problem.gravity, problem.pins[0].centre) == ((0, -0.01), (2.5, 2))
    assert np.argwhere(problem.springs).tolist() == [[1, 0, 8]]
    assert (problem.parameters["price"], problem.parameters["cost"][1, 2]) == (3, 10)
    assert summary["version"] == 2
    assert tg.Design(problem, sample.density).objective == pytest.approx(
        summary["objective"]["value"]
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("run/model", [0.451516, 0.459017, 0.447985]),
        ("convnext", [0.441165, 0.495922, 0.534136]),
        ("u_se_resnet", [0.518345, 0.516035, 0.510394]),
    ],
)
def test_a_model_file(model, expected):
    design = tg.load_predictor(V1 / f"{model}.safetensors")(tg.load_problem(V1 / "problem.yaml"))
    np.testing.assert_allclose(design.raw[[0, 3, 7], [1, 8, 6]], expected, atol=1e-5)


def test_a_run_resumes_from_its_checkpoint(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))
    run = tg.train("resume=run", "trainer.max_steps=6")
    assert "after step 4" in capsys.readouterr().out
    rows = (run.folder / "metrics.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == list("123456")


def test_a_run_with_the_default_callbacks_goes_on_as_its_release_did(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))
    assert tg.train("resume=default_run").metrics["step"] == 2  # finished, and left alone
    run = tg.train("resume=default_run", "trainer.max_steps=7", "logger=csv")
    rows = RunFolder(run.folder).metrics()
    found = [[rows[step][f"{n}/loss"] for step in (5, 6, 7)] for n in ("critic", "generator")]
    expected = [[5.114700, 4.256865, 3.915317], [0.1858608, 0.1843684, 0.1827406]]
    np.testing.assert_allclose(found, expected, rtol=2e-3)
    assert (run.folder / "previews" / "0000007.png").exists()


def test_repeating_a_stored_runs_command_resumes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))
    overrides = RunFolder(Path("run")).record["overrides"]
    tg.train(*overrides, "hydra.run.dir=run", "trainer.max_steps=5")
    assert max(RunFolder(Path("run")).metrics()) == 5


def test_the_suite_still_draws_the_stored_data_set():
    dataset = tg.load_dataset(V1 / "dataset.h5")
    assert not is_outdated(Recipe(**dataset.settings), dataset.path)


@pytest.mark.parametrize("old", [*MOVED, "data.importers.quickto"])
def test_a_released_module_path_gives_the_module_itself(old):
    module = import_module(f"topogan.{old}")
    assert module.__name__ != f"topogan.{old}"
    assert module is sys.modules[module.__name__]


@pytest.mark.slow
def test_what_the_released_manual_named_is_where_it_was(python):
    script = """
from hydra.utils import get_class
from topogan.cli.train import TASKS
from topogan.data.problem_file import VOCABULARY
from topogan.data.suites import SUITES, Suite
from topogan.mechanics.physics import KINDS
from topogan.training.fitting import fit
from topogan.training.steps import step_loader
import topogan.training.gan, topogan.cli.train_regressor, topogan.losses.tensor_solver
import topogan as tg
assert topogan.training.gan.DesignGAN is get_class("topogan.training.gan.DesignGAN") is tg.DesignGAN
print(*TASKS, *KINDS, type(SUITES["heat"]) is Suite)
"""
    assert python("-c", script) == "design imputation regression elasticity conduction True\n"
