"""An outline as SVG, DXF and STL, in millimetres with the origin at the bottom left."""

import logging
from pathlib import Path

import numpy as np
import shapely

from topogan.errors import TopoganError
from topogan.formats.exporters.outline import Outline
from topogan.formats.exporters.plate import Plate


def write_svg(path: Path, outline: Outline, plate: Plate) -> None:
    width, height = (f"{side:.9g}" for side in (plate.width, plate.height))
    lines = (
        "M " + " L ".join(f"{x:.7g},{max(plate.height - y, 0):.7g}" for x, y in ring) + " Z"
        for ring in outline.rings(plate.scale)
    )
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}mm" height="{height}mm" '
        f'viewBox="0 0 {width} {height}">\n'
        '<path fill="black" fill-rule="evenodd" d="' + "\n".join(lines) + '"/>\n</svg>\n',
        encoding="utf-8",
    )


def write_dxf(path: Path, outline: Outline, plate: Plate) -> None:
    from ezdxf import units, zoom
    from ezdxf.filemanagement import new

    logging.getLogger("ezdxf").setLevel(logging.WARNING)  # it narrates every table that it makes
    drawing = new("R2010", units=units.MM)
    for ring in outline.rings(plate.scale):
        drawing.modelspace().add_lwpolyline(ring.tolist(), format="xy", close=True)
    zoom.window(drawing.modelspace(), (0, 0), (plate.width, plate.height))
    drawing.saveas(path)


def write_stl(path: Path, outline: Outline, plate: Plate) -> None:
    from trimesh.creation import extrude_triangulation

    # Ear clipping alone drops points that lie in line, which leaves cracks along the walls.
    triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(outline.pieces))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    points, faces = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
    solid = extrude_triangulation(points, faces.reshape(-1, 3), height=1.0)
    if not solid.is_volume:
        raise TopoganError("this outline gives no watertight solid.\nTry another level=.")
    solid.apply_scale([plate.scale, plate.scale, plate.thickness])
    solid.export(path, file_type="stl")
