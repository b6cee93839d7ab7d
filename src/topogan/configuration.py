"""Configuration as plain data, for code without Hydra: the files in `conf/`, and nested dicts."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from topogan.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configuration inside the package; a checkout reads it in place.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

Choice = str | Mapping[str, Any]


def preset(
    group: str, option: str, changes: Mapping[str, Any] | None = None
) -> dict[str, Any] | None:
    """What `group=option` and any `changes` set on the command line; None for an unknown option.

    `${...}` is resolved against the defaults of `topogan train`.
    """
    if (settings := _read_option(group, option)) is None:
        return None
    settings = merged(settings, changes or {})
    if "${" not in str(settings):
        return settings
    config = verb_defaults("train")
    for name, options in verb_groups("train").items():
        for default in options:
            config = merged(config, {name: _read_option(name, default) or {}})
    node = OmegaConf.create(merged(config, {group: settings}))[group]
    try:
        return {key: plain(node[key], key) for key in settings}
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{group}={option}: {cause}.\nName a key of train.yaml there, or give a value."
        ) from None


def verb_defaults(verb: str) -> dict[str, Any]:
    """The top-level keys in a verb's own file, with their unresolved defaults."""
    settings = _read_option(".", verb) or {}
    return {key: value for key, value in settings.items() if key != "hydra"}


def verb_groups(verb: str) -> dict[str, list[str]]:
    """The groups in a verb's defaults list, each with the options that it takes by default."""
    entries = [entry for entry in _read_yaml(verb)["defaults"] if isinstance(entry, dict)]
    return {
        group.removeprefix("optional "): [choice] if isinstance(choice, str) else choice or []
        for entry in entries
        for group, choice in entry.items()
    }


def verb_keys(verb: str) -> list[str]:
    """The top-level keys that a verb has by default, with those of its default experiment."""
    groups = verb_groups(verb)
    experiments = [_read_option("experiment", name) or {} for name in groups.get("experiment", [])]
    return [*verb_defaults(verb), *groups, *(key for keys in experiments for key in keys)]


def _read_option(group: str, option: str) -> dict[str, Any] | None:
    if not (CONF / group / f"{option}.yaml").is_file():
        return None
    settings = _read_yaml(f"{group}/{option}")
    inherited: dict[str, Any] = {}
    for parent in settings.pop("defaults", []):
        inherited = merged(inherited, _read_option(group, parent) or {})
    return merged(inherited, settings)


def _read_yaml(name: str) -> Any:
    return deepcopy(_parse((CONF / f"{name}.yaml").read_text("utf-8")))


@cache
def _parse(text: str) -> Any:
    return OmegaConf.to_container(OmegaConf.create(text))


def resolve_config(group: str, choice: Choice, default: str) -> dict[str, Any]:
    """A part's settings, from an option's name, from changes to the default, or given whole."""
    if isinstance(choice, str):
        return preset(group, choice) or {"name": choice}
    if not isinstance(choice, Mapping):
        raise InputError(
            f"{group} is a {type(choice).__name__}, which a model file could not name.\n"
            f'Give a name or a dict; name your own part with @tg.register("{group}", "mine").'
        )
    spec = plain(choice, group)
    return spec if "name" in spec or "_target_" in spec else preset(group, default, spec) or spec


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both else value
    return result


def plain(value: Any, key: str) -> Any:
    """A copy in built-in types. OmegaConf's or NumPy's would make a checkpoint unsafe to load."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | Path):
        return str(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return {name: plain(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, Sequence):
        return [plain(item, key) for item in value]
    raise InputError(
        f"{key} is a {type(value).__name__}, which a checkpoint cannot hold safely.\n"
        "Use numbers, text, lists and dicts."
    )


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys, as they are typed."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def copy_key(path: list[str], source: Any, target: dict[str, Any]) -> None:
    """Give `target` the value that `source` has at a path of keys, or remove it there too."""
    key, *rest = path
    if key not in source:
        target.pop(key, None)
    elif rest and isinstance(target.get(key), dict) and isinstance(source[key], dict):
        copy_key(rest, source[key], target[key])
    else:
        target[key] = source[key]


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def is_under(key: str, parents: Iterable[str]) -> bool:
    """Whether a dotted key is one of `parents`, or lies inside one."""
    return any(f"{key}.".startswith(f"{parent}.") for parent in parents)


def shrunk_network(spec: Mapping[str, Any]) -> dict[str, Any]:
    """What `tiny` makes of a network. A `_target_` is left alone: its options are unknown."""
    if "_target_" in spec:
        return dict(spec)
    limits = {"width": 4, "depth": 2, "blocks": 1}
    tiny = {key: min(value, limits[key]) if key in limits else value for key, value in spec.items()}
    return tiny | ({"depths": [1] * len(spec["depths"])} if "depths" in spec else {})
