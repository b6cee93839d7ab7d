"""The imputation task of `topogan train` and `topogan impute`."""

from shlex import quote

from lightning import Callback

from topogan.cli.job import Job
from topogan.cli.tables import fill, filled_path, open_table, words
from topogan.tabular.imputation import Imputation, synthetic_rows
from topogan.tabular.imputer import load_imputer
from topogan.tabular.report import held_out_report
from topogan.tabular.scaling import numbered
from topogan.tabular.task import fit_table


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    config = {**job.config, "missing": words(job.config["missing"])}
    demonstration = config["tiny"] or config["denoising"]["logarithm"]
    if config["table"] is None and config["out"] is None and demonstration:
        table, rows = None, synthetic_rows(config["seed"])
        names = numbered(rows.shape[1])
    else:
        table = open_table(config)
        rows, names, out = table.values, table.names, filled_path(job)
    metrics = fit_table(Imputation(rows, names, config), callbacks, config, job.folder)
    imputer = load_imputer(job.folder)
    print(held_out_report(imputer.details))
    if table is not None:
        fill(table, imputer, out)
    print(f"To fill new rows: topogan impute table=... {quote(f'model={job.folder}')}")
    return metrics
