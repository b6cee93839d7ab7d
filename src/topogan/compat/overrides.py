"""The adapter for subclasses that override a method which the package now passes by.

Where the package takes a faster way, or writes a step out, an override of the released method
would be ignored. So such a subclass gets the slower way back, when it is defined.
"""

from typing import Any

import torch


def _training_step_by_update(self: Any, batches: Any) -> Any:
    for update in batches.critic:
        self.update("critic", self.critic_losses, update)
    self.update("generator", self.generator_losses, batches.generator)
    return self.finish_step()


def _run_seeds_one_by_one(self: Any, viewed: Any, inputs: Any, seeds: list[int]) -> Any:
    return torch.cat([self.run_generator([viewed], inputs.clone(), seed) for seed in seeds])


# By base class: the overridden method, the attribute to set if that is not overridden, its value.
ADAPTERS: dict[str, list[tuple[str, str, Any]]] = {
    "DesignGAN": [("update", "training_step", _training_step_by_update)],
    "Predictor": [
        ("__call__", "predicts_in_batches", False),
        ("inputs", "encodes_in_batches", False),
        ("run_generator", "run_seeds", _run_seeds_one_by_one),
    ],
}


def adapt(cls: Any, base: type) -> None:
    """Set the attributes that keep `cls`'s overrides of `base` in effect."""

    def overrides(name: str) -> bool:
        return getattr(cls, name) is not getattr(base, name)

    for method, attribute, value in ADAPTERS.get(base.__name__, []):
        if overrides(method) and not overrides(attribute):
            setattr(cls, attribute, value)
    if base.__name__ == "DesignModel":
        if overrides("draw"):  # seeds show how it designs only if it overrides `draw_seeded` too
            cls.validates_variety = overrides("draw_seeded")
        if "lr" in cls.__init__.__code__.co_names and not overrides("lr"):
            cls.lr = None  # its `self.lr = ...` is an attribute of its own
