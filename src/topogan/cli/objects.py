"""What a configuration names by `_target_` for the Trainer: callbacks, loggers, strategies."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from lightning import Callback
from lightning.pytorch.loggers import Logger

from topogan.cli.job import Job
from topogan.errors import InputError, TopoganError
from topogan.extras import require_extra


def callbacks_of(job: Job) -> list[Callback]:
    specs = {name: spec for name, spec in (job.config.get("callbacks") or {}).items() if spec}
    for name, spec in specs.items():
        kind = isinstance(spec, Mapping) and str(spec.get("_target_")).rpartition(".")[2]
        if kind not in ("EarlyStopping", "ModelCheckpoint"):
            continue
        if spec.get("monitor", "") == job.config.get("monitor"):
            spec = {"mode": job.config.get("monitor_mode", "min"), **spec}
        if spec.get("train_time_interval"):
            raise InputError(
                f"callbacks.{name}.train_time_interval saves nothing under manual optimisation.\n"
                "Set checkpoint_minutes, or every_n_train_steps."
            )
        if spec.get("save_last") and not job.config.get("checkpoints", True):
            spec = {"enable_version_counter": False, **spec}  # or last.ckpt would go stale
        specs[name] = spec
    return [_made(f"callbacks.{name}", spec, Callback) for name, spec in specs.items()]


def with_objects(job: Job) -> Job:
    """The job as its task gets it: `trainer` holds objects, and `runtime` what `fit` needs more."""
    trainer = dict(job.config["trainer"])
    strategy = trainer.get("strategy")
    if isinstance(strategy, Mapping) and strategy.get("start_method", "popen") != "popen":
        raise InputError(
            "trainer.strategy.start_method cannot be set, for topogan starts the processes.\n"
            "Leave it out."
        )
    for key in ("accelerator", "plugins", "profiler", "strategy"):
        if isinstance(spec := trainer.get(key), list):
            trainer[key] = [_made(f"trainer.{key}", item, object) for item in spec]
        elif isinstance(spec, Mapping):
            trainer[key] = _made(f"trainer.{key}", spec, object)
    runtime = {"loggers": _loggers(job), "rank_program": "topogan.cli.rank"}
    return replace(job, config={**job.config, "trainer": trainer, "runtime": runtime})


def check_objects(job: Job) -> None:
    """Make the callbacks. Loggers are only looked up, for making one may start a tracked run."""
    callbacks_of(job)
    for key, spec in _logger_specs(job).items():
        _require_target(key, spec)
        with _explaining(key):
            get_object(spec["_target_"])


def _loggers(job: Job) -> list[Logger]:
    return [_logger(key, spec, job) for key, spec in _logger_specs(job).items()]


def _logger_specs(job: Job) -> dict[str, Any]:
    specs = dict(job.config.get("logger") or {})
    if "_target_" not in (specs.get("wandb") or {}):  # then it is our own, which `train` makes
        specs.pop("wandb", None)
    named = {"logger": specs} if "_target_" in specs else {f"logger.{k}": specs[k] for k in specs}
    return {key: spec for key, spec in named.items() if spec}


def _logger(key: str, spec: Any, job: Job) -> Logger:
    if isinstance(spec, Mapping) and isinstance(target := spec.get("_target_"), str):
        if target.endswith(".TensorBoardLogger"):
            require_extra("tensorboard", key, "tensorboard")
        with _explaining(key):
            parameters = inspect.signature(get_object(target)).parameters
        if "save_dir" in parameters and spec.get("save_dir") is None:
            spec = {**spec, "save_dir": str(job.folder)}
    return _made(key, spec, Logger)


def _require_target(key: str, spec: Any) -> None:
    if not isinstance(spec, Mapping) or "_target_" not in spec:
        raise InputError(f"{key} has no _target_.\nName its class: +{key}._target_=module.Class")


def _made(key: str, spec: Any, kind: type) -> Any:
    _require_target(key, spec)
    with _explaining(key):
        made = instantiate(spec, _convert_="all")
    if not isinstance(made, kind):
        raise InputError(f"{key}: {spec['_target_']} is no {kind.__name__}.\nName one that is.")
    return made


@contextmanager
def _explaining(key: str) -> Iterator[None]:
    try:
        yield
    except (InstantiationException, ImportError, ValueError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, TopoganError):
            raise cause from None
        said = (str(cause).splitlines() or [type(cause).__name__])[0].rstrip(".:")
        raise InputError(f"{key}: {said}.\nCheck its _target_ and its other keys.") from None
