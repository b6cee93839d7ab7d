"""The adapter for subclasses that override a method which the package now passes by.

Where the package takes a faster way, or writes a step out, an override of the released method
would be ignored. So such a subclass gets the slower way back, when it is defined. A subclass also
keeps an attribute whose name the base class has since taken.
"""

from dis import get_instructions
from functools import cache, wraps
from inspect import getattr_static, isfunction
from typing import Any

import torch


class _InstanceAttribute:
    """Hides a member of a base class, so that an instance's attribute of that name is found."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        raise AttributeError


@cache
def _honour_update(base: Any) -> None:
    """Make `base.training_step` go through `update` for the subclasses that override that."""
    written_out = base.training_step

    @wraps(written_out)
    def training_step(self: Any, batches: Any) -> Any:
        if type(self).update is base.update:
            return written_out(self, batches)
        for update in batches.critic:
            self.update("critic", self.critic_losses, update)
        self.update("generator", self.generator_losses, batches.generator)
        return self.finish_step()

    base.training_step = training_step


def _run_seeds_one_by_one(self: Any, viewed: Any, inputs: Any, seeds: list[int]) -> Any:
    return torch.cat([self.run_generator([viewed], inputs.clone(), seed) for seed in seeds])


def adapt(cls: Any, base: type) -> None:
    """Keep a new subclass's overrides of `base`, and its own attributes, in effect."""

    def overrides(name: str) -> bool:
        return getattr(cls, name) is not getattr(base, name)

    if base.__name__ == "Predictor":
        cls.predicts_in_batches &= not overrides("__call__")
        cls.encodes_in_batches &= not overrides("inputs")
        if overrides("run_generator") and not overrides("run_seeds"):
            cls.run_seeds = _run_seeds_one_by_one
    if base.__name__ in ("DesignData", "DesignModel") and overrides("on_before_batch_transfer"):
        cls.encodes_on_device = False  # the hook expects inputs
    if base.__name__ == "DesignGAN" and overrides("update"):
        _honour_update(base)
    if base.__name__ == "DesignModel":
        if overrides("draw"):  # seeds show how it designs only if it overrides `draw_seeded` too
            cls.validates_variety = overrides("draw_seeded")
        for name in _assigned_attributes(cls, base) & {"ema_generator", "lr", "predictor"}:
            if name == "ema_generator":  # the old name keeps the meaning
                cls.best_generator = cls._validated = getattr_static(cls, "best_generator")
            setattr(cls, name, _InstanceAttribute())


def _assigned_attributes(cls: type, base: type) -> set[str]:
    """Return each `x` of a `self.x = ...` in the methods that `cls` adds to `base`."""
    members = (member for c in cls.__mro__ if c not in base.__mro__ for member in vars(c).values())
    steps = (step for method in filter(isfunction, members) for step in get_instructions(method))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}
