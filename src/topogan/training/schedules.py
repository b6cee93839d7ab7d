"""Learning-rate schedules that follow the length of a run, be it in steps, epochs or time."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Timer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from topogan.errors import InputError, require_choice
from topogan.targets import construct, resolve_class

# The share of the learning rate, from the share of the run that is done.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "cooldown": lambda done: min(1.0, 2 * (1 - done)),
}


def length_in_steps(trainer: Trainer) -> int | None:
    """By `max_steps` or `max_epochs`, whichever comes first; None if there is neither."""
    steps = trainer.estimated_stepping_batches
    return int(steps) if 0 < steps < math.inf else None


def shaped(optimizer: Optimizer, schedule: str, warmup: int, trainer: Trainer) -> dict[str, Any]:
    steps = length_in_steps(trainer)

    def share(step: int) -> float:
        done = step / steps if steps else _share_of_time(trainer) if step else 0.0
        return _warmth(step, warmup) * SCHEDULES[schedule](min(done, 1.0))

    return {"scheduler": LambdaLR(optimizer, share), "interval": "step"}


def named_scheduler(
    optimizer: Optimizer, spec: Any, warmup: int, trainer: Trainer
) -> dict[str, Any]:
    """One of torch's schedulers, or a user's. If it needs the run's length, that is filled in."""
    if not isinstance(spec, Mapping):
        raise InputError(f"it is {spec!r}.\nGive a _target_, or set schedule instead.")
    options = {key: value for key, value in spec.items() if key != "_partial_"}
    kind = resolve_class(options.pop("_target_", None), LRScheduler)
    on_plateau = issubclass(kind, ReduceLROnPlateau)
    interval = "step" if on_plateau else options.pop("interval", "step")
    require_choice("interval", interval, ("step", "epoch"))
    if on_plateau:
        options.pop("monitor", None)
        if trainer.limit_val_batches == 0:
            raise InputError("it waits for validation, which is off.\nUse another scheduler.")
    if warmup:
        _warm_up(optimizer, warmup, trainer)
    scheduler = construct(kind, options | _length_options(kind, spec, trainer), optimizer)
    return {"scheduler": scheduler, "interval": interval}


def refitted(scheduler: Any, spec: Mapping[str, Any], trainer: Trainer) -> Any:
    """A checkpoint restores the length that the run had then. If that differs, begin anew."""
    lengths = _length_options(type(scheduler), spec, trainer)
    if all(getattr(scheduler, name, length) == length for name, length in lengths.items()):
        return scheduler
    for group in scheduler.optimizer.param_groups:
        group["lr"] = group["initial_lr"]
    fresh = named_scheduler(scheduler.optimizer, spec, 0, trainer)["scheduler"]
    with warnings.catch_warnings(action="ignore"):  # of steps that no update goes with
        for _ in range(scheduler.last_epoch):
            fresh.step()
    return fresh


def _length_options(kind: type, spec: Mapping[str, Any], trainer: Trainer) -> dict[str, int]:
    if not (length := length_in_steps(trainer)) or "epochs" in spec:
        return {}
    if spec.get("interval") == "epoch":
        length = math.ceil(length / trainer.num_training_batches)
    wanted = {"T_max", "total_steps"} & set(inspect.signature(kind).parameters)
    return dict.fromkeys(wanted - set(spec), length)


def _warmth(step: int, warmup: int) -> float:
    return min(1.0, (step + 1) / (warmup + 1))


def _warm_up(optimizer: Optimizer, warmup: int, trainer: Trainer) -> None:
    """Lowers the rate only during an update, for most schedulers build on the last rate."""
    rates: list[float] = []

    def lower(*_: Any) -> None:
        rates[:] = [group["lr"] for group in optimizer.param_groups]
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * _warmth(trainer.global_step, warmup)

    def restore(*_: Any) -> None:
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    optimizer.register_step_pre_hook(lower)
    optimizer.register_step_post_hook(restore)


def _share_of_time(trainer: Trainer) -> float:
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Timer) and (left := callback.time_remaining()) is not None:
            spent = callback.time_elapsed()
            return trainer.strategy.broadcast(spent / (spent + max(left, 0)))  # one clock for all
    return 0.0
