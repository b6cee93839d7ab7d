"""What a problem file draws between the elements' centres, and the way out of a hole."""

import numpy as np
import pytest
from scipy import ndimage

import topogan as tg
from topogan.errors import InputError
from topogan.formats.exporters.exporting import export
from topogan.formats.problems.problem_file import problem_from_dict

shapely, trimesh = (
    pytest.importorskip(name, reason="the extra `cad` is not installed")
    for name in ("shapely", "trimesh")
)

PLATE = {
    "volume_fraction": 0.3,
    "supports": {"edge": "left", "fix": "xy"},
    "loads": {"edge": "right", "force": [0, -1]},
}
BLOCK = {
    "volume_fraction": 0.3,
    "supports": {"face": "left", "fix": "xyz"},
    "loads": {"face": "right", "force": [0, -1, 0]},
}


def as_polygon(figure):
    return {"polygon": shapely.get_coordinates(figure)[:-1].tolist()}


def pieces(room):
    """Elements that share a node carry load, and so count as joined."""
    return ndimage.label(room, np.ones([3] * room.ndim))[1]


@pytest.mark.parametrize("drawn_as", ["empty", "domain", "prism"])
@pytest.mark.parametrize("width", [0.01, 0.4, 1.2])
@pytest.mark.parametrize("lean", [3, 8, -13])
def test_no_two_elements_meet_across_a_slit(drawn_as, width, lean):
    """The slit starts above the plate, runs through one centre, and ends just above row 2."""
    ends = np.array([15.5, 7.5]) + np.outer([-0.55, 0.6], [lean, 10])
    slit = shapely.LineString(ends).buffer(width / 2, cap_style="flat")
    keys = {
        "empty": PLATE | {"empty": as_polygon(slit)},
        "domain": PLATE | {"domain": as_polygon(shapely.box(0, 0, 30, 12) - slit)},
        "prism": BLOCK | {"depth": 2, "empty": as_polygon(slit)},
    }
    room = ~problem_from_dict({"width": 30, "height": 12} | keys[drawn_as]).empty
    assert (pieces(room), pieces(room[..., :9, :])) == (1, 2)
    rows, columns = np.nonzero(~room)[-2:]
    assert shapely.distance(slit, shapely.points(columns + 0.5, 11.5 - rows)).max() < 1.1


def test_wide_shapes_take_only_the_elements_whose_centres_they_cover():
    notch = shapely.Polygon([(6.2, 12), (13.1, 4.3), (21.4, 12)])
    hole = {"circle": {"x": 24.2, "y": 4.1, "radius": 2.4}}
    sizes = {"width": 30, "height": 12}
    x, y = np.meshgrid(np.arange(30) + 0.5, np.arange(12)[::-1] + 0.5)
    np.testing.assert_array_equal(
        problem_from_dict(PLATE | sizes | {"empty": [as_polygon(notch), hole]}).empty,
        shapely.contains_xy(notch, x, y) | (np.hypot(x - 24.2, y - 4.1) < 2.4),
    )


@pytest.mark.parametrize("seam", [4, 4.3, 4.5])
@pytest.mark.parametrize("region", ["domain", "solid"])
def test_boxes_that_share_a_face_export_as_one(tmp_path, region, seam):
    boxes = [{"x": span, "y": [0, 3], "z": [0, 4]} for span in ([0, seam], [seam, 9])]
    sizes = {"width": 9, "height": 6, "depth": 4, "volume_fraction": 0.5}
    loads = {"x": 9, "y": [0, 3], "z": [0, 4], "force": [0, -1, 0]}
    problem = problem_from_dict(BLOCK | sizes | {region: boxes, "loads": loads})
    density = np.broadcast_to(np.arange(6)[:, None] >= 3, problem.shape)
    assert not export(tg.Design(problem, 1.0 * density), tmp_path, formats="stl").warnings
    solid = trimesh.load_mesh(tmp_path / "design.stl")
    assert solid.body_count == 1
    assert solid.volume == pytest.approx(9 * 3 * 4, rel=0.005)


def test_a_narrow_gap_between_boxes_is_no_seam(tmp_path):
    boxes = [{"x": x, "y": [0, 6], "z": [0, 4]} for x in ([0, 4], [4.6, 9])]
    base = {"x": [0, 9], "y": [0, 2], "z": [0, 4]}
    problem = problem_from_dict(BLOCK | {"element_size": 1, "domain": [*boxes, base]})
    done = export(tg.Design(problem, 1.0 * ~problem.empty), tmp_path, formats="stl")
    x, y, _ = done.surface.points.T
    walls = x[(abs(x - 4.3) < 0.6) & (y > 3) & (y < 5.5) & (done.surface.points[:, 2] == 2)]
    assert (walls.min(), walls.max()) == pytest.approx((4, 4.6), abs=0.1)


def bolted(access, *others):
    hole = {"x": 6, "z": 6, "y": [4, 6], "diameter": 3, "boss": 7, "access": access}
    return problem_from_dict(
        BLOCK | {"width": 14, "height": 10, "depth": 12, "holes": [hole, *others]}
    )


@pytest.mark.parametrize(
    ("access", "rows"),
    [("+y", range(4)), ("-Y", range(6, 10)), (["+y", "-y"], [0, 1, 2, 3, 6, 7, 8, 9]), (None, [])],
)
def test_access_keeps_room_for_the_bolts_head(access, rows):
    problem = bolted(access)
    z, x = np.ogrid[11.5:0:-1, 0.5:14]
    apart, expected = np.hypot(x - 6, z - 6)[:, None], np.zeros(problem.shape, bool)
    expected[:, rows], expected[:, 4:6] = apart < 3.5, apart < 1.5
    np.testing.assert_array_equal(problem.empty, expected)
    assert problem.solid.sum() == 2 * ((apart > 1.5) & (apart < 3.5)).sum()


def test_the_way_out_is_clear_in_the_exported_part(tmp_path):
    problem = bolted("+y")
    points = export(
        tg.Design(problem, 1.0 * ~problem.empty), tmp_path, formats="stl"
    ).surface.points
    apart = np.hypot(points[:, 0] - 6, points[:, 2] - 6)
    assert apart[points[:, 1] > 6.6].min() == pytest.approx(3.5, abs=0.05)


def test_access_that_cannot_be_given_is_refused():
    with pytest.raises(InputError, match=r"(?s)holes, entry 1: access is '\+x'.*Use \+y, -y"):
        bolted("+x")
    above = {"x": 6, "z": 6, "y": [8, 10], "diameter": 3, "boss": 7}
    with pytest.raises(InputError, match="cut away the boss of holes, entry 2"):
        bolted("+y", above)
    hole = {"x": 4, "y": 4, "diameter": 3, "access": "+y"}
    with pytest.raises(InputError, match="remove access"):
        problem_from_dict(PLATE | {"width": 9, "height": 8, "holes": hole})


def test_access_leaves_a_boss_whose_faces_lie_on_the_centres():
    hole = {"x": 6, "z": 6, "y": [4.5, 5.5], "diameter": 3, "boss": 7, "access": ["+y", "-y"]}
    problem = problem_from_dict(BLOCK | {"width": 14, "height": 10, "depth": 12, "holes": hole})
    np.testing.assert_array_equal(problem.solid, bolted(None).solid)
