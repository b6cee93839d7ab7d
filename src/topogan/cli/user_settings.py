"""Telling the keys that the user set from the presets', in a composed configuration."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigSource
from omegaconf import DictConfig, OmegaConf

from topogan.configuration import CONF, flattened, is_under, preset, verb_defaults

_REFERENCE = re.compile(r"\$\{\s*(?:[\w.]+:)?\s*\.*([\w.]+)")  # as in ${a.b} or ${resolver:a.b}
_WRAPPER_OPTIONS = ("noise", "noise_grid", "styles", "volume_layer")  # any generator takes these


def given_keys(plain: dict[str, Any], config: DictConfig, hydra: Any) -> tuple[str, ...]:
    """The dotted keys that were typed or differ from the verb's file, but that no `${...}` uses."""
    settings, defaults = flattened(plain), flattened(verb_defaults(hydra.job.config_name))
    if "data" in plain:  # a recipe's keys are harmless beside `data.path`, unless they were typed
        recipe = [f"data.{key}" for key in preset("data", "square32") or {}]
        defaults |= {key: value for key, value in settings.items() if is_under(key, recipe)}
    typed, referenced = _typed_keys(hydra), _REFERENCE.findall(f"{config} {hydra}")
    return tuple(
        key
        for key, value in settings.items()
        if key not in defaults or value != defaults[key] or is_under(key, typed)
        if not is_under(key, referenced)
    )


def without_preset_options(network: str, spec: dict[str, Any], hydra: Any) -> dict[str, Any]:
    """A `_target_` network's settings, without those that were meant for the preset network."""
    typed = [key.split(".")[1] for key in _typed_keys(hydra) if key.startswith(f"{network}.")]
    unwanted, keep = {"name"}, {*_WRAPPER_OPTIONS, *typed}
    for options, is_shipped in _options_in_files(network, hydra):
        if "name" in options and "_target_" not in options:  # a registered network's preset
            unwanted.update(options)
        elif "_target_" in options or not is_shipped:
            keep.update(options)
    return {key: value for key, value in spec.items() if key not in unwanted - keep}


def _typed_keys(hydra: Any) -> list[str]:
    """The dotted keys that overrides give a value to. The choice of a group's option gives none."""
    keys: list[str] = []
    overrides: Any = OmegaConf.to_container(hydra.overrides.task)  # `${...}` unresolved
    for override in OverridesParser.create().parse_overrides(overrides):
        key, value = override.key_or_group, override.value()
        if isinstance(value, dict) or key not in hydra.runtime.choices:
            keys += flattened({key: value})
    return keys


def _options_in_files(network: str, hydra: Any) -> Iterator[tuple[dict[str, Any], bool]]:
    """What each chosen YAML file sets under `network`, and whether the file lies in conf/."""
    kinds: Any = {kind.scheme(): kind for kind in Plugins.instance().discover(ConfigSource)}  # type: ignore[attr-defined]
    sources = [
        kinds[source.schema](source.provider, f"{source.schema}://{source.path}")
        for source in hydra.runtime.config_sources
    ]
    names = [f"{group}/{option}" for group, option in hydra.runtime.choices.items()]
    for name in names:  # which grows by the options that these build on
        for source in [source for source in sources if source.is_config(name)][:1]:
            loaded = source.load_config(name)
            content: Any = OmegaConf.to_container(loaded.config)
            group = name.rpartition("/")[0]
            parents = [entry for entry in content.get("defaults", []) if isinstance(entry, str)]
            names += [posixpath.join(group, parent).lstrip("/") for parent in parents]
            is_whole = group == network and loaded.header["package"] != "_global_"
            options = content if is_whole else content.get(network)
            yield options or {}, source.path.startswith(str(CONF))
