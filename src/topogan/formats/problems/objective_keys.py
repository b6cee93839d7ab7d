"""A problem file's keys for what to minimise, for gravity, for printing and for own parameters."""

from typing import Any

from topogan import registry
from topogan.errors import InputError, naming
from topogan.formats.problems.typed_values import as_mapping, as_number, comma_hint
from topogan.mechanics.extras import BUILT_IN_OBJECTIVES

KEYS = ("objective", "safety_factor", "gravity", "build_direction", "parameters")


def read_objective_keys(document: dict, axes: str) -> dict[str, Any]:
    """Return the arguments of `Problem` for those of the `KEYS` that the file gives."""
    readers = {
        "objective": _objective,
        "safety_factor": lambda typed: as_number(typed, "safety_factor"),
        "gravity": lambda typed: _gravity(typed, len(axes)),
        "build_direction": _build_direction,
        "parameters": _parameters,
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


def _parameters(typed: Any) -> dict[str, float]:
    with naming("parameters"):
        return {str(name): as_number(value, name) for name, value in as_mapping(typed).items()}
