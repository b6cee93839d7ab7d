"""Problem and design files in 3D, on grids whose sides all differ."""

import json
import tracemalloc

import numpy as np
import pytest
import yaml

import topogan as tg
from topogan.errors import InputError
from topogan.formats.designs.design_files import (
    read_density,
    read_problem_of,
    require_fit,
    write_design,
)
from topogan.formats.designs.numbered_designs import numbered_designs
from topogan.formats.problems.problem_file import problem_from_dict

PLATE = """\
width: 9
height: 6
volume_fraction: 0.3
supports: [{edge: left, fix: xy}]
loads: [{x: 9, y: 1, force: [0, -8]}]
"""
SOLID = """\
width: 9
height: 6
depth: 4
volume_fraction: 0.3
supports: [{face: left, fix: xyz}]
loads: [{x: 9, y: 1, z: [0, 2], force: [4, -8, 12]}]
"""
HEAT = (
    SOLID.replace(", fix: xyz", "").replace("force: [4, -8, 12]", "heat: 2") + "physics: conduction"
)


def read(text):
    return problem_from_dict(yaml.safe_load(text))


def test_z_starts_at_the_back_and_a_range_shares_its_force():
    problem = read(SOLID)
    assert problem.shape == (4, 6, 9)
    assert problem.loads[0, :, 2:, 5, 9].tolist() == [[1, 2, 1], [-2, -4, -2], [3, 6, 3]]
    assert np.count_nonzero(problem.loads) == 9
    assert read(HEAT).loads[0, 0, 2:, 5, 9].tolist() == [0.5, 1, 0.5]
    assert read(SOLID.replace("xyz", "[Z, x, y]")) == problem


@pytest.mark.parametrize(
    ("place", "nodes"),
    [
        ("face: right", np.s_[:, :, 9]),
        ("face: top", np.s_[:, 0]),
        ("face: bottom", np.s_[:, 6]),
        ("face: front", np.s_[0]),
        ("face: Back, x: [2, 3], y: 1", np.s_[4, 5, 2:4]),
    ],
)
def test_a_face_and_a_part_of_one(place, nodes):
    expected = read(SOLID).fixed.copy()
    expected[2][nodes] = True
    problem = read(SOLID.replace("xyz}", f"xyz}}, {{{place}, fix: z}}"))
    np.testing.assert_array_equal(problem.fixed, expected)


@pytest.mark.parametrize(
    ("region", "elements"),
    [
        ("x: [1, 4], y: [0, 2], z: [3, 4]", np.s_[0, 4:, 1:4]),
        ("circle: {x: 3, y: 2, radius: 1}", np.s_[:, 3:5, 2:4]),
        ("circle: {x: 3, z: 1, radius: 1}, y: [5, 6]", np.s_[2:, 0, 2:4]),
        ("sphere: {x: 3, y: 2, z: 3, radius: 1}", np.s_[:2, 3:5, 2:4]),
    ],
)
def test_a_region(region, elements):
    expected = np.zeros((4, 6, 9), dtype=bool)
    expected[elements] = True
    np.testing.assert_array_equal(read(f"{SOLID}empty: {{{region}}}").empty, expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SOLID.replace("face", "edge"), "supports, entry 1: edge is for 2D.*face: left"),
        (SOLID + "physics: {plane: stress}", "physics: plane is for 2D.*Remove"),
        (SOLID.replace(", 12]", "]"), r"depth makes this problem 3D.*force: \[0, -1, 0\]"),
        (SOLID.replace(" z: [0, 2],", ""), "loads, entry 1: z is missing.*or a face"),
        (SOLID.replace("[0, 2]", "5"), "z is 5, off the grid.*0 to 4"),
        (SOLID.replace("xyz", "xy"), "supports: .*slide along z"),
        (SOLID.replace("xyz", "xxz"), "unknown fix 'xxz'"),
        (SOLID.replace("left", "front, z: 1"), "face: front already sets z"),
        (SOLID + "solid: {x: [0, 1], y: [0, 1]}", r"z is missing.*z: \[0, 4\]"),
        (SOLID + "empty: {circle: {x: 3, y: 3, z: 2, radius: 1}}", "two of x, y and z.*sphere"),
        (SOLID + "empty: {circle: {x: 3, y: 3, radius: 1}, x: [0, 3]}", "unknown key 'x'"),
        (HEAT.replace("left", "left, fix: x"), "fix means nothing.*face: left"),
        (PLATE.replace("edge", "face"), "face is for 3D.*Add depth.*write edge"),
        (PLATE.replace("left", "front"), "unknown edge 'front'"),
        (PLATE.replace("xy", "xyz"), "fix: xyz is for 3D.*Add depth"),
        (PLATE.replace("y: 1", "y: 1, z: 0"), "z is for 3D.*Add depth"),
        (PLATE.replace("-8", "-8, 0"), r"three numbers is for 3D.*force: \[0, -1\]"),
        (PLATE + "empty: {sphere: {}}", "sphere is for 3D.*circle"),
    ],
    ids=lambda value: "" if "\n" in value else value[:30],
)
def test_a_mistake_gets_its_remedy(text, words):
    with pytest.raises(InputError, match=f"(?s){words}") as caught:
        read(text)
    assert len(str(caught.value).splitlines()) == 2


def test_a_grid_over_the_limit_is_refused_before_it_is_allocated():
    document = yaml.safe_load(SOLID) | {"width": 400, "height": 300, "depth": 200}
    tracemalloc.start()
    with pytest.raises(InputError, match=r"and depth: a grid of 400 × 300 × 200 is over the limit"):
        problem_from_dict(document)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_compliances_match_scikit_fem(reference_data):
    solids = json.loads((reference_data / "solids.json").read_text())
    for case in solids["solves"]:
        problem = problem_from_dict(case["problem"])
        z, y, x = np.indices(problem.shape)[:, ::-1, ::-1] + 0.5
        density = 0.55 + 0.45 * np.sin(0.9 * x + 0.7 * z) * np.cos(0.5 * y + 0.2 * x)
        assert tg.solve(problem, density).compliance == pytest.approx(case["compliance"], rel=1e-6)
    published = problem_from_dict(solids["published"][0]["problem"])
    assert tg.load_problem("solid_cantilever") == published


def test_a_design_folder_keeps_even_a_single_layer(tmp_path):
    problem = read(SOLID.replace("depth: 4", "depth: 1").replace("[0, 2]", "0"))
    design = tg.Design(problem, np.random.default_rng(0).uniform(0.5, 1, problem.shape))
    assert write_design(tmp_path, design, {})["depth"] == 1
    np.testing.assert_array_equal(read_density(tmp_path), design.density, strict=True)
    assert read_problem_of(tmp_path) == problem


def test_other_programs_arrays(tmp_path):
    problem, density = read(SOLID), np.random.default_rng(0).random((4, 6, 9))
    np.save(tmp_path / "0.npy", density[None, None])
    np.savez(tmp_path / "1.npz", np.asfortranarray(density))
    np.savez_compressed(tmp_path / "2.npz", history=[3, 2], density=density)
    problems = tg.save_dataset(tmp_path / "a.h5", [problem] * 3, [None] * 3)
    for path in numbered_designs(tmp_path, problems):
        np.testing.assert_array_equal(read_density(path), density, strict=True)
    np.savez(tmp_path / "log_0.npz", history=[3, 2])
    assert numbered_designs(tmp_path, problems[:1]) == [tmp_path / "0.npy"]
    for wrong, words in ((density.T, "4 × 6 × 9, but.*Reorder"), (density[0], "9 × 6, but")):
        with pytest.raises(InputError, match=f"(?s){words}.*depth, height, width"):
            require_fit(problem, wrong)


def test_an_archive_that_is_no_design(tmp_path):
    np.savez(tmp_path / "two.npz", a=np.ones((2, 2)), b=np.ones((2, 2)))
    np.savez(tmp_path / "pickled.npz", np.array([[{}]]))
    np.savez(tmp_path / "good.npz", np.ones((20, 30, 4)))
    content = (tmp_path / "good.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(content[:-30])
    (tmp_path / "zeroed.npz").write_bytes(content[:9000] + bytes(8) + content[9008:])
    causes = {"two": "named density", "pickled": "object", "cut": "truncated", "zeroed": "damaged"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"(?s){name}.npz: .*{cause}"):
            read_density(tmp_path / f"{name}.npz")
