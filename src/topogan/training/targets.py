"""Classes that settings name by `_target_`."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from topogan.errors import InputError
from topogan.registry import check_options


def class_named(target: Any, base: type) -> Any:
    """Only a subclass of `base` is accepted, since the name may come from someone's checkpoint."""
    try:
        found = resolve_name(str(target))
    except (ImportError, AttributeError, ValueError):
        found = None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(
            f"_target_ is {target!r}, which names no {base.__name__}.\n"
            "Give the import path of such a class, and see that it can be imported."
        )
    return found


def constructed(kind: Callable[..., Any], options: Mapping[str, Any], first: Any) -> Any:
    check_options(kind, options, first)
    try:
        return kind(first, **options)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"{str(error).rstrip('.')}.\nCheck its settings.") from None
