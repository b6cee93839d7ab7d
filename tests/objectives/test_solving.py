"""Springs, pins, gravity and many load cases, in every solver."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import topogan as tg
from topogan import batched
from topogan.mechanics.geometry.resampling import halve_grid
from topogan.mechanics.geometry.symmetry import poses
from topogan.mechanics.solvers import multigrid
from topogan.objectives.outcome import evaluate_objective
from topogan.objectives.overhang import as_printed

GRIDS = pytest.mark.parametrize("shape", [(7, 11), (3, 5, 8)], ids=["2D", "3D"])
SOLVERS = pytest.mark.parametrize("one_by_one", [True, False], ids=["compiled", "torch"])


def grey(shape, *batch):
    return np.random.default_rng(1).uniform(0.3, 0.9, (*batch, *shape))


@GRIDS
def test_every_solver_matches_scikit_fem(shape, with_everything, by_skfem):
    # The batch is filled up with load cases, pins and springs that must do nothing.
    problems = [with_everything(shape), with_everything(shape, cases=1, pins=1, springs=None)]
    density = grey(shape, 2)
    states = [[tg.solve(*pair).state for pair in zip(problems, density, strict=True)]]
    for one_by_one in (True, False):
        stack = batched.Problems.of(problems, one_by_one=one_by_one)
        for differentiable in (True, False):
            found = batched.solve(stack, torch.tensor(density), differentiable=differentiable)
            states.append(found.state.numpy())
            assert not found.state[1, 1].any()
    for index, problem in enumerate(problems):
        expected = by_skfem(problem, density[index])[0]
        for state in states:
            found = state[index][: len(expected)]
            np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


@SOLVERS
def test_the_weight_stays_out_of_the_load_cases_that_fill_a_batch(one_by_one, with_everything):
    problems = [with_everything((7, 11), cases=1), with_everything((7, 11), cases=3, gravity=None)]
    stack, density = batched.Problems.of(problems, one_by_one=one_by_one), grey((7, 11), 2)
    expected = [tg.solve(*pair).compliance for pair in zip(problems, density, strict=True)]
    np.testing.assert_allclose(batched.solve(stack, torch.tensor(density)).compliance, expected)


def test_a_hanging_bar_stretches_as_in_the_textbook(typed):
    bar = typed("""
        {width: 4, height: 50, thickness: 3, element_size: 2, volume_fraction: 0.5,
         physics: {young: 700, poisson: 0, density: 0.02}, gravity: [0, -9.81],
         supports: [{edge: top, fix: xy}]}""")
    solution = tg.solve(bar, np.ones(bar.shape))
    np.testing.assert_allclose(solution.state[0, 1, -1], -0.02 * 9.81 * 50**2 / (2 * 700))
    assert solution.figures["max_von_mises"] == pytest.approx(0.02 * 9.81 * 49)


@pytest.mark.parametrize(
    "text",
    [
        """{thickness: 4, supports: [{edge: bottom, fix: y}],
            springs: [{edge: left, stiffness: [5, 0]}], loads: [{edge: right, force: [7, 0]}],""",
        """{depth: 4, supports: [{face: bottom, fix: yz}],
            springs: [{face: left, stiffness: [5, 0, 0]}],
            loads: [{face: right, force: [7, 0, 0]}],""",
    ],
    ids=["2D", "3D"],
)
def test_a_spring_in_series_adds_its_compliance(text, typed):
    rest = "width: 20, height: 6, element_size: 2, volume_fraction: 0.5"
    bar = typed(f"{text} {rest}, physics: {{young: 30, poisson: 0}}}}")
    moved = tg.solve(bar, np.ones(bar.shape)).state[0, 0, ..., -1]
    np.testing.assert_allclose(moved, 7 / 5 + 7 * 20 / (30 * 6 * 4), rtol=1e-6)


@pytest.mark.parametrize(("fix", "factor"), [("pin", 48), ("xy", 192)])
def test_a_beam_on_two_pins_is_simply_supported(fix, factor, typed):
    beam = typed(f"""
        {{width: 336, height: 16, volume_fraction: 0.5,
          loads: [{{x: 168, y: [0, 16], force: [0, -1]}}],
          holes: [{{x: 8, y: 8, diameter: 12, fix: {fix}}},
                  {{x: 328, y: 8, diameter: 12, fix: {fix}}}]}}""")
    span = 320 if fix == "pin" else 312  # a weld clamps it near the hole's edge
    textbook = span**3 / (factor * 16**3 / 12) + 1.2 * span / (4 * 16 / 2.6)
    found = tg.solve(beam, ~beam.empty).compliance
    assert found == pytest.approx(textbook, rel=0.01 if fix == "pin" else 0.1)


def test_a_crank_is_weaker_on_a_pin_than_welded(reference_data, typed):
    text = (reference_data.parent / "faults" / "crank.yaml").read_text()
    crank = typed(text.replace("fix: xy", "fix: pin"))
    design = tg.optimize(typed(text), crisp=True, levels="auto", steps=10)
    assert tg.Design(crank, design.density).figures["safety_factor"] < 0.65
    assert design.figures["safety_factor"] > 1.1


@pytest.mark.parametrize("stiffness", [1e-4, 1.0, 1e6])
def test_a_bed_of_springs_does_not_slow_the_multigrid(stiffness, block):
    problem = block(12, 14, 24)
    springs = stiffness * problem.fixed
    system = (problem.element, grey(problem.shape), np.zeros_like(problem.fixed), problem.loads)
    assert multigrid.solve_iteratively(*system, None, 1e-7, springs).iterations < 30


def test_hundreds_of_load_cases_add_up(cantilever, tmp_path):
    one = cantilever()
    factors = np.linspace(0.5, 2, 200)
    many = replace(one, loads=factors[:, None, None, None] * one.loads)
    density = grey(one.shape)
    expected = factors[:, None, None, None] * tg.solve(one, density).state
    np.testing.assert_allclose(tg.solve(many, density).state, expected, atol=1e-9)
    tg.save_dataset(tmp_path / "many.h5", [many], [density], ["train"])
    assert tg.load_dataset(tmp_path / "many.h5")[0].problem == many


@SOLVERS
@GRIDS
@pytest.mark.parametrize("norm", [None, 6.0])
def test_every_objective_matches_finite_differences(shape, one_by_one, norm, with_everything):
    outputs = np.random.default_rng(2).normal(size=(len(shape), *np.add(shape, 1)))
    density = torch.tensor(grey(shape, 1), requires_grad=True)
    step = 1e-6 * torch.tensor(np.random.default_rng(3).normal(size=density.shape))
    stated = {"compliance": {}, "stress": {}, "mass": {}, "mechanism": {"outputs": outputs}}
    for name, options in stated.items():
        problem = with_everything(shape, objective=name, build_direction="-x", **options)
        problems = batched.Problems.of([problem], one_by_one=one_by_one)

        def rows(density, problem=problem, problems=problems):
            printed = as_printed(problem, density)
            solutions = batched.solve(problems, printed, tolerance=1e-11, differentiable=True)
            outcome = evaluate_objective(solutions, norm)
            return [outcome.value, *outcome.constraints.values()]

        found = zip(rows(density), rows(density + step), rows(density - step), strict=True)
        for row, above, below in found:
            (gradient,) = torch.autograd.grad(row, density, retain_graph=True)
            assert (gradient * step).sum().item() == pytest.approx(
                (above - below).item() / 2, rel=1e-4
            )


@GRIDS
def test_the_sensitivity_counts_the_weight(shape, with_everything):
    problem, density = with_everything(shape, gravity=[1, -2, 1][: len(shape)]), grey(shape)
    step = 1e-4 * np.random.default_rng(3).normal(size=shape)
    above, below = (tg.solve(problem, density + sign * step).compliance for sign in (1, -1))
    sensitivity = tg.solve(problem, density).sensitivity
    assert (sensitivity * step).sum() == pytest.approx((above - below) / 2, rel=1e-3)
    stacked = batched.solve(batched.Problems.of([problem]), torch.tensor(density)[None])
    np.testing.assert_allclose(
        stacked.sensitivity[0], sensitivity, atol=1e-5 * abs(sensitivity).max()
    )


@GRIDS
def test_a_pose_turns_everything_together(shape, with_everything):
    outputs = np.random.default_rng(2).normal(size=(len(shape), *np.add(shape, 1)))
    density, stated = grey(shape), {"objective": "mechanism", "build_direction": "+y"}
    problem = with_everything(shape, outputs=outputs, parameters={"a": 2, "b": density}, **stated)
    printed = as_printed(problem, torch.tensor(density)[None])[0].numpy()
    for pose in poses(len(shape))[:: 1 if len(shape) == 2 else 5]:
        turned, moved = pose.turn_problem(problem), pose.turn(density).copy()
        expected = tg.Design(problem, density).objective
        assert tg.Design(turned, moved).objective == pytest.approx(expected, rel=1e-4)
        np.testing.assert_allclose(
            as_printed(turned, torch.tensor(moved)[None])[0], pose.turn(printed)
        )
        assert turned.parameters["a"] == 2
        np.testing.assert_array_equal(turned.parameters["b"], moved)


def test_a_coarser_grid_keeps_the_pins_the_springs_and_the_weight():
    crank = tg.load_problem("bell_crank")
    springs = 300.0 * (crank.loads[0] != 0)
    crank = replace(crank, springs=springs, gravity=[0, -2000])
    fine, coarse = (tg.solve(p, ~p.empty).compliance for p in (crank, halve_grid(crank)))
    assert coarse == pytest.approx(fine, rel=0.1)
