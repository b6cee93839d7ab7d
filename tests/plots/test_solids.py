"""Pictures of 3D problems, on a grid whose sides all differ."""

import json
import re
from base64 import b64decode

import numpy as np
import pytest

import topogan as tg
from topogan.errors import InputError
from topogan.plots.meshes import as_xyz, surface_mesh
from topogan.plots.rendering import camera, render
from topogan.plots.scenes import cut_level, marker_parts, material_part
from topogan.plots.structures import sheet

SHAPE = (4, 6, 10)


@pytest.fixture
def problem():
    """Held on the left, and pulled down at the front bottom right."""
    fixed, loads = np.zeros((3, 5, 7, 11), bool), np.zeros((3, 5, 7, 11))
    fixed[..., 0], loads[1, 0, -1, -1] = True, -1
    return tg.Problem(fixed, loads, 0.3)


def test_a_full_grid_is_a_box_with_outward_faces():
    mesh, _ = surface_mesh(as_xyz(np.ones(SHAPE, bool)), as_xyz(np.zeros(SHAPE, bool)))
    corners = mesh.points[mesh.quads]
    assert len(corners) == 2 * (24 + 40 + 60)
    assert (corners * mesh.normals[mesh.quads]).sum() / 12 == pytest.approx(240)


@pytest.mark.parametrize(
    ("angles", "extent", "expected"),
    [
        ((0, 0), (0, 10, 0, 6), lambda grid: grid[0]),
        ((180, 0), (-10, 0, 0, 6), lambda grid: grid[-1, :, ::-1]),
        ((90, 0), (-4, 0, 0, 6), lambda grid: grid[..., -1].T),
        ((0, 90), (0, 10, -4, 0), lambda grid: grid[::-1, 0]),
    ],
)
def test_each_side_shows_its_own_elements_the_right_way_round(problem, angles, extent, expected):
    part, elements = material_part(problem, np.ones(SHAPE, bool))
    marked = np.random.default_rng(0).random(SHAPE) < 0.5
    part = part._replace(colours=marked.ravel()[elements, None] * np.ones(3))
    image = render([part], camera(*angles), extent, 3 * max(expected(marked).shape))
    np.testing.assert_array_equal(image[1::3, 1::3, 0] > 0, expected(marked))


def test_marks_stand_where_they_act_and_fade_behind_material(problem):
    arrow, support = marker_parts(problem)
    assert arrow.mesh.points[arrow.mesh.points[:, 1].argmin()].tolist() == [10, -2, 4]
    assert np.ptp(support.mesh.points, axis=0).tolist() == [0, 6, 4]
    parts = [material_part(problem, np.ones(SHAPE, bool))[0], support]
    left, right = (render(parts, camera(turn, 0), (-4, 4, 0, 6), 16) for turn in (-90, 90))
    blueness = [int(pixel[2]) - int(pixel[0]) for pixel in (left[6, 12], right[6, 4])]
    assert blueness[0] > 3 * blueness[1] > 0


def test_a_pale_design_is_cut_where_it_keeps_its_volume():
    assert cut_level(np.array([0, 0.4, 0.6, 1])) == 0.5
    assert cut_level(np.array([0.1, 0.2, 0.3, 0.4])) == 0.4


def test_plots_and_sheets(problem):
    solution = tg.solve(problem, np.ones(SHAPE))
    *views, bar = tg.plot(solution, field="energy").axes
    assert ([len(view.images) for view in views], bar.get_ylabel()) == ([1, 1, 1], "energy")
    assert bar.get_ylim()[1] == pytest.approx(solution.fields["energy"].max())
    with pytest.raises(InputError, match="von_mises, energy"):
        tg.plot(solution, field="stress")
    heat = tg.Problem(problem.fixed[:1], np.ones((1, 5, 7, 11)), 0.3, physics=tg.Conduction())
    panels = [(heat, None, "problem"), (problem, np.zeros(SHAPE), "nothing")]
    assert sheet([panels])._repr_png_().startswith(b"\x89PNG")


def test_the_report_holds_the_designs_to_turn(problem, tmp_path):
    reference, drawn = np.ones(SHAPE), np.ones(SHAPE)
    drawn[0, 0, 1] = 0  # x=1, at the top and the front
    data = tg.save_dataset(tmp_path / "solid.h5", [problem], [reference], ["test"])
    page = tg.evaluate(lambda p: tg.Design(p, drawn), data, baselines=False)._repr_html_()
    scene = json.loads(re.search(r"\.pop\(\), (.*)\);", page)[1])[0]
    bits = np.frombuffer(b64decode(scene["designs"][0]["bits"]), np.uint8)
    material = np.unpackbits(bits, bitorder="little").reshape(scene["size"])
    assert np.argwhere(material == 0).tolist() == [[1, 5, 3]]
    assert not re.search(r"https?:", page)
