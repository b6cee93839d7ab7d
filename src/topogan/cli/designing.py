"""What `optimize` and `predict` share: read the problem, time the designer, write the files."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from topogan.cli.job import Job
from topogan.errors import warn
from topogan.formats.designs.design_files import sample_folder, write_design
from topogan.formats.designs.sample_folders import (
    PICTURE,
    remove_samples,
    require_room,
    write_samples,
)
from topogan.formats.problems.problem_file import load_problem
from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import PEAK_NOTE, figures_text, label, unit_text
from topogan.mechanics.problem import Problem
from topogan.plots.structures import format_excess

FOR_A_TABLE = ("table", "missing", "decimal", "header")  # of `predict`, which no design reads
_EXPORTED = ("design.dxf", "design.stl", "design.svg", "design.vtk")


def design_and_write(job: Job, method: str, designer: Callable[[Problem], Design]) -> None:
    """Design the job's problem, write the design's folder, and print its figures."""
    problem = load_problem(str(job.config["problem"]))
    folder, began = job.out_folder(), time.perf_counter()
    design = designer(problem)
    seconds = time.perf_counter() - began - _checking_seconds([design])
    write_design(folder, design, {"method": method, "settings": _settings(job), "seconds": seconds})
    for warning in design.warnings:
        warn(warning)
    _warn_of_leftovers(folder, [folder])
    print(*_figures(design, sized=bool(job.config.get("member_size"))), sep="\n")
    print(f"designed in {seconds:.2f} s" + ", in which SIMP took over" * design.fallback)
    _print_check([design])
    print(f"Wrote design.npy, design.png and summary.json to {folder}")


def sample_and_write(
    job: Job, problem: Problem, sampler: Callable[[Problem], Sequence[Design]], model: str
) -> None:
    """Sample several designs, write a folder for each, and print a table of them."""
    folder = job.out_folder()
    require_room(folder, job.config["samples"])
    began = time.perf_counter()
    designs = sampler(problem)
    seconds = time.perf_counter() - began - _checking_seconds(designs)
    settings = _settings(job) | {"model": model}
    details = {"method": "generator", "settings": settings, "seconds": seconds / len(designs)}
    earlier = write_samples(folder, designs, details)

    names = [sample_folder(folder, rank).name for rank in range(1, len(designs) + 1)]
    shared = [w for w in designs[0].warnings if all(w in design.warnings for design in designs)]
    for warning in shared:
        warn(warning)
    for name, design in zip(names, designs, strict=True):
        for warning in design.warnings:
            if warning not in shared:
                warn(f"{name}: {warning}")
    single_design = [*folder.glob("design.npy"), *folder.glob("design.png")]
    _warn_of_leftovers(folder, [folder, *earlier], single_design)
    print(*_table(names, designs), f"designed in {seconds:.2f} s", sep="\n")
    if problem.has_units:
        print(PEAK_NOTE)
    _print_check(designs)
    print(f"Wrote {PICTURE} and the folders {names[0]} to {names[-1]} to {folder}")
    _report_removal([place for place in earlier if place.name not in names])


def remove_earlier_samples(folder: Path) -> None:
    """Remove an earlier run's samples, which would look like alternatives to a new design."""
    earlier = remove_samples(folder)
    _warn_of_leftovers(folder, earlier)
    _report_removal(earlier)


def _settings(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.config.items() if key not in ("out", *FOR_A_TABLE)}


def _checking_seconds(designs: Sequence[Design]) -> float:
    return sum(design.check.seconds for design in designs if design.check)


def _print_check(designs: Sequence[Design]) -> None:
    if check := designs[0].check:
        seconds = _checking_seconds(designs)
        print(f"checked in {seconds:.2f} s: coarse SIMP reaches {check.simp_compliance:.4g}")


def _warn_of_leftovers(folder: Path, places: Sequence[Path], others: Sequence[Path] = ()) -> None:
    """Warn of the exported files in `places`, and of `others`, by their paths within `folder`."""
    exported = [file for place in places for name in _EXPORTED for file in place.glob(name)]
    if names := [str(file.relative_to(folder)) for file in (*others, *exported)]:
        warn(f"left from an earlier design: {', '.join(names)}.")


def _report_removal(folders: Sequence[Path]) -> None:
    if folders:
        print(f"Removed an earlier run's designs: {', '.join(place.name for place in folders)}")


def _table(names: Sequence[str], designs: Sequence[Design]) -> Iterator[str]:
    problem = designs[0].problem
    columns = {
        "compliance": [f"{design.compliance:.6g}" for design in designs],
        "above the first": ["", *(format_excess(design, designs[0]) for design in designs[1:])],
        "volume": [f"{design.density.mean():.4f}" for design in designs],
    }
    if problem.objective != "compliance":
        del columns["above the first"]
        columns = {
            f"objective {problem.objective}": [f"{d.objective:.6g}" for d in designs],
            **columns,
        }
    if any(abs(design.compliance / design.delivered_compliance - 1) > 1e-3 for design in designs):
        columns["in black and white"] = [f"{d.delivered_compliance:.6g}" for d in designs]
    if designs[0].problem.has_units:
        for name in designs[0].figures:
            unit = unit_text(designs[0].problem, name)
            head = label(name) + (unit and f" ({unit.strip()})")
            columns[head] = [f"{d.figures.get(name, math.nan):.4g}" for d in designs]
    cells = [[name.ljust(len(names[-1])) for name in ("design", *names)]]
    for head, values in columns.items():
        cells.append([cell.rjust(max(map(len, (head, *values)))) for cell in (head, *values)])
    return ("  ".join(row) for row in zip(*cells, strict=True))


def _figures(design: Design, *, sized: bool) -> Iterator[str]:
    """A design's figures, starting with those that compare fairly between any two designs."""
    density, delivered = design.density, design.delivered_compliance
    if design.problem.objective != "compliance":
        constraints = "".join(
            f", {name} {value:+.1%}" for name, value in design.constraints.items()
        )
        yield f"objective {design.problem.objective}: {design.objective:.6g}{constraints}"
    yield f"compliance {delivered:.6g} at volume {(density >= 0.5).mean():.4f}, in black and white"
    if abs(design.compliance / delivered - 1) > 1e-3:
        yield f"with its grey and its void, {design.compliance:.6g} at volume {density.mean():.4f}"
    if design.problem.has_units:
        yield from figures_text(design.problem, design.figures)
        yield PEAK_NOTE
    if design.problem.has_units or sized:
        width = f"{design.thinnest_members:.3g}{unit_text(design.problem)}"
        yield f"the thinnest members are {width} wide"
