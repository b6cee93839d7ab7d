"""Checked conversions for the values in a problem file."""

import math
import re
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import Any, TypeVar

from topogan.errors import InputError, naming, require_choice
from topogan.formats.typed_text import COMMA_IN_NUMBER, typed_number
from topogan.mechanics.fem.grid import MAX_SIDE

MAX_ENTRIES = 1000  # in each section
Result = TypeVar("Result")
_DIGITS = r"[-+]?[\d.]*\d\.?(e[-+]?\d+)?"
# Text that was meant as a number, and what is wrong with it.
_MISTYPED = {
    r"[-+]?[\d.' ]*\d,\d.*": "which " + COMMA_IN_NUMBER,
    r"[-+]?\d{1,3}(([ '_]\d{3})+|(\.\d{3}){2,})\b.*": (
        "whose digits are grouped.\nWrite them without a space or a mark, like 210000."
    ),
    _DIGITS + r"\s*(?!e[-+]?\d|x\s*\d|to\b)([^\W\d_]|[°\"]).*": (
        "which has a unit in it.\n"
        "Write the number alone, in units that agree with the others, such as mm, N and MPa."
    ),
}


def read_entries(document: dict, section: str, read: Callable[[dict], Result]) -> dict[str, Result]:
    """Call `read` on each entry of a section. Results and errors get a label: "loads, entry 2"."""
    entries = [] if document.get(section) is None else as_list(document[section])
    if len(entries) > MAX_ENTRIES:
        raise InputError(
            f"{section} is over the limit of {MAX_ENTRIES} entries.\nJoin neighbours into ranges."
        )
    results = {}
    for number, entry in enumerate(entries, start=1):
        with naming(label := f"{section}, entry {number}"):
            results[label] = read(as_mapping(entry))
    return results


def check_keys(entry: dict, required: Collection[str], optional: Collection[str] = ()) -> None:
    """Refuse an entry that has an unknown key, or lacks a required one."""
    for key in entry:
        require_choice("key", key, [*required, *optional])
    for key in required:
        if key not in entry:
            raise InputError(f"{key} is missing.\nAdd it; {', '.join(required)} must be given.")


def only_in_3d(what: str, otherwise: str) -> InputError:
    return InputError(
        f"{what} is for 3D problems, but this one has no depth.\n"
        f"Add depth beside width and height, or {otherwise}."
    )


def as_mapping(value: Any) -> dict:
    if not isinstance(value, dict):
        raise InputError(f"{value!r:.60} has no keys.\nWrite it like {{key: value, key: value}}.")
    return value


def as_list(value: Any) -> list:
    return value if isinstance(value, list) else [value]


def as_letters(value: Any) -> str:
    """Axes as one string, from `xy`, `X, Y` or `[x, y]`."""
    return re.sub(r"[\s,]", "", "".join(map(str, as_list(value)))).lower()


def as_range(value: Any, key: str) -> list[float]:
    """A rising `[low, high]` from a pair of numbers, or from one."""
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) != 2:
        remedy = f"Use one number, or a range like [0, 10].{comma_hint(ends, 2)}"
        raise InputError(f"{key} is {value!r:.60}.\n{remedy}")
    return sorted(as_number(end, key) for end in ends)


def comma_hint(values: Any, count: int) -> str:
    """A further remedy for a list of over `count` numbers, if a comma may have split one."""
    if not isinstance(values, list) or len(values) <= count:
        return ""
    split = any(type(a) is type(b) is int and b > 0 for a, b in pairwise(values))
    return " Write decimals with a point, since a comma starts another number." * split


def refuse_mistyped(value: Any, key: str) -> None:
    """Refuse a number that is text only for its comma, its grouped digits or its unit."""
    for pattern, fault in _MISTYPED.items():
        if isinstance(value, str) and re.fullmatch(pattern, value[:100], re.IGNORECASE):
            raise InputError(f"{key} is {value!r:.60}, {fault}")


def as_number(value: Any, key: str) -> float:
    refuse_mistyped(value, key)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        raise InputError(f"{key} is {value!r:.60}.\nUse a plain finite number, like 12 or 0.4.")
    return float(value)


def as_share(value: Any, key: str) -> float:
    """A fraction from a number, or from a percentage such as `40%`."""
    if isinstance(value, str) and value.endswith("%") and (percent := typed_number(value[:-1])):
        value = percent / 100
    return as_number(value, key)


def as_whole(value: Any, key: str) -> int:
    number = as_number(value, key)
    if abs(number) > 1e9:
        raise InputError(f"{key} is {number:g}, far over the limit.\nUse {MAX_SIDE} or less.")
    if number != math.floor(number):
        raise InputError(f"{key} is {value!r}.\nUse a whole number: it counts elements or nodes.")
    return int(number)
