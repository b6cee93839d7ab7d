"""The shipped refiners, and what a predictor does for any network that solves."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.data.store import Sample, write_dataset
from topogan.evaluation.explaining import explain
from topogan.evaluation.scoring import soundness
from topogan.inference.predictor import Predictor
from topogan.inference.shipped import FILES, REFINERS
from topogan.mechanics.geometry.symmetry import POSES
from topogan.networks.generator import Generator


@pytest.fixture(scope="module")
def refiner():
    return tg.load_predictor("refiner")


def test_each_file_is_under_a_megabyte():
    assert all(FILES[name].stat().st_size < 1_000_000 for name in REFINERS.values())


@pytest.mark.parametrize(
    ("suite", "grid"),
    [
        ("standard", {"width": 90, "height": 44}),
        ("demanding_heat", {"width": 70, "height": 50}),
        ("solid", {"width": 26, "height": 14, "depth": 12}),
        ("demanding_solid_heat", {"width": 22, "height": 16, "depth": 12}),
    ],
)
def test_each_kind_is_about_as_stiff_as_a_long_run_of_simp(refiner, suite, grid):
    problems = [Recipe(suite=suite, seed=9, **grid).draw("test", n)[0] for n in range(3)]
    long = {"crisp": True, "filter": "sensitivity", "radius": 1.5, "coarse_steps": 20, "steps": 20}
    designs = refiner.predict(problems)
    ratios = [d.delivered_compliance / tg.optimize(d.problem, **long).compliance for d in designs]
    assert np.median(ratios) < 1.03
    assert max(ratios) < 1.15
    assert not all(design.fallback for design in designs)


@pytest.mark.parametrize(("width", "height"), [(1, 1), (3, 2), (7, 32), (141, 51), (300, 12)])
def test_designs_are_sound_on_any_grid(refiner, cantilever, width, height):
    design = refiner(cantilever(height, width, volume_fraction=0.6))
    measures = soundness(design.problem, design.density, design.density)
    assert design.density.mean() == pytest.approx(0.6, rel=1e-3) or design.warnings
    assert (measures["floating_material"], measures["load_violation"]) == (0, 0)
    assert design.raw.shape == (height, width)
    assert not any("training" in warning for warning in design.warnings)


@pytest.mark.parametrize("name", ["bridge", "l_bracket", "bolted_bracket"])
def test_regions_and_holes_hold(refiner, name):
    problem = tg.load_problem(name)
    design = refiner(problem)
    assert design.problem is problem
    for density in (design.density, design.raw):
        assert (density[problem.solid] == 1).all()
        assert (density[problem.empty] == 0).all()


@pytest.mark.parametrize("polish", [0, 2])
@pytest.mark.parametrize("width", [70, 71])
def test_a_symmetric_problem_gets_a_symmetric_design(refiner, cantilever, width, polish):
    skew = cantilever(42, width)
    loads = np.zeros(skew.fixed.shape)
    loads[1, 21, -1] = -1
    for problem in (replace(skew, loads=loads), replace(skew, mirror="y")):
        design = refiner(problem, polish=polish)
        np.testing.assert_array_equal(design.density, design.density[::-1])
        assert design.problem.mirror == problem.mirror


def test_units_and_pose_do_not_change_the_design(refiner):
    problem, _ = Recipe(suite="general", width=60, height=43).draw("test", 0)
    raw = refiner(problem).raw
    steel = replace(problem, loads=problem.loads * -1e5, physics=tg.Elasticity(young=2.1e11))
    assert np.abs(refiner(replace(steel, element_size=0.002)).raw - raw).mean() < 1e-3
    turned = refiner(POSES[5].turn_problem(problem))
    np.testing.assert_allclose(POSES[5].turn_back(turned.raw), raw)


def test_a_batch_of_several_kinds_and_pyramids_equals_single_calls(refiner, cantilever, block):
    problems = [cantilever(40, 70, 0.5), block(), cantilever(40, 70, 0.2), cantilever(40, 70, 0.55)]
    for problem, design in zip(problems, refiner.predict(problems), strict=True):
        assert design.problem is problem
        assert np.abs(design.raw - refiner(problem).raw).mean() < 1e-3
    assert refiner.predict([]) == []


def test_the_default_is_the_refiner_for_heat_alone():
    default = tg.load_predictor()
    served = (default.for_problem(tg.load_problem(n)) for n in ("mbb", "solid_table", "heat_sink"))
    assert [p.generator.spec["name"] for p in served] == ["unet", "unet", "refiner"]


def test_every_option_of_a_predictor_works(refiner, cantilever):
    predictor, problem = refiner, cantilever(24, 50, 0.3)
    plain = predictor(problem)
    assert (plain.history, plain.check, plain.fallback) == ((), None, False)
    np.testing.assert_array_equal(predictor(problem, seed=3).density, plain.density)
    assert predictor(problem, best_of=4).compliance <= plain.compliance
    polished = predictor(problem, polish=3, check=True)
    assert len(polished.history) == 3
    assert polished.check.compliance <= plain.compliance
    np.testing.assert_array_equal(polished.raw, plain.raw)
    np.testing.assert_array_equal(predictor.sample(problem, 1)[0].density, plain.density)
    with pytest.raises(ValueError, match="Use model=varied"):
        predictor.sample(problem, 2)


def test_more_solves_give_stiffer_designs(refiner):
    recipe = Recipe(suite="standard", width=80, height=40, seed=4)
    problems = [recipe.draw("test", number)[0] for number in range(4)]
    few, many = ([d.compliance for d in refiner.predict(problems, solves=n)] for n in (1, 6))
    assert np.prod(np.divide(many, few)) < 1


def test_an_option_that_the_network_lacks_is_named(refiner, cantilever):
    with pytest.raises(ValueError, match="the shipped model has no option solves"):
        tg.load_predictor("shipped")(cantilever(), solves=2)
    with pytest.raises(ValueError, match="has no option history"):
        refiner(cantilever(), history=[])
    with pytest.raises(ValueError, match="solves is 0"):
        refiner(cantilever(), solves=0)


class Promising(nn.Module):
    """Draws a bar along the bottom, and reports the solves that it is told to."""

    any_size = True

    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, inputs, history, reported=()):
        history += [list(reported)] * len(inputs)
        return self.scale * torch.arange(inputs.shape[2])[:, None].expand_as(inputs)


def test_simp_takes_over_from_a_design_that_breaks_its_promise(refiner, cantilever):
    problem = cantilever(16, 30)
    predictor = Predictor(Generator({"network": Promising()}, 1), refiner.details)
    bar = predictor(problem)
    simp = tg.optimize(problem, crisp=True).compliance
    assert bar.compliance > 2 * simp

    kept = predictor(problem, reported=[bar.compliance / 1.05])
    assert not kept.fallback
    np.testing.assert_array_equal(kept.density, bar.density)
    for reported in ([simp], [simp, bar.compliance], [float("nan")]):
        mended = predictor(problem, reported=reported)
        assert mended.fallback
        assert mended.compliance < 1.05 * simp
        (warning,) = mended.warnings
        assert "SIMP took over" in warning
        assert "still soft" not in warning
    hopeless = predictor(problem, reported=[simp / 10])
    assert "still soft" in hopeless.warnings[0]


def test_a_report_counts_where_simp_took_over(refiner, tmp_path, cantilever):
    problems = [cantilever(8, width) for width in (12, 14, 16)]
    designs = [tg.optimize(problem, steps=10).density for problem in problems]
    samples = [Sample(*pair, "test") for pair in zip(problems, designs, strict=True)]
    write_dataset(tmp_path / "three.h5", samples, {})

    def designer(problem):
        return refiner(problem).noting(fallback=problem.width == 14)

    report = tg.evaluate(designer, tg.load_dataset(tmp_path / "three.h5"))
    assert report.fallbacks == [1]
    assert "SIMP took over from the model: 1" in report.table()
    assert "coarse-to-fine SIMP, at the model's time" in report.table()
    assert "took over from the model on 1 of the 3" in report.write(tmp_path).read_text()
    with pytest.raises(ValueError, match="no channels to explain"):
        explain(refiner, report)


def test_the_commands_take_solves_and_levels(cli, tmp_path):
    for command in ("predict solves=1 check=false", "optimize levels=auto steps=2 crisp=true"):
        status, _, errors = cli(*command.split(), "problem=heat_sink", "out=quick")
        assert status == 0, errors
    status, _, errors = cli("predict", "problem=mbb", "model=shipped", "solves=1")
    assert status != 0
    assert "has no option solves" in errors


@pytest.mark.slow
def test_training_resumes_to_the_same_weights(train_tiny):
    quick = ("experiment=refiner", "generator.layout_steps=4", "loader.fresh_from=null")
    quick += ("optimizer.generator.schedule=constant",)
    whole, part = (train_tiny(*quick, f"trainer.max_steps={steps}") for steps in (3, 2))
    resumed = tg.train(f"resume={part.folder}", "trainer.max_steps=3")
    weights = (torch.load(run.folder / "checkpoints/last.ckpt") for run in (whole, resumed))
    torch.testing.assert_close(
        *(checkpoint["state_dict"] for checkpoint in weights), rtol=0, atol=0
    )
