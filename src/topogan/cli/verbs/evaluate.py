"""topogan evaluate"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from topogan.cli.engines import engine_of
from topogan.cli.job import Job
from topogan.configuration import preset
from topogan.data.store import Dataset
from topogan.errors import InputError, require_count, warn
from topogan.evaluation.explaining import explain
from topogan.evaluation.judging import evaluate_folder
from topogan.evaluation.model_report import present, report_on
from topogan.evaluation.report import Report
from topogan.files import together
from topogan.formats.run_folder import LAST, RunFolder
from topogan.formats.tables import SUFFIXES, Table
from topogan.inference.downloads import is_address
from topogan.inference.loading import load_predictor
from topogan.inference.shipped import model_path, shipped_name
from topogan.plots.structures import save
from topogan.runs.datasets import data_of_run, open_or_generate, recipe_of
from topogan.runs.ownership import require_no_run
from topogan.runs.sweep_curves import plot_sweep
from topogan.runs.sweeps import compare_runs, is_sweep, read_sweep

_FOR_A_MODEL = {"polish", "best_of", "explain", "variety"}
_PICTURES = (".png", ".pdf", ".svg")
_SWEEP_FILES = (*(f"sweep{suffix}" for suffix in SUFFIXES), "curves.png", "curves.pdf")
_BENCHMARKS = {"solid": "solid", "refiner_solid": "solid", "refiner_heat": "heat"}  # else standard


def _model(job: Job) -> Path | None:
    name = job.config["model"]
    return None if name is None else model_path(str(name)).expanduser()


def check(job: Job) -> None:
    config, model = job.config, _model(job)
    if config["designs"] is None and not (model and is_sweep(model)):
        load_predictor(model)
    if "suite" in config["data"]:
        recipe_of(config["data"])
    elif config["data"]["path"] is not None:
        open_or_generate(config["data"])
    for key in ("polish", "best_of"):
        _counts(key, config[key])


def run(job: Job) -> None:
    config, model = job.config, _model(job)
    of_sweep = config["designs"] is None and model is not None and is_sweep(model)
    if config["measure"] is not None and not of_sweep:
        raise InputError("measure is for a sweep's table, and model names no sweep.\nLeave it out.")
    if config["designs"] is not None:
        folder = job.out_folder()
        present(_report_on_designs(job), folder)
    elif model and of_sweep:
        _compare(job, model)
    else:
        folder = job.out_folder(own=_run_folder_of(model))
        present(_report_on_model(config, model), folder)


def _compare(job: Job, sweep: Path) -> None:
    """Print a sweep's table. If an evaluation key was given, evaluate every run again first."""
    config, out = job.config, job.out_folder()
    one_file = out.suffix.lower() in (*SUFFIXES, *_PICTURES)
    reports = out.with_suffix("") if one_file else out
    judged_on: list[str] = []
    if one_file:
        require_no_run(out.parent, "out")

    def judge_again(run: Path) -> dict[str, float]:
        folder = reports / run.relative_to(sweep)
        require_no_run(folder, "out")
        report = _report_on_model(config, run)
        report.write(folder)
        judged_on.append(report.dataset.path.name)
        return {f"{config['split']}/{name}": value for name, value in report.metrics.items()}

    judging = {"data", "split", "training_data", "device", "batched", *_FOR_A_MODEL}
    again = job.typed_keys & (judging | {"baselines"} if config["baselines"] else judging)
    if again and reports.resolve() == sweep.resolve():
        reports = reports / "reports"  # and not among each run's own files
    measure = "validation" if config["measure"] is None else config["measure"]
    if again and config["measure"] is not None and not measure == config["split"] == "test":
        raise InputError(
            f"measure={measure} shows stored results, and {min(again)} evaluates the runs again.\n"
            "Leave one out."
        )
    table = compare_runs(sweep, judge_again if again else None, measure)
    if judged_on:
        names = ", ".join(dict.fromkeys(judged_on))
        table.notes.insert(0, f"Judged on the {config['split']} split of {names}.")
    print(table)
    if config["out"] is not None or again:
        _write_sweep(sweep, table, [out] if one_file else [out / name for name in _SWEEP_FILES])
    else:
        print("\nTo write this table and the learning curves, add out=<a folder>.")
    if judged_on:
        print(f"Each run's report is in {reports}")


def _write_sweep(sweep: Path, table: Table, files: list[Path]) -> None:
    """Write the table or the learning curves to each file, as its suffix says."""
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    curves = None
    if tables != files:
        try:
            curves = plot_sweep(read_sweep(sweep))
        except InputError as error:
            if not tables:
                raise
            warn(f"there are no learning curves: {str(error).splitlines()[0]}")
            files = tables
    with together():
        for file in files:
            save(curves, file) if curves and file not in tables else table.write(file)
    print(f"\nWrote {', '.join(file.name for file in files)} to {files[0].parent}")


def _report_on_model(config: Mapping[str, Any], model: Path | None) -> Report:
    predictor = load_predictor(model, device=config["device"], batched=config["batched"])
    if is_address(config["model"]):
        predictor.name = config["model"]  # and not its place in the cache
    polish, best_of = (_counts(key, config[key]) for key in ("polish", "best_of"))
    options = {"variety": config["variety"], **_baselines(config)}
    report = report_on(predictor, _split(config, model), polish, best_of, **options)
    if config["explain"]:
        explain(predictor, report)
    return report


def _report_on_designs(job: Job) -> Report:
    config = job.config
    if unused := [key for key in sorted(job.typed_keys & {"model", *_FOR_A_MODEL}) if config[key]]:
        raise InputError(f"{unused[0]} is for a model, and designs names none.\nLeave one out.")
    if config["data"]["path"] is None and "suite" not in config["data"]:
        raise InputError("designs needs their problems.\nGive data.path=test.h5, or data=standard.")
    folder = Path(str(config["designs"])).expanduser()
    engine = engine_of(config)
    return evaluate_folder(folder, _split(config, None), engine=engine, **_baselines(config))


def _baselines(config: Mapping[str, Any]) -> dict[str, Any]:
    training = config["training_data"] and Dataset(str(config["training_data"])).split("train")
    return {"baselines": config["baselines"], "training": training}


def _split(config: Mapping[str, Any], model: Path | None) -> Dataset:
    """The split to evaluate on: of `data` if given, else the run's data, else the benchmark."""
    data, run = config["data"], None
    if data["path"] is None and "suite" not in data:
        if is_address(config["model"]):
            raise InputError(
                "a downloaded model has no data of its own.\n"
                "Give data.path=test.h5, or data=standard."
            )
        if (run := _run_folder_of(model)) is None:
            name = shipped_name(model) if model else None
            data = preset("data", _BENCHMARKS.get(name or "", "standard")) or {}
        else:
            stored = RunFolder(run).config
            data = data_of_run(stored) if {"data", "tiny"} <= set(stored) else data
    dataset = open_or_generate(data, run)
    if config["split"] not in dataset.counts:
        raise InputError(
            f"{dataset.path}: it has no {config['split']} split.\n"
            f"Set split to one of: {', '.join(dataset.counts)}."
        )
    return dataset.split(config["split"])


def _run_folder_of(model: Path | None) -> Path | None:
    if model is None or shipped_name(model):
        return None
    folder = model if model.is_dir() else model.parent
    return folder.parent if folder.name == LAST.parent.name else folder


def _counts(key: str, value: Any) -> list[int]:
    counts = value if isinstance(value, list) else [value]
    for count in counts:
        require_count(key, count)
    return [count for count in counts if count]
