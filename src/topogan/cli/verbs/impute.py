"""topogan impute"""

from topogan.cli.job import Job
from topogan.cli.tables import open_for
from topogan.cli.tasks.predicting import impute_with
from topogan.cli.verbs import load_verb
from topogan.errors import InputError
from topogan.tabular.imputer import load_imputer


def check(job: Job) -> None:
    _require_imputation(job)
    if job.config["model"] is None:
        load_verb("train").check(job)
    else:
        open_for(load_imputer(str(job.config["model"])), job.config)


def run(job: Job) -> float | None:
    """After training, returns what a hyperparameter search minimises."""
    _require_imputation(job)
    if job.config["model"] is None:
        return load_verb("train").run(job)  # only now, for a saved model needs no Lightning
    impute_with(job, str(job.config["model"]))
    return None


def _require_imputation(job: Job) -> None:
    if (task := job.config.get("task")) != "imputation":
        raise InputError(
            f"this experiment does not impute; its task is {task or 'design'}.\nUse topogan train."
        )
    chooses = job.config["columns"] is not None or job.config["ignore"]
    if job.config["model"] is not None and (chooses or job.typed_keys & {"max_categories"}):
        raise InputError(
            "a saved model has its own columns.\nLeave out columns=, ignore= and max_categories=."
        )
