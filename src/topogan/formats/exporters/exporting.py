"""Writing a design in the formats that CAD programs, slicers and ParaView read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topogan.errors import InputError, require_choice
from topogan.extras import require_extra
from topogan.files import replacing
from topogan.formats.density_files import as_density
from topogan.formats.exporters.plate import Plate
from topogan.mechanics.design import Design
from topogan.mechanics.solver import solve

if TYPE_CHECKING:
    from topogan.formats.exporters.outline import Outline

LIBRARIES = {
    "svg": ["shapely"],
    "dxf": ["shapely", "ezdxf"],
    "stl": ["shapely", "trimesh"],
    "vtk": ["meshio"],
}


@dataclass
class Export:
    """What was written. `outline` is None if only VTK was."""

    plate: Plate
    outline: "Outline | None" = None
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def export(
    design: Design | np.ndarray,
    folder: str | Path,
    *,
    formats: Sequence[str] | str = tuple(LIBRARIES),
    width: float | None = None,
    thickness: float = 1.0,
    level: float | None = None,
) -> Export:
    """Write `design.<format>` files into `folder`. Lengths are in millimetres."""
    listed = formats if isinstance(formats, list | tuple) else [formats]
    formats = list(dict.fromkeys(str(name).lower() for name in listed))
    for name in formats or ["none"]:
        require_choice("format", name, LIBRARIES)
        require_extra("cad", f"writing {name.upper()}", *LIBRARIES[name])
    if level is not None and not (isinstance(level, float) and 0 < level < 1):
        raise InputError(f"level is {level!r}.\nUse a density between 0 and 1, such as 0.5.")
    if not isinstance(design, Design) and np.ndim(design) != 2:
        raise InputError("the design is no grid.\nGive a Design or a (height, width) array.")
    density = design.density if isinstance(design, Design) else as_density(design)
    done = Export(Plate.of(density.shape, width, thickness))

    if formats != ["vtk"]:
        from topogan.formats.exporters import geometry
        from topogan.formats.exporters.outline import trace

        done.outline = trace(density, level)
        if (pieces := len(done.outline.pieces.geoms)) > 1:
            done.warnings.append(f"the part is in {pieces} separate pieces.")
    for name in formats:
        path = Path(folder).expanduser() / f"design.{name}"
        with replacing(path) as draft:
            if name == "vtk":
                from topogan.formats.exporters.fields import write_vtk

                solution = solve(design.problem, density) if isinstance(design, Design) else None
                write_vtk(draft, density, solution, done.plate)
            else:
                getattr(geometry, f"write_{name}")(draft, done.outline, done.plate)
        done.files.append(path)
    return done
