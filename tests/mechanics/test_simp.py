import json

import numpy as np
import pytest

import topogan as tg
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.mechanics.optimize.filters import ConeFilter

FILTERS = ["density", "sensitivity"]


def test_engibench_beams_are_reproduced(reference_data):
    for case in json.loads((reference_data / "engibench" / "cases.json").read_text()):
        problem = problem_from_dict(case["problem"])
        theirs = np.load(reference_data / "engibench" / case["design"])
        design = tg.optimize(problem, radius=case["radius"], steps=case["steps"])
        assert tg.solve(problem, theirs).compliance == pytest.approx(case["compliance"], rel=1e-8)
        assert design.history[:5] == pytest.approx(case["first_compliances"], rel=0.005)
        assert design.compliance == pytest.approx(case["compliance"], rel=0.01)


@pytest.mark.parametrize("coarse_steps", [0, 5])
@pytest.mark.parametrize("filter", FILTERS)
def test_the_budget_and_the_regions_are_kept(cantilever, filter, coarse_steps):
    solid, empty = np.zeros((2, 13, 25), dtype=bool)
    solid[:2, 5:], empty[5:9, 8:14] = True, True
    problem = cantilever(13, 25, solid=solid, empty=empty)
    design = tg.optimize(problem, filter=filter, steps=15, coarse_steps=coarse_steps)
    assert design.density.mean() == pytest.approx(0.4, abs=1e-6)
    assert (design.density[solid] == 1).all()
    assert (design.density[empty] == 0).all()
    assert design.compliance < 0.5 * tg.optimize(problem, steps=0).compliance


@pytest.mark.parametrize("filter", FILTERS)
def test_history_is_the_compliance_before_each_step(cantilever, filter):
    history = tg.optimize(cantilever(), filter=filter, steps=4).history
    earlier = [tg.optimize(cantilever(), filter=filter, steps=n).compliance for n in range(4)]
    assert history == pytest.approx(earlier)


def test_no_steps_return_the_start(cantilever):
    start = np.random.default_rng(0).integers(2, size=(8, 14))
    design = tg.optimize(cantilever(), start=start, steps=0)
    np.testing.assert_array_equal(design.density, start)
    assert design.history == ()


def test_it_stops_when_it_has_settled_unless_told_not_to(cantilever):
    assert len(tg.optimize(cantilever(), filter="sensitivity", steps=200).history) < 200
    assert (
        len(tg.optimize(cantilever(), filter="sensitivity", steps=200, tolerance=0).history) == 200
    )


def test_coarse_steps_give_a_head_start(cantilever):
    plain, helped = (tg.optimize(cantilever(24, 48), steps=3, coarse_steps=n) for n in (0, 15))
    assert helped.compliance < 0.7 * plain.compliance


def test_the_filtered_sensitivity_matches_finite_differences(cantilever):
    problem, cone = cantilever(4, 6), ConeFilter((4, 6), 2.3)
    x, direction = np.random.default_rng(0).uniform(0.2, 0.8, (2, 4, 6))
    up, down = (tg.solve(problem, cone(x + h * direction)).compliance for h in (1e-6, -1e-6))
    gradient = cone.adjoint(tg.solve(problem, cone(x)).sensitivity)
    assert (gradient * direction).sum() == pytest.approx((up - down) / 2e-6, rel=1e-6)


@pytest.mark.parametrize(
    "option",
    [
        {"radius": 0},
        {"filter": "gauss"},
        {"steps": -1},
        {"steps": 2.5},
        {"move": 2},
        {"start": [1]},
    ],
)
def test_bad_options_are_named(cantilever, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tg.optimize(cantilever(), **option)
