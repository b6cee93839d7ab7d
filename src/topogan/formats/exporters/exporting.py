"""Writing a design in the formats that CAD programs, slicers and ParaView read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topogan.errors import InputError, require_choice, require_flag
from topogan.extras import require_extra
from topogan.files import replacing, together
from topogan.formats.designs.density_files import as_density
from topogan.formats.exporters.part_check import PartCheck, check_part
from topogan.formats.exporters.plate import Plate
from topogan.mechanics.design import Design
from topogan.mechanics.fem.solver import solve
from topogan.mechanics.problem import MILLIMETRES, Problem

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
DRAWN_VOLUME_TOLERANCE = 0.05  # exact shapes hold a little more or less than their elements


@dataclass
class Export:
    """What was written. Unless that is VTK alone, there is an `outline`, or in 3D a `surface`.

    For a design that has a problem, `check` has the compliance of that geometry.
    """

    plate: Plate
    outline: "Outline | None" = None
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    surface: "Surface | None" = None
    check: PartCheck | None = None


def export(
    design: Design | np.ndarray,
    folder: str | Path,
    *,
    formats: Sequence[str] | str | None = None,
    width: float | None = None,
    thickness: float | None = None,
    level: float | None = None,
    check: bool = True,
) -> Export:
    """Write a design as `design.<format>` files, keeping its domain, regions and holes exact.

    Args:
        design: A `Design`, or densities of shape `(height, width)` or `(depth, height, width)`.
        folder: Where the files go.
        formats: Any of svg, dxf, stl and vtk. By default, all that suit the design.
        width: The part's width in millimetres. By default the problem's.
        thickness: A 2D part's thickness in millimetres. By default the problem's.
        level: The density at the boundary. By default the one that keeps the design's volume.
        check: Solve the written geometry, and warn if its compliance is over 25% off the design's.

    Returns:
        The files, the part's size, geometry and compliance, and any warnings.
    """
    if not isinstance(design, Design) and np.ndim(design) not in (2, 3):
        raise InputError(
            "the design is no grid.\n"
            "Give a Design, or a (height, width) or (depth, height, width) array."
        )
    density = design.density if isinstance(design, Design) else as_density(design)
    formats = _resolve_formats(formats, LIBRARIES_3D if density.ndim == 3 else LIBRARIES)
    if level is not None and not (isinstance(level, float) and 0 < level < 1):
        raise InputError(f"level is {level!r}.\nUse a density between 0 and 1, such as 0.5.")
    if level is not None and density.ndim == 3 and "stl" not in formats:
        raise InputError("level shapes the STL file alone.\nLeave it out, or add stl to formats.")
    require_flag("check", check)
    problem = design.problem if isinstance(design, Design) else None
    if problem is None:
        done = Export(Plate.of(density.shape, width, thickness))
    else:
        done = Export(Plate.for_problem(problem, width, thickness))
        done.warnings += _rescaling(problem, done.plate)

    pieces = 1
    if density.ndim == 3 and "stl" in formats:
        from topogan.formats.exporters.exact_surface import wrap_part
        from topogan.formats.exporters.surface import VOLUME_TOLERANCE, wrap

        done.surface = wrap_part(problem, density, level) if problem else wrap(density, level)
        pieces, share = done.surface.pieces, done.surface.volume / density.sum()
        tolerance = DRAWN_VOLUME_TOLERANCE if problem and problem.drawing else VOLUME_TOLERANCE
        if level is None and abs(share - 1) > tolerance:
            done.warnings.append(
                f"the part has {share:.0%} of the design's volume: its details are too fine."
            )
    elif formats != ["vtk"]:
        from topogan.formats.exporters.exact_outline import trace_part
        from topogan.formats.exporters.outline import trace

        done.outline = trace_part(problem, density, level) if problem else trace(density, level)
        pieces = len(done.outline.pieces.geoms)
    if pieces > 1:
        done.warnings.append(f"the part is in {pieces} separate pieces.")
    if check and isinstance(design, Design) and (boundary := done.surface or done.outline):
        done.check = check_part(design, boundary, level)
        done.warnings += filter(None, [done.check.warning])
    done.files = [Path(folder).expanduser() / f"design.{name}" for name in formats]
    with together():
        for name, path in zip(formats, done.files, strict=True):
            with replacing(path) as draft:
                _write(draft, name, done, density, problem)
    return done


def _write(
    path: Path, name: str, done: Export, density: np.ndarray, problem: Problem | None
) -> None:
    """Write one format. Each imports only its own libraries."""
    if name == "vtk":
        from topogan.formats.exporters.fields import write_vtk

        write_vtk(path, density, solve(problem, density) if problem else None, done.plate)
    elif done.surface is not None:
        from topogan.formats.exporters.surface import write_surface

        write_surface(path, done.surface, done.plate)
    else:
        from topogan.formats.exporters import geometry

        getattr(geometry, f"write_{name}")(path, done.outline, done.plate)


def _rescaling(problem: Problem, plate: Plate) -> list[str]:
    """List a warning if a part that has a size of its own is exported at another."""
    side, sheet = np.multiply(problem.scale, MILLIMETRES[problem.units or "mm"])
    zoom, thicker = plate.scale / side, plate.thickness / sheet
    if (problem.element_size or problem.units) and not np.isclose(zoom, 1):
        hint = "" if problem.units else " To convert units, state `units:` in the problem instead."
        return [f"width makes the part, holes and all, {zoom:.4g} times its size.{hint}"]
    if problem.thickness and not np.isclose(thicker, 1):
        return [f"thickness makes the part {thicker:.4g} times as thick as it was solved."]
    return []


def _resolve_formats(
    formats: Sequence[str] | str | None, libraries: dict[str, list[str]]
) -> list[str]:
    """List the formats' names, and check that each suits the design and has its libraries."""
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
