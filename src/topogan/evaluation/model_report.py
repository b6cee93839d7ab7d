"""The report on a model, as `topogan train` and `topogan evaluate` print and write it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from topogan.data.store import Dataset
from topogan.evaluation.judging import evaluate
from topogan.evaluation.report import Report
from topogan.inference.loading import load_predictor
from topogan.inference.predictor import Predictor
from topogan.parallel import solving_alone


def judge(model: Path, dataset: Dataset, folder: Path, **where: Any) -> dict[str, float]:
    """Write a report on `model` into `folder`, and return its metrics on the test split."""
    predictor = load_predictor(model, **where)
    report = report_on(predictor, dataset.split("test"), polish=[5], best_of=[])
    present(report, folder)
    return {f"test/{name}": figure for name, figure in report.metrics.items()}


def report_on(
    predictor: Predictor,
    dataset: Dataset,
    polish: Sequence[int],
    best_of: Sequence[int],
    **options: Any,
) -> Report:
    """Evaluate a predictor, and a variant of it for each count in `polish` and in `best_of`."""
    variants = {f"polish {steps}": partial(predictor, polish=steps) for steps in polish}
    variants |= {f"best of {count}": partial(predictor, best_of=count) for count in best_of}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the 2D solver runs on one thread, so all is timed on one
    try:
        with solving_alone():
            return evaluate(predictor, dataset, variants=variants, **options)
    finally:
        torch.set_num_threads(threads)


def present(report: Report, folder: Path) -> None:
    """Print the report's table, and write its files."""
    print(f"\n{report.table()}\n")
    print(f"Report: {report.write(folder)}")
