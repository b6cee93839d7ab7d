"""Objects that settings name by `_target_`, as in Hydra, but only of an expected base class."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from inspect import getattr_static, signature
from itertools import takewhile
from pkgutil import resolve_name
from typing import Any

from topogan.errors import InputError
from topogan.registry import check_options, search_working_folder

_may_import = ContextVar("may_import", default=True)


@contextmanager
def without_imports() -> Iterator[None]:
    """For opening a stored file, which must not be able to import a module of its choice."""
    token = _may_import.set(False)
    try:
        yield
    finally:
        _may_import.reset(token)


def resolve_class(target: Any, base: type) -> Any:
    """Return the subclass of `base` that the import path `target` names."""
    search_working_folder()
    try:
        found = resolve_name(str(target)) if _may_import.get() else _find_imported(str(target))
    except (ImportError, AttributeError, ValueError):
        found = None
    if isinstance(found, type) and issubclass(found, base):
        return found
    remedy = "Give the import path of such a class, and see that it can be imported."
    if not _may_import.get():
        remedy = (
            "Opening a file never imports anything, so import that module first "
            f"(on the command line: plugins=[{str(target).rpartition('.')[0]}])."
        )
    raise InputError(f"_target_ is {target!r}, which names no {base.__name__}.\n{remedy}")


def init_parameters(cls: type) -> dict[str, Any]:
    """Return a class's parameters and their defaults, with those that `**options` hands on."""
    defaults: dict[str, Any] = {}
    for base in (base for base in cls.__mro__ if "__init__" in vars(base)):
        parameters = signature(base).parameters.values()
        for p in parameters:
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
                defaults.setdefault(p.name, p.default)
        if not any(p.kind == p.VAR_KEYWORD for p in parameters):
            break
    return defaults


def construct(kind: Callable[..., Any], options: Mapping[str, Any], *arguments: Any) -> Any:
    """Call `kind(*arguments, **options)`, and report bad options as an `InputError`."""
    check_options(kind, options, *arguments)
    try:
        return kind(*arguments, **options)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"{str(error).rstrip('.')}.\nCheck its settings.") from None


def instantiate_nested(value: Any, base: type, *arguments: Any) -> Any:
    """Copy a list or dict, with each `_target_` in it built from `arguments` and its own keys."""
    if isinstance(value, list):
        return [instantiate_nested(item, base, *arguments) for item in value]
    if not isinstance(value, Mapping):
        return value
    options = {key: instantiate_nested(item, base, *arguments) for key, item in value.items()}
    if "_target_" not in options:
        return options
    kind = resolve_class(options.pop("_target_"), base)
    if options.pop("_partial_", False) and not arguments:
        return partial(kind, **options)
    # `arguments` take the first free places, which in a `ChainedScheduler` follow its schedulers.
    leading = list(takewhile(options.__contains__, signature(kind).parameters)) if arguments else []
    arguments = (*map(options.pop, leading), *arguments)
    return construct(kind, options, *arguments)


def _find_imported(target: str) -> Any:
    # Static look-ups, for a lazy package would import on attribute access.
    parts = target.replace(":", ".").split(".")
    for length in range(len(parts) - 1, 0, -1):
        if module := sys.modules.get(".".join(parts[:length])):
            return reduce(getattr_static, parts[length:], module)
    return None
