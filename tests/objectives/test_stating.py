"""Objectives and other extras in problem files, data sets, design folders and pictures."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest

import topogan as tg
from topogan.errors import InputError
from topogan.formats.designs.design_files import read_problem_of

BEAM = "{width: 12, height: 6, volume_fraction: 0.5, supports: [{edge: left, fix: xy}], "
LOADED = BEAM + "loads: [{x: 12, y: 0, force: [0, -1]}], "
MOVING = LOADED + "objective: mechanism, outputs: "


def test_the_keys_become_arrays(typed):
    problem = typed(
        LOADED + "objective: Mechanism, outputs: {x: 12, y: [4, 6], direction: [3, -4]}, "
        "springs: [{x: 9, y: 1, stiffness: [0.1, 0]}, {x: 9, y: 1, stiffness: [0.2, 2]}], "
        "gravity: [0, -9.81], physics: {density: 2}, build_direction: Y, parameters: {member: 3}}"
    )
    np.testing.assert_allclose(problem.outputs[:, :3, -1], np.outer([0.6, -0.8], [0.25, 0.5, 0.25]))
    np.testing.assert_allclose(problem.springs[:, 5, 9], [0.3, 2])
    assert (problem.objective, problem.build_direction) == ("mechanism", "+y")
    assert (problem.gravity, problem.parameters) == ((0, -9.81), {"member": 3})
    assert problem != replace(problem, parameters={"member": 4})


def test_a_pin_turns_about_its_holes_centre(typed):
    holes = "holes: [{y: 2.5, z: 3, diameter: 2, fix: Pin}], supports: [{x: 0, y: 8, z: 0, fix: z}]"
    loads = "loads: [{x: 4, y: 8, z: 5, force: [0, 0, 1]}]"
    text = f"{{width: 4, height: 8, depth: 5, volume_fraction: 0.5, {loads}, {holes}}}"
    assert typed(text).pins[0].centre == (2, 5.5, None)


@pytest.mark.parametrize(
    ("place", "axis", "centre"),
    [
        ("edge: top, profile: [0, 1]", -1, 8),
        ("x: 12, y: [0, 6], profile: [1, 0]", -2, 4),
        ("x: [6, 12], y: [0, 3], profile: {x: [0, 2, 0]}", -1, 9),
    ],
)
def test_a_profile_keeps_the_total_and_puts_it_at_the_centroid(place, axis, centre, typed):
    loads = typed(BEAM + f"loads: [{{{place}, force: [0, -3]}}]}}").loads[0, 1]
    assert loads.sum() == pytest.approx(-3)
    assert np.average(np.indices(loads.shape)[axis], weights=loads) == pytest.approx(centre)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOADED + "objective: stres}", "Did you mean 'stress'"),
        (LOADED + "objective: mass}", "needs the material's strength"),
        (LOADED + "objective: mechanism}", "Add outputs"),
        (LOADED + "safety_factor: 2, physics: {yield_stress: 9}}", "Use objective: mass"),
        (LOADED + "objective: mass, safety_factor: 0, physics: {yield_stress: 9}}", "positive"),
        (LOADED + "outputs: {x: 12, y: 6, direction: [1, 0]}}", "Use objective: mechanism"),
        (MOVING + "{x: 0, y: 6, direction: [1, 0]}}", "entry 1: the supports hold"),
        (MOVING + "{x: 12, y: 6, direction: [0, 0]}}", "outputs, entry 1: direction is 0"),
        (LOADED + "springs: {x: 12, y: 6, stiffness: 2}}", r"like stiffness: \[0.1, 0\]"),
        (LOADED + "springs: {x: 12, y: 6, stiffness: [-1, 0]}}", "Use 0 or more"),
        (LOADED + "gravity: [0, -9.81]}", "gravity needs the material's mass"),
        (LOADED + "gravity: [0, -9,81], physics: {density: 1}}", "decimals with a point"),
        (LOADED + "build_direction: up}", r"\+y builds from the bottom up"),
        (LOADED + "build_direction: +y, mirror: y}", "take y out of mirror"),
        (LOADED + "parameters: {member: thick}}", "parameters: member is 'thick'"),
        (LOADED + "holes: {x: 1, y: 3, diameter: 3, fix: pin}}", "the pin cannot turn"),
        (LOADED.replace("fix: xy", "fix: pin") + "}", "pin is for a hole"),
        (BEAM + "loads: {x: 12, y: 0, force: [0, 1], profile: [0, 1]}}", "a single node"),
        (BEAM + "loads: {edge: top, force: [0, 1], profile: [-1, 1]}}", "none of them negative"),
        (BEAM + "loads: {x: [2, 4], y: [0, 2], force: [0, 1], profile: [0, 1]}}", "Say which"),
        (
            "{width: 12, height: 6, volume_fraction: 0.5, loads: {x: 12, y: 0, force: [0, 1]},"
            " holes: {x: 3, y: 3, diameter: 3, fix: pin}}",
            "free to rotate",
        ),
    ],
)
def test_a_mistake_is_named(text, message, typed):
    with pytest.raises(InputError, match=f"(?s)part.yaml: .*{message}"):
        typed(text)


@pytest.mark.parametrize("shape", [(7, 11), (3, 5, 8)])
def test_a_data_set_keeps_everything_and_a_plain_one_its_version(shape, with_everything, tmp_path):
    field = np.random.default_rng(0).random(shape)
    stated = {"objective": "unknown_here", "safety_factor": 2, "build_direction": "-x"}
    outputs, parameters = np.ones((len(shape), *np.add(shape, 1))), {"array": 1, "cost": field}
    full = with_everything(shape, outputs=outputs, parameters=parameters, **stated)
    plain = tg.Problem(full.fixed, full.loads, 0.5)
    for version, problems in ((6, [full, plain]), (len(shape), [plain])):
        path = tmp_path / f"{version}.h5"
        tg.save_dataset(path, problems, [field] * len(problems), ["train"] * len(problems))
        assert [sample.problem for sample in tg.load_dataset(path)] == problems
        with h5py.File(path) as file:
            assert file.attrs["version"] == version


def test_the_command_writes_the_objective_and_a_model_refuses_it(cli, tmp_path):
    status, printed, _ = cli("optimize", "problem=inverter", "steps=6", "out=out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    design = tg.Design(read_problem_of("out"), np.load("out/design.npy"))
    assert design.problem == tg.load_problem("inverter")
    assert (status, summary["version"]) == (0, 2)
    assert summary["objective"] == {"name": "mechanism", "value": design.objective}
    assert f"objective mechanism: {design.objective:.6g}" in printed
    for name, cause in (("inverter", "mechanism"), ("heavy_arch", "never learned gravity")):
        status, _, error = cli("predict", f"problem={name}")
        assert (status, cause in error, "topogan optimize" in error) == (1, True, True)


def test_the_shipped_models_take_pins():
    problem = tg.load_problem("bell_crank")
    assert "training: pins" in tg.load_predictor()(problem).warnings[0]
    by_simp = tg.optimize(problem, crisp=True, levels="auto", steps=4)
    assert tg.load_predictor("refiner")(problem).compliance < 1.05 * by_simp.compliance


def test_pictures_show_the_limit_and_the_motion(with_everything):
    for shape in ((7, 11), (3, 5, 8)):
        outputs = np.ones((len(shape), *np.add(shape, 1)))
        light = with_everything(shape, objective="mass", safety_factor=2, build_direction="+x")
        figure = tg.plot(tg.Design(light, np.ones(shape)))
        assert figure.axes[-1].get_ylim() == (0, 2.5)
        assert "over the limit of 2.5" in figure.axes[-1].get_ylabel()
        moving = with_everything(shape, objective="mechanism", outputs=outputs)
        figure = tg.plot(tg.Design(moving, np.ones(shape)))
        assert "deflected ×" in figure.get_suptitle() + figure.axes[0].get_title()
