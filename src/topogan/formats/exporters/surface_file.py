"""A 3D design's surface as STL, in millimetres."""

from pathlib import Path

from trimesh import Trimesh

from topogan.errors import TopoganError
from topogan.formats.exporters.plate import Plate
from topogan.formats.exporters.surface import Surface


def write_surface(path: Path, surface: Surface, plate: Plate) -> None:
    solid = Trimesh(surface.points * plate.scale + plate.origin, surface.triangles, process=False)
    if not (solid.is_watertight and solid.is_winding_consistent):
        raise TopoganError("this surface is not watertight.\nTry another level=.")
    solid.export(path, file_type="stl")
