"""SIMP from coarse grids to fine, and the grids that it works on."""

from dataclasses import replace

import numpy as np
import pytest

import topogan as tg
from topogan import batched
from topogan.mechanics.geometry.pyramid import pyramid
from topogan.mechanics.geometry.symmetry import with_own_mirrors
from topogan.mechanics.postprocess.delivery import estimate_delivered


def shapes(*given, **options):
    return [grid.shape for grid in pyramid(*given, **options)]


def test_a_pyramid_halves_until_a_layout_would_not_show(cantilever):
    assert shapes(cantilever(200, 400)) == [(25, 50), (50, 100), (100, 200), (200, 400)]
    assert shapes(cantilever(200, 400, 0.1)) == [(50, 100), (100, 200), (200, 400)]
    assert shapes(cantilever(40, 80)) == [(25, 50), (40, 80)]
    assert shapes(cantilever(30, 60)) == [(30, 60)]
    assert shapes(cantilever(12, 2000)) == [(12, 2000)]  # too thin to halve
    assert shapes(cantilever(30, 61), 3) == [(8, 16), (15, 31), (30, 61)]
    assert shapes(cantilever(2, 3), 99) == [(1, 2), (2, 3)]


def test_many_loaded_nodes_keep_the_grid_fine(cantilever):
    problem = cantilever(200, 400)
    loads = np.zeros(problem.fixed.shape)
    loads[1, ::25] = -1
    assert shapes(replace(problem, loads=loads)) == [(100, 200), (200, 400)]


@pytest.mark.parametrize("element_size", [None, 0.01])
def test_a_coarse_solid_is_no_stiffer_under_a_point_load(block, element_size):
    grids = pyramid(block(8, 8, 8, element_size=element_size), 2)
    coarse, fine = (tg.solve(grid, np.ones(grid.shape)).compliance for grid in grids)
    assert fine < coarse < 2 * fine


def test_a_few_steps_after_the_levels_match_a_long_run(cantilever):
    problem = cantilever(48, 100)
    short = tg.optimize(problem, crisp=True, levels="auto", steps=4)
    long = tg.optimize(problem, crisp=True, filter="sensitivity", steps=60)
    assert len(short.history) == 4
    assert not short.warnings
    assert short.density.mean() == pytest.approx(0.4, rel=1e-3)
    assert short.delivered_compliance < 1.02 * long.delivered_compliance
    assert estimate_delivered(problem, short.density) == pytest.approx(short.compliance, rel=1e-4)


@pytest.mark.parametrize("levels", ["auto", 3])
@pytest.mark.parametrize("name", ["l_bracket", "bridge", "heat_sink"])
def test_levels_keep_the_regions_and_the_budget(name, levels):
    problem = tg.load_problem(name)
    density = tg.optimize(problem, levels=levels, steps=2).density
    assert (density[problem.solid] == 1).all()
    assert (density[problem.empty] == 0).all()
    assert density.mean() == pytest.approx(problem.volume_fraction, rel=0.01)


@pytest.mark.parametrize("option", [{"coarse_steps": 3}, {"radius": 6}, {"start": np.eye(16, 30)}])
def test_the_other_options_reach_the_coarse_levels(cantilever, option):
    usual, other = (tg.optimize(cantilever(16, 30), levels=2, steps=0, **o) for o in ({}, option))
    assert np.abs(usual.density - other.density).max() > 0.02


def test_a_batch_of_unlike_pyramids_gives_each_its_own_design(cantilever):
    problems, options = [cantilever(8, 14), cantilever(2, 5)], {"levels": 3, "steps": 2}
    for problem, design in zip(problems, batched.optimize(problems, **options), strict=True):
        np.testing.assert_allclose(
            design.density, tg.optimize(problem, **options).density, atol=1e-3
        )


@pytest.mark.parametrize("levels", [0, -1, 2.5, True, None, "Auto", "2"])
def test_bad_levels_are_named(cantilever, levels):
    with pytest.raises(ValueError, match=r"levels is .*\nUse auto"):
        tg.optimize(cantilever(), levels=levels)


def test_levels_and_a_member_size_are_refused_together(cantilever):
    with pytest.raises(ValueError, match="member_size cannot use levels"):
        tg.optimize(cantilever(), levels="auto", member_size=2)


def test_a_problems_own_mirrors_are_found():
    def mirrors(supports, *cases, **options):
        fixed, loads = np.zeros((2, 7, 11), bool), np.zeros((len(cases), 2, 7, 11))
        for place in supports:
            fixed[place] = True
        for case, (row, column, *force) in zip(loads, cases, strict=True):
            case[:, row, column] = force
        return "".join(with_own_mirrors(tg.Problem(fixed, loads, 0.4, **options)).mirror)

    clamp, pin_and_roller = [np.s_[:, :, 0]], [np.s_[:, -1, 0], np.s_[1, -1, -1]]
    assert mirrors(clamp, (3, 10, 0, -1)) == "y"  # its image is the opposite load
    assert mirrors(clamp, (3, 10, 1, -1)) == ""
    assert mirrors(clamp, (0, 10, 0, 1), (6, 10, 0, -1)) == "y"  # the cases change places
    assert mirrors(clamp, (0, 10, 0, 1), (6, 10, 0, -2)) == ""
    assert mirrors(clamp, (3, 10, 0, -1), empty=np.eye(6, 10, 3)) == ""
    assert mirrors(clamp, (2, 10, 0, -1), mirror="y") == "y"
    assert mirrors(pin_and_roller, (0, 5, 0, -1)) == "x"
    assert mirrors(pin_and_roller, (0, 5, 1, 0)) == ""  # which only the pin resists
