"""From the `trainer` settings to the arguments of Lightning's Trainer."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.plugins.environments import ClusterEnvironment

from topogan.errors import InputError, naming, require_count
from topogan.registry import check_options
from topogan.runs.checkpoints import Checkpoints, SafeCheckpointIO
from topogan.runs.loggers import MetricsFile, StepCount, StepLogger
from topogan.runs.resuming import ExactResume
from topogan.runs.signals import Interruptions
from topogan.training.hardware import automatic_precision
from topogan.training.lifeline import EndTogether
from topogan.training.progress import Progress
from topogan.training.replicas import RandomStates, SharedBuffers

_DEFAULTS: dict[str, Any] = {
    "check_val_every_n_epoch": None,  # so that val_check_interval counts steps across epochs
    "enable_model_summary": False,
    "inference_mode": False,  # or a penalty could not be computed in validation
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,
}
_SET_ELSEWHERE = {
    "accumulate_grad_batches": "Set optimizer.generator.accumulate, or a larger batch_size.",
    "callbacks": "Add to the group callbacks.",
    "default_root_dir": "Set hydra.run.dir.",
    "logger": "Choose from the group logger.",
}


def trainer_options(given: Mapping[str, Any], module: LightningModule) -> dict[str, Any]:
    """Check the keys under `trainer`, and fill in our defaults."""
    options, refused = {**_DEFAULTS, **given}, dict(_SET_ELSEWHERE)
    if not module.automatic_optimization:
        for key in ("gradient_clip_val", "gradient_clip_algorithm"):
            refused[key] = "Set optimizer.generator.clip_norm, and the critic's."
    for key in options:
        if key in refused:
            raise InputError(f"trainer.{key} cannot be set.\n{refused[key]}")
    with naming("trainer"):
        check_options(Trainer, options)
    if options.get("max_steps") in (None, -1) and any(map(options.get, ("max_epochs", "max_time"))):
        options["max_steps"] = -1
    else:
        require_count("trainer.max_steps", options.get("max_steps"), 1)
    if options.get("max_epochs") not in (None, -1):
        require_count("trainer.max_epochs", options["max_epochs"], 1)
    if options.get("limit_train_batches") == 0:
        raise InputError("trainer.limit_train_batches is 0.\nUse a count of steps, or a share.")
    if isinstance(options.get("val_check_interval"), int):
        require_count("trainer.val_check_interval", options["val_check_interval"], 1)
    require_count("trainer.num_nodes", options.get("num_nodes", 1), 1)
    require_count("trainer.log_every_n_steps", options.get("log_every_n_steps", 0))
    if options.get("precision") == "auto":
        options["precision"] = automatic_precision(options["accelerator"])
    return options


def trainer_arguments(
    options: Mapping[str, Any],
    distribution: Mapping[str, Any],
    callbacks: Sequence[Callback],
    checkpoints: Checkpoints,
    config: Mapping[str, Any],
) -> dict[str, Any]:
    """The Trainer's arguments: `options`, the run's loggers, and our callbacks around the user's.

    A callback that is also a `StepLogger` gets the metrics, as do `config["runtime"]["loggers"]`.
    """
    folder, loggers = checkpoints.folder, config.get("runtime", {}).get("loggers", [])
    minutes = config.get("checkpoint_minutes", 10) if checkpoints.kept else math.inf
    first = [Interruptions(folder, minutes), ExactResume(), RandomStates(config.get("seed", 0))]
    first += [SharedBuffers(), MetricsFile(folder), *([StepCount()] if loggers else [])]
    callbacks = [EndTogether(), *first, *callbacks, checkpoints]
    loggers = [*(callback for callback in callbacks if isinstance(callback, StepLogger)), *loggers]
    return {**completed(options, distribution, callbacks), "logger": loggers}


def completed(
    options: Mapping[str, Any], distribution: Mapping[str, Any], callbacks: Sequence[Callback]
) -> dict[str, Any]:
    """Add our plugins unless the user has one of the kind, and enable Lightning's own callbacks."""
    given = options.get("plugins") or []
    plugins = list(given) if isinstance(given, list) else [given]
    ours = {CheckpointIO: [SafeCheckpointIO()], ClusterEnvironment: distribution["plugins"]}
    for kind, defaults in ours.items():
        plugins += [] if any(isinstance(plugin, kind) for plugin in plugins) else defaults
    if options.get("enable_progress_bar") is False:
        callbacks = [callback for callback in callbacks if not isinstance(callback, Progress)]
    switches = {"enable_checkpointing": Checkpoint, "enable_progress_bar": ProgressBar}
    enabled = {key: any(isinstance(c, kind) for c in callbacks) for key, kind in switches.items()}
    return {**enabled, **options, **distribution, "plugins": plugins, "callbacks": list(callbacks)}
