"""An outline as SVG, DXF and STL, in millimetres."""

import logging
from pathlib import Path

import numpy as np
import shapely

from topogan.errors import TopoganError
from topogan.formats.exporters.outline import Circle, Outline
from topogan.formats.exporters.plate import Plate


def write_svg(path: Path, outline: Outline, plate: Plate) -> None:
    width, height = (f"{side:.9g}" for side in (plate.width, plate.height))
    lines = (_svg_line(curve, plate.height) for curve in outline.curves(plate.scale))
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}mm" height="{height}mm" '
        f'viewBox="0 0 {width} {height}">\n'
        '<path fill="black" fill-rule="evenodd" d="' + "\n".join(lines) + '"/>\n</svg>\n',
        encoding="utf-8",
    )


def _svg_line(curve: np.ndarray | Circle, height: float) -> str:
    """One closed subpath. A circle is four arcs, as a separate `<circle>` would be no hole."""
    joint = " L "
    if isinstance(curve, Circle):
        joint = f" A {curve.radius:.9g} {curve.radius:.9g} 0 0 0 "
        curve = curve[:2] + curve.radius * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 0]])
    return "M " + joint.join(f"{x:.7g},{max(height - y, 0):.7g}" for x, y in curve) + " Z"


def write_dxf(path: Path, outline: Outline, plate: Plate) -> None:
    from ezdxf import units, zoom
    from ezdxf.filemanagement import new

    logging.getLogger("ezdxf").setLevel(logging.WARNING)  # it logs every table that it makes
    drawing = new("R2010", units=units.MM)
    space, origin = drawing.modelspace(), np.array(plate.origin[:2])
    for curve in outline.curves(plate.scale):
        if isinstance(curve, Circle):
            space.add_circle((origin + curve[:2]).round(9).tolist(), round(curve.radius, 9))
        else:
            space.add_lwpolyline((origin + curve).tolist(), format="xy", close=True)
    zoom.window(space, origin.tolist(), (origin[0] + plate.width, origin[1] + plate.height))
    drawing.saveas(path)


def write_stl(path: Path, outline: Outline, plate: Plate) -> None:
    """Extrude an outline to the plate's thickness, and write the solid as STL."""
    from trimesh.creation import extrude_triangulation

    pieces = outline.pieces
    # Where regions meet at a point, four walls would share an edge.
    if not pieces.boundary.is_simple:
        pieces = pieces.buffer(-2e-3, join_style="mitre")
    # Ear clipping alone drops points that lie in line, which leaves cracks along the walls.
    triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(pieces))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    points, faces = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
    solid = extrude_triangulation(points, faces.reshape(-1, 3), height=1.0)
    if not solid.is_volume:
        raise TopoganError("this outline gives no watertight solid.\nTry another level=.")
    solid.apply_scale([plate.scale, plate.scale, plate.thickness])
    solid.apply_translation(plate.origin)
    solid.export(path, file_type="stl")
