"""What `optimize` and `predict` share: read the problem, time the designer, write the files."""

import sys
import time
from collections.abc import Callable

from topogan.cli.job import Job
from topogan.formats.design_files import write_design
from topogan.formats.problem_file import load_problem
from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem


def design_and_write(job: Job, method: str, designer: Callable[[Problem], Design]) -> None:
    problem = load_problem(str(job.config["problem"]))
    began = time.perf_counter()
    design = designer(problem)
    settings = {key: value for key, value in job.config.items() if key != "out"}
    details = {"method": method, "settings": settings, "seconds": time.perf_counter() - began}
    folder = job.out_folder()
    summary = write_design(folder, design, details)
    for warning in design.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"compliance {summary['compliance']:.6g} at volume {summary['volume']:.4f}")
    print(f"Wrote design.npy, design.png and summary.json to {folder}")
