"""Text as people type and save it: encodings, numbers, and YAML or JSON documents."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from topogan.errors import InputError
from topogan.text_encoding import decoded

MAX_BYTES = 2**20
MAX_DEPTH = 16
MAX_VALUES = 100_000  # an alias counts as all that it stands for

# What word processors, web pages and old editors put in place of plain characters.
_PLAIN = str.maketrans(
    "\u2212\u2013\u2011\u00a0\u202f\u2009\u201c\u201d\u201e\u2018\u2019",
    '---   """\'\'',
    "\ufeff\u200b\x1a",
)
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TOO_DEEP = f"the nesting is over the limit of {MAX_DEPTH} levels.\nFlatten it."
_SURROGATES = re.compile(r"\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}", re.ASCII)
COMMA_IN_NUMBER = (
    "has a comma in it.\nWrite decimals with a point, like 0.4, and thousands without a mark."
)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


def read_text(path: Path, limit: int) -> str:
    """Read a text of at most `limit` bytes in UTF-8, 16 or 32, or Windows' Western encoding."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).\nCheck the path.") from None
    if len(content) > limit:
        raise InputError(f"the file is over the limit of {limit >> 20} MiB.\nUse a smaller one.")
    return re.sub(r"\r+\n|\r", "\n", decoded(content, "replace")[0]).translate(_PLAIN)


def typed_number(text: str) -> int | float | None:
    """Parse a number, or return None. Unlike in YAML 1.1, 1e3 is a number and 010 is ten."""
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 19 else float(text)


def read_document(path: Path, names: Collection[str] = (), limit: int = MAX_BYTES) -> Any:
    """Read YAML or JSON as plain lists, dicts with lower-case keys, numbers and text.

    The values of the keys in `names` stay text, so that 1.1 and 1.10 differ.
    """
    text = read_text(path, limit).expandtabs(4)
    text = re.sub(r"(?m)(^| )//", r"\1#", text)  # the comments that people put in JSON
    text = re.sub(r"(?<=[A-Za-z])(?!(?<=\b\w):[\\/]):(?=[^\s:])", ": ", text)  # {x:0}, not C:/
    text = re.sub(r"(?m)^```\w*$", "", text)  # the fence of a block copied from Markdown
    text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        documents = _Builder(events, names).documents()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}: " if mark else ""
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "nesting" in cause:  # the parser looks ahead, and may reach a limit of its own first
            raise InputError(place + _TOO_DEEP) from None
        raise InputError(
            f"{place}this is not YAML or JSON ({cause}).\n"
            "Check the brackets, quotes and indentation (tabs among spaces?) there and just above."
        ) from None
    if len(documents) > 1:
        raise InputError("the file holds several documents.\nKeep one, without `---` inside it.")
    return documents[0] if documents else None


class _Builder:
    """Builds values from the parser's events, so that parsing stops as soon as a limit is hit."""

    def __init__(self, events: Iterator[Any], names: Collection[str]) -> None:
        self._events, self._names, self._count = events, names, 0
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._previous: Any = None  # the event of the last value

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        return [value for start in starts if (value := self._value(start, 0)) is not None]

    def _value(self, event: Any, depth: int, is_name: bool = False) -> Any:
        _require_shallow(event, depth)
        self._previous = event
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _error(event, f"*{event.anchor} is not defined above.\nWrite the value out.")
            value, size = self._anchors[str(event.anchor)]
            self._count_values(event, size)
            _require_shallow(event, depth + _depth_of(value))
            return value
        if event.tag and event.tag.rpartition(":")[2] not in ("int", "float", "str", "seq", "map"):
            raise _error(event, f"the tag {event.tag} is not read.\nWrite plain numbers and lists.")
        before = self._count
        self._count_values(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            number, word = typed_number(event.value), event.value.strip()
            value = _WORDS.get(word.lower(), word) if number is None else number
            if is_name and (value is not None or (event.style and word)):
                value = word
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children(in_list=True)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise _error(
                    event, "a key must be a word.\nWrite it like {key: value, key: value}."
                )
            key = event.value.strip().lower()
            if key in found:
                raise _error(
                    event, f"{key} is given twice.\nKeep one, or join the two in one list."
                )
            found[key] = self._value(next(self._events), depth, key in self._names)
        inherited = found.pop("<<") if isinstance(found.get("<<"), dict) else {}
        return {**inherited, **found}

    def _children(self, in_list: bool = False) -> Iterator[Any]:
        """A list's items, or a mapping's keys."""
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            # In brackets a comma splits 8,5 in two. In a list that may be meant, unlike 2,000.
            split = _split_number(self._previous, event)
            if split and (not in_list or re.search(r",0\d", split)):
                raise _error(event, f"{split:.40} {COMMA_IN_NUMBER}")
            yield event

    def _count_values(self, event: Any, values: int) -> None:
        self._count += values
        if self._count > MAX_VALUES:
            raise _error(event, f"over the limit of {MAX_VALUES:,} values.\nUse ranges, not lists.")


def _split_number(first: Any, second: Any) -> str | None:
    """The text of two neighbouring values, if only a comma parts the digits of the two."""
    if not (isinstance(first, yaml.ScalarEvent) and isinstance(second, yaml.ScalarEvent)):
        return None
    end, start, text = first.end_mark, second.start_mark, f"{first.value},{second.value}"
    adjacent = end and start and (start.line, start.column) == (end.line, end.column + 1)
    return text if adjacent and re.fullmatch(r"[-+]?[\d.]+,\d.*", text) else None


def _depth_of(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return max((1 + _depth_of(item) for item in inner), default=0)


def _require_shallow(event: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _error(event, _TOO_DEEP)


def _error(event: Any, message: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {message}")
