"""The registry: names for the replaceable parts, which YAML and model files use."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module, metadata
from pkgutil import walk_packages
from typing import Any, TypeVar

from topogan.errors import InputError, naming, require_choice

Part = TypeVar("Part")

# Every module under these packages is imported, so a fork only has to drop a file there.
_PACKAGES = {
    "generator": "topogan.networks",
    "critic": "topogan.networks",
    "sampler": "topogan.networks",
    "loss": "topogan.losses",
    "adversarial": "topogan.losses",
    "encoding": "topogan.data.encodings",
    "objective": "topogan.objectives",
    "metric": "topogan.evaluation",
    "suite": "topogan.data",
    "physics": "topogan.mechanics",
    "model": "topogan.models",
}
_parts: dict[str, dict[str, Any]] = defaultdict(dict)
_from_outside: set[tuple[str, str]] = set()


def register(kind: str, name: str) -> Callable[[Part], Part]:
    """Decorator that makes a part known by name, to YAML, to problem files and to model files.

    Args:
        kind: `generator`, `critic`, `loss`, `adversarial`, `objective`, `metric`, `encoding`,
            `suite`, `physics`, `model` or `sampler`. The manual's page on extending gives each
            contract.
        name: What the configuration calls the part. Registering a name again replaces it.
    """
    require_choice("kind of part", kind, _PACKAGES)
    caller = inspect.currentframe().f_back  # type: ignore[union-attr]
    built_in = caller is not None and caller.f_globals.get("__name__", "").startswith("topogan.")

    def record(part: Part) -> Part:
        if not built_in:
            _from_outside.add((kind, name))
        elif (kind, name) in _from_outside:  # ours load late, and a release may add a user's name
            return part
        _parts[kind][name] = part
        if kind == "physics":  # stored problems name their physics by this attribute
            part.kind = name  # type: ignore[attr-defined]
        return part

    return record


def table(kind: str) -> dict[str, Any]:
    """The parts of one kind that are registered so far, by name. It stays up to date."""
    return _parts[kind]


def names(kind: str) -> list[str]:
    _discover(_PACKAGES[kind])
    return sorted(_parts[kind])


def lookup(kind: str, name: str) -> Any:
    known = names(kind)
    try:
        require_choice(kind, name, known)
    except InputError as error:
        raise InputError(
            f"{str(error).removesuffix('.')}; "
            "or import the module that registers it (on the command line: plugins=[my_module])."
        ) from None
    return _parts[kind][name]


def build(kind: str, spec: Mapping[str, Any], *arguments: Any) -> Any:
    """Call the part that `spec["name"]` names, with the rest of `spec` as keywords."""
    options = {key: value for key, value in spec.items() if key != "name"}
    part = lookup(kind, spec.get("name", ""))
    with naming(f"{kind} {spec['name']}"):
        check_options(part, options, *arguments)
        return part(*arguments, **options)


def check_options(part: Callable[..., Any], options: Mapping[str, Any], *arguments: Any) -> None:
    signature = inspect.signature(part)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        keys = ", ".join(list(signature.parameters)[len(arguments) :]) or "none"
        raise InputError(f"{error}.\nIts keys are: {keys}.") from None


def import_plugins(modules: str | list[str] | None) -> None:
    """Import what the key `plugins` names."""
    for module in [modules] if isinstance(modules, str) else modules or []:
        search_working_folder()
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(
                f"plugins: {error}.\nInstall it, or put it in the working folder."
            ) from None


def search_working_folder() -> None:
    """Let imports find modules in the working folder, where a console script does not look."""
    if "" not in sys.path:
        sys.path.append("")


@cache
def _discover(package: str) -> None:
    for module in walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
    for plugin in metadata.entry_points(group="topogan.plugins"):
        plugin.load()
