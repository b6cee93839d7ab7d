"""Units, shapes and holes in problem files."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import topogan as tg
from topogan.errors import InputError
from topogan.mechanics.fem.grid import in_picture_order, lattice, nodes_touching
from topogan.mechanics.geometry.symmetry import poses

trimesh = pytest.importorskip("trimesh", reason="the extra `cad` is not installed")

PLATE = """width: 40
height: 20
element_size: 2
volume_fraction: 0.3
supports: [{edge: left, fix: xy}]
loads: [{x: 40, y: 0, force: [0, -1]}]
"""
BODY = """element_size: 2
domain: {mesh: body.stl}
domain_fraction: 0.5
supports: [{face: left, fix: xyz}]
loads: [{face: right, force: [0, -1, 0]}]
"""
BOUNDS = [[-10, 3, 100], [10, 11, 106]]


def box(bounds):
    return trimesh.creation.box(bounds=bounds)


def test_every_length_is_in_the_unit_of_element_size(typed):
    text = """{{width: {0}, height: {1}, volume_fraction: 0.3,
    supports: {{x: 0, y: [{2}, {1}], fix: xy}},
    loads: {{x: {0}, y: {2}, force: [0, -1]}}, solid: {{x: [0, {2}], y: [0, {1}]}},
    empty: {{circle: {{x: {1}, y: {3}, radius: {2}}}}}, element_size: {4}}}"""
    plain = typed(text.format(30, 10, 3, 6, "null"))
    assert typed(text.format(3, 1, 0.3, 0.6, 0.1)) == replace(plain, element_size=0.1)
    assert typed(text.format(75, 25, 7.5, 15, 2.5)) == replace(plain, element_size=2.5)


def test_a_hole_is_empty_in_a_solid_boss_and_acts_on_its_whole_wall(lug):
    x, y = 1.25 * (np.arange(48) + 0.5), 30 - 1.25 * (np.arange(24)[:, None] + 0.5)
    apart = np.hypot(x - 12, y - 11)
    hole = apart <= 4.25
    np.testing.assert_array_equal(lug.empty[:, :20], hole[:, :20])
    np.testing.assert_array_equal(lug.solid[:, :20], (~hole & (apart <= 8.5))[:, :20])
    np.testing.assert_array_equal(
        lug.fixed.all(axis=0), nodes_touching(hole) & nodes_touching(~hole)
    )
    np.testing.assert_allclose(lug.loads.sum(axis=(0, 2, 3)), [100, -300])
    rows, columns = np.nonzero(lug.loaded_nodes)
    assert (1.25 * columns.mean(), 30 - 1.25 * rows.mean()) == pytest.approx((50, 19), abs=0.3)


def test_circles_in_four_lists_say_what_holes_do(typed):
    head = "width: 40\nheight: 20\nvolume_fraction: 0.4\n"
    holes = """holes: [{x: 9, y: 9, diameter: 6.5, boss: 12, fix: xy},
    {x: 32, y: 11, radius: 2, force: [0, -5], case: down}]"""
    circles = """supports: {circle: &bolt {x: 9, y: 9, radius: 3.25}, fix: xy}
loads: {circle: &pin {x: 32, y: 11, diameter: 4}, force: [0, -5]}
solid: {circle: {x: 9, y: 9, radius: 6}}
empty: [circle: *bolt, circle: *pin]"""
    assert typed(head + holes) == typed(head + circles)


def test_a_polygon_and_a_picture_say_what_boxes_do(typed, tmp_path):
    boxes = typed(PLATE + "empty: {x: [16, 40], y: [8, 20]}")
    corners = "[[0, 0], [40, 0], [40, 8], [16, 8], [16, 20], [0, 20]]"
    assert typed(PLATE + f"domain: {{polygon: {corners}}}") == boxes
    unsized = PLATE.replace("width: 40\nheight: 20\n", "")
    assert typed(unsized + f"domain: {{polygon: {corners}}}") == boxes
    for zoom, name in ((1, "l.png"), (30, "l.jpg")):
        Image.fromarray(boxes.empty.repeat(zoom, 0).repeat(zoom, 1)).convert("L").save(
            tmp_path / name
        )
        assert typed(PLATE + f"domain: {{picture: {name}}}") == boxes
    Image.new("RGB", (6, 3), "navy").save(tmp_path / "dark.png")
    assert typed(PLATE + "empty: {picture: dark.png, x: [16, 40], y: [8, 20]}") == boxes
    strip = "polygon: [[39, -1], [41, -1], [41, 21], [39, 21]]"
    loaded = [typed(PLATE.replace("x: 40, y: 0", place)).loads for place in (strip, "edge: right")]
    np.testing.assert_allclose(*loaded)


L_SHAPE = np.pad(np.ones((6, 12)), [(0, 4), (8, 0)])  # 1 is white


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (L_SHAPE.astype("f4"), {}),
        ((1.04 * L_SHAPE - 0.02).astype("f4"), {}),
        ((255 * L_SHAPE).astype("f4"), {}),
        ((65535 * L_SHAPE).astype("f4"), {}),
        ((255 * L_SHAPE).astype("i4"), {}),
        ((65535 * L_SHAPE).astype("u2"), {}),
        ((1 - L_SHAPE).astype("f4"), {"tiffinfo": {262: 0}}),  # 0 is white
        (np.rot90(L_SHAPE).astype("f4"), {"tiffinfo": {274: 6}}),  # turned
        ((9 * L_SHAPE).astype("u2"), {"format": "PNG", "transparency": 9}),
    ],
)
def test_a_picture_is_read_in_the_range_of_its_values(typed, tmp_path, pixels, options):
    Image.fromarray(pixels).save(tmp_path / "l.tif", **options)
    np.testing.assert_array_equal(typed(PLATE + "domain: {picture: l.tif}").empty, L_SHAPE)


@pytest.mark.parametrize(
    ("pixels", "words"),
    [
        (L_SHAPE.astype("u1"), "shades are all dark"),
        ((4095 * L_SHAPE).astype("u2"), "shades are all dark"),
        ((100 * L_SHAPE).astype("f4"), "shades are all dark"),
        ((2 * L_SHAPE - 1).astype("f4"), "values run from -1 to 1"),
        (np.where(L_SHAPE, np.nan, 0).astype("f4"), "values run from nan"),
    ],
)
def test_a_picture_with_no_white_in_its_range_is_refused(typed, tmp_path, pixels, words):
    Image.fromarray(pixels).save(tmp_path / "l.tif")
    with pytest.raises(InputError, match=f"l.tif: the picture's {words}"):
        typed(PLATE + "domain: {picture: l.tif}")


def test_an_edge_is_that_of_the_domain(typed):
    text = PLATE.replace("x: 40, y: 0", "edge: right").replace("left", "top")
    problem = typed(
        text + "domain: {polygon: [[0, 0], [36, 0], [36, 6], [8, 6], [8, 16], [0, 16]]}"
    )
    assert np.argwhere(problem.supported_nodes).tolist() == [[2, column] for column in range(5)]
    np.testing.assert_allclose(problem.loads[0, 1, 7:, 18], [-1 / 6, -1 / 3, -1 / 3, -1 / 6])


def test_the_budget_as_a_share_of_the_domain(typed):
    problem = typed(PLATE.replace("volume_", "domain_") + "empty: {x: [20, 40], y: [10, 20]}")
    assert problem.volume_fraction == pytest.approx(0.3 * 0.75)


@pytest.mark.parametrize("kind", ["stl", "stl_ascii"])
def test_the_grid_fits_around_a_mesh_and_keeps_its_frame(typed, tmp_path, kind):
    box(BOUNDS).export(tmp_path / "body.stl", kind)
    box([[6, 3, 100], [10, 5, 104]]).export(tmp_path / "pad.stl", kind)
    problem = typed(BODY + "solid: {mesh: pad.stl}")
    assert (problem.shape, problem.origin, problem.empty.any()) == (
        (3, 4, 10),
        (-10, 3, 100),
        False,
    )
    assert problem == typed(BODY + "solid: {x: [6, 10], y: [3, 5], z: [100, 104]}")
    assert np.argwhere(problem.solid).tolist() == [[1, 3, 8], [1, 3, 9], [2, 3, 8], [2, 3, 9]]
    places = ("mesh: pad.stl", "x: [6, 10], y: [3, 5], z: [100, 104]")  # with nodes on its edges
    np.testing.assert_array_equal(*(typed(BODY.replace("face: left", p)).fixed for p in places))


@pytest.mark.parametrize("fault", ["none", "inside out", "mixed", "overlapping"])
def test_a_mesh_holds_the_elements_that_its_formula_does(typed, tmp_path, fault):
    ring = trimesh.creation.torus(6, 2.4, major_sections=96, minor_sections=48)
    faces = np.array(ring.faces)
    flipped = {"inside out": np.s_[:], "mixed": np.s_[::500]}.get(fault, np.s_[:0])
    faces[flipped] = faces[flipped, ::-1]
    mesh = trimesh.Trimesh(ring.vertices, faces)
    if fault == "overlapping":
        mesh += box([[5, -1, -1], [7, 1, 2.45]])  # it stands out, short of the next centres
    mesh.export(tmp_path / "ring.stl")
    text = """{width: 18, height: 20, depth: 6, origin: [-9, -11, -3], volume_fraction: 0.3,
    supports: {face: left, fix: xyz}, loads: {face: right, force: [0, 1, 0]},
    empty: {mesh: ring.stl}}"""
    x, y, z = np.ix_(np.arange(-8.5, 9), np.arange(-10.5, 9), np.arange(-2.5, 3))
    depth = in_picture_order(2.4 - np.hypot(np.hypot(x, y) - 6, z))
    assert (typed(text).empty == (depth > 0))[np.abs(depth) > 0.02].all()


def test_a_drawing_follows_its_problem_through_poses_and_the_store(typed, tmp_path, lug):
    box(BOUNDS).export(tmp_path / "body.stl")
    solid = typed(
        BODY + "holes: {x: -3, z: 103, y: [5, 11], diameter: 2.5}\nempty:\n"
        "- {polygon: [[2, 100], [8, 100], [2, 105]], y: [3, 7]}\n"
        "- sphere: {x: 5, y: 10, z: 105, radius: 2}"
    )
    for problem in (lug, solid):
        turned = [pose.turn_problem(problem) for pose in poses(problem.dimensions)]
        stored = tg.save_dataset(tmp_path / "parts.h5", turned, [None] * len(turned))
        for wanted, sample in zip(turned, stored, strict=True):
            drawing, centres = sample.problem.drawing, lattice(wanted.shape, nodes=False)
            empty = np.any([shape.covers(centres) for shape in drawing.empty], axis=0)
            assert sample.problem == wanted
            assert all(shape.covers(centres).all() for shape in drawing.domain)
            np.testing.assert_array_equal(in_picture_order(empty), wanted.empty)


def test_a_drawing_is_dropped_with_the_regions_it_stood_for(lug):
    assert replace(lug, volume_fraction=0.5).drawing is lug.drawing
    assert replace(lug, solid=None).drawing is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PLATE.replace("size: 2", "size: 3"), "width is 40, .*element_size: 2.5, or width: 39"),
        (PLATE.replace("size: 2", "size: 0"), "element_size is 0"),
        (PLATE.replace("size: 2", "size: 0.001"), "element_size: .*over the limit"),
        (PLATE.replace("y: 0", "y: 3"), "y is 3, where no node lies.*2 or 4"),
        (PLATE.replace("x: 40", "x: 42"), "off the grid.*0 to 40"),
        (PLATE + "thickness: 6 mm", "thickness is '6 mm'"),
        (PLATE + "domain_fraction: 0.3", "both budgets"),
        (PLATE + "mirror: z", "mirror axis 'z'.*x, y"),
        (PLATE + "mirror: true", r"mirror is True.*\[y\]"),
        (PLATE + "member_size: 4", "topogan optimize member_size=4"),
        (PLATE + "physics: {density: -1}", "density is -1"),
        (PLATE + "holes: {x: 8, y: 8, diameter: 1}", "holes, entry 1: no element.*element_size"),
        (PLATE + "holes: {x: 8, y: 8, diameter: 6, boss: 4}", "boss is 4.*outer diameter"),
        (PLATE + "holes: {x: 8, y: 8, diameter: 5, boss: 5.1}", "ring is too thin.*Widen"),
        (PLATE + "holes: {x: 8, y: 8, diameter: 6, case: a}", "case is given, but no force"),
        (PLATE + "holes: {x: 8, y: 8}", "diameter is missing"),
        (PLATE + "holes: {x: 8, diameter: 6}", "centre takes two numbers"),
        (PLATE.replace("x: 40, y: 0", "circle: {x: 9, y: 9, radius: 1}"), "covers no node"),
        (PLATE + "empty: {polygon: [[0, 0], [9, 9], [9, 0], [0, 9]]}", "crosses itself"),
        (PLATE + "empty: {polygon: [0, 0, 9, 9]}", "three corners or more"),
        (PLATE + "empty: {polygon: [[0, 0], [9,5, 0], [0, 9]]}", "decimals with a point"),
        (PLATE + "empty: {picture: absent.png}", "absent.png: no such file"),
        (PLATE + "empty: {picture: square.png}", "square.png: 8 × 8 pixels would be stretched"),
        (PLATE + "empty: {picture: open.stl}", "open.stl: .*no picture"),
        (PLATE + "empty: {mesh: body.stl}", "mesh is for 3D"),
        (BODY.replace("body", "open"), "open.stl: the mesh is not closed: 3 of.*solid body"),
        (BODY.replace("body.stl", "square.png"), "square.png: .*not STL"),
        (BODY + "width: 20", "x=-10 to 10, and the grid from 0 to 20.*Leave width out"),
        (BODY + "thickness: 3", "thickness is for 2D"),
    ],
    ids=lambda value: "" if "\n" in value else value[:30],
)
def test_a_mistake_gets_its_remedy(typed, tmp_path, text, words):
    body = box(BOUNDS)
    body.export(tmp_path / "body.stl")
    trimesh.Trimesh(body.vertices, body.faces[1:]).export(tmp_path / "open.stl")
    Image.new("L", (8, 8)).save(tmp_path / "square.png")
    with pytest.raises(InputError, match=f"(?s)part.yaml: .*{words}") as caught:
        typed(text)
    assert len(str(caught.value).splitlines()) == 2
