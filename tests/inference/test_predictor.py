from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.evaluation.scoring import judged_compliance, soundness
from topogan.inference.finishing import Drawn
from topogan.inference.loading import SHIPPED
from topogan.mechanics.geometry.symmetry import POSES


@pytest.fixture(scope="module")
def shipped():
    return tg.load_predictor("shipped")


def test_the_shipped_model_is_small_and_near_simp(shipped):
    assert SHIPPED.stat().st_size < 10_000_000
    recipe, errors = Recipe(suite="standard", seed=7), []
    for number in range(15):
        problem, _ = recipe.draw("test", number)
        reference = judged_compliance(problem, recipe.solve(problem).density)
        errors.append(judged_compliance(problem, shipped(problem).density) / reference - 1)
    assert np.median(errors) < 0.02


@pytest.mark.parametrize(
    ("width", "height", "novel"),
    [(6, 6, True), (19, 41, False), (141, 51, False), (512, 16, True), (300, 512, True)],
)
def test_designs_are_sound_on_any_grid(shipped, cantilever, width, height, novel):
    design = shipped(cantilever(height, width, volume_fraction=0.437))
    measures = soundness(design.problem, design.density, design.density)
    assert design.density.mean() == pytest.approx(0.437, rel=1e-3)
    assert (measures["floating_material"], measures["load_violation"]) == (0, 0)
    assert design.raw.shape == (height, width)
    assert design.history == ()
    assert any("polish" in warning for warning in design.warnings) == novel


@pytest.mark.parametrize("polish", [0, 2])
@pytest.mark.parametrize("name", ["bridge", "l_bracket"])
def test_regions_are_respected(shipped, name, polish):
    design = shipped(tg.load_problem(name), polish=polish)
    assert (design.density[design.problem.solid] == 1).all()
    assert (design.density[design.problem.empty] == 0).all()
    assert len(design.history) == polish


def test_units_and_pose_do_not_change_the_design(shipped):
    problem, _ = Recipe(suite="general", width=48, height=33).draw("test", 0)
    raw = shipped(problem).raw
    steel = replace(problem, loads=problem.loads * -1e5, physics=tg.Elasticity(young=2.1e11))
    np.testing.assert_allclose(shipped(steel).raw, raw, atol=1e-2)
    for pose in POSES:
        np.testing.assert_allclose(pose.turn_back(shipped(pose.turn_problem(problem)).raw), raw)


def test_a_batch_of_mixed_grids_equals_single_calls(shipped):
    problems = [Recipe(width=32 + n % 2, height=32).draw("test", n)[0] for n in range(5)]
    for problem, design in zip(problems, shipped.predict(problems), strict=True):
        assert design.problem is problem
        np.testing.assert_allclose(design.raw, shipped(problem).raw, atol=1e-2)
    assert shipped.predict([]) == []


def test_the_best_of_several_is_never_worse_and_sometimes_better(shipped):
    problems = [Recipe(suite="mixed", width=32, height=32).draw("test", n)[0] for n in range(8)]
    one, best = ([d.compliance for d in shipped.predict(problems, best_of=n)] for n in (1, 8))
    assert all(np.less_equal(best, one))
    assert any(np.less(best, one))


def test_polish_heals_a_member_that_the_generator_cut(shipped, monkeypatch):
    problem = tg.load_problem("mbb")
    sound = tg.optimize(problem, filter="sensitivity", steps=30).density
    logits = np.where(sound > 0.5, 800.0, -800.0)  # densities of exactly 1 and 0
    logits[:, 20:23] = -800
    monkeypatch.setattr(shipped, "_logits", lambda *_: {0: Drawn(logits, ())})
    cut, healed = (judged_compliance(problem, shipped(problem, polish=n).density) for n in (0, 10))
    assert healed < 1.05 * judged_compliance(problem, sound) < cut / 2


def test_the_seed_sets_the_noise(train_tiny, cantilever):
    predictor = train_tiny("generator.noise=2").predictor
    first, again, other = (predictor(cantilever(), seed=seed).raw for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_another_physics_is_refused(shipped):
    with pytest.raises(ValueError, match="trained on elasticity"):
        shipped(tg.load_problem("heat_sink"))


def test_bad_model_files_are_named(tmp_path):
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:100_000])
    torch.save({"weights": torch.zeros(1)}, tmp_path / "pickled")
    save_file({}, tmp_path / "future", {"topogan": '{"version": 99, "kind": "generator"}'})
    save_file({}, tmp_path / "table", {"topogan": '{"version": 1, "kind": "imputer"}'})
    save_file({}, tmp_path / "bare", {"topogan": '{"version": 1, "kind": "generator"}'})
    causes = {"cut": "truncated", "pickled": "not a topogan", "future": "newer", "table": "kind"}
    for name, cause in {**causes, "bare": "lacks", "absent": "no such"}.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            tg.load_predictor(tmp_path / name)
