"""topogan impute"""

from topogan.cli.job import Job
from topogan.cli.tables import as_strings, fill, filled_path, open_table
from topogan.errors import InputError
from topogan.tabular.imputer import held_out_report, load_imputer


def run(job: Job) -> float | None:
    """After training, returns what a hyperparameter search minimises."""
    if (task := job.config.get("task")) != "imputation":
        raise InputError(
            f"this experiment does not impute; its task is {task or 'design'}.\nUse topogan train."
        )
    if job.config["model"] is None:
        from topogan.cli.verbs import train  # a saved model needs no Lightning

        return train.run(job)
    if job.config["columns"] is not None or job.config["ignore"]:
        raise InputError("a saved model has its own columns.\nLeave out columns= and ignore=.")
    imputer = load_imputer(str(job.config["model"]))
    missing = [*imputer.details["missing"], *as_strings(job.config["missing"])]
    table = open_table({**job.config, "columns": [], "missing": missing}, imputer.columns)
    out = filled_path(job)
    print(held_out_report(imputer.details))
    fill(table, imputer, out)
    return None
