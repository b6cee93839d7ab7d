"""Export solves what it has written. The judge here is scikit-fem, on triangles that fit it."""

import math
from dataclasses import replace

import numpy as np
import pytest
import skfem
from skfem.helpers import dot
from skfem.models.elasticity import linear_elasticity

import topogan as tg
from topogan.formats.exporters.exporting import export
from topogan.formats.problems.problem_file import problem_from_dict

ezdxf, shapely, trimesh = (
    pytest.importorskip(name, reason="the extra `cad` is not installed")
    for name in ("ezdxf", "shapely", "trimesh")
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
