"""The imputation task of `topogan train` and `topogan impute`."""

from shlex import quote

from lightning import Callback

from topogan.cli.job import Job
from topogan.cli.tables import fill, filled_path, is_gone, open_table, words
from topogan.tabular.imputation import Imputation, synthetic_rows
from topogan.tabular.imputer import load_imputer
from topogan.tabular.report import held_out_report
from topogan.tabular.scaling import numbered
from topogan.tabular.table import Table
from topogan.tabular.task import fit_table, require_same_rows


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    task, table = _task(job)
    out = table and filled_path(job)
    metrics = fit_table(task, callbacks, job.config, job.folder)
    imputer = load_imputer(job.folder)
    print(held_out_report(imputer.details))
    if table and out:
        fill(table, imputer, out)
    print(f"To fill new rows: topogan impute table=... {quote(f'model={job.folder}')}")
    return metrics


def revisit(job: Job) -> None:
    """The table is filled again, for its other columns may have changed, or `out` have gone."""
    if job.config["table"] is not None and not is_gone(job):
        task, table = _task(job)
        require_same_rows(task, job.config, job.folder)
        assert table is not None
        fill(table, load_imputer(job.folder), filled_path(job))


def _task(job: Job) -> tuple[Imputation, Table | None]:
    config = {**job.config, "missing": words(job.config["missing"])}
    demonstration = config["tiny"] or config["denoising"]["logarithm"]
    if config["table"] is None and config["out"] is None and demonstration:
        rows = synthetic_rows(config["seed"])
        return Imputation(rows, numbered(rows.shape[1]), config), None
    table = open_table(config)
    return Imputation(table.values, table.names, config), table
