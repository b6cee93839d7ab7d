"""Polish that does no harm, and a check that lets no soft design pass in silence."""

from dataclasses import replace

import numpy as np
import pytest

import topogan as tg
from topogan.data.generation import generate
from topogan.data.recipe import Recipe
from topogan.inference.checking import checked, checks


@pytest.fixture(scope="module")
def shipped():
    return tg.load_predictor("shipped")


@pytest.mark.parametrize("steps", [1, 10])
def test_polish_never_makes_a_design_softer(shipped, deck, steps):
    recipe = Recipe(suite="wide", width=36, height=24)
    problems = [deck, *(recipe.draw("test", number)[0] for number in range(10))]
    drawn, polished = (shipped.predict(problems, polish=n) for n in (0, steps))
    gains = [a.compliance / b.compliance for a, b in zip(drawn, polished, strict=True)]
    assert min(gains) >= 1
    assert max(gains) > 1.05 or steps == 1


def test_a_soft_design_is_named_with_both_numbers(cantilever):
    problem = cantilever(24, 48, volume_fraction=1 / 3)
    bar = tg.Design(problem, np.repeat([0, 0, 1], 8 * 48).reshape(24, 48))
    design = checked(bar, *checks([bar]), ["It is new."])
    simp = tg.optimize(problem, filter="sensitivity")
    assert design.check.compliance == bar.compliance > 1.5 * simp.compliance
    assert design.check.simp_compliance == pytest.approx(simp.compliance, rel=0.2)
    assert f"{bar.compliance:.4g}" in design.warnings[0]
    assert f"{design.check.simp_compliance:.4g}" in design.warnings[0]
    assert design.warnings[1] == "It is new."
    assert bar.check is None


def test_a_good_design_is_not_warned_of_however_new_its_problem(shipped, cantilever):
    problem = replace(cantilever(32, 48), physics=tg.Elasticity(poisson=0.0))
    plain, examined = shipped(problem), shipped(problem, check=True)
    assert "Poisson" in plain.warnings[0]
    assert examined.warnings == shipped(problem, polish=5).warnings == ()
    np.testing.assert_array_equal(plain.density, examined.density)


def test_on_other_peoples_problems(shipped, reference_data):
    arrays, ratios = np.load(reference_data / "outside_2d.npz"), []
    for name in {key.split("/")[0] for key in arrays}:
        parts = ("fixed", "loads", "volume_fraction", "empty", "simp_compliance")
        fixed, loads, budget, empty, simp = (arrays[f"{name}/{part}"] for part in parts)
        if empty.size <= 4096:
            problem = tg.Problem(fixed, loads, float(budget), empty=empty)
            drawn = shipped(problem, check=True)
            crisp = tg.optimize(problem, crisp=True, coarse_steps=20, steps=10)
            assert drawn.warnings or drawn.compliance < 1.5 * simp
            assert not drawn.warnings or drawn.compliance > 1.05 * simp
            ratios.append(
                [d.compliance / simp for d in (drawn, shipped(problem, polish=10), crisp)]
            )
    assert (np.median(ratios, axis=0) < [1.2, 1.0, 0.95]).all()
    assert (np.greater(ratios, 2).mean(axis=0) <= [0.4, 0.1, 0.1]).all()


def test_the_range_of_training_takes_in_fresh_problems(tmp_path):
    recipe = Recipe(suite="broad", train=16, validation=0, test=0, simp={"steps": 1})
    dataset = generate(recipe, tmp_path / "one_grid.h5", progress=False)
    stored, fresh = (
        tg.DesignData(dataset, fresh_from=step).description["trained_on"]["ranges"]["aspect ratio"]
        for step in (None, 0)
    )
    assert stored[1] - stored[0] == 0 < fresh[1] - fresh[0]
