"""A problem file's keys for what to minimise, for gravity, for printing and for own parameters."""

from typing import Any

from topogan import registry
from topogan.errors import InputError, naming
from topogan.formats.problems.typed_arrays import read_array
from topogan.formats.problems.typed_values import (
    as_mapping,
    as_number,
    check_keys,
    comma_hint,
    read_entries,
)
from topogan.formats.typed_text import typed_number
from topogan.mechanics.extras import BUILT_IN_OBJECTIVES

KEYS = ("objective", "safety_factor", "gravity", "build_direction", "parameters")


def read_objective_keys(document: dict, grid: tuple[int, ...]) -> dict[str, Any]:
    """Return the arguments of `Problem` for those of the `KEYS` that the file gives."""
    readers = {
        "objective": _objective,
        "safety_factor": lambda typed: as_number(typed, "safety_factor"),
        "gravity": lambda typed: _gravity(typed, len(grid)),
        "build_direction": _build_direction,
        "parameters": lambda typed: _parameters(typed, grid),
    }
    return {key: readers[key](document[key]) for key in KEYS if document.get(key) is not None}


def _objective(typed: Any) -> str:
    word = str(typed).strip().lower()
    if word in BUILT_IN_OBJECTIVES and typed not in [*registry.table("objective")]:
        return word  # without the search for plugins, which loads torch
    registry.lookup("objective", typed)
    return typed


def _gravity(typed: Any, count: int) -> list[float]:
    if not isinstance(typed, list) or len(typed) != count:
        remedy = f"Write it like gravity: {[0, -9.81, 0][:count]}.{comma_hint(typed, count)}"
        raise InputError(f"gravity is {typed!r:.60}.\n{remedy}")
    return [as_number(value, "gravity") for value in typed]


def _build_direction(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    direction = typed.replace("−", "-").replace(" ", "").lower()
    return f"+{direction}" if len(direction) == 1 else direction


def _parameters(typed: Any, grid: tuple[int, ...]) -> dict[str, Any]:
    """Read names and values, or a list of `{name, value}`, whose names keep their capitals."""
    parameters: dict[str, Any] = {}

    def add(entry: dict) -> None:
        check_keys(entry, ["name", "value"])
        if entry["name"] is None:
            raise InputError("name is empty.\nWrite it like {name: price, value: 3}.")
        if (name := str(entry["name"])) in parameters:
            raise InputError(f"{name} is given twice.\nKeep one.")
        value = entry["value"]
        is_array = isinstance(value, list | dict)
        parameters[name] = read_array(value, name, grid) if is_array else as_number(value, name)

    if isinstance(typed, list):
        read_entries({"parameters": typed}, "parameters", add)
    else:
        with naming("parameters"):
            for name, value in as_mapping(typed).items():
                # The reader keeps the value of a key `name` as text, for the list's sake.
                number = typed_number(value) if name == "name" and isinstance(value, str) else None
                add({"name": str(name), "value": value if number is None else number})
    return parameters
