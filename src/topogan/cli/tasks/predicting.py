"""`topogan predict table=...`: apply a saved regressor or imputer to a table."""

import numpy as np

from topogan.batched.devices import device_named
from topogan.cli import tables
from topogan.cli.job import Job
from topogan.errors import InputError
from topogan.inference.downloads import local_file
from topogan.inference.model_file import read_description
from topogan.inference.shipped import model_path
from topogan.tabular.filling import with_censored
from topogan.tabular.imputer import KIND as IMPUTER
from topogan.tabular.imputer import held_out_report, load_imputer
from topogan.tabular.regressor import KIND as REGRESSOR
from topogan.tabular.regressor import load_regressor, regression_report


def apply_model(job: Job) -> None:
    apply = _predict if _is_regressor(job) else impute_with
    apply(job, str(job.config["model"]), str(device_named(job.config["device"])))


def check_model(job: Job) -> None:
    load = load_regressor if _is_regressor(job) else load_imputer
    tables.open_for(load(str(job.config["model"])), job.config)
    tables.filled_path(job)


def _is_regressor(job: Job) -> bool:
    remedy = "Name the run of a regressor or an imputer."
    if job.config["model"] is None:
        raise InputError(f"model is missing: give model=...\n{remedy}")
    kind = read_description(model_path(local_file(str(job.config["model"]))))["kind"]
    if kind not in (REGRESSOR, IMPUTER):
        raise InputError(f"{job.config['model']} is a {kind}, which reads no table.\n{remedy}")
    return kind == REGRESSOR


def impute_with(job: Job, source: str, device: str = "cpu") -> None:
    imputer = load_imputer(source, device=device)
    table = tables.open_for(imputer, job.config)
    out = tables.filled_path(job)
    print(held_out_report(imputer.details))
    tables.fill(table, imputer, out)


def _predict(job: Job, source: str, device: str) -> None:
    regressor = load_regressor(source, device=device)
    table = tables.open_for(regressor, job.config)
    out = tables.filled_path(job, "predicted")
    inputs = with_censored(table, regressor.measured)
    complete = ~np.isnan(inputs).any(axis=1)
    predicted = np.full(len(inputs), np.nan)
    predicted[complete] = regressor(inputs[complete], table.categories_in(complete))
    if "held_out" in regressor.details["trained_on"]:
        print(regression_report(regressor.details))
    name = f"predicted {regressor.target}"
    while name in table.layout.names:
        name += " again"
    table.write_with_column(out, name, predicted, regressor.target_scaling.spread[0])
    if skipped := len(inputs) - complete.sum():
        target = [regressor.target] if regressor.target in table.layout.names else []
        print(f"Rows without a prediction, for a gap in their inputs: {skipped}")
        print(tables.how_to_fill_inputs(tables.settings_for(regressor, job.config), target))
    print(
        f"Predicted {complete.sum()} of {len(inputs)} rows and wrote {out}, with a column {name!r}"
    )
