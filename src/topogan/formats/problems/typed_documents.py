"""A dict as typed in Python, turned into what reading the same problem from a file gives."""

import os
from collections.abc import Mapping
from typing import Any

from topogan.errors import InputError
from topogan.formats.problems.typed_shapes import IN_FILES
from topogan.formats.typed_text import MAX_DEPTH, typed_number

NAMES = ("case", "name", *IN_FILES)  # keys whose values stay text, so that 1.1 and 1.10 differ


def as_document(value: Any, depth: int = 0, *, is_name: bool = False) -> Any:
    """Copy a value as plain lists, dicts with lower-case keys, numbers and text."""
    if depth > MAX_DEPTH:
        raise InputError(f"the nesting is over the limit of {MAX_DEPTH} levels.\nFlatten it.")
    if isinstance(value, Mapping):
        found = {}
        for typed, item in value.items():
            if (key := str(typed).strip().lower()) in found:
                raise InputError(f"{key} is given twice.\nKeep one, or join the two in one list.")
            found[key] = as_document(item, depth + 1, is_name=key in NAMES)
        return found
    if isinstance(value, list | tuple):
        return [as_document(item, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str) and not is_name and (number := typed_number(value)) is not None:
        return number  # yaml.safe_load leaves 1e-9 as text
    return value.tolist() if hasattr(value, "tolist") else value
