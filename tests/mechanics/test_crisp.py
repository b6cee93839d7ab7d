"""SIMP that ends black and white, and what SIMP says when it does not."""

from dataclasses import replace

import numpy as np
import pytest

import topogan as tg
from topogan.mechanics.geometry.resampling import coarsen
from topogan.mechanics.optimize.references import are_broken, reference_designs
from topogan.mechanics.optimize.simp import REFERENCE


@pytest.fixture(scope="module")
def grey(deck):
    return tg.optimize(deck, filter="sensitivity")


def test_a_grey_ending_is_named_with_its_remedy(grey):
    assert grey.delivered_compliance > 1000 * grey.compliance
    assert len(grey.warnings) == 1
    assert "crisp=true" in grey.warnings[0]
    assert tg.optimize(grey.problem, start=grey, steps=0).warnings == grey.warnings


@pytest.mark.parametrize("physics", [{}, {"penalty": 1, "void": 0.05}], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"filter": "sensitivity", "steps": 30}, {"coarse_steps": 20, "steps": 10}],
    ids=str,
)
def test_a_crisp_design_carries_the_deck_better_than_the_grey_one(deck, grey, options, physics):
    problem = replace(deck, physics=tg.Elasticity(**physics))
    design = tg.optimize(problem, crisp=True, **options)
    assert set(np.unique(design.density)) == {0, 1}
    assert design.density.mean() == pytest.approx(0.25, rel=1e-3)
    assert design.delivered_compliance < grey.compliance
    assert design.problem is problem
    assert design.warnings == ()


@pytest.mark.parametrize("steps", [0, 1, 2, 7, 45])
def test_crisp_takes_the_steps_that_it_is_given(cantilever, steps):
    assert len(tg.optimize(cantilever(), crisp=True, steps=steps, tolerance=0).history) == steps


@pytest.mark.parametrize("name", ["bridge", "l_bracket", "heat_sink"])
def test_crisp_keeps_regions_and_budget_in_any_physics(name):
    problem = tg.load_problem(name)
    design = tg.optimize(problem, crisp=True, coarse_steps=15, steps=6)
    assert design.density[problem.solid].all()
    assert not design.density[problem.empty].any()
    assert design.density.mean() == pytest.approx(problem.volume_fraction, rel=1e-3)
    assert design.warnings == ()


def test_crisp_is_true_or_false(cantilever):
    with pytest.raises(ValueError, match="crisp is 'no'"):
        tg.optimize(cantilever(), crisp="no")


def test_the_delivered_compliance_of_a_bar_owes_nothing_to_grey_or_void():
    fixed, loads = np.zeros((2, 3, 11), dtype=bool), np.zeros((2, 3, 11))
    fixed[0, :, 0] = fixed[1, 2, 0] = True
    loads[0, 1:, -1] = 0.5
    problem = tg.Problem(fixed, loads, 0.5, physics=tg.Elasticity(void=0.1))
    design = tg.Design(problem, np.repeat([[0.49], [0.5]], 10, axis=1))
    assert design.delivered_compliance == pytest.approx(10, rel=1e-5)  # F² L / E A


def test_in_conduction_the_base_material_stays():
    problem = tg.load_problem("heat_sink")
    design = tg.Design(problem, np.full(problem.shape, 0.4))
    assert design.delivered_compliance == tg.solve(problem, np.zeros(problem.shape)).compliance


def test_a_move_below_the_tolerance_is_not_taken_for_convergence(cantilever):
    problem, plate = cantilever(), np.ones((8, 14))
    design = tg.optimize(problem, start=plate, move=0.005, steps=400)
    assert design.density.mean() == pytest.approx(0.4, rel=1e-3)
    assert len(tg.optimize(problem, move=0.005, steps=5).history) == 5


def test_stopping_off_the_budget_is_said(cantilever):
    (warning,) = tg.optimize(cantilever(), start=np.ones((8, 14)), steps=1).warnings
    assert "0.8000" in warning
    assert "0.4000" in warning


@pytest.mark.parametrize("crisp", [False, True])
def test_a_load_that_a_region_cuts_off_is_named(cantilever, crisp):
    wall = np.zeros((8, 14), dtype=bool)
    wall[:, 6] = True
    assert "x=14, y=0" in tg.optimize(cantilever(empty=wall), steps=3, crisp=crisp).warnings[0]
    wall[-2:] = False
    assert not any("region" in w for w in tg.optimize(cantilever(empty=wall), steps=3).warnings)


@pytest.mark.parametrize("column", [20, 21, 22])
def test_a_slit_survives_on_a_coarser_grid(cantilever, column):
    slit = np.zeros((24, 48), dtype=bool)
    slit[:15, column] = True
    empty = coarsen(cantilever(24, 48, empty=slit), (8, 16)).empty
    assert np.argwhere(empty).tolist() == [[row, column // 3] for row in range(5)]


def reference_design(problem, **simp):
    return reference_designs([problem], **simp)[0]


def is_broken(design):
    return are_broken([design])[0]


def test_only_a_finished_reference_that_is_broken_is_mended(deck, grey, cantilever):
    assert is_broken(grey)
    assert reference_design(deck, **REFERENCE).delivered_compliance < grey.compliance
    assert is_broken(reference_design(deck, **{**REFERENCE, "steps": 20}))
    sound = cantilever(16, 28, volume_fraction=0.5)
    np.testing.assert_array_equal(
        reference_design(sound, **REFERENCE).density, tg.optimize(sound, **REFERENCE).density
    )


def test_a_reference_is_not_mended_with_more_material(cantilever):
    problem = cantilever(12, 24)
    weight = replace(problem, loads=np.broadcast_to([[[0.0]], [[-1.0]]], problem.fixed.shape))
    design = reference_design(weight, **REFERENCE)
    assert is_broken(design)
    assert design.density.mean() == pytest.approx(0.4)
