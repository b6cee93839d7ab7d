"""A design's folder: `design.npy`, `design.png`, `summary.json`, and its problem in `design.h5`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from topogan.data.store import Dataset, Sample, write_dataset
from topogan.errors import InputError, naming
from topogan.files import remove, replacing, together, write_json
from topogan.formats.designs.density_files import READERS, as_density, grid_shape
from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import PEAK_NOTE, real_size
from topogan.mechanics.fem.grid import size_text
from topogan.mechanics.problem import Problem

_ARRAYS = ("design.npy", "raw.npy")
FILES = (*_ARRAYS, "design.h5", "design.png", "summary.json")


def sample_folder(folder: Path, rank: int) -> Path:
    """The folder for one of several designs. The stiffest has rank 1."""
    return folder / f"sample_{rank}"


@together()
def write_design(folder: Path, design: Design, details: Mapping[str, Any]) -> dict[str, Any]:
    """Write a design's files into `folder`. Returns the summary, which includes `details`."""
    from topogan.plots.structures import plot, save  # reading a design needs no Matplotlib

    problem = design.problem
    summary = {
        "version": 2 if problem.extras else 1,
        **details,
        "width": problem.width,
        "height": problem.height,
        **({"depth": problem.depth} if problem.depth else {}),
        "volume_fraction": problem.volume_fraction,
        "volume": float(design.density.mean()),
        "compliance": design.compliance,
        "delivered_compliance": design.delivered_compliance,
        **(_extras(design) if problem.extras else {}),
        "thinnest_members": design.thinnest_members,
        **({"mirror": list(problem.mirror)} if problem.mirror else {}),
        **(_real_part(design) if problem.has_units else {}),
        "check": design.check and design.check._asdict(),
        **({"fallback": True} if design.fallback else {}),
        "history": list(design.history),
        "warnings": list(design.warnings),
    }
    for name, density in (("design", design.density), ("raw", design.raw)):
        if density is None:
            remove(folder / f"{name}.npy")  # an earlier design's
        else:
            with replacing(folder / f"{name}.npy") as draft:
                np.save(draft, density)
    write_dataset(folder / "design.h5", [Sample(problem, design.density, "test")], details)
    save(plot(design), folder / "design.png")
    write_json(folder / "summary.json", summary)
    return summary


def _extras(design: Design) -> dict[str, Any]:
    """The objective and its value, and the extras that are no arrays. `design.h5` has them all."""
    problem = design.problem
    stated = {key: getattr(problem, key) for key in ("safety_factor", "gravity", "build_direction")}
    numbers = {name: value for name, value in problem.parameters.items() if not np.ndim(value)}
    return {
        "objective": {"name": problem.objective, "value": design.objective},
        "constraints": design.constraints,
        "problem": {
            key: value for key, value in (stated | {"parameters": numbers}).items() if value
        },
    }


def _real_part(design: Design) -> dict[str, Any]:
    size = {"element_size": design.problem.scale.side, "size": real_size(design.problem)}
    units = {"units": design.problem.units} if design.problem.units else {}
    return {**units, **size, **design.figures, "note": PEAK_NOTE}


def read_density(path: str | Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Read the densities in a `.npy`, `.npz`, CSV or PNG file, or in a design's folder.

    Returns float64 of shape `(height, width)` or `(depth, height, width)`. Axes of length 1 are
    dropped, except those of the expected `shape`.
    """
    path = Path(path).expanduser()
    first = sample_folder(path, 1) / "design.npy"
    if first.is_file() and not (path / "design.npy").exists():
        raise InputError(
            f"{path}: it holds several designs.\nGive one, such as the stiffest: {first.parent}"
        )
    path = path / "design.npy" if path.is_dir() else path
    with naming(path):
        if not path.exists():
            raise InputError("no such file.\nGive a design's folder, or a .npy, CSV or PNG file.")
        if path.suffix.lower() not in READERS:
            raise InputError(f"this kind of file is not read.\nUse one of: {', '.join(READERS)}.")
        density = as_density(READERS[path.suffix.lower()](path))
    if density.ndim == 3 and path.name in _ARRAYS and path.with_name("design.h5").is_file():
        return density
    grid = grid_shape(density.shape)
    return density.reshape(shape if shape and grid_shape(shape) == grid else grid)


def read_problem_of(path: str | Path) -> Problem | None:
    """Read the problem of a design's folder, or of an array in one. Returns None elsewhere."""
    path = Path(path).expanduser()
    folder = path.parent if path.name in _ARRAYS else path
    return Dataset(folder / "design.h5")[0].problem if (folder / "design.h5").is_file() else None


def require_fit(problem: Problem, density: np.ndarray) -> None:
    """Refuse a design whose shape is not its problem's."""
    if density.shape == problem.shape:
        return
    turned = sorted(density.shape) == sorted(problem.shape)
    if problem.dimensions == 2:
        action = "Transpose it" if turned else "Give one value or pixel for each element"
        order = "a row of the file is a row of the picture"
    else:
        action = "Reorder its axes" if turned else "Give an array with a value for each element"
        order = "use (depth, height, width), with layer 0 in front and row 0 on top"
    raise InputError(
        f"the design is {size_text(density.shape)}, but its problem is "
        f"{size_text(problem.shape)}.\n{action}: {order}."
    )
