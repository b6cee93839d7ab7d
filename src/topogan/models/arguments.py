"""A model's arguments, from the short forms that people type to the full ones of the YAML."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from topogan.configuration import Choice, merged, plain, preset, resolve_config
from topogan.errors import InputError
from topogan.inference.training_range import dimensions_of
from topogan.networks.building import is_ready
from topogan.networks.generator import Generator

Network = Choice | nn.Module


def network(kind: str, choice: Network, default: str) -> dict[str, Any]:
    """Return a generator's or a critic's spec, as `networks.building` describes it."""
    if isinstance(choice, nn.Module):
        return {"network": choice}
    if isinstance(choice, Mapping) and is_ready(choice):
        return {key: choice[key] if key == "network" else plain(choice[key], key) for key in choice}
    if isinstance(choice, Mapping) and "_target_" in choice:
        return plain(choice, kind)
    if isinstance(choice, str | Mapping):
        return resolve_config(kind, choice, default)
    raise InputError(f"{kind} is {choice!r:.60}.\nGive an nn.Module, a name or a dict.")


def names(choice: str | Sequence[str] | None, key: str) -> list[str]:
    """Return a list of registered names, given one, several or None."""
    listed = [choice] if isinstance(choice, str) else choice or []
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"{key} is {choice!r:.60}.\nList names that tg.register has been given.")
    return list(listed)


def loss(terms: Sequence[str] | Mapping[str, Any]) -> dict[str, Any]:
    """Return the loss terms' settings by label. A name without a YAML file gets the weight 1."""
    given = plain([terms] if isinstance(terms, str) else terms or {}, "loss")
    if isinstance(given, dict):
        return given
    options = (preset("loss", name) or {name: {"weight": 1.0}} for name in map(str, given))
    return {label: spec for option in options for label, spec in option.items()}


def optimizer(choice: Choice) -> dict[str, Any]:
    """Return the settings by network. Those that name no optimiser change the default's."""
    if isinstance(choice, str):
        if (option := preset("optimizer", choice)) is None:
            raise InputError(
                f"unknown optimizer {choice!r}.\nUse muon, adam or adamw, or a dict such as "
                '{"generator": {"name": "sgd", "lr": 0.1}}.'
            )
        return option
    given, settings = plain(choice, "optimizer"), preset("optimizer", "muon") or {}
    if not isinstance(given, dict) or not all(isinstance(s, dict) for s in given.values()):
        raise InputError(
            f"optimizer is {given!r:.80}.\nPut each setting under its network, as in "
            "optimizer.generator.lr or optimizer.critic.lr."
        )
    for network, spec in given.items():
        whole = "name" in spec or "_target_" in spec
        settings[network] = spec if whole else merged(settings.get(network, {}), spec)
    return settings


def decay(value: Any) -> float | None:
    if value and not (isinstance(value, float) and 0 < value < 1):
        raise InputError(f"average_generator is {value!r}.\nUse a decay such as 0.99, or null.")
    return value or None


def require_distinct_draws(draws: int, generator: Generator) -> None:
    if draws > 1 and not generator.varies:
        raise InputError(
            f"draws is {draws}, but without noise they would all be the same.\n"
            "Set generator.noise=8 'generator.noise_grid=[1,4]', or draws=1."
        )
    if (styles := generator.noise_source.styles) % draws:
        raise InputError(
            f"draws is {draws}, so one problem could get one of the {styles} styles twice.\n"
            "Make generator.styles a multiple of draws."
        )


def require_same_inputs(
    model: Mapping[str, Any], data: Mapping[str, Any], *, same_pose: bool
) -> None:
    """Compare two descriptions: that of a model's training data, and that of the data at hand."""
    differing = [key for key in ("encoding", "channels") if model[key] != data[key]]
    if dimensions_of(model) != dimensions_of(data):
        differing.insert(0, "dimensions")
    if same_pose and (model["pose"] == "canonical") != (data["pose"] == "canonical"):
        differing.append("pose")
    if differing:
        raise InputError(
            f"the model was made for other data: they differ in {differing[0]}.\nGive it "
            f"{dimensions_of(model)}D {model['trained_on']['physics']} problems with "
            f"encoding={model['encoding']} and pose={model['pose']!r}, or make a new model."
        )
