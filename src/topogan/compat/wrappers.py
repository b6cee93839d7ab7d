"""Modules that wrap a whole `Generator`, and have only the methods that it was released with."""

from functools import partial
from inspect import ismethod, signature
from typing import Any

import torch
from torch import nn


def adopt_wrapper(module: Any, generator_class: type) -> bool:
    """If the module is such a wrapper, give it what a model now calls, and return True."""
    inner = any(isinstance(layer, generator_class) for layer in module.modules())
    if not (
        inner or (ismethod(module.forward) and "regions" in signature(module.forward).parameters)
    ):
        return False
    cls = type(module)
    vars(module).update(
        draw=partial(_draw, module),
        asks_for=_asks_for_nothing,
        network=module,
        spec={"network": f"{cls.__module__}.{cls.__qualname__}"},
    )
    vars(module).setdefault("varies", getattr(module, "varies", False))
    return True


def _draw(
    module: nn.Module, inputs: Any, budgets: Any, regions: Any, problems: Any, seeds: Any = None
) -> Any:
    noise = []
    if seeds is not None and module.varies:
        grid = tuple(regions.shape[2:])
        noise.append(torch.cat([module.seeded_noise(seed, grid) for seed in seeds]))  # type: ignore[operator]
    return module(inputs, budgets, regions, *noise, sigmoid=False)


def _asks_for_nothing(argument: str) -> bool:
    return False
