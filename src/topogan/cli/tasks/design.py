"""The main task of `topogan train`: a generator of designs."""

import sys
from typing import Any

from lightning import Callback, LightningModule

from topogan.batched.engine import engine_for
from topogan.cli.job import Job
from topogan.configuration import shrunk_network
from topogan.evaluation.model_report import judge
from topogan.inference.shipped import FILES
from topogan.runs.datasets import data_of_run, open_if_there, open_or_generate, require_same_data
from topogan.runs.design_task import build
from topogan.runs.fitting import fit


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    config = _shrunk(job.config) if job.config["tiny"] else job.config
    # A mistake in these must not wait for the end of training.
    engine_for(
        "cpu" if config.get("device") is None else config["device"], config.get("batched", False)
    )
    dataset = open_or_generate(data_of_run(config), job.folder)
    require_same_data(dataset, job.folder)
    model, data = build(config, dataset, job.folder, job.typed_keys)
    metrics = fit(model, data, callbacks, config, job.folder)
    if config["evaluate"] and "test" in dataset.counts:
        metrics |= judge(job.folder, dataset, job.folder / "report", **_where(config, model))
    elif (job.folder / "report").exists():
        print(f"Warning: {job.folder / 'report'} may be of an earlier model.", file=sys.stderr)
    return metrics


def revisit(job: Job) -> None:
    if (dataset := open_if_there(data_of_run(job.config), job.folder)) is not None:
        require_same_data(dataset, job.folder)


def _where(config: dict[str, Any], model: LightningModule) -> dict[str, Any]:
    try:
        trained_on = str(model.trainer.strategy.root_device)
    except RuntimeError:  # an earlier process has done all the training
        trained_on = "cpu" if config["trainer"].get("accelerator") == "cpu" else "auto"
    return {"device": config.get("device") or trained_on, "batched": config.get("batched", False)}


def _shrunk(config: dict[str, Any]) -> dict[str, Any]:
    tiny = config | {name: shrunk_network(config[name]) for name in ("generator", "critic")}
    if config["loader"]["fresh_from"]:
        half = max(config["trainer"]["max_steps"] or 0, 0) // 2
        tiny["loader"] = {**config["loader"], "fresh_from": half}
    if config["start_from"]["generator"] in FILES:  # whose weights need their network whole
        tiny["generator"] = config["generator"]
    return tiny
