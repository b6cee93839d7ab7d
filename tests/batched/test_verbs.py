"""`batched=true` takes a GPU's path on the CPU, and must give what the usual one gives."""

from itertools import islice
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from lightning import Trainer

import topogan as tg
from topogan.batched import cholesky, engine_for
from topogan.batched.engine import BatchedEngine
from topogan.data.generation import generate, generate_shard
from topogan.data.recipe import Recipe
from topogan.formats.run_folder import RunFolder
from topogan.inference.predictor import Predictor
from topogan.mechanics.optimize.references import reference_designs
from topogan.mechanics.optimize.simp import REFERENCE

pytestmark = pytest.mark.slow
SMALL = ("data.width=12", "data.height=8", "data.train=3", "data.validation=1", "data.test=1")


@pytest.fixture
def solves(monkeypatch):
    monkeypatch.setattr(cholesky, "factorise", counted := Mock(wraps=cholesky.factorise))
    return counted


def test_a_data_set_is_the_same_and_says_what_made_it(cli):
    for flag in ("false", "true"):
        assert cli("generate", *SMALL, f"batched={flag}", f"out={flag}.h5")[0] == 0
    plain, together = tg.load_dataset("false.h5"), tg.load_dataset("true.h5")
    assert (plain.made_by, together.made_by) == ("one by one on cpu", "batched on cpu")
    assert plain.settings == together.settings
    for one, other in zip(plain, together, strict=True):
        assert (one.problem, one.split, one.family) == (other.problem, other.split, other.family)
        np.testing.assert_allclose(one.density, other.density, atol=0.02)


def test_shards_of_both_paths_join(tmp_path):
    recipe = Recipe(width=6, height=4, train=40, validation=0, test=0, simp={"steps": 2})
    generate_shard(recipe, tmp_path / "a.h5", 0, 2, engine=engine_for(batched=True))
    assert generate(recipe, tmp_path / "a.h5").made_by == "batched on cpu, one by one on cpu"


def test_broken_references_are_mended_in_batches_too(deck, cantilever):
    problems = [cantilever(volume_fraction=0.6), deck]
    designs = reference_designs(problems, engine_for(batched=True), **REFERENCE)
    assert [np.isin(design.density, (0, 1)).all() for design in designs] == [False, True]


@pytest.mark.parametrize("verb", [("optimize", "steps=5"), ("predict", "polish=2", "best_of=2")])
def test_one_design_is_the_same(cli, verb, solves):
    Path("p.yaml").write_text(
        "{width: 24, height: 14, volume_fraction: 0.4, supports: {edge: left, fix: xy},"
        " loads: {x: 24, y: 3, force: [0, -1]}}"
    )
    for flag in ("false", "true"):
        assert cli(*verb, "problem=p.yaml", f"batched={flag}", f"out={flag}")[0] == 0
        assert solves.called == (flag == "true")
    np.testing.assert_allclose(np.load("true/design.npy"), np.load("false/design.npy"), atol=1e-8)


def test_the_model_and_simp_are_timed_in_the_same_batches(tiny_data, tmp_path, solves):
    recipe = Recipe(width=10, height=8)
    other = recipe.draw("test", 0)[0]
    samples = [(s.problem, s.density) for s in tiny_data[:3]]
    samples.insert(1, (other, recipe.solve(other).density))
    tg.save_dataset(tmp_path / "two_grids.h5", *zip(*samples, strict=True), ["test"] * 4)
    dataset = tg.load_dataset(tmp_path / "two_grids.h5")
    plain, together = (tg.evaluate(tg.load_predictor(batched=b), dataset) for b in (False, True))
    assert "batched on cpu" in together.table()
    assert sum(len(call.args[1]) == 3 for call in solves.call_args_list) > 100
    assert len({row["seconds"] for row in together.rows}) == 2
    for one, other in zip(plain.rows, together.rows, strict=True):
        for key in ("sample", "error", "error: SIMP, 10 steps", "error: coarse SIMP, 15 + 3 steps"):
            assert one[key] == pytest.approx(other[key], abs=1e-6)


def test_a_predictors_subclass_is_judged_as_it_is(tiny_data):
    calls = []

    class Own(Predictor):
        def __call__(self, problem):
            calls.append("call")
            return super().__call__(problem)

        def inputs(self, viewed):
            calls.append("inputs")
            return super().inputs(viewed)

    shipped = tg.load_predictor(device="cpu:0", batched=True)
    own = Own(shipped.generator, shipped.details, engine=shipped.engine)
    tg.evaluate(own, tiny_data[:2], baselines=False)
    assert calls == ["call", "inputs"] * 4  # once untimed


@pytest.mark.parametrize("loss", ["mse", "compliance"])
def test_a_loader_stacks_what_is_needed_and_never_asks_cuda(tiny_data, monkeypatch, loss):
    monkeypatch.setattr(torch.Tensor, "is_pinned", None)  # in a forked worker that would crash
    data = tg.DesignData(tiny_data, batch_size=2, workers=1, batched=True, fresh_from=1)
    data.trainer = Trainer(barebones=True, accelerator="cpu")
    data.trainer.strategy.connect(tg.DesignGAN(critic=None, loss=[loss], generator={"width": 4}))
    stored, fresh = (step.generator[0] for step in islice(data.train_dataloader(), 2))
    assert (stored.stacked is None) == (loss == "mse")
    assert fresh.stacked.source is fresh.problems
    monkeypatch.undo()
    assert (fresh.inputs.shape[1], fresh.to("cpu").inputs.shape[1]) == (0, stored.inputs.shape[1])


def test_a_batch_too_large_for_the_memory_is_cut_up(cantilever, monkeypatch, solves):
    monkeypatch.setattr("topogan.batched.engine.BYTES_AN_ELEMENT", 2**20)
    problems = [cantilever(volume_fraction=share) for share in (0.3, 0.4, 0.5)]
    problems.insert(1, cantilever(6, 9))
    steps = BatchedEngine().iterate(
        problems, [None] * 4, filter="density", radius=2, move=0.2, tolerance=0
    )
    assert [density.mean() for density in next(steps)] == pytest.approx([0.3, 0.4, 0.4, 0.5])
    assert [len(call.args[1]) for call in solves.call_args_list] == [2, 1, 1]


@pytest.mark.parametrize("encoding", ["rich", "only_in_numpy"])
def test_a_run_is_the_same(train_tiny, encoding, solves):
    @tg.register("encoding", "only_in_numpy")
    def only_in_numpy(problem):
        return {"energy": np.log(tg.solve(problem, ~problem.empty).fields["energy"] + 1e-6)}, {}

    options = ("loss=[mse,compliance,simp_step]", "critic=none", "loader.fresh_from=2")
    options += (f"encoding.name={encoding}", "trainer.precision=32-true")
    plain = train_tiny(*options)
    assert not solves.called
    together = train_tiny(*options, "batched=true")
    # Of four problems: one for each step, two for each validation, and the fresh ones' encodings.
    fours = sum(len(call.args[1]) == 4 for call in solves.call_args_list)
    assert fours == 4 + 2 * 2 + (2 if encoding == "rich" else 0)
    for one, other in zip(
        *(RunFolder(r.folder).metrics().values() for r in (plain, together)), strict=True
    ):
        assert one["generator/loss"] == pytest.approx(other["generator/loss"], rel=1e-3)


@pytest.mark.parametrize(
    "verb",
    [
        ("optimize", "problem=mbb"),
        ("predict", "problem=mbb"),
        ("generate",),
        ("evaluate",),
        ("train", "logger=csv"),
    ],
)
@pytest.mark.parametrize("key", ["device=gpu", "device=cuda:99", "batched=maybe"])
def test_a_device_that_is_not_there_is_named_before_any_work(cli, verb, key):
    status, _, error = cli(*verb, key)
    assert status != 0
    assert error.startswith(f"Error: {key.split('=')[0]} is ")
    assert not list(Path().rglob("*.h5"))
