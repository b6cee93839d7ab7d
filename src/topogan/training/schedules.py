"""Learning-rate schedules that follow the length of a run, be it in steps, epochs or time."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from itertools import cycle, pairwise
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Timer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from topogan.errors import InputError, require_choice
from topogan.targets import instantiate_nested, resolve_class

# The share of the learning rate, from the share of the run that is done.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "cooldown": lambda done: min(1.0, 2 * (1 - done)),
}


def length_in_steps(trainer: Trainer) -> int | None:
    """Return the steps until `max_steps` or `max_epochs` ends the run; None without either."""
    steps = trainer.estimated_stepping_batches
    return int(steps) if 0 < steps < math.inf else None


def preset_scheduler(
    optimizer: Optimizer, schedule: str, warmup: int, trainer: Trainer
) -> dict[str, Any]:
    """Build one of `SCHEDULES` as torch's `LambdaLR`, as `configure_optimizers` returns it."""
    steps = length_in_steps(trainer)

    def share(step: int) -> float:
        done = step / steps if steps else _share_of_time(trainer) if step else 0.0
        return _warmup_factor(step, warmup) * SCHEDULES[schedule](min(done, 1.0))

    return {"scheduler": LambdaLR(optimizer, share), "interval": "step"}


def named_scheduler(
    optimizer: Optimizer, spec: Any, warmup: int, trainer: Trainer
) -> dict[str, Any]:
    """Build a scheduler from its `_target_`, as `configure_optimizers` returns it.

    Schedulers among its arguments are built too. Any that needs the run's length is given that.
    """
    if not isinstance(spec, Mapping):
        raise InputError(f"it is {spec!r}.\nGive a _target_, or set schedule instead.")
    options = _with_length(spec, _length_in_intervals(spec, trainer))
    on_plateau = issubclass(resolve_class(spec.get("_target_"), LRScheduler), ReduceLROnPlateau)
    interval = "step" if on_plateau else options.pop("interval", "step")
    require_choice("interval", interval, ("step", "epoch"))
    if on_plateau:
        options.pop("monitor", None)
        if trainer.limit_val_batches == 0:
            raise InputError("it waits for validation, which is off.\nUse another scheduler.")
    if warmup:
        _warm_up(optimizer, warmup, trainer)
    return {"scheduler": instantiate_nested(options, LRScheduler, optimizer), "interval": interval}


def refit_scheduler(scheduler: Any, spec: Mapping[str, Any], trainer: Trainer) -> Any:
    """After resuming, replay a scheduler that follows the run's length, which may have changed."""
    if not trainer.global_step or _with_length(spec, _length_in_intervals(spec, trainer)) == spec:
        return scheduler
    for group in scheduler.optimizer.param_groups:
        group["lr"] = group["initial_lr"]
    fresh = named_scheduler(scheduler.optimizer, spec, 0, trainer)["scheduler"]
    with warnings.catch_warnings(action="ignore"):  # about steps without an optimiser step
        for _ in range(int(trainer.global_step // _steps_per_interval(spec, trainer))):
            fresh.step()
    return fresh


def set_base_rate(scheduler: LRScheduler, rate: float) -> None:
    """Change the learning rate that a running scheduler scales."""
    scheduler.base_lrs = [rate] * len(scheduler.optimizer.param_groups)
    for group in scheduler.optimizer.param_groups:
        group["initial_lr"] = group["lr"] = rate


def _steps_per_interval(spec: Mapping[str, Any], trainer: Trainer) -> float:
    return trainer.num_training_batches if spec.get("interval") == "epoch" else 1


def _length_in_intervals(spec: Mapping[str, Any], trainer: Trainer) -> int:
    return math.ceil((length_in_steps(trainer) or 0) / _steps_per_interval(spec, trainer))


def _with_length(spec: Mapping[str, Any], length: int) -> dict[str, Any]:
    """Fill in `T_max` or `total_steps`. Each part of a `SequentialLR` gets its own stretch."""
    if length <= 0 or "epochs" in spec:
        return dict(spec)
    parameters = inspect.signature(resolve_class(spec.get("_target_"), LRScheduler)).parameters
    filled = {key: length for key in ("T_max", "total_steps") if key in parameters} | dict(spec)
    if parts := spec.get("schedulers"):
        lengths = [end - start for start, end in pairwise([0, *spec.get("milestones", []), length])]
        filled["schedulers"] = list(map(_with_length, parts, cycle(lengths)))
    return filled


def _warmup_factor(step: int, warmup: int) -> float:
    return min(1.0, (step + 1) / (warmup + 1))


def _warm_up(optimizer: Optimizer, warmup: int, trainer: Trainer) -> None:
    """Lower the rate only during an update. A chained `LinearLR` fails beside `OneCycleLR`."""
    rates: list[float] = []

    def lower(*_: Any) -> None:
        rates[:] = [group["lr"] for group in optimizer.param_groups]
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * _warmup_factor(trainer.global_step, warmup)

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
