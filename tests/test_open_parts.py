"""Losses with weights, objectives, suites, physics and models that users register."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import topogan as tg
from topogan import registry
from topogan.data.generation import generate, generate_shard
from topogan.data.recipe import Recipe
from topogan.errors import InputError
from topogan.inference.checkpoint_file import read_checkpoint
from topogan.models.base import DesignModel

pytestmark = pytest.mark.slow
KINDS = ("loss", "adversarial", "suite", "physics", "model")
FEW = ("data.suite=mine", "data.width=12", "data.height=8", "data.train=4", "data.validation=2")
QUIET = ("debug=fast", "tiny=false", "logger=csv", "callbacks=none", "evaluate=false")


@pytest.fixture(autouse=True)
def forgetting_parts():
    known = {kind: registry.names(kind) for kind in KINDS}
    yield
    for kind, names in known.items():
        for name in set(registry.table(kind)) - set(names):
            del registry.table(kind)[name]


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "cluster")
    return import_module("probes")


class Learned(nn.Module):
    def __init__(self, start=0.0):
        super().__init__()
        self.level = nn.Parameter(torch.tensor(start))
        self.frozen = nn.Conv2d(1, 1, 1).requires_grad_(False)

    def forward(self, step):
        return (self.level - 1) ** 2 + 0 * self.frozen(step.prediction).mean()


@pytest.mark.parametrize("instance", [False, True])
def test_a_losss_weights_train_and_resume(train_tiny, probes, tmp_path, instance):
    tg.register("loss", "learned")(Learned(0.5) if instance else Learned)
    same = ["+loss.learned.weight=1", "optimizer=adam", "optimizer.generator={name:sgd,lr:0.25}"]
    same += [] if instance else ["+loss.learned.start=0.5"]
    whole = probes.weights(train_tiny(*same).folder)
    assert whole["generator_terms.learned_term.level"] == 1 - 0.5 / 2**4  # each step halves the gap
    with pytest.raises(SystemExit):
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=3))
    tg.train(f"resume={tmp_path}")
    probes.assert_identical(probes.weights(tmp_path), whole)
    model = tg.DesignGAN.load_from_checkpoint(tmp_path / "checkpoints" / "last.ckpt")
    probes.assert_identical(model.state_dict(), whole)


def test_a_loss_with_weights_suits_a_half_precision(train_tiny, probes):
    tg.register("loss", "learned")(Learned)
    run = train_tiny("+loss.learned.weight=1", "trainer.precision=bf16-true")
    assert probes.weights(run.folder)["generator_terms.learned_term.level"] > 0


def test_a_checkpoint_from_before_a_losss_weights_trained_resumes(train_tiny, probes):
    tg.register("loss", "learned")(lambda step: 0 * step.prediction.mean())
    last = train_tiny("+loss.learned.weight=1").folder / "checkpoints" / "last.ckpt"
    saved = read_checkpoint(last)
    del saved["hyper_parameters"], saved["description"]
    torch.save(saved, last)
    tg.register("loss", "learned")(Learned())
    tg.train(f"resume={last.parents[1]}", "trainer.max_steps=8")
    assert probes.weights(last)["generator_terms.learned_term.level"] > 0


def test_an_objective_sees_both_scores_and_brings_its_penalty(train_tiny, probes):
    @tg.register("adversarial", "mine")
    class Mine:
        def critic_loss(self, real, fake):
            return (fake - real).mean()

        def generator_loss(self, real, scores):
            seen.append((real.requires_grad, scores.requires_grad))
            return (real - scores).mean()

        def critic_penalty(self, score, real, fake):
            return 7 + 0 * score(real - fake).mean()

    seen = []
    [row, *_] = probes.metrics_rows(train_tiny("adversarial.name=mine").folder)
    assert seen == 4 * [(False, True)]
    terms = row["critic/adversarial"] + 10 * row["critic/gradient_penalty"]
    assert (row["critic/penalty"], row["critic/loss"]) == pytest.approx((7, 7 + terms), rel=1e-2)


@pytest.mark.parametrize(("name", "terms"), [("hinge", ["r1"]), ("relativistic", ["r1", "r2"])])
def test_the_shipped_objectives_train(train_tiny, probes, name, terms):
    [row, *_] = probes.metrics_rows(train_tiny(f"adversarial={name}").folder)
    logged = {key.removeprefix("critic/") for key in row if key.startswith("critic/")}
    assert logged == {"adversarial", "loss", *terms}
    assert "generator/adversarial" in row


def test_a_model_registers_and_gets_the_keys_that_it_takes(train_tiny, probes):
    @tg.register("model", "mine")
    class Mine(DesignModel):
        def __init__(self, scale=1.0, **options):
            super().__init__(**options)

        def generator_losses(self, batch):
            return {"own": self.hparams.scale + 0 * self.drawn_step(batch).logits.mean()}

    run = train_tiny("model.name=mine", "+model.scale=3.0")
    assert probes.metrics_rows(run.folder)[0]["generator/loss"] == 3
    assert Mine.load_from_checkpoint(run.folder / "checkpoints" / "last.ckpt").hparams.scale == 3
    assert run.predictor(tg.load_problem("mbb")).compliance > 0
    with pytest.raises(InputError, match="model mine has no use for n_critic"):
        train_tiny("model.name=mine", "n_critic=3")
    named = train_tiny("+model._target_=topogan.models.base.DesignModel")
    assert "critic/loss" not in probes.metrics_rows(named.folder)[0]


def suite_with(budget, physics=None):
    def draw(rng, shape):
        law = physics or tg.Elasticity()
        fixed = np.zeros((len(law.components), shape[0] + 1, shape[1] + 1), dtype=bool)
        loads = np.zeros(fixed.shape)
        fixed[:, :, 0] = loads[-1, rng.integers(shape[0]), -1] = 1
        return tg.Problem(fixed, loads, budget, physics=law)

    tg.register("suite", "mine")(draw)


def test_an_edited_suite_gets_new_data_and_earlier_runs_keep_theirs(cli):
    def train(folder):
        status, _, said = cli("train", *QUIET, *FEW, "data.test=1", f"hydra.run.dir={folder}")
        assert status == 0, said
        return tg.load_predictor(folder).details["trained_on"], said

    suite_with(0.4)
    first, _ = train("first")
    suite_with(0.5)
    second, said = train("second")
    assert "Suite mine has changed" in said
    assert [run["ranges"]["volume fraction"] for run in (first, second)] == [[0.4] * 2, [0.5] * 2]
    assert train("third")[0]["data"] == second["data"]
    assert len(list(Path("data").glob("*.h5"))) == 2
    assert cli("train", "resume=first", "trainer.max_steps=6")[0] == 0
    saved = read_checkpoint("first")["description"]["trained_on"]
    assert (saved["data"], saved["steps"]) == (first["data"], 6)
    assert first["data"] in cli("evaluate", "model=first", "baselines=false")[1]


def test_an_edited_suite_neither_replaces_a_named_file_nor_joins_old_parts(tmp_path):
    suite_with(0.4)
    recipe = Recipe(suite="mine", width=6, height=4, train=40, validation=0, test=0)
    generate(recipe, tmp_path / "whole.h5", progress=False)
    generate_shard(recipe, tmp_path / "half.h5", 0, 2)
    suite_with(0.5)
    with pytest.raises(InputError, match="suite mine no longer draws"):
        generate(recipe, tmp_path / "whole.h5")
    finished = generate(recipe, tmp_path / "half.h5", progress=False)
    assert {sample.problem.volume_fraction for sample in finished} == {0.5}


def test_a_suite_that_returns_no_problem_is_named():
    tg.register("suite", "mine")(lambda rng, shape: None)
    with pytest.raises(InputError, match="suite mine returned None"):
        Recipe(suite="mine").draw("train", 0)


def test_a_physics_registers_for_files_stores_and_training(cli):
    @tg.register("physics", "seepage")
    @dataclass(frozen=True, kw_only=True)
    class Seepage(tg.Conduction):
        porosity: float = 1.0
        words = ("drains", "wells", "flow")

        def material_matrix(self):
            return self.porosity * np.eye(2)

    common = "{width: 12, height: 8, volume_fraction: 0.4, "
    Path("own.yaml").write_text(
        common + "physics: {kind: seepage, porosity: 4}, drains: {edge: left}, "
        "wells: {edge: right, flow: 1}}"
    )
    problem = tg.load_problem("own.yaml")
    assert tg.solve(problem, np.ones((8, 12))).compliance == pytest.approx(12 / 8 / 4)
    suite_with(0.4, Seepage(porosity=4))
    assert cli("train", *QUIET, *FEW, "data.test=0", "hydra.run.dir=run")[0] == 0
    assert tg.load_dataset(*Path("data").glob("*.h5"))[0].problem.physics == problem.physics
    assert cli("predict", "model=run", "problem=own.yaml", "out=drawn")[0] == 0
    assert "trained on seepage" in cli("predict", "model=run", "problem=heat_sink")[2]


def test_a_users_part_keeps_a_name_that_the_package_has_too(python):
    script = """
import topogan as tg
from topogan import registry
names = {"loss": "parting", "suite": "roomy", "model": "flow"}
for kind, name in names.items():
    tg.register(kind, name)(print)
print([registry.lookup(kind, name) is print for kind, name in names.items()])
"""
    assert python("-c", script).strip() == "[True, True, True]"


def test_a_model_that_brings_its_own_network_is_judged(train_tiny):
    @tg.register("model", "mine")
    class Mine(DesignModel):
        def __init__(self, data, **options):
            super().__init__(data=data, **options)
            self.generator = nn.Conv2d(data.in_channels, 1, 1)

    assert train_tiny("model.name=mine", "evaluate=true").metrics["test/compliance_error"] > 0
