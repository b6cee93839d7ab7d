"""topogan evaluate"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from topogan.cli.job import Job
from topogan.configuration import preset
from topogan.data.store import Dataset
from topogan.errors import InputError, require_count
from topogan.evaluation.explaining import explain
from topogan.evaluation.judging import evaluate
from topogan.evaluation.report import Report
from topogan.evaluation.statistics import STATISTICS
from topogan.formats.run_folder import RunFolder
from topogan.inference.predictor import Predictor, load_predictor
from topogan.runs.datasets import data_of_run, open_or_generate
from topogan.runs.sweeps import is_sweep, sweep_table


def run(job: Job) -> None:
    config = job.config
    model = None if config["model"] is None else Path(str(config["model"])).expanduser()
    if model is not None and is_sweep(model):
        print(sweep_table(model))
        return
    predictor = load_predictor(model)
    polish, best_of = (_counts(key, config[key]) for key in ("polish", "best_of"))
    dataset = _dataset(config["data"], model)
    if config["split"] not in dataset.counts:
        raise InputError(
            f"{dataset.path}: it has no {config['split']} split.\n"
            f"Set split to one of: {', '.join(dataset.counts)}."
        )
    training = config["training_data"] and Dataset(str(config["training_data"])).split("train")
    report = _report(
        predictor,
        dataset.split(config["split"]),
        polish,
        best_of,
        baselines=config["baselines"],
        training=training,
    )
    if config["explain"]:
        explain(predictor, report)
    _present(report, job.out_folder())


def judge(model: Path, dataset: Dataset, folder: Path) -> dict[str, float]:
    """Report on a model that has just been trained, and return its test metrics."""
    report = _report(load_predictor(model), dataset.split("test"), polish=[5], best_of=[])
    _present(report, folder)
    names = ("median_compliance_error", "compliance_error", "p90_compliance_error", "failure_rate")
    figures = (report.summary["model"][statistic] for statistic in STATISTICS)
    return {f"test/{name}": figure for name, figure in zip(names, figures, strict=True)}


def _report(
    predictor: Predictor,
    dataset: Dataset,
    polish: Sequence[int],
    best_of: Sequence[int],
    **options: Any,
) -> Report:
    variants = {f"polish {steps}": partial(predictor, polish=steps) for steps in polish}
    variants |= {f"best of {count}": partial(predictor, best_of=count) for count in best_of}
    with _one_thread():
        return evaluate(predictor, dataset, variants=variants, **options)


def _present(report: Report, folder: Path) -> None:
    print(f"\n{report.table()}\n")
    print(f"Report: {report.write(folder)}")


def _dataset(data: Mapping[str, Any], model: Path | None) -> Dataset:
    """What `data` names; failing that the run's own data, or the standard benchmark."""
    if data["path"] is None and "suite" not in data:
        if model is None:
            data = preset("data", "standard") or {}
        else:
            config = RunFolder(model if model.is_dir() else model.parent).config
            data = data_of_run(config) if {"data", "tiny"} <= set(config) else data
    return open_or_generate(data)


def _counts(key: str, value: Any) -> list[int]:
    counts = value if isinstance(value, list) else [value]
    for count in counts:
        require_count(key, count)
    return [count for count in counts if count]


@contextmanager
def _one_thread() -> Iterator[None]:
    """SIMP runs on one thread, so the network is timed on one too."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
