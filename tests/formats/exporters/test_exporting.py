"""Each file is read back by code that had no part in writing it."""

import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.path import Path as Ring

import topogan as tg
from topogan.errors import InputError
from topogan.formats.exporters.exporting import export

meshio = pytest.importorskip("meshio", reason="the extra `cad` is not installed")

# 12 × 8, with the top right cut away and a hole near the bottom left.
BRACKET = np.ones((8, 12))
BRACKET[:4, 6:] = BRACKET[4:7, 1:4] = 0


def svg_rings(path):
    root = ElementTree.parse(path).getroot()
    assert (root.get("width"), root.get("height")) == ("120mm", "80mm")
    assert root.get("viewBox") == "0 0 120 80"
    lines = root.find("{http://www.w3.org/2000/svg}path").get("d").split("Z")[:-1]
    points = [np.array(re.findall(r"(\S+),(\S+)", line), float) for line in lines]
    return [ring * (1, -1) + (0, 80) for ring in points]


def dxf_rings(path):
    lines = [line.strip() for line in path.read_text().splitlines()]
    assert lines[lines.index("$INSUNITS") + 2] == "4"  # millimetres
    entities = []
    for code, value in zip(lines[::2], lines[1::2], strict=True):
        if code == "0":
            entities.append({})
        entities[-1].setdefault(code, []).append(value)
    polylines = [entity for entity in entities if entity["0"] == ["LWPOLYLINE"]]
    assert all(line["70"] == ["1"] for line in polylines)  # closed
    return [np.array([line["10"], line["20"]], float).T for line in polylines]


@pytest.mark.parametrize(("name", "rings_of"), [("svg", svg_rings), ("dxf", dxf_rings)])
def test_outlines_are_smooth_to_size_and_the_right_way_up(tmp_path, name, rings_of):
    export(BRACKET, tmp_path, formats=name, width=120)
    outer, hole = rings_of(tmp_path / f"design.{name}")
    assert [*outer.min(axis=0), *outer.max(axis=0)] == [0, 0, 120, 80]
    rows, columns = np.indices(BRACKET.shape).reshape(2, -1)
    centres = 10 * np.column_stack([columns + 0.5, 7.5 - rows])
    inside = Ring(outer).contains_points(centres) & ~Ring(hole).contains_points(centres)
    np.testing.assert_array_equal(inside.reshape(8, 12), BRACKET)
    steps = np.diff(hole @ [1, 1j])
    assert np.abs(np.angle(steps[1:] / steps[:-1], deg=True)).max() < 30


def watertight_solid(path):
    """The corners of the triangles and the volume, once each edge has met its one opposite."""
    mesh = meshio.read(path)
    faces = mesh.cells_dict["triangle"]
    edges = Counter(map(tuple, faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    assert all(count == 1 and edges[end, start] == 1 for (start, end), count in edges.items())
    return mesh.points, np.linalg.det(mesh.points[faces].astype(float)).sum() / 6


def awkward_designs():
    rng = np.random.default_rng(0)
    lattice = np.ones((13, 21))
    lattice[1::2, 1::2] = 0  # holes in line, which cracks a careless triangulation
    yield from (BRACKET, np.ones((3, 5)), np.ones((1, 1)), np.eye(9), lattice)
    yield np.indices((6, 9)).sum(axis=0) % 2
    for _ in range(4):
        shape = rng.integers(4, 20, 2)
        yield from (rng.random(shape), rng.random(shape) < 0.5, rng.integers(0, 3, shape) / 2)


@pytest.mark.parametrize("density", list(awkward_designs()))
def test_the_stl_is_watertight_and_keeps_the_volume(tmp_path, density):
    export(density, tmp_path, formats="stl", width=2.5 * density.shape[1], thickness=3)
    points, volume = watertight_solid(tmp_path / "design.stl")
    assert volume == pytest.approx(density.sum() * 2.5**2 * 3, rel=0.02)
    assert set(points[:, 2]) == {0, 3}


def test_the_stl_of_an_optimised_design_is_one_piece_the_right_way_up(tmp_path, cantilever):
    design = tg.optimize(cantilever(16, 40), steps=30)
    assert not export(design, tmp_path, formats="stl").warnings
    points, volume = watertight_solid(tmp_path / "design.stl")
    assert volume == pytest.approx(design.density.sum(), rel=0.02)
    assert points[points[:, 0] == 40, 1].max() < 8  # the load is at the bottom right


def test_thin_members_and_corner_contacts_stay_joined_and_islands_are_reported(tmp_path):
    density = np.zeros((12, 30))
    density[:, :4] = density[:, 16:] = 1
    apart = export(density, tmp_path, formats="svg")
    assert apart.warnings == ["the part is in 2 separate pieces."]
    for link in (np.eye(12), np.arange(12)[:, None] == 5):
        density[:, 4:16] = link
        assert not export(density, tmp_path, formats="svg").warnings


def test_a_chosen_level_is_the_density_at_the_outline(tmp_path):
    ramp = np.tile((np.arange(20) + 0.5) / 20, (4, 1))
    outline = export(ramp, tmp_path, formats="svg", level=0.25).outline
    assert outline.pieces.bounds == pytest.approx((5, 0, 20, 4), abs=0.02)


def read_vtk(path):
    """Arrays by name, from legacy binary VTK."""
    arrays = {}
    with path.open("rb") as file:
        assert file.readline() == b"# vtk DataFile Version 4.2\n"
        while line := file.readline():
            match line.decode().split():
                case ["POINTS", count, "double"]:
                    name, shape, kind = "points", (int(count), 3), ">f8"
                case ["CELLS" | "CELL_TYPES" as name, count, *size]:
                    shape, kind = (int(count), 5 if size else 1), ">i4"
                case [name, parts, count, "double"]:
                    shape, kind = (int(count), int(parts)), ">f8"
                case _:
                    continue
            content = file.read(np.prod(shape) * np.dtype(kind).itemsize)
            arrays[name] = np.frombuffer(content, kind).reshape(shape).squeeze()
    return arrays


def test_vtk_holds_the_fields_of_the_real_plate(tmp_path):
    """A bar of 60 × 20 × 4 mm, pulled with 800 N, has a stress of 10 MPa."""
    fixed = np.zeros((2, 3, 7), bool)
    fixed[0, :, 0] = fixed[1, -1, 0] = True
    loads = np.zeros(fixed.shape)
    loads[0, :, -1] = 200, 400, 200
    problem = tg.Problem(fixed, loads, 0.5, physics=tg.Elasticity(young=1000))
    export(tg.Design(problem, np.ones((2, 6))), tmp_path, formats="vtk", width=60, thickness=4)
    found = read_vtk(tmp_path / "design.vtk")
    strains = [0.01, -0.003, 0]
    np.testing.assert_allclose(found["displacement"], found["points"] * strains, atol=1e-12)
    for name, value in {"stress_xx": 10, "stress_xy": 0, "von_mises": 10, "energy": 0.05}.items():
        np.testing.assert_allclose(found[name], value, atol=1e-9)
    assert set(found["CELL_TYPES"]) == {9}
    corners = found["points"][found["CELLS"][0, 1:], :2]
    assert corners.tolist() == [[0, 10], [10, 10], [10, 20], [0, 20]]


def test_vtk_of_conduction_with_two_cases(tmp_path):
    fixed, loads = np.zeros((1, 9, 13), bool), np.zeros((2, 1, 9, 13))
    fixed[0, :2, 0], loads[0, 0, -1, -1], loads[1, 0, 2, 3] = True, 1, 2
    problem = tg.Problem(fixed, loads, 0.5, physics=tg.Conduction())
    export(tg.Design(problem, BRACKET), tmp_path, formats="vtk")
    found, solution = read_vtk(tmp_path / "design.vtk"), tg.solve(problem, BRACKET)
    x, y, _ = found["points"].astype(int).T
    np.testing.assert_allclose(found["temperature_case2"], solution.state[1, 0, 8 - y, x])
    x, y, _ = found["points"][found["CELLS"][:, 1]].astype(int).T
    np.testing.assert_array_equal(found["density"], BRACKET[7 - y, x])
    flux = solution.fields["heat_flux"][0][:, 7 - y, x]
    np.testing.assert_allclose(found["heat_flux_case1"][:, :2], flux.T)


@pytest.mark.parametrize(
    ("density", "options", "words"),
    [
        (BRACKET * 0, {}, "no material"),
        (np.full((4, 4), 0.4), {}, "too evenly grey"),
        (BRACKET / 2, {"level": 0.9}, "no material is as dense"),
        (BRACKET, {"level": 50}, "level is 50"),
        (BRACKET, {"thickness": 0}, "thickness is 0"),
        (BRACKET, {"width": "12cm"}, "width is '12cm'"),
        (BRACKET, {"formats": ["svg", "step"]}, "unknown format 'step'"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, density, options, words):
    with pytest.raises(InputError, match=words):
        export(density, tmp_path, **options)
    assert not list(tmp_path.iterdir())
