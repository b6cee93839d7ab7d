from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import topogan as tg
from topogan.errors import InputError
from topogan.mechanics.optimize.engine import ONE_BY_ONE
from topogan.mechanics.optimize.robust import RobustSimp
from topogan.mechanics.postprocess.member_widths import thinnest_width
from topogan.mechanics.postprocess.thickening import Brush


def thin_share(material, width):
    """What an opening with a disc or a ball removes, but for the steps of the outline."""
    offsets = np.indices([width] * material.ndim) - (width - 1) / 2
    opened = ndimage.binary_opening(material, (offsets**2).sum(axis=0) <= width**2 / 4)
    return (
        material & ~ndimage.binary_dilation(opened, np.ones([3] * opened.ndim))
    ).sum() / material.sum()


@pytest.mark.parametrize("width", [1, 2, 3, 6, 9])
def test_the_measure_finds_a_tie_between_two_blocks(width):
    plate = np.zeros((30, 70), bool)
    plate[:, :20] = plate[:, 50:] = plate[8 : 8 + width] = True
    assert thinnest_width(plate) == pytest.approx(width, abs=0.25)
    solid = np.zeros((12, 12, 50), bool)
    solid[..., :12] = solid[..., 38:] = solid[1 : 1 + width, 1 : 1 + width] = True
    assert thinnest_width(solid) == pytest.approx(width, abs=0.5)


@pytest.mark.parametrize("slope", [0.3, np.pi / 4])
def test_the_measure_of_a_slanting_bar(slope):
    places = ([1, 1j] @ (np.indices((80, 80)).reshape(2, -1) - 40.2)) * np.exp(1j * slope)
    bar = ((np.abs(places.real) <= 2.5) & (np.abs(places.imag) < 35)).reshape(80, 80)
    assert thinnest_width(bar) == pytest.approx(5, abs=0.5)


def test_the_gradients_match_finite_differences(cantilever):
    problem, rng = cantilever(), np.random.default_rng(0)
    start, change = rng.uniform(0.3, 0.9, problem.shape), 1e-6 * rng.normal(size=problem.shape)

    def at(variables):
        run = RobustSimp(problem, variables, 2.5)
        run.begin(4, 0.7)
        return run, ONE_BY_ONE.solved([problem], [run.eroded()], [None])[0]

    (run, solved), (_, ahead), (_, behind) = at(start), at(start + change), at(start - change)
    predicted = run.gradient(solved.sensitivity, 0.7) @ change.ravel()
    assert predicted == pytest.approx((ahead.compliance - behind.compliance) / 2, rel=1e-4)


@pytest.mark.parametrize("coarse_steps", [0, 30])
def test_members_are_as_wide_as_asked_and_cost_little(cantilever, coarse_steps):
    problem = cantilever(32, 64, element_size=0.5)
    free = tg.optimize(problem, steps=40, crisp=True)
    design = tg.optimize(problem, steps=50, coarse_steps=coarse_steps, member_size=1.9)
    assert set(np.unique(design.density)) == {0, 1}
    assert design.density.mean() == pytest.approx(0.4, rel=1e-3)
    assert thin_share(design.density == 1, 4) == 0 < thin_share(free.density == 1, 4)
    assert design.thinnest_members >= 1.9 > free.thinnest_members
    assert design.compliance < 1.1 * free.compliance
    assert design.problem is problem
    assert not design.warnings


def test_a_loaded_edge_and_a_thin_solid_region_are_widened(typed):
    text = """{width: 60, height: 24, volume_fraction: 0.5, supports: {edge: bottom, fix: xy},
    loads: {edge: top, force: [0, -1]}, solid: {x: [29, 30], y: [0, 24]}}"""
    design = tg.optimize(typed(text), steps=30, member_size=3.5)
    assert design.density[:4, 1:-1].all()
    assert thin_share(design.density >= 0.5, 4) == 0
    assert not design.warnings


@pytest.mark.parametrize("size", [2.5, 3, 4, 5, 6])
@pytest.mark.parametrize("heading", [(0, 0, 1), (0, 1, 1), (0.3, 0.6, 1)])
def test_a_ball_draws_a_rod_of_its_size_in_any_direction(block, size, heading):
    spine = np.zeros((20, 20, 20), bool)
    spine[*np.rint(5 + np.outer(heading, np.arange(10))).astype(int)] = True
    rod = Brush(block(20, 20, 20), size).over(spine, np.ones(spine.shape))
    assert size - 0.5 <= thinnest_width(rod) <= size + 1.1


def test_in_three_dimensions_no_fin_is_left_at_the_wall(block):
    design = tg.optimize(block(8, 10, 20, 0.35), steps=20, member_size=3)
    assert thin_share(design.density >= 0.5, 3) < 0.005
    assert design.thinnest_members >= 3
    assert not design.warnings


@pytest.mark.parametrize("size", [2.8, 3.3])
def test_a_ball_with_nothing_to_spare_leaves_no_fin_either(block, size):
    design = tg.optimize(block(8, 10, 20, 0.35), steps=20, member_size=size)
    assert thin_share(design.density >= 0.5, 3) < 0.005
    assert design.thinnest_members >= size
    assert not design.warnings


def test_the_width_wins_over_the_budget(block):
    design = tg.optimize(block(8, 10, 20, 0.35), steps=20, member_size=4)
    assert design.thinnest_members >= 4
    assert design.density.mean() > 0.35
    assert "Members of 4 need more than the budget" in design.warnings[-1]


def test_pads_that_use_up_the_budget_get_a_warning(typed):
    text = """{width: 40, height: 20, volume_fraction: 0.25, supports: {edge: bottom, fix: xy},
    loads: {edge: top, force: [0, -1]}}"""
    warnings = tg.optimize(typed(text), steps=5, member_size=3.5).warnings
    assert "79% of the free budget" in warnings[-1]  # 4 rows less two corners, of 5


def test_a_domain_that_is_too_narrow_gets_a_warning(typed):
    text = """{width: 40, height: 12, volume_fraction: 0.4, supports: {edge: left, fix: xy},
    loads: {x: 40, y: 6, force: [1, 0]},
    empty: [{x: [12, 28], y: [0, 5]}, {x: [12, 28], y: [7, 12]}]}"""
    (warning,) = tg.optimize(typed(text), steps=10, member_size=4).warnings
    assert "not 4. Widen the domain" in warning


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"member_size": 0}, "member_size is 0"),
        ({"member_size": "4mm"}, "member_size is '4mm'"),
        ({"member_size": 1e9}, "fits nowhere"),
        ({"member_size": 20}, "Lower member_size or raise the budget"),
        ({"member_size": 2, "filter": "sensitivity"}, "Leave filter out"),
    ],
)
def test_what_cannot_be_done_is_refused(deck, options, words):
    with pytest.raises(InputError, match=words):
        tg.optimize(deck, **options)


def boss_radii(design, x, y, reach):
    """Where the material ends along rays from a hole's centre, on the side away from the part."""
    angles, radii = np.linspace(-1.2, 1.2, 25)[:, None], np.arange(reach, 0, -0.1)
    columns, rows = x + radii * np.cos(angles), design.problem.height - y + radii * np.sin(angles)
    return radii[(design.density >= 0.5)[rows.astype(int), columns.astype(int)].argmax(axis=1)]


LEVER = """{width: 64, height: 30, volume_fraction: 0.45, supports: {edge: left, fix: xy},
holes: {x: 50, y: 15, diameter: 8, boss: 18, force: [-1, -1]}}"""


@pytest.mark.parametrize(
    ("size", "radius", "drawn"), [(5, 9, True), (7, 11, True), (5, 9, False), (6, 10, False)]
)
def test_a_boss_stays_round_and_grows_only_if_its_wall_is_too_thin(typed, size, radius, drawn):
    problem = typed(LEVER) if drawn else replace(typed(LEVER), drawing=None)
    design = tg.optimize(problem, steps=20, member_size=size)
    np.testing.assert_allclose(boss_radii(design, 50, 15, 13.9), radius, atol=0.75)
    assert design.thinnest_members >= size - 0.5
    assert (Brush(problem, size).seated().solid == problem.solid).all() == (radius == 9)


def test_solid_regions_that_are_wide_enough_stay_as_drawn(typed):
    problem = typed("""{width: 70, height: 40, volume_fraction: 0.6,
    supports: {edge: left, fix: xy},
    holes: {x: 55.3, y: 27.6, diameter: 7, boss: 17, force: [0, -1]},
    solid: [{polygon: [[2, 2], [40, 2], [2, 18]]}, {x: [5, 35], y: [30, 33]},
    {x: [5, 35], y: [33, 35]}, {polygon: [[40, 8], [43, 4], [59, 16], [56, 20]]}]}""")
    np.testing.assert_array_equal(Brush(problem, 5).seated().solid, problem.solid)


def test_a_thin_boss_in_a_solid_grows_in_diameter_alone(typed):
    text = """{{width: 24, height: 12, depth: 20, volume_fraction: 0.3,
    loads: {{x: 0, y: 6, z: 10, force: [0, -1, 0]}},
    holes: {{x: 14, z: 10, y: [2, 8], diameter: 6, boss: {}, fix: xyz}}}}"""
    thin, wide = typed(text.format(10)), typed(text.format(14))
    np.testing.assert_array_equal(Brush(thin, 4).seated().solid[..., 6:], wide.solid[..., 6:])
