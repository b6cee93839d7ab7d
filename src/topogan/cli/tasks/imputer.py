"""The imputation task of `topogan train` and `topogan impute`."""

from hashlib import sha256
from shlex import quote

import numpy as np
from lightning import Callback

from topogan.cli import tables
from topogan.cli.job import Job
from topogan.formats.run_folder import RunFolder
from topogan.runs.inputs import note_input
from topogan.runs.keys import warn_of_unread_keys
from topogan.tabular.imputation import Imputation, synthetic_rows
from topogan.tabular.imputer import held_out_report, load_imputer
from topogan.tabular.scaling import default_names
from topogan.tabular.table import Table
from topogan.tabular.task import fit_table, rehearse_table, require_same_rows

KEYS = (*tables.TABLE_KEYS, "denoising", "out", "model")


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    warn_of_unread_keys(job, KEYS)
    task, table = _task(job)
    out = table and tables.filled_path(job)
    metrics = fit_table(task, callbacks, job.config, job.folder)
    imputer = load_imputer(job.folder)
    print(held_out_report(imputer.details))
    if table and out:
        tables.fill(table, imputer, out)
        note_input(job.folder, _digest(table), "filled_from")
    print(f"To fill new rows: topogan impute table=... {quote(f'model={job.folder}')}")
    return metrics


def check(job: Job) -> None:
    warn_of_unread_keys(job, KEYS)
    task, table = _task(job)
    if table:
        tables.filled_path(job)
    rehearse_table(task, job.config)


def revisit(job: Job) -> None:
    """For a finished run: fill the table again if its other columns changed, or `out` is gone."""
    if not tables.still_has_table(job):
        return
    task, table = _task(job)
    require_same_rows(task, job.config, job.folder)
    assert table is not None
    out = tables.filled_path(job)
    if not out.exists() or RunFolder(job.folder).record.get("filled_from") != _digest(table):
        tables.fill(table, load_imputer(job.folder), out)
        note_input(job.folder, _digest(table), "filled_from")


def _digest(table: Table) -> str:
    return sha256(table.sheet.to_bytes({})).hexdigest()


def _task(job: Job) -> tuple[Imputation, Table | None]:
    config = {**job.config, "missing": tables.as_strings(job.config["missing"])}
    demonstration = config["tiny"] or config["denoising"]["logarithm"]
    if config["table"] is None and config["out"] is None and demonstration:
        rows = synthetic_rows(config["seed"])
        return Imputation(rows, default_names(rows.shape[1]), config), None
    table = tables.open_table(config)
    config["columns"] = tables.as_strings(config["columns"])
    values = tables.training_values(table, config)
    return Imputation(values, table.names, config, table.categories, np.isnan(table.values)), table
