"""Settings as plain data, for code that has no Hydra: the files in `conf/`, and nested dicts."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import yaml

from topogan.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configuration inside the package; a checkout reads it in place.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

Choice = str | Mapping[str, Any]


def preset(group: str, option: str) -> dict[str, Any] | None:
    """What `group=option` sets on the command line, or None if there is no such option."""
    path = CONF / group / f"{option}.yaml"
    if not path.is_file():
        return None
    own = yaml.safe_load(path.read_text("utf-8"))
    inherited: dict[str, Any] = {}
    for parent in own.pop("defaults", []):
        inherited = merged(inherited, preset(group, parent) or {})
    return merged(inherited, own)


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
    return spec if "name" in spec else merged(preset(group, default) or {}, spec)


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


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def shrunk_network(spec: Mapping[str, Any]) -> dict[str, Any]:
    """What `tiny` makes of a network. YAML could not know which keys the chosen one has."""
    limits = {"width": 4, "depth": 2, "blocks": 1}
    tiny = {key: min(value, limits[key]) if key in limits else value for key, value in spec.items()}
    return tiny | ({"depths": [1] * len(spec["depths"])} if "depths" in spec else {})
