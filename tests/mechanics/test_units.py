"""Real parts, in mm and N, against the textbook."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import topogan as tg
from topogan import batched
from topogan.errors import InputError
from topogan.mechanics.geometry.resampling import double_grid, halve_grid
from topogan.mechanics.geometry.symmetry import poses

STEEL = "volume_fraction: 0.5\nphysics: {young: 210000, density: 7.85e-6, yield_stress: 250}\n"
PLATE_BAR = """width: 100
height: 20
thickness: 6
supports: [{edge: left, fix: x}, {x: 0, y: 0, fix: y}]
loads: [{edge: right, force: [12000, 0]}]
"""
SOLID_BAR = """width: 100
height: 20
depth: 6
supports: [{face: left, fix: x}, {face: bottom, fix: y}, {face: back, fix: z}]
loads: [{face: right, force: [12000, 0, 0]}]
"""


def filled(problem):
    return tg.solve(problem, np.ones(problem.shape))


@pytest.mark.parametrize("size", [2, 1])
@pytest.mark.parametrize("bar", [PLATE_BAR, SOLID_BAR], ids=["2D", "3D"])
def test_a_bar_in_tension(typed, bar, size):
    solution = filled(typed(f"{STEEL}{bar}element_size: {size}"))
    stress, stretch = 12000 / (20 * 6), 100 * 100 / 210000
    np.testing.assert_allclose(solution.fields["stress"][0, 0], stress, rtol=1e-5)
    np.testing.assert_allclose(solution.fields["energy"], stress**2 / 420000, rtol=1e-5)
    np.testing.assert_allclose(solution.state[0, 0, ..., -1], stretch, rtol=1e-5)
    assert solution.compliance == pytest.approx(12000 * stretch)
    expected = {
        "material_volume": 12000,
        "mass": 0.0942,
        "max_von_mises": 100,
        "safety_factor": 2.5,
    }
    assert solution.figures == pytest.approx({**expected, "max_displacement": stretch}, rel=3e-3)


@pytest.mark.parametrize(("size", "within"), [(1.25, 0.01), (0.5, 0.003)])
def test_a_slender_cantilever(typed, size, within):
    text = "width: 200\nheight: 10\nthickness: 6\nsupports: {edge: left, fix: xy}\n"
    loads = "loads: {edge: right, force: [0, -100]}\n"
    solution, inertia = filled(typed(f"{STEEL}{text}{loads}element_size: {size}")), 6 * 10**3 / 12
    tip = 100 * 200**3 / (3 * 210000 * inertia)
    assert solution.figures["max_displacement"] == pytest.approx(tip, rel=within)
    moment, height = 100 * (100 - size / 2), 5 - size / 2  # at a top element's centre, half way
    stress = solution.fields["stress"][0, 0, 0, round(100 / size)]
    assert stress == pytest.approx(moment * height / inertia, rel=within)


def test_heat_flows_through_a_wall(typed):
    text = """{width: 0.2, height: 0.1, thickness: 0.05, element_size: 0.025, volume_fraction: 0.5,
    physics: {kind: conduction, conductivity: 200}, sinks: {edge: left},
    sources: {edge: right, heat: 50}}"""
    figures = filled(typed(text)).figures
    assert figures["max_temperature"] == pytest.approx(50 * 0.2 / (200 * 0.1 * 0.05))
    assert figures["max_heat_flux_magnitude"] == pytest.approx(50 / (0.1 * 0.05))


def test_no_design_depends_on_the_units(cantilever):
    plain = tg.optimize(cantilever(), steps=5)
    real = tg.optimize(cantilever(element_size=0.3, thickness=7), steps=5)
    np.testing.assert_allclose(real.density, plain.density, atol=1e-8)
    assert real.compliance == pytest.approx(plain.compliance / 7)


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_batch_has_the_same_units(cantilever, block, one_by_one):
    for problems in (
        [cantilever(element_size=2, thickness=5), cantilever()],
        [block(element_size=3)],
    ):
        stack = batched.Problems.of(problems, one_by_one=one_by_one)
        found = batched.solve(stack, torch.ones(stack.regions.shape)).fields
        for at, problem in enumerate(problems):
            for name, field in filled(problem).fields.items():
                np.testing.assert_allclose(found[name][at], field, atol=1e-5 * field.max())


def test_another_grid_or_pose_is_the_same_part(lug):
    wanted = tg.solve(lug, ~lug.empty).figures
    for pose in poses(2):
        turned = pose.turn_problem(lug)
        assert tg.solve(turned, ~turned.empty).figures == pytest.approx(wanted)
    for other, size in ((halve_grid(lug), 2.5), (double_grid(lug), 0.625)):
        figures = tg.solve(other, ~other.empty).figures
        assert other.scale == (size, 4)
        assert other.drawing.empty[1].radius * size == pytest.approx(4.25)
        for name in ("mass", "max_displacement"):
            assert figures[name] == pytest.approx(wanted[name], rel=0.15)


def test_the_verb_reports_the_delivered_part_and_says_nothing_new_of_others(cli, typed):
    problem = typed(f"{STEEL}{PLATE_BAR}element_size: 5")
    status, out, _ = cli("optimize", "problem=part.yaml", "steps=10", "crisp=true", "out=real")
    summary = json.loads(Path("real/summary.json").read_text())
    figures = tg.solve(problem, np.load("real/design.npy") >= 0.5).figures
    assert status == 0
    assert {name: summary[name] for name in figures} == pytest.approx(figures)
    assert (summary["size"], summary["volume"]) == ([100, 20, 6], 0.5)
    assert "100 × 20 × 6: material volume 6000, mass 0.0471" in out
    assert f"stress {figures['max_von_mises']:.4g}, safety factor" in out
    assert "point load" in out
    assert "point load" in summary["note"]

    assert (
        len(cli("optimize", "problem=heat_sink", "steps=2", "crisp=true", "out=a")[1].splitlines())
        == 3
    )
    summary = json.loads(Path("a/summary.json").read_text())
    assert summary["thinnest_members"] > 0
    assert "material_volume" not in summary


@pytest.mark.parametrize(
    "wrong", [{"element_size": 0}, {"thickness": "6"}, {"origin": [1]}, {"mirror": "z"}]
)
def test_a_wrong_argument_is_named(cantilever, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        replace(cantilever(), **wrong)
