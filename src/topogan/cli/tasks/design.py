"""The main task of `topogan train`: a generator of designs."""

from typing import Any

from lightning import Callback

from topogan.cli.job import Job
from topogan.runs.datasets import data_of_run, open_or_generate
from topogan.runs.design_task import build
from topogan.runs.fitting import fit


def train_task(job: Job, callbacks: list[Callback]) -> dict[str, float]:
    config = _shrunk(job.config) if job.config["tiny"] else job.config
    dataset = open_or_generate(data_of_run(config))
    gan, data = build(config, dataset, job.folder)
    metrics = fit(gan, data, callbacks, config, job.folder)
    if config["evaluate"] and "test" in dataset.counts:
        from topogan.cli.verbs.evaluate import judge

        metrics |= judge(job.folder, dataset, job.folder / "report")
    return metrics


def _shrunk(config: dict[str, Any]) -> dict[str, Any]:
    """Done here and not in YAML, which could not know what keys the chosen networks have."""
    tiny = dict(config)
    limits = {"width": 4, "depth": 2, "blocks": 1}
    for network in ("generator", "critic"):
        spec = config[network]
        tiny[network] = {k: min(v, limits[k]) if k in limits else v for k, v in spec.items()}
        if "depths" in spec:
            tiny[network]["depths"] = [1] * len(spec["depths"])
    if config["loader"]["fresh_from"]:
        tiny["loader"] = {**config["loader"], "fresh_from": config["trainer"]["max_steps"] // 2}
    return tiny
