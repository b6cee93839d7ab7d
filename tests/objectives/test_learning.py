import weakref
from dataclasses import replace

import lightning as L
import numpy as np
import pytest
import torch

import topogan as tg
from topogan.data.generation import generate, is_outdated
from topogan.data.recipe import Recipe
from topogan.errors import InputError
from topogan.evaluation import baselines
from topogan.evaluation.objective_errors import objective_error
from topogan.losses.objective import objective
from topogan.losses.step import Step
from topogan.mechanics.design import Performance

SMALL = {"width": 12, "height": 10, "train": 4, "validation": 2, "test": 2, "simp": {"steps": 8}}


def register_suite(cantilever, most=2):
    @tg.register("suite", "mixed_extras")
    def draw(rng, shape):
        heavy = {"gravity": [0, -0.01], "physics": tg.Elasticity(density=1)}
        extra = [heavy, {"build_direction": "+y"}][rng.integers(2)]
        parameters = {"weight": rng.uniform(1, most), "cost": rng.random(shape)}
        return cantilever(*shape, 0.5, objective="priced", parameters=parameters, **extra)


@pytest.fixture(scope="module")
def priced(cantilever, tmp_path_factory):
    """A data set with an own objective, parameters, and extras that only some problems have."""

    @tg.register("objective", "priced")
    def _(solutions):
        given = solutions.problems.parameters
        return solutions.compliance + given["weight"] * (given["cost"] * solutions.density).sum(
            (1, 2)
        )

    register_suite(cantilever)
    path = tmp_path_factory.mktemp("priced") / "priced.h5"
    return generate(Recipe(suite="mixed_extras", **SMALL), path, progress=False)


@pytest.fixture(scope="module")
def trained(priced):
    torch.manual_seed(0)
    data = tg.DesignData(priced, batch_size=2, pose="augment", fresh_from=1)
    networks = {"generator": {"name": "unet", "width": 8}, "critic": {"name": "conv", "width": 8}}
    model = tg.DesignGAN(data=data, loss=["adversarial", "objective"], n_critic=1, **networks)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = L.Trainer(max_epochs=1, num_sanity_val_steps=0, enable_model_summary=False, **quiet)
    trainer.fit(model, datamodule=data)
    return model, trainer.callback_metrics


def test_both_networks_see_the_parameters_and_the_posed_gravity(priced):
    data = tg.DesignData(priced, pose="augment")
    names, plain = data.examples.inputs, tg.DesignGAN().channel_counts[0]
    assert " ".join(names[plain:]) == (
        "build_x build_y gravity_x gravity_y parameter_cost parameter_weight"
    )
    assert data.critic_channels == len(names) + 1
    row = next(index for index, sample in enumerate(priced) if sample.problem.gravity)
    for turn, sign in ((0, -1), (1, 1)):  # the second is upside down
        planes = dict(zip(names, data.examples[row, turn].inputs, strict=True))
        given = priced[row].problem.parameters
        assert (np.sign(planes["gravity_y"]) == sign).all()
        assert not planes["build_y"].any()
        np.testing.assert_allclose(planes["parameter_weight"], given["weight"], rtol=1e-6)
        np.testing.assert_allclose(planes["parameter_cost"], given["cost"][::-sign], rtol=1e-6)


def test_a_changed_parameter_outdates_a_data_set(priced, cantilever):
    recipe = Recipe(suite="mixed_extras", **SMALL)
    assert not is_outdated(recipe, priced.path)
    register_suite(cantilever, most=3)
    assert is_outdated(recipe, priced.path)
    register_suite(cantilever)


def test_a_model_is_validated_saved_and_judged_by_its_objective(
    trained, priced, tmp_path, monkeypatch
):
    model, metrics = trained
    model.save_model(tmp_path / "model.safetensors")
    monkeypatch.setattr(baselines, "MMA_STEPS", (1, 8))
    predictor = tg.load_predictor(tmp_path / "model.safetensors")
    report = tg.evaluate(predictor, priced)
    rough = tg.evaluate(lambda problem: tg.optimize(problem, steps=6), priced, baselines=False)
    for row, sample in zip(rough.rows, priced.split("test"), strict=True):
        found, best = (
            tg.optimize(sample.problem, steps=6),
            tg.Design(sample.problem, sample.density),
        )
        assert row["error"] == pytest.approx(found.objective / best.objective - 1)
        assert row["error"] != 0
    assert report.summary["MMA, 8 steps"]["median"] == 0  # which is the reference itself
    assert "MMA, at the model's time" in report.table()
    assert "Objective error (priced)" in report.write(tmp_path).read_text()
    assert metrics["val/median_objective_error"] > 0


def test_a_model_has_not_learned_what_only_its_test_split_has(cantilever, tmp_path):
    problems = [cantilever(), cantilever(), cantilever(build_direction="+y")]
    splits = ["train", "validation", "test"]
    tg.save_dataset(tmp_path / "own.h5", problems, [np.ones((8, 14))] * 3, splits)
    with pytest.raises(InputError, match="never learned build_direction"):
        tg.DesignGAN(data=tg.DesignData(tmp_path / "own.h5")).predictor()(problems[2])


def test_polish_and_best_of_go_by_the_objective(trained, priced):
    predictor, problem = trained[0].predictor(), priced[0].problem
    first = predictor(problem).objective
    assert predictor(problem, polish=10).objective < first
    assert predictor(problem, best_of=8).objective < first


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"objective": "compliance"}, "learned to minimise priced"),
        ({"parameters": {"weight": 1}}, r"parameters \[cost, weight\]"),
    ],
)
def test_a_model_refuses_what_it_never_learned(change, message, trained, priced):
    with pytest.raises(InputError, match=f"(?s){message}.*optimize"):
        trained[0].predictor()(replace(priced[0].problem, **change))


@pytest.mark.parametrize("suite", ["stress", "mechanism"])
def test_the_loss_has_the_objectives_gradient_and_no_unit(suite):
    problems = [Recipe(suite=suite, width=12, height=10).draw("train", n)[0] for n in range(3)]
    torch.manual_seed(0)
    density = (0.3 + 0.5 * torch.rand(3, 1, 10, 12, dtype=torch.float64)).requires_grad_()

    def loss(density, force=1):
        scaled = [replace(problem, loads=force * problem.loads) for problem in problems]
        budgets = torch.full((3,), 0.4)
        return objective(
            Step(problems=scaled, inputs=density, volume_fraction=budgets, prediction=density)
        )

    step = 1e-6 * torch.randn_like(density)
    (gradient,) = torch.autograd.grad(loss(density), density)
    expected = (loss(density + step) - loss(density - step)) / 2
    assert (gradient * step).sum().item() == pytest.approx(expected.item(), rel=1e-4)
    assert loss(density, force=1000).item() == pytest.approx(loss(density).item())


def test_a_missed_constraint_is_a_failure_however_light_the_design():
    best = Performance(2.0, {"limit": -0.02})
    assert objective_error(Performance(1.0, {"limit": 0.2}), best) == pytest.approx(0.5)
    assert objective_error(Performance(2.2, {"limit": 0.005}), best) == pytest.approx(0.1)
    assert objective_error(Performance(-0.5, {}), Performance(-2.0, {})) == 0.75
    assert objective_error(Performance(-1.0, {}), Performance(-1e-9, {})) == -1


def test_equalized_gradients_have_one_size_and_leave_no_graph_behind():
    problems = [Recipe(suite="stress", width=12, height=10).draw("train", n)[0] for n in range(3)]
    logits = torch.randn(3, 1, 10, 12, requires_grad=True)
    given = {"inputs": logits, "volume_fraction": torch.full((3,), 0.4), "logits": logits}
    step = Step(problems=problems, prediction=logits.sigmoid(), **given)
    objective(step, equalize=True).backward()
    norms = logits.grad.flatten(1).norm(dim=1)
    torch.testing.assert_close(norms, norms[:1].expand(3))
    stack = weakref.ref(step.tensors)
    del step
    assert stack() is None
