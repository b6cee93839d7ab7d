"""Optimisers, from one network's `optimizer` settings."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning import Trainer
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from topogan.errors import InputError, naming, require_amount, require_choice, require_count
from topogan.targets import construct, resolve_class
from topogan.training.muon import Muon
from topogan.training.schedules import SCHEDULES, named_scheduler, preset_scheduler, refit_scheduler

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "radam": torch.optim.RAdam,
    "rmsprop": torch.optim.RMSprop,
    "sgd": torch.optim.SGD,
    "muon": Muon,
}


@dataclass(frozen=True, kw_only=True)
class Optimisation:
    """How one network is updated. `options` go to the optimiser itself.

    `target` and `scheduler` name classes. They are imported only when training begins, so that
    opening a checkpoint never runs code that it names.
    """

    name: str = "adam"
    target: str | None = None
    schedule: str = "constant"
    scheduler: Mapping[str, Any] | None = None
    warmup: int = 0
    clip_norm: float | None = None
    accumulate: int = 1
    options: Mapping[str, Any] = field(default_factory=dict)
    key: str = "optimizer"  # for errors

    @classmethod
    def of(cls, spec: Mapping[str, Any], key: str = "optimizer") -> "Optimisation":
        options = {k: v for k, v in spec.items() if v is not None and k != "_partial_"}
        if isinstance(options.get("schedule"), Mapping):
            options["scheduler"] = options.pop("schedule")
        keys = ("name", "schedule", "scheduler", "warmup", "clip_norm", "accumulate")
        given = {name: options.pop(name) for name in keys if name in options}
        settings = cls(**given, target=options.pop("_target_", None), options=options, key=key)
        with naming(key):
            require_choice("schedule", settings.schedule, SCHEDULES)
            require_count("warmup", settings.warmup)
            require_count("accumulate", settings.accumulate, 1)
            for name in ("lr", "weight_decay"):
                require_amount(name, options.get(name, 0))
            if settings.clip_norm is not None:
                require_amount("clip_norm", settings.clip_norm)
            if settings.target is None:
                require_choice("name", settings.name, OPTIMIZERS)
                betas = options.get("betas", [0, 0])
                if not isinstance(betas, list | tuple) or len(betas) != 2:
                    raise InputError(f"betas is {betas!r}.\nGive two numbers, such as [0.5,0.999].")
                for beta in betas:
                    require_amount("each of betas", beta, below=1)
        if settings.target is None:
            settings.optimizer([nn.Parameter(torch.zeros(1))])
        return settings

    def optimizer(self, parameters: Iterable[nn.Parameter]) -> Optimizer:
        with naming(self.key):
            kind = resolve_class(self.target, Optimizer) if self.target else OPTIMIZERS[self.name]
            closure = inspect.signature(kind.step).parameters.get("closure")  # type: ignore[union-attr]
            if closure and closure.default is closure.empty:
                raise InputError("it evaluates the loss by itself.\nUse one that needs no closure.")
            options = dict(self.options)
            for name in {"betas", "weight_decay"} - set(inspect.signature(kind).parameters):
                options.pop(name, None)  # not every optimiser has them, but every preset does
            if isinstance(options.get("betas"), list | tuple):
                options["betas"] = tuple(map(float, options["betas"]))
            return construct(kind, options, parameters)

    def configure(self, network: nn.Module, trainer: Trainer) -> dict[str, Any]:
        """The optimiser and its schedule, as `configure_optimizers` returns them."""
        optimizer = self.optimizer(network.parameters())
        if self.scheduler is None:
            schedule = preset_scheduler(optimizer, self.schedule, self.warmup, trainer)
        else:
            with naming(f"{self.key}.scheduler"):
                schedule = named_scheduler(optimizer, self.scheduler, self.warmup, trainer)
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def follow_length(self, config: Any, trainer: Trainer) -> None:
        """Fit a named scheduler to the run, which may have been resumed with another length."""
        if self.scheduler is not None:
            config.scheduler = refit_scheduler(config.scheduler, self.scheduler, trainer)

    def observe(self, scheduler: Any, metrics: Mapping[str, Any], monitor: str) -> None:
        """After a validation, step a scheduler that waits for a plateau in `monitor`."""
        if isinstance(scheduler, ReduceLROnPlateau):
            monitor = (self.scheduler or {}).get("monitor", monitor)
            with naming(f"{self.key}.scheduler"):
                require_choice("monitor", monitor, metrics)
            scheduler.step(float(metrics[monitor]))
