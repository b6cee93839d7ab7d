"""Building a generator's or a critic's network from its spec.

A spec is a dict with a registered `name`, a `_target_`, or a ready `nn.Module` under `network`.
Files cannot hold a module, so there `network` is only the name of its class.
"""

import inspect
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from torch import nn

from topogan import registry
from topogan.errors import InputError, naming
from topogan.networks.state import plain_keys, settings_of, shapes_of, uncompiled
from topogan.targets import construct, init_parameters, instantiate_nested, resolve_class

# The keys of a generator's spec that are for its wrapper, and not for the network inside.
WRAPPER_KEYS = ("noise", "noise_grid", "styles", "volume_layer", "sampler")


def build_network(kind: str, spec: Mapping[str, Any], in_channels: int, dimensions: int) -> Any:
    """Return the network of a `kind`, "generator" or "critic", for 2D or 3D inputs."""
    if "_target_" in spec:
        with naming(kind):
            return _build_target(kind, spec, in_channels, dimensions)
    if not is_ready(spec):
        return _build_registered(kind, spec, in_channels, dimensions)
    if extra := [key for key in spec if key != "network"]:
        raise InputError(f"{kind}.{extra[0]} cannot change a ready network.\nLeave it out.")
    if not isinstance(spec["network"], nn.Module):
        raise InputError(
            f"the {kind} was a ready {spec['network']}, which a file cannot build.\n"
            f"Make one with the same arguments, and pass it in Python as {kind}=..."
        )
    return spec["network"]


def is_ready(spec: Mapping[str, Any]) -> bool:
    """Whether the spec holds a ready network, rather than the way to build one."""
    return "network" in spec and not spec.keys() & {"name", "_target_"}


def plain_spec(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return the spec as a file stores it: a ready network becomes the name of its class."""
    if not isinstance(network := spec.get("network"), nn.Module):
        return dict(spec)
    cls = type(uncompiled(network))
    return {**spec, "network": f"{cls.__module__}.{cls.__qualname__}"}


def network_name(spec: Mapping[str, Any]) -> str | None:
    """Return what messages and reports call the network; None if the spec names none."""
    return spec.get("_target_") or spec.get("name", spec.get("network"))


class Blueprint:
    """A spec and the layers that were built from it, to tell later whether it still holds."""

    def __init__(self, spec: Mapping[str, Any], network: nn.Module | None) -> None:
        self.spec, self.layers = plain_spec(spec), _layers_of(network)

    def spec_of(self, network: nn.Module | None) -> dict[str, Any]:
        """Return the spec to store: this one, unless a layer has been replaced by another kind."""
        layers = _layers_of(network)
        if layers.keys() == self.layers.keys() and all(
            _same_layer(layer, self.layers[name]) for name, layer in layers.items()
        ):
            return self.spec
        return {"name": None} if network is None else plain_spec(with_network(self.spec, network))


def with_network(spec: Mapping[str, Any], network: nn.Module) -> dict[str, Any]:
    """Return the spec with a ready network in place of the one that it names."""
    return {key: spec[key] for key in WRAPPER_KEYS if key in spec} | {"network": network}


def _layers_of(network: nn.Module | None) -> dict[str, nn.Module]:
    layers = () if network is None else network.named_modules()
    named = plain_keys((f"{name}.".lstrip("."), layer) for name, layer in layers)
    return {name: uncompiled(layer) for name, layer in named.items()}


def _same_layer(new: nn.Module, old: nn.Module) -> bool:
    if new is old:
        return True
    alike = type(new) is type(old) and settings_of(new) == settings_of(old)
    return alike and shapes_of(new) == shapes_of(old)


def _build_registered(kind: str, spec: Mapping[str, Any], in_channels: int, dimensions: int) -> Any:
    network = registry.lookup(kind, spec.get("name", ""))
    if "dimensions" in spec and (dimensions == 3 or network.__module__.startswith("topogan.")):
        raise InputError(f"{kind}.dimensions follows from the data.\nLeave it out.")
    if dimensions == 2:
        return registry.build(kind, spec, in_channels)
    keys = inspect.signature(network).parameters.values()
    if not any(key.name == "dimensions" or key.kind == key.VAR_KEYWORD for key in keys):
        usual = "unet" if kind == "generator" else "conv"
        raise InputError(
            f"{kind} {spec['name']} is 2D, and the problems are 3D.\n"
            f"Use {kind}={usual}, or give it an argument `dimensions`."
        )
    return registry.build(kind, {**spec, "dimensions": dimensions}, in_channels)


def _build_target(kind: str, spec: Mapping[str, Any], in_channels: int, dimensions: int) -> Any:
    registry.names(kind)  # imports the package's own networks, and installed plugins
    cls = resolve_class(spec["_target_"], nn.Module)
    options = {key: value for key, value in spec.items() if key not in ("_target_", "name")}
    parameters = init_parameters(cls)
    from_data = {"in_channels": in_channels, "dimensions": dimensions}
    from_data = {key: value for key, value in from_data.items() if key in parameters}
    if "in_channels" not in parameters:  # then the first argument, if that is required
        first = list(parameters.items())[:1]
        from_data |= {name: in_channels for name, default in first if default is Parameter.empty}
    return construct(cls, from_data | instantiate_nested(options, nn.Module))
