"""topogan export"""

from topogan.cli.job import Job
from topogan.errors import InputError, naming, warn
from topogan.formats.designs.design_files import read_density, read_problem_of, require_fit
from topogan.formats.exporters.exporting import export
from topogan.formats.problems.problem_file import load_problem
from topogan.mechanics.design import Design

_OPTIONS = ("formats", "width", "thickness", "level", "check")


def run(job: Job) -> None:
    if job.config["model"] is not None:
        _export_model(job)
    elif job.config["design"] is not None:
        _export_design(job)
    else:
        raise InputError("design is missing: give design=...\nOr give model=..., for ONNX.")


def _export_model(job: Job) -> None:
    from topogan.inference.loading import load_predictor  # a design needs no torch

    if unused := sorted(job.typed_keys & {"design", "problem", *_OPTIONS}):
        raise InputError(f"{unused[0]} is for exporting a design, not a model.\nLeave one out.")
    out = job.out_folder()
    out = out if out.suffix.lower() == ".onnx" else out / "model.onnx"
    gap = load_predictor(str(job.config["model"])).export_onnx(out)
    print(f"On two grids, onnxruntime's densities are within {gap:.1e} of torch's.\nWrote {out}")


def _export_design(job: Job) -> None:
    source, named = str(job.config["design"]), job.config["problem"]
    problem = read_problem_of(source) if named is None else load_problem(str(named))
    density = read_density(source, None if problem is None else problem.shape)
    if problem is not None:
        with naming(source):
            require_fit(problem, density)
    options = {key: job.config[key] for key in _OPTIONS}
    folder = job.out_folder()
    done = export(density if problem is None else Design(problem, density), folder, **options)

    if problem is None and any(file.suffix == ".vtk" for file in done.files):
        done.warnings.append("design.vtk holds the density alone; give problem= for the fields.")
    for warning in done.warnings:
        warn(warning)
    plate, size = done.plate, ""
    if boundary := done.surface or done.outline:
        share = boundary.volume / density.sum()
        volume = share * density.mean() * plate.width * plate.height * plate.thickness
        size = (
            f", volume {volume:.6g} mm³ ({share:.1%} of the design's) at level {boundary.level:.3f}"
        )
    if check := done.check:
        size += f"; compliance {check.compliance:.4g}, the design's {check.design_compliance:.4g}"
    print(f"{plate.width:g} × {plate.height:g} × {plate.thickness:g} mm{size}")
    print(f"Wrote {', '.join(file.name for file in done.files)} to {folder}")
