"""The regression task of `topogan train`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from lightning import Callback

from topogan.cli.job import Job
from topogan.cli.tables import TABLE_KEYS, open_table, still_has_table
from topogan.errors import InputError
from topogan.runs.keys import warn_of_unread_keys
from topogan.tabular.regression import Regression, synthetic_rows
from topogan.tabular.task import fit_table, require_same_rows

KEYS = (*TABLE_KEYS, "target", "penalty")


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    warn_of_unread_keys(job, KEYS)
    return fit_table(Regression(*_rows(job.config), job.config), callbacks, job.config, job.folder)


def revisit(job: Job) -> None:
    if still_has_table(job):
        require_same_rows(Regression(*_rows(job.config), job.config), job.config, job.folder)


def _rows(config: Mapping[str, Any]) -> tuple[np.ndarray, list[str]]:
    """The complete rows and the columns' names, with the target last."""
    if config["table"] is None and config["target"] is None:
        return synthetic_rows(config["seed"]), ["x1", "x2", "x3", "x4", "x5", "y"]
    if config["target"] is None:
        raise InputError("target is missing: give target=...\nName the column to predict.")
    target = str(config["target"])
    table = open_table(config, required=[target])
    names = [*(name for name in table.names if name != target), target]
    rows = table.values[:, [table.names.index(name) for name in names]]
    incomplete = np.isnan(rows).any(axis=1)
    if incomplete.any():
        print(f"Rows left out for their gaps, which topogan impute can fill: {incomplete.sum()}")
    return rows[~incomplete], names
