"""Running Lightning's trainer, for any task whose module validates and can save a model."""

import logging
import signal
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning import Callback, LightningDataModule, LightningModule, Trainer

from topogan.errors import InputError, Stopped, naming, require_count
from topogan.registry import check_options
from topogan.runs.checkpoints import LAST, Checkpoints, SafeCheckpointIO, read_checkpoint
from topogan.runs.loggers import MetricsFile, StepLogger
from topogan.runs.ranks import Assisted, SharedBuffers, explaining_lightning, processes, rank
from topogan.runs.resuming import ExactResume
from topogan.runs.signals import Interruptions
from topogan.training.hardware import automatic_precision

_FIXED: dict[str, Any] = {
    "check_val_every_n_epoch": None,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
    "inference_mode": False,  # or a penalty could not be computed in validation
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,
}
_SET_ELSEWHERE = {
    "accumulate_grad_batches": "Set optimizer.generator.accumulate, or a larger batch_size.",
    "callbacks": "Add to the group callbacks.",
    "default_root_dir": "Set hydra.run.dir.",
    "logger": "Choose from the group logger.",
    "plugins": "Leave it out.",
    "strategy": "Set trainer.devices above 1, which brings DDP.",
    **dict.fromkeys(_FIXED, "Leave it out."),
}
_IRRELEVANT = (
    ".*does not have many workers.*",
    ".*exists and is not empty.*",
    ".*LeafSpec.*",
    ".*`srun` command is available.*",
    ".*sync_dist=True.*",  # the metrics have done that themselves
)


def fit(
    module: LightningModule,
    data: LightningDataModule,
    callbacks: Sequence[Callback],
    config: Mapping[str, Any],
    folder: Path,
) -> dict[str, float]:
    """Train, leaving checkpoints and a model file in `folder`; return the best model's metrics.

    If the folder has a checkpoint, training carries on from it. With several processes only the
    first returns. Callbacks that are also a `StepLogger` get the metrics, as `metrics.csv` does.
    """
    options = _trainer_options(config["trainer"], module)
    interruptions = Interruptions(folder, config.get("checkpoint_minutes", 10))
    checkpoints = Checkpoints(folder, config["monitor"])
    start = _steps_done(folder, checkpoints, options["max_steps"])
    if checkpoints.ended_under != options["max_steps"]:
        loggers = [MetricsFile(folder), *(c for c in callbacks if isinstance(c, StepLogger))]
        before = [interruptions, ExactResume(config.get("seed", 0)), SharedBuffers(), loggers[0]]
        with _quietly(), processes(options, module, folder) as distribution:
            distribution["plugins"].append(SafeCheckpointIO())
            with explaining_lightning():
                trainer = Trainer(
                    **options,
                    **distribution,
                    **_FIXED,
                    default_root_dir=folder,
                    logger=loggers,
                    callbacks=[*before, *callbacks, checkpoints],
                )
            if start and trainer.is_global_zero:
                print(f"Resuming {folder} after step {start}.")
            with _passing_ctrl_c():
                trainer.fit(module, datamodule=data, ckpt_path=folder / LAST if start else None)
        if interruptions.received and not rank():  # in the last step; there is no time to judge
            raise Stopped(interruptions.received, trainer.global_step)
    if rank():
        raise Assisted
    return checkpoints.best


def _trainer_options(given: Mapping[str, Any], module: LightningModule) -> dict[str, Any]:
    options, refused = dict(given), dict(_SET_ELSEWHERE)
    if not module.automatic_optimization:
        refused["gradient_clip_val"] = "Set optimizer.generator.clip_norm, and the critic's."
    for key in options:
        if key in refused:
            raise InputError(f"trainer.{key} cannot be set.\n{refused[key]}")
    with naming("trainer"):
        check_options(Trainer, options)
    for key in ("max_steps", "val_check_interval"):
        require_count(f"trainer.{key}", options[key], 1)
    require_count("trainer.num_nodes", options.get("num_nodes", 1), 1)
    require_count("trainer.log_every_n_steps", options.get("log_every_n_steps", 0))
    if options.get("precision") == "auto":
        options["precision"] = automatic_precision(options["accelerator"])
    return options


def _steps_done(folder: Path, checkpoints: Checkpoints, max_steps: int) -> int:
    if not (folder / LAST).exists():
        return 0
    saved = read_checkpoint(folder)
    checkpoints.load_state_dict(saved["callbacks"][checkpoints.state_key])
    done = saved["global_step"]
    if done >= max_steps and checkpoints.ended_under != max_steps:
        raise InputError(
            f"trainer.max_steps is {max_steps}, but {folder} has done {done} already.\n"
            "Set it higher to carry on."
        )
    return done


@contextmanager
def _quietly() -> Iterator[None]:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        for message in _IRRELEVANT:
            warnings.filterwarnings("ignore", message)
        yield


@contextmanager
def _passing_ctrl_c() -> Iterator[None]:
    """Lightning turns it into an exit, and may leave a notebook deaf to the next one."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None
