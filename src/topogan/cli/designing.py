"""What `optimize` and `predict` share: read the problem, time the designer, write the files."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from topogan.cli.job import Job
from topogan.formats.designs.design_files import sample_folder, write_design
from topogan.formats.designs.sample_folders import (
    PICTURE,
    remove_samples,
    require_room,
    write_samples,
)
from topogan.formats.problems.problem_file import load_problem
from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import PEAK_NOTE, figures_text, label
from topogan.mechanics.problem import Problem
from topogan.plots.structures import format_excess

_EXPORTED = (".svg", ".dxf", ".stl", ".vtk")


def design_and_write(job: Job, method: str, designer: Callable[[Problem], Design]) -> None:
    problem = load_problem(str(job.config["problem"]))
    folder, began = job.out_folder(), time.perf_counter()
    design = designer(problem)
    seconds = time.perf_counter() - began - (design.check.seconds if design.check else 0)
    details = {"method": method, "settings": _settings(job), "seconds": seconds}
    write_design(folder, design, details)
    for warning in design.warnings:
        _warn(warning)
    _warn_of_leftovers(folder, _exported(folder))
    print(*_figures(design, seconds, sized=bool(job.config.get("member_size"))), sep="\n")
    print(f"Wrote design.npy, design.png and summary.json to {folder}")


def sample_and_write(
    job: Job, problem: Problem, sampler: Callable[[Problem], Sequence[Design]], model: str
) -> None:
    folder = job.out_folder()
    require_room(folder, job.config["samples"])
    began = time.perf_counter()
    designs = sampler(problem)
    checking = sum(design.check.seconds for design in designs if design.check)
    seconds = time.perf_counter() - began - checking
    settings = _settings(job) | {"model": model}
    details = {"method": "generator", "settings": settings, "seconds": seconds / len(designs)}
    earlier = write_samples(folder, designs, details)

    own = [sample_folder(folder, rank) for rank in range(1, len(designs) + 1)]
    shared = [w for w in designs[0].warnings if all(w in design.warnings for design in designs)]
    for warning in shared:
        _warn(warning)
    for place, design in zip(own, designs, strict=True):
        for warning in design.warnings:
            if warning not in shared:
                _warn(f"{place.name}: {warning}")
    left = [file for place in (folder, *earlier) for file in _exported(place)]
    _warn_of_leftovers(folder, [*folder.glob("design.npy"), *folder.glob("design.png"), *left])
    print(*_table(own, designs), f"designed in {seconds:.2f} s", sep="\n")
    if problem.has_units:
        print(PEAK_NOTE)
    if check := designs[0].check:
        print(f"checked in {checking:.2f} s: coarse SIMP reaches {check.simp_compliance:.4g}")
    print(f"Wrote {PICTURE} and the folders {own[0].name} to {own[-1].name} to {folder}")
    _report_removal([place for place in earlier if place not in own])


def remove_earlier_samples(folder: Path) -> None:
    """Beside a single new design they would pass for its alternatives."""
    earlier = remove_samples(folder)
    _warn_of_leftovers(folder, [file for place in earlier for file in _exported(place)])
    _report_removal(earlier)


def _settings(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.config.items() if key != "out"}


def _warn(warning: str) -> None:
    print(f"Warning: {warning}", file=sys.stderr)


def _exported(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("design.*") if file.suffix in _EXPORTED)


def _warn_of_leftovers(folder: Path, files: Sequence[Path]) -> None:
    if files:
        names = ", ".join(str(file.relative_to(folder)) for file in files)
        _warn(f"left from an earlier design: {names}.")


def _report_removal(folders: Sequence[Path]) -> None:
    if folders:
        print(f"Removed an earlier run's designs: {', '.join(place.name for place in folders)}")


def _table(folders: Sequence[Path], designs: Sequence[Design]) -> Iterator[str]:
    columns = {
        "compliance": [f"{design.compliance:.6g}" for design in designs],
        "above the first": ["", *(format_excess(design, designs[0]) for design in designs[1:])],
        "volume": [f"{design.density.mean():.4f}" for design in designs],
    }
    if any(abs(design.compliance / design.delivered_compliance - 1) > 1e-3 for design in designs):
        columns["in black and white"] = [f"{d.delivered_compliance:.6g}" for d in designs]
    if designs[0].problem.has_units:
        for name in designs[0].figures:
            columns[label(name)] = [f"{d.figures.get(name, math.nan):.4g}" for d in designs]
    names = ["design", *(folder.name for folder in folders)]
    cells = [[name.ljust(len(names[-1])) for name in names]]
    for head, values in columns.items():
        cells.append([cell.rjust(max(map(len, (head, *values)))) for cell in (head, *values)])
    return ("  ".join(row) for row in zip(*cells, strict=True))


def _figures(design: Design, seconds: float, *, sized: bool) -> Iterator[str]:
    """First what can be compared between any two designs."""
    density, delivered = design.density, design.delivered_compliance
    yield f"compliance {delivered:.6g} at volume {(density >= 0.5).mean():.4f}, in black and white"
    if abs(design.compliance / delivered - 1) > 1e-3:
        yield f"with its grey and its void, {design.compliance:.6g} at volume {density.mean():.4f}"
    if design.problem.has_units:
        yield from figures_text(design.problem, design.figures)
        yield PEAK_NOTE
    if design.problem.has_units or sized:
        yield f"the thinnest members are {design.thinnest_members:.3g} wide"
    yield f"designed in {seconds:.2f} s"
    if check := design.check:
        yield f"checked in {check.seconds:.2f} s: coarse SIMP reaches {check.simp_compliance:.4g}"
