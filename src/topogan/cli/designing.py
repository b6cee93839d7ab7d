"""What `optimize` and `predict` share: read the problem, time the designer, write the files."""

import sys
import time
from collections.abc import Callable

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
    details = {"method": method, "settings": settings, "seconds": time.perf_counter() - began}
    summary = write_design(folder, design, details)
    for warning in design.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if exported := sorted(p.name for p in folder.glob("design.*") if p.suffix in _EXPORTED):
        print(f"Warning: left from an earlier design: {', '.join(exported)}.", file=sys.stderr)
    print(f"compliance {summary['compliance']:.6g} at volume {summary['volume']:.4f}")
    print(f"Wrote design.npy, design.png and summary.json to {folder}")
