"""What no design may change is exported as it was drawn."""

import re
from dataclasses import replace

import numpy as np
import pytest

import topogan as tg
from topogan.formats.exporters.exporting import export
from topogan.mechanics.geometry.symmetry import Pose

ezdxf, meshio, shapely, trimesh = (
    pytest.importorskip(name, reason="the extra `cad` is not installed")
    for name in ("ezdxf", "meshio", "shapely", "trimesh")
)


def filled(problem):
    return tg.Design(problem, 1.0 * ~problem.empty)


def read_dxf(folder):
    """The part, and its circles as (x, y, diameter)."""
    space = ezdxf.readfile(folder / "design.dxf").modelspace()
    circles = sorted((*c.dxf.center.vec2, 2 * c.dxf.radius) for c in space.query("CIRCLE"))
    rings = [shapely.Polygon(line.get_points("xy")) for line in space.query("LWPOLYLINE")]
    part = shapely.Polygon()
    for ring in (*rings, *(shapely.Point(x, y).buffer(d / 2, 64) for x, y, d in circles)):
        part ^= ring
    return part, circles


def test_holes_are_true_circles_at_the_problems_own_size(lug, tmp_path):
    design = tg.optimize(lug, steps=15, crisp=True)
    assert not export(design, tmp_path).warnings
    part, circles = read_dxf(tmp_path)
    assert circles == [(12, 11, 8.5), (50, 19, 6)]
    assert part.contains(shapely.Point(12, 11).buffer(8.49) - shapely.Point(12, 11).buffer(4.26))
    assert part.area == pytest.approx(0.45 * 60 * 30, rel=0.02)
    svg = (tmp_path / "design.svg").read_text()
    assert 'width="60mm"' in svg
    assert sorted(re.findall(r"A (\S+) ", svg)) == ["3"] * 4 + ["4.25"] * 4
    assert "M 16.25,19 A 4.25 4.25 0 0 0 12,14.75 " in svg

    solid = trimesh.load_mesh(tmp_path / "design.stl")
    assert solid.is_volume
    assert solid.volume == pytest.approx(4 * part.area, rel=1e-4)
    apart = np.hypot(*(solid.vertices[:, :2] - [12, 11]).T)
    np.testing.assert_allclose(apart[apart < 6], 4.25, atol=1e-3)
    stress = meshio.read(tmp_path / "design.vtk").cell_data["von_mises"][0]
    np.testing.assert_allclose(stress, tg.solve(lug, design.density).fields["von_mises"].ravel())


def test_a_turned_or_scaled_part_keeps_its_holes(lug, tmp_path):
    export(filled(Pose(transpose=True).turn_problem(lug)), tmp_path, formats="dxf")
    assert read_dxf(tmp_path)[1] == [(11, 10, 6), (19, 48, 8.5)]
    (warning,) = export(filled(lug), tmp_path, formats="dxf", width=120).warnings
    assert "2 times its size" in warning
    assert read_dxf(tmp_path)[1] == [(24, 22, 17), (100, 38, 12)]


def test_the_domain_its_frame_and_mirrored_holes(typed, tmp_path):
    text = """{element_size: 2, domain: {polygon: [[-30, 0], [31, 9], [31, 22], [-30, 31]]},
    mirror: y, domain_fraction: 0.5, holes: {x: -20, y: 9, diameter: 6, fix: xy},
    loads: {circle: {x: 26, y: 15.5, radius: 2}, force: [0, -1]}}"""
    export(filled(typed(text)), tmp_path, formats="dxf")
    part, circles = read_dxf(tmp_path)
    assert circles == [(-20, 9, 6), (-20, 22, 6)]
    assert (
        part.exterior.hausdorff_distance(
            shapely.LinearRing([[-30, 0], [31, 9], [31, 22], [-30, 31]])
        )
        < 1e-3
    )


@pytest.mark.parametrize("drawn", [True, False])
def test_no_region_is_blurred_away_and_nothing_crosses_a_slit(typed, tmp_path, drawn):
    problem = typed("""{width: 40, height: 20, volume_fraction: 0.4,
    supports: {edge: left, fix: xy}, loads: {x: 40, y: 0, force: [0, -1]},
    solid: {x: [2, 3], y: [11, 19]},
    empty: [{x: [20, 21], y: [4, 5]}, {x: [21, 22], y: [5, 6]}, {x: [6, 40], y: [11, 12]}]}""")
    problem = problem if drawn else replace(problem, drawing=None)
    density = ((np.arange(20)[:, None] >= 9) | problem.solid) & ~problem.empty
    assert not export(tg.Design(problem, density), tmp_path).warnings
    part, _ = read_dxf(tmp_path)
    for empty in ((20, 4, 21, 5), (21, 5, 22, 6), (6, 11, 40, 20)):
        assert (part & shapely.box(*empty)).area < 1e-9
    assert (shapely.box(2, 11, 3, 19) - part).area < 1e-9
    assert trimesh.load_mesh(tmp_path / "design.stl").is_volume


@pytest.mark.parametrize("by", ["holes", "mesh"])
def test_a_hole_through_a_solid_is_round(typed, tmp_path, by):
    trimesh.creation.annulus(4.25, 13, 6, sections=256).export(tmp_path / "washer.stl")
    shapes = {
        "holes": "domain: {circle: {x: 0, y: 0, radius: 13}, z: [-3, 3]}\n"
        "holes: {x: 0, y: 0, diameter: 8.5}",
        "mesh": "domain: {mesh: washer.stl}",
    }
    text = """element_size: 1.2\ndomain_fraction: 0.5\nsupports: {face: back, fix: xyz}
loads: {circle: {x: 0, y: 0, radius: 4.25}, force: [0, 0, 1]}\n"""
    assert not export(filled(typed(text + shapes[by])), tmp_path, formats="stl").warnings
    solid = trimesh.load_mesh(tmp_path / "design.stl")
    assert solid.is_volume
    np.testing.assert_allclose(solid.bounds, [[-13, -13, -3], [13, 13, 3]], atol=0.02)
    points = np.concatenate([solid.vertices, solid.triangles_center])
    apart = np.hypot(*points[np.abs(points[:, 2]) < 2, :2].T)
    np.testing.assert_allclose(apart[apart < 8], 4.25, atol=0.04)


def test_one_empty_element_stays_open_in_a_solid(block, tmp_path):
    empty = np.zeros((4, 6, 9), bool)
    empty[:, 2, 4] = True
    done = export(filled(block(empty=empty)), tmp_path, formats="stl")
    assert done.surface.volume == pytest.approx(4 * 6 * 9 - 4, abs=0.3)
    assert trimesh.load_mesh(tmp_path / "design.stl").euler_number == 0


@pytest.mark.slow
def test_the_bracket_can_be_cut(tmp_path):
    export(tg.optimize(tg.load_problem("bolted_bracket"), member_size=4), tmp_path, formats="dxf")
    part, circles = read_dxf(tmp_path)
    assert circles == [(15, 15, 8.5), (15, 65, 8.5), (185, 40, 10)]
    assert (part - part.buffer(-2).buffer(2)).area < 0.005 * part.area
    assert (
        part ^ shapely.transform(part, lambda at: at * [1, -1] + [0, 80])
    ).area < 2e-3 * part.area


@pytest.mark.slow
def test_the_ge_bracket_is_one_piece_on_every_bolt_and_the_pin(typed, tmp_path, reference_data):
    space, bolts, pin = (
        reference_data / f"freeto/GE_{n}.STL" for n in ("domain", "fixed", "force")
    )
    problem = typed(f"""element_size: 2.25\ndomain: {{mesh: "{space}"}}\ndomain_fraction: 0.3
supports: {{mesh: "{bolts}", fix: xyz}}\nsolid: [mesh: "{bolts}", mesh: "{pin}"]
loads: [{{mesh: "{pin}", force: [0, 0, 1500], case: a}},
  {{mesh: "{pin}", force: [0, -2000, 0]}}]""")
    assert (~problem.empty).sum() * 2.25**3 == pytest.approx(347628, rel=0.01)
    export(tg.optimize(problem, coarse_steps=20, steps=10, crisp=True), tmp_path, formats="stl")
    solid = trimesh.load_mesh(tmp_path / "design.stl")
    assert (solid.is_volume, solid.body_count) == (True, 1)
    for ring in (ring for path in (bolts, pin) for ring in trimesh.load_mesh(path).split()):
        assert np.median(solid.kdtree.query(ring.vertices)[0]) < 1.2
