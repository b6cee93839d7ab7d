"""Which points of a lattice a shape covers."""

import numpy as np
import pytest

from topogan.mechanics.geometry.shapes import ON_EDGE, Ball, Mesh, Polygon, Shape

shapely = pytest.importorskip("shapely", reason="the extra `cad` is not installed")
trimesh = pytest.importorskip("trimesh")

LATTICE = {"x": np.arange(0, 20, 0.5), "y": np.arange(-1, 18, 0.5), "z": np.arange(2, 16.0)}


@pytest.mark.parametrize("axes", ["xy", "zx", "yz"])
def test_a_shape_covers_its_inside_and_its_boundary_despite_rounding(axes):
    rng = np.random.default_rng(0)
    spans = {axis: (3.0, 9.5) for axis in "xyz" if axis not in axes}
    shapes = [Shape(spans=spans), Ball(spans=spans, axes=axes, points=np.full((1, 2), 6), radius=5)]
    for corners in rng.integers(0, 18, (30, 7, 2)):
        figure = shapely.Polygon(corners).buffer(0) - shapely.box(7, 7, 9, 10)
        shapes.append(Polygon.of(figure, axes, spans))
    for shape in shapes:
        far = shape.moved({axis: (axis, 0.3, 1000.3) for axis in "xyz"})
        back = far.moved({axis: (axis, 1 / 0.3, -1000.3 / 0.3) for axis in "xyz"})
        np.testing.assert_array_equal(back.covers(LATTICE), shape.depth(LATTICE) >= -ON_EDGE)


def as_mesh(*bodies):
    whole = trimesh.util.concatenate(bodies)
    return Mesh(axes="xyz", points=np.array(whole.vertices), triangles=np.array(whole.faces))


def in_box(low, high):
    return Shape(spans=dict(zip("xyz", zip(low, high, strict=True), strict=True))).covers(LATTICE)


def test_a_mesh_covers_shared_faces_and_overlaps_but_not_a_cavity():
    boxes = [[1, 0, 3], [8, 9, 12]], [[8, 2, 3], [15, 9, 10]], [[12, 5, 5], [18, 12, 14]]
    bodies = [trimesh.creation.box(bounds=bounds) for bounds in boxes]
    cavity = trimesh.creation.box(bounds=[[2, 2, 5], [6, 7, 9]])
    cavity.invert()
    wanted = np.any([in_box(*bounds) for bounds in boxes], axis=0)
    wanted &= ~in_box([2.1, 2.1, 5.1], [5.9, 6.9, 8.9])
    np.testing.assert_array_equal(as_mesh(*bodies, cavity).covers(LATTICE), wanted)


@pytest.mark.parametrize("missing", [0, 1])
def test_a_mesh_covers_the_points_on_its_slanting_faces_and_bears_a_small_gap(missing):
    corners = [9, 8, 9] + 6 * np.concatenate([np.eye(3), -np.eye(3)])
    octahedron = trimesh.convex.convex_hull(corners).subdivide().subdivide()
    gap = np.argmin(np.linalg.norm(octahedron.triangles_center - [7, 6, 7], axis=1))
    octahedron.faces = np.delete(octahedron.faces, [gap] * missing, axis=0)
    x, y, z = np.ix_(*LATTICE.values())
    depth = 6 - abs(x - 9) - abs(y - 8) - abs(z - 9)
    in_gap = missing & (abs(x - 7) <= 1) & (abs(y - 6) <= 1) & (abs(z - 7) <= 1)
    assert (as_mesh(octahedron).covers(LATTICE) == (depth >= 0))[in_gap == 0].all()
