"""Writing a design in the formats that CAD programs, slicers and ParaView read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topogan.errors import InputError, require_choice
from topogan.extras import require_extra
from topogan.files import replacing
from topogan.formats.designs.density_files import as_density
from topogan.formats.exporters.plate import Plate
from topogan.mechanics.design import Design
from topogan.mechanics.fem.solver import solve

if TYPE_CHECKING:
    from topogan.formats.exporters.outline import Outline
    from topogan.formats.exporters.surface import Surface

LIBRARIES = {
    "svg": ["shapely"],
    "dxf": ["shapely", "ezdxf"],
    "stl": ["shapely", "trimesh"],
    "vtk": ["meshio"],
}
LIBRARIES_3D = {"stl": ["skimage", "trimesh"], "vtk": ["meshio"]}


@dataclass
class Export:
    """What was written. Unless that is VTK alone, there is an `outline`, or in 3D a `surface`."""

    plate: Plate
    outline: "Outline | None" = None
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    surface: "Surface | None" = None


def export(
    design: Design | np.ndarray,
    folder: str | Path,
    *,
    formats: Sequence[str] | str | None = None,
    width: float | None = None,
    thickness: float | None = None,
    level: float | None = None,
) -> Export:
    """Write `design.<format>` files into `folder`, by default all that suit the design.

    Lengths are in millimetres, and by default the problem's own. `thickness` is for 2D designs.
    The problem's domain, regions and holes are kept exactly.
    """
    if not isinstance(design, Design) and np.ndim(design) not in (2, 3):
        raise InputError(
            "the design is no grid.\n"
            "Give a Design, or a (height, width) or (depth, height, width) array."
        )
    density = design.density if isinstance(design, Design) else as_density(design)
    formats = _chosen(formats, LIBRARIES_3D if density.ndim == 3 else LIBRARIES)
    if level is not None and not (isinstance(level, float) and 0 < level < 1):
        raise InputError(f"level is {level!r}.\nUse a density between 0 and 1, such as 0.5.")
    if level is not None and density.ndim == 3 and "stl" not in formats:
        raise InputError("level shapes the STL file alone.\nLeave it out, or add stl to formats.")
    problem = design.problem if isinstance(design, Design) else None
    if problem is None:
        done = Export(Plate.of(density.shape, width, thickness))
    else:
        done = Export(Plate.for_problem(problem, width, thickness))
        if problem.element_size and not np.isclose(
            times := done.plate.scale / problem.element_size, 1
        ):
            done.warnings.append(
                f"width makes the part, holes and all, {times:.4g} times its size."
            )

    pieces = 1
    if density.ndim == 3 and "stl" in formats:
        from topogan.formats.exporters.exact_surface import surface_of
        from topogan.formats.exporters.surface import VOLUME_TOLERANCE, wrap
        from topogan.formats.exporters.surface_file import write_surface

        done.surface = surface_of(problem, density, level) if problem else wrap(density, level)
        pieces, share = done.surface.pieces, done.surface.volume / density.sum()
        if level is None and abs(share - 1) > VOLUME_TOLERANCE:
            done.warnings.append(
                f"the part has {share:.0%} of the design's volume: its details are too fine."
            )
    elif formats != ["vtk"]:
        from topogan.formats.exporters import geometry
        from topogan.formats.exporters.exact_outline import outline_of
        from topogan.formats.exporters.outline import trace

        done.outline = outline_of(problem, density, level) if problem else trace(density, level)
        pieces = len(done.outline.pieces.geoms)
    if pieces > 1:
        done.warnings.append(f"the part is in {pieces} separate pieces.")
    for name in formats:
        path = Path(folder).expanduser() / f"design.{name}"
        with replacing(path) as draft:
            if name == "vtk":
                from topogan.formats.exporters.fields import write_vtk

                solution = solve(problem, density) if problem else None
                write_vtk(draft, density, solution, done.plate)
            elif done.surface is not None:
                write_surface(draft, done.surface, done.plate)
            else:
                getattr(geometry, f"write_{name}")(draft, done.outline, done.plate)
        done.files.append(path)
    return done


def _chosen(formats: Sequence[str] | str | None, libraries: dict[str, list[str]]) -> list[str]:
    """The formats' names, once each is known to be possible."""
    formats = list(libraries) if formats is None else formats
    listed = formats if isinstance(formats, list | tuple) else [formats]
    names = list(dict.fromkeys(str(name).lower() for name in listed))
    for name in names or ["none"]:
        if name in LIBRARIES and name not in libraries:
            raise InputError(
                f"{name.upper()} holds flat outlines, and this design is 3D.\n"
                f"Use formats=[{','.join(libraries)}]."
            )
        require_choice("format", name, libraries)
        require_extra("cad", f"writing {name.upper()}", *libraries[name])
    return names
