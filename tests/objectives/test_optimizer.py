from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

import topogan as tg
from topogan import batched
from topogan.errors import InputError
from topogan.mechanics.geometry.resampling import halve_grid
from topogan.mechanics.optimize.mma import MovingAsymptotes
from topogan.mechanics.postprocess.connectivity import hinges

LUG = """{units: mm, width: 60, height: 32, thickness: 4, element_size: 2, volume_fraction: 0.4,
    mirror: y, physics: {young: 70000, density: 2.7e-6, yield_stress: 240},
    holes: [{x: 8, y: 8, diameter: 6, boss: 14, fix: pin},
            {x: 8, y: 24, diameter: 6, boss: 14, fix: pin},
            {x: 52, y: 16, diameter: 6, boss: 14, force: [0, -900], case: down},
            {x: 52, y: 16, diameter: 6, boss: 14, force: [2500, 0], case: out}], """


def hanging(design, up):
    """Counts the elements with nothing under them or beside that. `up` is an index's step."""
    axis = np.flatnonzero(up)[0]
    layers = np.moveaxis(design.density > 0, axis, 0)[:: up[axis]]
    pairs = zip(layers, layers[1:], strict=False)  # noqa: RUF007
    return sum((above & ~ndimage.binary_dilation(below)).sum() for below, above in pairs)


def test_mma_finds_the_optimum_of_svanbergs_beam():
    weights, x = np.array([61, 37, 19, 7, 1]), np.full(5, 0.5)
    asymptotes = MovingAsymptotes(5)
    for _ in range(60):  # the second constraint is slack
        sides = 10 * x
        values = np.array([(weights / sides**3).sum() - 1, x[0] - 0.9])
        x = asymptotes.step(
            x, values, np.array([[1] * 5, -weights / sides**4 * 30, np.eye(5)[0]]), 0.1
        )
    np.testing.assert_allclose(10 * x, [6.016, 5.309, 4.494, 3.502, 2.153], atol=0.03)


def test_the_strong_bracket_has_far_less_stress_than_the_stiffest(by_skfem):
    problem = tg.load_problem("strong_bracket")
    strong, stiff = tg.optimize(problem), tg.optimize(replace(problem, objective="compliance"))
    peaks = [by_skfem(problem, design.density >= 0.5)[1].max() for design in (strong, stiff)]
    assert peaks[0] <= 0.7 * peaks[1]
    assert strong.objective == pytest.approx(peaks[0])
    assert (strong.density.mean() <= 0.25, strong.warnings) == (True, ())


@pytest.mark.parametrize("member_size", [None, 5])
def test_the_lightest_part_keeps_its_limit_in_every_case(member_size, typed, by_skfem):
    problem = typed(LUG + "objective: mass, safety_factor: 2}")
    design = tg.optimize(problem, steps=50, member_size=member_size)
    assert (80 if member_size else 100) < by_skfem(problem, design.density)[1].max() <= 120
    assert design.objective == pytest.approx(design.figures["mass"])
    assert design.density.mean() < 0.65
    assert design.warnings == ()
    np.testing.assert_array_equal(design.density, design.density[::-1])


def test_a_limit_that_cannot_be_met_is_told_with_its_excess(typed, by_skfem):
    problem = typed(LUG + "objective: mass, safety_factor: 8}")
    design = tg.optimize(problem, steps=8)
    peak = by_skfem(problem, design.density)[1].max()
    assert f"misses its stress limit by {peak / 30 - 1:.1%}" in design.warnings[0]
    assert peak <= by_skfem(problem, ~problem.empty)[1].max() * 1.001


def test_the_inverter_inverts(by_skfem):
    design = tg.optimize(tg.load_problem("inverter"))
    assert design.objective <= -1.05
    state, _ = by_skfem(design.problem, design.density)
    assert design.objective == pytest.approx(state[0, 0, 0, -1], rel=1e-4)
    assert design.density.mean() <= 0.3


def test_a_mechanism_with_a_member_size_has_no_hinge():
    design = tg.optimize(tg.load_problem("inverter"), member_size=3, coarse_steps=30, steps=15)
    assert design.objective < -0.8
    assert not hinges(design.density > 0).any()
    assert (design.thinnest_members >= 2.5, design.density.mean() <= 0.3) == (True, True)


def test_a_mechanism_stays_whole_if_its_members_need_more_than_the_budget():
    design = tg.optimize(halve_grid(tg.load_problem("inverter")), member_size=3, steps=40)
    assert design.objective < -0.7
    assert ndimage.label(design.density)[1] == 1
    assert (design.density.mean() > 0.3) == any("over its budget" in w for w in design.warnings)


def test_the_printed_beam_has_no_overhang_and_costs_little():
    problem = tg.load_problem("printed_beam")
    printed, free = (
        tg.optimize(problem),
        tg.optimize(replace(problem, build_direction=None), crisp=True),
    )
    assert hanging(printed, (-1, 0)) == 0 < hanging(free, (-1, 0))
    assert printed.objective <= 1.1 * free.objective
    assert printed.density.mean() <= 0.5


def test_an_arch_that_knows_its_weight_is_lighter_and_stiffer():
    problem = tg.load_problem("heavy_arch")
    aware, blind = tg.optimize(problem), tg.optimize(replace(problem, gravity=None), crisp=True)
    assert aware.objective < 0.3 * tg.Design(problem, blind.density).objective
    assert aware.density.mean() < 0.125


@pytest.mark.parametrize(("direction", "up"), [("-x", (0, 0, -1)), ("+z", (-1, 0, 0))])
def test_a_solid_is_printable_in_any_direction(direction, up, block, by_skfem):
    physics = tg.Elasticity(yield_stress=4)
    problem = block(4, 6, 10, build_direction=direction, objective="mass", physics=physics)
    design = tg.optimize(problem, steps=20)
    assert hanging(design, up) == 0
    assert by_skfem(problem, design.density)[1].max() <= 4.004
    assert design.density.mean() < 0.6


def test_an_own_objective_with_constraints_and_parameters(cantilever):
    @tg.register("objective", "thrifty")
    def thrifty(solutions):
        sag = solutions.compliance / solutions.problems.parameters["sag"] - 1
        upper = solutions.density[:, :4].mean(dim=(1, 2)) / 0.35 - 1
        return solutions.density.mean(dim=(1, 2)), {"sag": sag}, upper

    problem = cantilever(12, 24, 0.8, objective="thrifty", parameters={"sag": 120})
    with torch.inference_mode():
        design = tg.optimize(problem, steps=60)
    assert 105 < design.compliance <= 120
    assert design.objective == design.density.mean() < 0.55
    assert list(design.constraints) == ["sag", "constraint 2"]
    assert design.density[:4].mean() <= 0.35


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s: s.compliance.detach(), "no gradient"),
        (lambda s: s.density, r"returned shape \(1, 8, 14\)"),
        (lambda s: (s.compliance, 0.5), "constraint 1 is 0.5"),
        (lambda s: (s.compliance, s.density - 1), "112 constraints"),
        (lambda s: (s.density - 2).sqrt().sum(), "NaN"),
    ],
)
def test_a_faulty_objective_is_named(function, message, cantilever):
    tg.register("objective", "faulty")(function)
    with pytest.raises(InputError, match=f"objective faulty.*{message}"):
        tg.optimize(cantilever(objective="faulty"), steps=2)


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ("objective: stress", {"levels": "auto"}, "levels is for plain compliance"),
        ("gravity: [0, -1]", {"filter": "sensitivity"}, "filter is for"),
        ("build_direction: +x", {"member_size": 4}, "round ends overhang"),
        (
            "empty: {x: [40, 46], y: [8, 24]}, build_direction: +x",
            {},
            "solid region at x=.* hangs over an empty region",
        ),
    ],
)
def test_what_cannot_be_combined_is_refused(keys, options, message, typed):
    with pytest.raises(InputError, match=message):
        tg.optimize(typed(LUG + keys + "}"), **options)


def test_a_batch_may_mix_objectives_and_pins_keep_the_fast_path(typed):
    problems = [typed(LUG + "objective: stress}"), typed(LUG + "}")]
    assert [problem.needs_mma for problem in problems] == [True, False]
    for design, problem in zip(batched.optimize(problems, steps=4), problems, strict=True):
        np.testing.assert_allclose(design.density, tg.optimize(problem, steps=4).density, atol=1e-6)


def test_a_part_on_pins_is_exported_and_checked(typed, tmp_path):
    from topogan.formats.exporters.exporting import export

    springs = "springs: [{x: 60, y: 16, stiffness: [0, 900]}], solid: [{x: [56, 60], y: [14, 18]}]"
    design = tg.optimize(typed(LUG + f"gravity: [0, -20000], {springs}}}"), steps=20)
    done = export(design, tmp_path, formats=["dxf", "vtk"])
    assert done.check.compliance == pytest.approx(design.compliance, rel=0.15)
