"""Running Lightning's trainer, for any task whose module validates and can save a model."""

import logging
import math
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, Timer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from topogan.errors import InputError, Stopped
from topogan.formats.run_folder import BEST, LAST, MODEL
from topogan.runs.checkpoints import Checkpoints, has_model, restore_model, resume_point
from topogan.runs.loggers import MetricsFile, StepCount, StepLogger
from topogan.runs.ranks import NotRankZero, explaining_lightning, processes, rank
from topogan.runs.restarts import stopping_rules
from topogan.runs.resuming import ExactResume
from topogan.runs.signals import Interruptions
from topogan.runs.trainer_arguments import completed, trainer_options
from topogan.training.replicas import RandomStates, SharedBuffers

_IRRELEVANT = (
    ".*does not have many workers.*",
    ".*exists and is not empty.*",
    ".*LeafSpec.*",
    ".*no pre-optimization state was saved.*",  # the weights after the step are the right ones
    ".*smaller than the logging interval.*",  # steps are counted across epochs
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
    `config["runtime"]` may hold further `loggers`, and the `rank_program` of other processes.
    """
    options, rules = trainer_options(config["trainer"], module), stopping_rules(config)
    runtime = config.get("runtime", {})
    keep = config.get("checkpoints", True) and options.get("enable_checkpointing", True)
    minutes = config.get("checkpoint_minutes", 10) if keep else math.inf
    interruptions = Interruptions(folder, minutes)
    checkpoints = Checkpoints(folder, config["monitor"], rules, (LAST, BEST) if keep else ())
    source, saved = resume_point(folder) or (None, {})
    start, over = _progress(saved, checkpoints, callbacks, options["max_steps"])
    if checkpoints.best and not has_model(folder) and not rank():
        _replace_lost_model(module, checkpoints, over)
    if not over:
        own = [MetricsFile(folder), *(c for c in callbacks if isinstance(c, StepLogger))]
        others, program = runtime.get("loggers", []), runtime.get("rank_program")
        before = [interruptions, ExactResume(), RandomStates(config.get("seed", 0))]
        before += [SharedBuffers(), own[0], *([StepCount()] if others else [])]
        with _quietly(), processes(options, module, folder, program) as distribution:
            arguments = completed(options, distribution, [*before, *callbacks, checkpoints])
            with explaining_lightning():
                trainer = Trainer(**arguments, default_root_dir=folder, logger=[*own, *others])
            if start and trainer.is_global_zero:
                print(f"Resuming {folder} after step {start}.")
            with _passing_ctrl_c(), _explaining_misconfiguration():
                trainer.fit(module, datamodule=data, ckpt_path=source if start else None)
        if interruptions.received and not rank():  # in the last step; there is no time to judge
            raise Stopped(interruptions.received, trainer.global_step)
        if _out_of_time(trainer) and not rank():
            print(f"Time is up after step {trainer.global_step}. Raise trainer.max_time to go on.")
    if rank():
        raise NotRankZero
    return checkpoints.best


def _progress(
    saved: dict[str, Any], checkpoints: Checkpoints, callbacks: Sequence[Callback], max_steps: int
) -> tuple[int, bool]:
    """The steps that the folder's run has done, and whether these settings leave it at that."""
    if not saved:
        return 0, False
    folder, done, states = checkpoints.folder, saved["global_step"], saved["callbacks"]
    checkpoints.load_state_dict(states[checkpoints.state_key])
    if checkpoints.ended_under == max_steps:
        out_of_patience = any(
            states.get(c.state_key, {}).get("wait_count", 0) >= max(c.patience, 1)
            for c in callbacks
            if isinstance(c, EarlyStopping)
        )
        same_rules = checkpoints.ended_by == checkpoints.rules
        return done, done == max_steps or same_rules or out_of_patience
    if 0 < max_steps <= done:
        raise InputError(
            f"trainer.max_steps is {max_steps}, but {folder} has done {done} already.\n"
            "Set it higher to carry on."
        )
    return done, False


def _replace_lost_model(module: LightningModule, checkpoints: Checkpoints, over: bool) -> None:
    folder = checkpoints.folder
    if restore_model(module, folder, checkpoints.best["step"]):
        return
    lost = f"{folder / MODEL} is missing or damaged, and no checkpoint has its weights"
    if over:
        raise InputError(f"{lost}.\nRestore it, or train on with a higher trainer.max_steps.")
    print(f"Warning: {lost}. The next validation makes a new one.", file=sys.stderr)
    checkpoints.lost_best = True


def _out_of_time(trainer: Trainer) -> bool:
    timers = (c for c in trainer.callbacks if isinstance(c, Timer))  # type: ignore[attr-defined]
    return any((timer.time_remaining() or 0) < 0 for timer in timers)


@contextmanager
def _explaining_misconfiguration() -> Iterator[None]:
    """Some arguments Lightning can check only against the data, once training has been called."""
    try:
        yield
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        known = re.search("`val_check_interval`|^Early stopping conditioned", str(error))
        if isinstance(error, InputError) or not (known or type(error) is MisconfigurationException):
            raise
        raise InputError(f"{str(error).strip()}\nChange that trainer or callbacks key.") from None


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
