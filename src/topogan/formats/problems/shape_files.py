"""Shapes that a problem file keeps in other files: STL meshes and pictures."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from topogan.errors import InputError, warn
from topogan.extras import require_extra
from topogan.files import failing_as
from topogan.formats.designs.density_files import TOO_DARK, darkness
from topogan.formats.problems.stl_files import TRUNCATED, read_stl
from topogan.mechanics.geometry.shapes import Mesh

MAX_MESH_BYTES = 128 * 2**20
MAX_PIXELS = 4096**2
MAX_EDGES = 200_000  # between dark and light, along a picture's rows
SMOOTH_FROM = 512  # pixels a side, from which an outline's steps are taken to be unwanted


def read_mesh(path: Path, spans: Mapping[str, tuple[float, float]]) -> Mesh:
    """Read an STL file's bodies and cavities, with every triangle facing away from the material."""
    require_extra("cad", "a mesh", "trimesh", "shapely", "igl")
    from topogan.mechanics.geometry.cavities import orient_shells
    from topogan.mechanics.geometry.shells import find_shells

    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(
            f"the file is over the limit of {MAX_MESH_BYTES >> 20} MiB.\nExport it more coarsely."
        )
    try:
        corners, tolerance, ended = read_stl(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).\nCheck the path.") from None
    try:
        shells = find_shells(corners)
    except InputError as error:
        raise (error if ended else InputError(TRUNCATED)) from None
    triangles, hollow, overruled = orient_shells(shells, tolerance)
    if len(overruled):
        place = ", ".join(f"{value:g}" for value in overruled[0])
        warn(
            f"{path.name}: the body around ({place}) lies wholly inside another, so it is read "
            "as a cavity. If it is material, remove it or unite the two."
        )
    return Mesh(
        spans=spans,
        axes="xyz",
        points=shells.points,
        triangles=triangles,
        tolerance=tolerance,
        hollow=hollow,
    )


def read_silhouette(path: Path, xs: tuple[float, float], ys: tuple[float, float]) -> Any:
    """Read a picture's dark pixels as Shapely polygons, scaled to the ranges `xs` and `ys`."""
    require_extra("cad", "a picture", "shapely")
    import shapely

    dark = _dark_pixels(path)
    pixels, size = np.array(dark.shape[::-1]), np.array([xs[1] - xs[0], ys[1] - ys[0]])
    height = size[1] * pixels[0] / size[0] if size.all() else 0
    if abs(height - pixels[1]) > max(0.01 * pixels[1], 0.5):
        raise InputError(
            "{} × {} pixels would be stretched over {:g} × {:g}.\n".format(*pixels, *size)
            + "Crop the picture to those proportions, or place it with ranges of x and y."
        )
    if not dark.any():
        raise InputError("the picture has no dark pixel.\nDraw the shape in black on white.")
    if np.diff(dark).sum() > MAX_EDGES:
        raise InputError("the picture is too speckled to be a shape.\nDraw it in flat black.")
    figure = mask_to_polygons(dark)
    if pixels.max() >= SMOOTH_FROM:
        figure = figure.simplify(0.75)
    return shapely.transform(figure, lambda points: points * size / pixels + [xs[0], ys[0]])


def mask_to_polygons(mask: np.ndarray) -> Any:
    """The union of a 2D mask's unit squares, for Shapely, with the origin at the bottom left."""
    import shapely

    steps = np.diff(mask[::-1].astype(np.int8), prepend=np.int8(0), append=np.int8(0))
    (rows, starts), (_, ends) = np.nonzero(steps == 1), np.nonzero(steps == -1)
    return shapely.union_all(shapely.box(starts, rows, ends, rows + 1)).simplify(0)


@failing_as("the file is truncated, or no picture.\nSave it as a PNG.")
def _dark_pixels(path: Path) -> np.ndarray:
    kinds = ["PNG", "JPEG", "BMP", "GIF", "TIFF"]
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=kinds) as image:
        if image.width * image.height <= MAX_PIXELS:
            ImageOps.exif_transpose(image, in_place=True)
            dark = darkness(image)
            if 0.5 <= dark.min() < dark.max():
                raise InputError(TOO_DARK)
            return dark >= 0.5
    raise InputError(f"the picture is over the limit of {MAX_PIXELS:,} pixels.\nScale it down.")
