"""The regression task of `topogan train`."""

from collections.abc import Mapping
from shlex import quote
from typing import Any

import numpy as np
from lightning import Callback

from topogan.cli import tables
from topogan.cli.job import Job
from topogan.errors import InputError, warn
from topogan.runs.keys import warn_of_unread_keys
from topogan.tabular.regression import Regression, synthetic_rows
from topogan.tabular.regressor import load_regressor, regression_report
from topogan.tabular.scaling import Scaling
from topogan.tabular.task import fit_table, rehearse_table, require_same_rows

KEYS = (*tables.TABLE_KEYS, "target", "penalty")


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    warn_of_unread_keys(job, KEYS)
    metrics = fit_table(_task(job.config), callbacks, job.config, job.folder)
    print(regression_report(load_regressor(job.folder).details))
    print(f"To predict new rows: topogan predict table=... {quote(f'model={job.folder}')}")
    return metrics


def check(job: Job) -> None:
    warn_of_unread_keys(job, KEYS)
    rehearse_table(_task(job.config), job.config)


def revisit(job: Job) -> None:
    if tables.still_has_table(job):
        require_same_rows(_task(job.config), job.config, job.folder)


def _task(config: Mapping[str, Any]) -> Regression:
    """The task on the table's complete rows, with the target last."""
    config = {**config, "missing": tables.as_strings(config["missing"])}
    if config["table"] is None and config["target"] is None:
        names = ["x1", "x2", "x3", "x4", "x5", "y"]
        return Regression(synthetic_rows(config["seed"]), names, config)
    if config["target"] is None:
        raise InputError("target is missing: give target=...\nName the column to predict.")
    target = str(config["target"])
    table = tables.open_table(config, required=[target])
    names = [*(name for name in table.names if name != target), target]
    order = [table.names.index(name) for name in names]
    rows = tables.training_values(table, config)[:, order]
    has_target, complete = ~np.isnan(rows[:, -1]), ~np.isnan(rows).any(axis=1)
    if untargeted := (~has_target).sum():
        print(f"Rows left out for having no {target}: {untargeted}")
        print("Do not fill those in: errors would look smaller, while the real ones grow.")
    if gapped := (has_target & ~complete).sum():
        print(f"Rows left out for a gap in their inputs: {gapped}")
        print(tables.how_to_fill_inputs(config, [target]))
    if guessed := np.isnan(table.values[complete, order[-1]]).sum():
        warn(
            f"{guessed} values of {target} lie beyond a limit. Guesses stand in for them, "
            "so the errors below are partly against those guesses."
        )
    labels = {name: cells for name, cells in table.categories_in(complete).items() if any(cells)}
    measured = Scaling.of(table.values[:, order[:-1]]) if complete.any() else None
    return Regression(rows[complete], names, config, labels, measured)
