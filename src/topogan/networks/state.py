"""A network's state without the traces of `torch.compile` and of pruning."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn.utils import prune

Network = TypeVar("Network", bound=nn.Module)
EXTRA_STATE = "_extra_state"  # ends a state dict's key for what `get_extra_state` returns


def uncompiled(network: nn.Module) -> Any:
    """Return the module inside a `torch.compile` wrapper, or else the module itself."""
    return getattr(network, "_orig_mod", network)


def plain_keys(state: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return named weights as a dict, under the names that they have without `torch.compile`."""
    return {name.replace("_orig_mod.", ""): value for name, value in state}


def shapes_of(network: nn.Module) -> dict[str, torch.Size | None]:
    """Return each state entry's shape; None for extra state and for a lazy layer's weights."""
    return {
        name: None if name.endswith(EXTRA_STATE) or nn.parameter.is_lazy(value) else value.shape
        for name, value in plain_keys(network.state_dict().items()).items()
    }


def settings_of(layer: nn.Module) -> dict[str, Any]:
    """Return a layer's public attributes that are numbers or text, or tuples of numbers."""

    def is_plain(value: Any) -> bool:
        items = value if isinstance(value, tuple) else [value]
        return all(isinstance(item, int | float | str) for item in items)

    attributes = vars(layer).items()
    return {k: v for k, v in attributes if is_plain(v) and k[0] != "_" and k != "training"}


def set_precision(network: nn.Module, dtype: Any) -> None:
    """Convert real weights to `dtype`, and complex ones too, which `Module.double` passes over."""
    for weight in (*network.parameters(), *network.buffers()):
        if weight.is_floating_point():
            weight.data = weight.data.to(dtype)
        elif weight.is_complex():
            weight.data = weight.data.to(torch.promote_types(dtype, torch.complex64))


def clone(network: Network) -> Network:
    """Return a deep copy, also of a network with pruning or `weight_norm`."""
    attributes = [value for layer in network.modules() for value in vars(layer).values()]
    # Such a layer's weight is the result of a product, which `deepcopy` refuses.
    detached = {id(value): value.detach().clone() for value in attributes if torch.is_tensor(value)}
    with torch.no_grad():
        return deepcopy(network, detached)


def snapshot(network: Network) -> Network:
    """Return an independent copy in eval mode, with any pruning made permanent."""
    copy = clone(uncompiled(network))
    for layer in filter(prune.is_pruned, copy.modules()):
        for name, _ in list(layer.named_parameters(recurse=False)):
            if name.endswith("_orig"):
                prune.remove(layer, name.removesuffix("_orig"))
    return copy.eval()
