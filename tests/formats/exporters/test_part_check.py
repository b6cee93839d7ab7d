"""Export solves what it has written. The judge here is scikit-fem, on triangles that fit it."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
import skfem
from skfem.helpers import dot
from skfem.models.elasticity import linear_elasticity

import topogan as tg
from topogan.errors import InputError
from topogan.formats.exporters.exporting import export
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.mechanics.fem.grid import in_picture_order, lattice

ezdxf, shapely = (
    pytest.importorskip(name, reason="the extra `cad` is not installed")
    for name in ("ezdxf", "shapely")
)

WIDTH, HEIGHT, LOADED = 40, 20, (8, 12)


def cantilever(**keys):
    load = {"x": WIDTH, "y": list(LOADED), "force": [0, -1]}
    plain = {"width": WIDTH, "height": HEIGHT, "volume_fraction": 0.5, "loads": load}
    return problem_from_dict(plain | {"supports": {"edge": "left", "fix": "xy"}} | keys)


def slit(start, end, width):
    line = shapely.LineString([start, end]).buffer(width / 2, cap_style="flat")
    return {"polygon": shapely.get_coordinates(line)[:-1].tolist()}


def judged_compliance(folder):
    """Solve the cantilever's DXF file with quadratic triangles."""
    space, part = ezdxf.readfile(folder / "design.dxf").modelspace(), shapely.Polygon()
    for line in space.query("LWPOLYLINE"):
        part ^= shapely.Polygon(line.get_points("xy"))
    for circle in space.query("CIRCLE"):
        part ^= shapely.Point(*circle.dxf.center.vec2).buffer(circle.dxf.radius, 4)
    x, y = np.mgrid[:WIDTH:2, :HEIGHT:2].reshape(2, -1)
    lines = [part.simplify(0.03).boundary, *shapely.boundary(shapely.box(x, y, x + 2, y + 2))]
    cells = shapely.get_parts(shapely.polygonize([shapely.union_all(lines)]))
    cells = cells[shapely.contains(part.simplify(0.03), shapely.point_on_surface(cells))]
    corners = shapely.get_coordinates(shapely.constrained_delaunay_triangles(cells))
    points, triangles = np.unique(corners, axis=0, return_inverse=True)
    mesh = skfem.MeshTri(points.T.copy(), triangles.reshape(-1, 4)[:, :3].T.copy())
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP2()))
    loaded = mesh.facets_satisfying(lambda at: (at[0] > WIDTH - 1e-6) & (abs(at[1] - 10) < 2))
    if not len(loaded):
        return math.inf
    load = skfem.LinearForm(lambda v, _: v[1]).assemble(basis.boundary(loaded))
    load /= load.sum()
    stiffness = linear_elasticity(0.3 / 0.91, 1 / 2.6).assemble(basis)  # plane stress
    stiffness += skfem.BilinearForm(lambda u, v, _: 1e-10 * dot(u, v)).assemble(basis)
    held = basis.get_dofs(lambda at: at[0] < 1e-6)
    return load @ skfem.solve(*skfem.condense(stiffness, load, D=held))


def random_part(rng):
    """One or two slanting cuts from the rim, from a hair to two elements wide, and some holes."""
    cuts = []
    for side in rng.permutation([-1, 1])[: rng.integers(1, 3)]:
        x, lean, depth = rng.uniform([8, -7, 3], [32, 7, 9])
        ends = (x, 10 + 11 * side), (x + lean, 10 + (10 - depth) * side)
        cuts.append(slit(*ends, width=10 ** rng.uniform(-1.7, 0.3)))
    places = rng.uniform([5, 3, 1.5], [35, 17, 5], (rng.integers(3), 3)).tolist()
    holes = [dict(zip(("x", "y", "diameter"), place, strict=True)) for place in places]
    return cantilever(empty=cuts, holes=holes, volume_fraction=rng.uniform(0.35, 0.55))


def with_open_slits(problem):
    """The problem as an older design folder holds it: only a covered centre empties an element."""
    centres = lattice(problem.shape, nodes=False)
    empty = in_picture_order(np.any([shape.covers(centres) for shape in problem.drawing.empty], 0))
    return replace(problem, empty=empty, drawing=problem.drawing.standing_for(problem.solid, empty))


def filled(problem):
    return tg.Design(problem, 1.0 * ~problem.empty)


def place_in(warning):
    return [float(value) for value in re.findall(r"[xyz]=(-?[\d.]*\d)", warning)]


@pytest.mark.slow
def test_random_parts_keep_their_compliance_or_warn(tmp_path):
    rng, results = np.random.default_rng(0), []
    while len(results) < 40:
        try:
            problem = random_part(rng)
        except InputError:  # a cut that covers no element's centre
            continue
        slits_open = len(results) % 4 == 0
        problem = with_open_slits(problem) if slits_open else problem
        design = tg.optimize(problem, crisp=True, steps=20)
        done = export(design, tmp_path, formats="dxf")
        sound = abs(judged_compliance(tmp_path) / design.compliance - 1) <= 0.25
        results.append((slits_open, sound, bool(done.warnings or design.warnings)))
    slits_open, sound, warned = np.transpose(results)
    assert sound[~slits_open].all()
    assert (~sound).sum() >= 3
    assert warned[~sound].all()
    assert warned[sound].mean() <= 0.1


def test_the_compliance_is_that_of_the_written_file(tmp_path):
    design = tg.optimize(cantilever(holes={"x": 20, "y": 15, "diameter": 5}), crisp=True, steps=20)
    check = export(design, tmp_path, formats="dxf").check
    assert check.compliance == pytest.approx(judged_compliance(tmp_path), rel=0.03)
    assert (check.design_compliance, check.warning) == (design.compliance, None)
    assert export(design, tmp_path, formats="dxf", width=400, thickness=3).check == check
    assert export(design, tmp_path, check=False).check is None


@pytest.mark.parametrize("depth", [None, 3])
def test_a_member_that_export_cuts_is_named(tmp_path, depth):
    """A frame's top chord runs through a slanting slit, between elements that share a corner."""
    solid = {
        "depth": depth,
        "supports": {"face": "left", "fix": "xyz"},
        "loads": {"face": "right", "force": [0, -1, 0]},
    }
    window = {"polygon": [[4, 4], [36, 4], [36, 16], [4, 16]]}
    cuts = [window, slit((8, 14), (15, 21), 0.8)]
    problem = cantilever(empty=cuts, volume_fraction=0.3, **(solid if depth else {}))
    assert not export(filled(problem), tmp_path, formats="stl").warnings
    done = export(filled(with_open_slits(problem)), tmp_path, formats="stl")
    assert done.check.compliance > 2 * done.check.design_compliance
    assert done.warnings == [done.check.warning]
    assert shapely.box(9, 15, 15, 20).intersects(shapely.Point(place_in(done.check.warning)[:2]))


@pytest.mark.parametrize("width", [0.02, 0.8])
def test_a_part_that_is_cut_through_has_no_compliance(tmp_path, width):
    problem = with_open_slits(cantilever(empty=slit((9, -1), (31, 21), width)))
    check = export(filled(problem), tmp_path, formats="svg").check
    x, y = place_in(check.warning)
    assert (check.compliance, "broken" in check.warning) == (math.inf, True)
    assert abs(x - y - 10) <= 1


@pytest.mark.parametrize("shape", [(8, 16), (6, 6, 10)])
def test_point_loads_and_point_supports_raise_no_alarm(tmp_path, shape):
    """On single fine nodes, they would sink in far deeper than in the design."""
    dimensions = len(shape)
    fixed = np.zeros((dimensions, *np.add(shape, 1)), bool)
    fixed[..., -1, :: shape[-1]] = True
    if dimensions == 3:
        fixed[:, 1:-1] = False
    loads = np.zeros(fixed.shape)
    loads[1][(3, 0, 5)[-dimensions:]] = -1
    problem = tg.Problem(fixed, loads, 0.5, element_size=2.5)
    check = export(filled(problem), tmp_path, formats="stl").check
    assert check.zoom > 1
    assert check.compliance == pytest.approx(check.design_compliance, rel=0.15)


@pytest.mark.parametrize("most", [1, 10**6])
@pytest.mark.parametrize(
    "keys",
    [
        "thickness: 3, supports: {edge: left, fix: xy}, loads: {edge: right, force: [2, 0]}",
        "depth: 3, supports: {face: left, fix: xyz}, loads: {face: right, force: [2, 0, 0]}",
    ],
)
def test_a_pulled_bar_matches_the_textbook(typed, tmp_path, monkeypatch, most, keys):
    limits = "topogan.formats.exporters.part_check.MAX_FINE_ELEMENTS"
    monkeypatch.setattr(limits, {2: most, 3: most})
    sizes = "width: 9, height: 2, element_size: 0.5, volume_fraction: 0.5"
    problem = typed(f"{{{sizes}, physics: {{young: 6, poisson: 0}}, {keys}}}")
    check = export(filled(problem), tmp_path, formats="stl").check
    assert (check.zoom == 1) == (most == 1)
    assert check.compliance == pytest.approx(2**2 * 9 / (6 * 2 * 3), rel=0.03)  # F² L / (E A)


def test_a_grey_member_that_the_part_lacks_is_named(tmp_path):
    """The part is the design in black and white, but that is far softer than what was solved."""
    density = np.ones((HEIGHT, WIDTH))
    density[:13, 10:13] = 0.45
    design = tg.Design(cantilever(), density)
    check = export(design, tmp_path, formats="svg", level=0.7).check
    assert check.compliance == pytest.approx(design.delivered_compliance, rel=0.25)
    assert check.design_compliance == design.compliance
    assert 10 <= place_in(check.warning)[0] <= 13
    assert "Leave level out" in check.warning


def test_a_holes_exact_volume_raises_no_alarm(tmp_path):
    """The bore covers 16 centres, and its area is 14.2."""
    hole = {"x": 5, "y": 4, "diameter": 4.25}
    keys = {"width": 10, "height": 8, "depth": 2, "holes": hole}
    keys |= {"supports": {"face": "left", "fix": "xyz"}}
    keys |= {"loads": {"face": "right", "force": [1, 0, 0]}}
    design = filled(cantilever(**keys))
    done = export(design, tmp_path, formats="stl")
    assert done.surface.volume / design.density.sum() > 1.02
    assert not done.warnings


@pytest.mark.parametrize("gap", [(14, 17), (37, 40)], ids=["cut", "short of its load"])
def test_a_design_that_is_itself_broken_is_named_at_its_gap(tmp_path, gap):
    density = np.ones((HEIGHT, WIDTH))
    density[:, slice(*gap)] = 0
    check = export(tg.Design(cantilever(), density), tmp_path, formats="svg").check
    assert gap[0] <= place_in(check.warning)[0] <= gap[1]
