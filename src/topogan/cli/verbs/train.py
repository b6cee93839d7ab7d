"""topogan train, and `tg.train`: lock and record the run's folder, then call the task.

The main task is in `topogan/experiment.py`.
"""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from lightning import Callback

from topogan.cli.job import Job
from topogan.cli.objects import callbacks_of, check_objects, with_objects
from topogan.compat.old_runs import migrate_config
from topogan.errors import Stopped, require_choice
from topogan.files import write_json
from topogan.formats.run_folder import RESULT
from topogan.inference.loading import load_predictor
from topogan.inference.predictor import Predictor
from topogan.locks import holding
from topogan.runs.loggers import logging_to
from topogan.runs.ownership import require_own_folder
from topogan.runs.preemption import wait_if_preempted, working_through_grace
from topogan.runs.ranks import NotRankZero, ending_together, rank
from topogan.runs.restarts import finished_metrics, recorded, resumed

Task = Callable[[Job, list[Callback]], dict[str, float]]

# Each task is a module with `train_task(job, callbacks) -> metrics`. It may have a
# `revisit(job)`, which is called instead if the job has finished already, and a `check(job)`,
# which is called before a sweep starts. To have unused keys reported, its `train_task` calls
# `runs.keys.warn_of_unread_keys`.
TASKS = {
    "design": "topogan.experiment",
    "imputation": "topogan.cli.tasks.imputer",
    "regression": "topogan.cli.tasks.regressor",
}


@dataclass(frozen=True)
class Run:
    """A finished run. `metrics` are those of its best model."""

    folder: Path
    metrics: dict[str, float]

    @cached_property
    def predictor(self) -> Predictor:
        return load_predictor(self.folder)


def train(*overrides: str) -> Run:
    """Train as `topogan train` does, with the same overrides, such as `"n_critic=5"`.

    Returns:
        The finished run: its `folder`, its best model's `metrics`, and a `predictor`.
    """
    job = Job.composed("train", overrides)
    if job.dry_run:
        check(job)
        print("Dry run: the checks have ended, and nothing was started.")
        return Run(job.folder, {})
    try:
        with working_through_grace():
            return train_job(job)
    except Stopped as stop:
        message = "\n".join([f"Training {stop}", *getattr(stop, "__notes__", [])])
        if stop.cause == signal.SIGINT:
            raise KeyboardInterrupt(message) from None
        print(message, file=sys.stderr)
        wait_if_preempted()
        sys.exit(128 + stop.cause)


def run(job: Job) -> float:
    """Train, and return the best value of `monitor`, which is a search's objective."""
    job = resumed(job) if job.config.get("resume") is not None else job
    return train_job(job).metrics.get(job.config["monitor"], job.worst_score)


def train_job(job: Job) -> Run:
    """Train in the job's folder, carrying on from whatever of this run is there."""
    job = _continuing(job)
    with ending_together(job.config["trainer"]) as others:
        return _train_in_folder(replace(job, preflight=False) if others else job)


def check(job: Job) -> None:
    """Raise the error that training would end with, without making data or writing a file."""
    job = _continuing(job)
    module = _task_module(job)
    require_own_folder(job)
    if not finished_metrics(job):
        check_objects(job)
        _trackers(job, {"id": "check", "name": job.name, "sweep": None, "code": None})
        if hasattr(module, "check"):
            module.check(job)


def _continuing(job: Job) -> Job:
    """The job, with what it takes over from a run that has begun."""
    return migrate_config(resumed(job) if job.config.get("resume") is not None else job)


def _task_module(job: Job) -> ModuleType:
    require_choice("task", job.config["task"], TASKS)
    require_choice("monitor_mode", job.config.get("monitor_mode", "min"), ("min", "max"))
    return import_module(TASKS[job.config["task"]])


def _train_in_folder(job: Job) -> Run:
    task: Task = _task_module(job).train_task
    if rank():
        with suppress(NotRankZero):
            finished_metrics(job) or task(with_objects(job), callbacks_of(job))
        return Run(job.folder, {})
    require_own_folder(job)
    with holding(job.folder / ".lock"):
        if metrics := revisited(job):
            print("This run has finished already. To train on, raise the limit that ended it.")
        else:
            metrics = _tracked(task, job)
    print(f"Run: {job.folder}")
    return Run(job.folder, metrics)


def revisited(job: Job) -> dict[str, float] | None:
    """The result, if the job has finished here on the input that it has now."""
    module = _task_module(job)
    if (metrics := finished_metrics(job)) and hasattr(module, "revisit"):
        module.revisit(job)
    return metrics


def _tracked(task: Task, job: Job) -> dict[str, float]:
    metrics, callbacks, ready = None, callbacks_of(job), with_objects(job)
    with recorded(job) as record:
        trackers = _trackers(job, record)
        try:
            with logging_to(ready.config["runtime"]["loggers"], job.config) as results:
                metrics = task(ready, [*trackers, *callbacks])
                write_json(job.folder / RESULT, metrics)
                results.update(metrics)
        finally:
            for tracker in trackers:
                tracker.close(metrics)
    return metrics


def _trackers(job: Job, record: dict[str, Any]) -> list[Any]:
    options = (job.config.get("logger") or {}).get("wandb")
    if options is None or "_target_" in options:
        return []
    from topogan.runs.wandb_run import WandbRun

    sweep = record["sweep"]
    name = f"{sweep}/{record['name']}" if sweep else job.folder.name
    given = {key: value for key, value in options.items() if value is not None}
    config = {**job.config, "code": record["code"]}
    return [
        WandbRun(job.folder, config, {"id": record["id"], "name": name, "group": sweep, **given})
    ]
