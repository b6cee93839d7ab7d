"""What `optimize` and `predict` share: read the problem, time the designer, write the files."""

import sys
import time
from collections.abc import Callable, Iterator

from topogan.cli.job import Job
from topogan.formats.design_files import write_design
from topogan.formats.problem_file import load_problem
from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem

_EXPORTED = (".svg", ".dxf", ".stl", ".vtk")


def design_and_write(job: Job, method: str, designer: Callable[[Problem], Design]) -> None:
    problem = load_problem(str(job.config["problem"]))
    folder, began = job.out_folder(), time.perf_counter()
    design = designer(problem)
    settings = {key: value for key, value in job.config.items() if key != "out"}
    seconds = time.perf_counter() - began - (design.check.seconds if design.check else 0)
    details = {"method": method, "settings": settings, "seconds": seconds}
    write_design(folder, design, details)
    for warning in design.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if exported := sorted(p.name for p in folder.glob("design.*") if p.suffix in _EXPORTED):
        print(f"Warning: left from an earlier design: {', '.join(exported)}.", file=sys.stderr)
    print(*_figures(design, seconds), sep="\n")
    print(f"Wrote design.npy, design.png and summary.json to {folder}")


def _figures(design: Design, seconds: float) -> Iterator[str]:
    """First what can be compared between any two designs."""
    density, delivered = design.density, design.delivered_compliance
    yield f"compliance {delivered:.6g} at volume {(density >= 0.5).mean():.4f}, in black and white"
    if abs(design.compliance / delivered - 1) > 1e-3:
        yield f"with its grey and its void, {design.compliance:.6g} at volume {density.mean():.4f}"
    yield f"designed in {seconds:.2f} s"
    if check := design.check:
        yield f"checked in {check.seconds:.2f} s: coarse SIMP reaches {check.simp_compliance:.4g}"
