import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.mechanics.postprocess.cleanup import clean_up
from topogan.mechanics.postprocess.connectivity import densest, floating, hinges, unsupported_loads


@given(st.integers(0, 10_000), st.integers(20, 40), st.sampled_from([1.5, 4]))
def test_any_smooth_picture_becomes_a_sound_design(number, width, blur):
    problem, _ = Recipe(suite="general", width=width, height=24).draw("test", number)
    score = ndimage.gaussian_filter(np.random.default_rng(number).normal(size=problem.shape), blur)
    density, faults = clean_up(problem, score)
    material = density >= 0.5
    assert faults == []
    assert density.mean() == pytest.approx(problem.volume_fraction, rel=1e-3)
    assert not floating(problem, material).any()
    assert not unsupported_loads(problem, material).any()
    assert tg.solve(problem, material).compliance < 1e7  # a mechanism would give about 1e9


@pytest.mark.parametrize("name", ["bridge", "l_bracket", "heat_sink"])
def test_a_good_design_is_left_nearly_as_it_is(name):
    problem = tg.load_problem(name)
    good = tg.optimize(problem, filter="sensitivity", coarse_steps=20, steps=3).density
    density, faults = clean_up(problem, good)
    assert faults == []
    assert ((density >= 0.5) != densest(problem, good)).mean() < 0.004
    assert density[problem.solid].all()
    assert not density[problem.empty].any()


def test_a_gap_is_bridged_an_island_dropped_and_a_hinge_filled(cantilever):
    score = np.zeros((20, 30))
    score[14:, :12] = score[14:, 14:] = score[2:5, 20:23] = score[11:14, 11:14] = 1
    score[14:, 11] = 0
    problem = cantilever(20, 30, volume_fraction=0.3)
    material = clean_up(problem, score)[0] >= 0.5
    assert ndimage.label(material)[1] == 1
    assert not material[2:5, 20:23].any()
    assert not hinges(material).any()


def test_what_cannot_be_mended_is_reported(cantilever):
    wall = np.zeros((8, 14), dtype=bool)
    wall[:, 6] = True
    _, faults = clean_up(cantilever(empty=wall), np.zeros((8, 14)))
    assert any("reaches no support" in fault for fault in faults)
    _, faults = clean_up(cantilever(volume_fraction=0.05), np.zeros((8, 14)))
    assert any("budget" in fault for fault in faults)


def test_each_heat_source_keeps_its_own_path_to_a_sink():
    fixed, loads = np.zeros((1, 11, 21), dtype=bool), np.zeros((1, 11, 21))
    fixed[0, 4:7, [0, -1]] = True
    loads[0, 5, [4, 16]] = 1
    problem = tg.Problem(fixed, loads, 0.2, physics=tg.Conduction())
    score = np.zeros(problem.shape)
    score[3:7, :5], score[3:7, -5:] = 2, 1
    density, faults = clean_up(problem, score)
    np.testing.assert_array_equal(density, score > 0)
    assert not faults


def test_a_faint_tie_is_kept_at_the_cost_of_a_thick_member(cantilever):
    problem, score = cantilever(20, 30, volume_fraction=0.25), np.zeros((20, 30))
    for column in range(30):
        score[column * 19 // 30 :, column][:2] = 0.3
    score[15:] = np.linspace(0.6, 1, 5)[:, None]
    without, tied = (clean_up(problem, score, faint=score > level)[0] for level in (1, 0.1))
    assert tied.mean() == without.mean() == 0.25
    assert tg.solve(problem, tied).compliance < tg.solve(problem, without).compliance / 1.5
