"""Problem files: YAML or JSON, with nodes counted from the bottom left corner."""

import math
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from topogan.errors import InputError, naming, require_choice
from topogan.formats.typed_text import read_document, typed_number
from topogan.mechanics.grid import MAX_SIDE, check_size, spread_evenly
from topogan.mechanics.physics import KINDS, Physics, physics_from_dict
from topogan.mechanics.problem import MAX_LOAD_CASES, Problem

VERSION = 1
MAX_ENTRIES = 1000  # in each of the lists
CLASSICS = {path.stem: path for path in sorted(Path(__file__).with_name("classics").glob("*.yaml"))}
USUAL_WORDS = Physics.words
VOCABULARY: dict[str, tuple[str, str, str]] = {}  # by kind, in place of that physics' own `words`
Shape = tuple[int, int]


def load_problem(source: str | Path) -> Problem:
    """Read a problem file, or a classic by name: mbb, cantilever, bridge, l_bracket, heat_sink."""
    path: str | Path = os.path.expanduser(source)  # noqa: PTH111 (pathlib's could raise)
    if not os.path.exists(path) or os.path.isdir(path):  # noqa: PTH110, PTH112
        path = CLASSICS.get(str(source).lower().replace("-", "_"), "")
    with naming(source):
        if not path:
            raise InputError(
                f"no such file.\nGive a problem file or one of: {', '.join(CLASSICS)}."
            )
        return problem_from_dict(read_document(Path(path), names=["case"]))


def problem_from_dict(document: Any) -> Problem:
    if not isinstance(document, dict):
        raise InputError("this is not a problem.\nStart with keys such as `width: 60`.")
    if document.get("version", VERSION) != VERSION:
        raise InputError(
            f"version is {document['version']!r:.60}, and this topogan reads {VERSION}.\n"
            "Upgrade topogan, or leave version out."
        )
    with naming("physics"):
        physics = _physics(document.get("physics"))
    supports, loads = _section_names(document, physics)
    required = ("width", "height", "volume_fraction", supports, loads)
    _check_keys(document, required, ("version", "physics", "solid", "empty"))
    shape = _whole(document["height"], "height"), _whole(document["width"], "width")
    with naming("width and height"):
        check_size(*shape)
    budget = _share(document["volume_fraction"], "volume_fraction")
    fixed = _supports(document, supports, shape, physics)
    forces = _loads(document, loads, shape, physics)
    solid, empty = (_region(document, section, shape) for section in ("solid", "empty"))
    try:
        return Problem(fixed, forces, budget, solid=solid, empty=empty, physics=physics)
    except InputError as error:  # a Problem does not know what the file calls its parts
        cause = str(error).partition("\n")[0]
        key = f"{loads}: " if "load" in cause else f"{supports}: " if "supports" in cause else ""
        raise InputError(f"{key}{error}") from None


def _physics(spec: Any) -> Physics:
    spec = {} if spec is None else {"kind": spec} if isinstance(spec, str) else _mapping(spec)
    return physics_from_dict(
        {
            key: value.lower() if isinstance(value, str) else _number(value, key)
            for key, value in spec.items()
        }
    )


def _section_names(document: dict, physics: Physics) -> list[str]:
    """The keys of the supports and of the loads. Every physics accepts the usual words too."""
    for kind, law in KINDS.items():
        for word in _words(law)[:2]:
            if word in document and word not in (*_words(physics), *USUAL_WORDS):
                raise InputError(
                    f"{word} belongs to {kind}, but the physics is {physics.kind}.\n"
                    f"Add `physics: {kind}`, or write supports and loads."
                )
    names = []
    for own, usual in zip(_words(physics)[:2], USUAL_WORDS, strict=False):
        if own != usual and own in document and usual in document:
            raise InputError(f"{own} and {usual} mean the same.\nPut every entry under {own}.")
        names.append(usual if usual in document else own)
    return names


def _words(physics: Physics | type[Physics]) -> tuple[str, str, str]:
    return VOCABULARY.get(physics.kind, physics.words)


def _supports(document: dict, section: str, shape: Shape, physics: Physics) -> np.ndarray:
    fixed = np.zeros((len(physics.components), shape[0] + 1, shape[1] + 1), dtype=bool)
    for label, entry in _entries(document, section):
        with naming(label):
            if "fix" in entry and not physics.vector_valued:
                raise InputError(
                    f"fix means nothing in {physics.kind}, where a support holds the "
                    f"{physics.components[0]} at 0.\nRemove it, as in {{edge: left}}."
                )
            _check_keys(entry, ["fix"] if physics.vector_valued else [], ("x", "y", "edge"))
            held = [0]
            if physics.vector_valued:
                typed = entry["fix"] if isinstance(entry["fix"], list) else [entry["fix"]]
                axes = re.sub(r"[\s,]", "", "".join(map(str, typed))).lower().replace("yx", "xy")
                require_choice("fix", axes, ("x", "y", "xy"))
                held = [physics.components.index(axis) for axis in axes]
            fixed[held, *_nodes(entry, shape)] = True
    return fixed


def _loads(document: dict, section: str, shape: Shape, physics: Physics) -> np.ndarray:
    key, count = _words(physics)[2], len(physics.components)
    remedy = f"Write it like {key}: {[0, -1] if physics.vector_valued else 1}."
    cases: dict[str | None, np.ndarray] = {}
    for label, entry in _entries(document, section):
        with naming(label):
            if key != "force" and "force" in entry:
                raise InputError(f"force means nothing in {physics.kind}.\n{remedy}")
            _check_keys(entry, [key], ("x", "y", "edge", "case"))
            values = entry[key] if isinstance(entry[key], list) else [entry[key]]
            if len(values) != count:
                raise InputError(f"{key} is {entry[key]!r:.60}.\n{remedy}")
            name = None if entry.get("case") is None else str(entry["case"])
            if name not in cases:
                if len(cases) == MAX_LOAD_CASES:
                    raise InputError(f"over the limit of {MAX_LOAD_CASES} load cases.\nUse fewer.")
                cases[name] = np.zeros((count, shape[0] + 1, shape[1] + 1))
            block = cases[name][:, *_nodes(entry, shape)]
            total = np.array([_number(value, key) for value in values])
            block += total[:, None, None] * spread_evenly(*block.shape[1:])
    if not cases:
        raise InputError(f"{section}: there is no load.\nAdd at least one.")
    return np.array(list(cases.values()))


def _region(document: dict, section: str, shape: Shape) -> np.ndarray:
    y, x = np.arange(shape[0])[::-1, None] + 0.5, np.arange(shape[1]) + 0.5
    mask = np.zeros(shape, dtype=bool)
    for label, entry in _entries(document, section):
        with naming(label):
            if "circle" in entry:
                _check_keys(entry, ["circle"])
                circle, keys = _mapping(entry["circle"]), ("x", "y", "radius")
                _check_keys(circle, keys)
                centre_x, centre_y, radius = (_number(circle[key], key) for key in keys)
                inside = np.hypot(x - centre_x, y - centre_y) <= radius
            else:
                _check_keys(entry, ("x", "y"), ["circle"])
                (left, right), (low, high) = _range(entry["x"], "x"), _range(entry["y"], "y")
                inside = (left <= x) & (x <= right) & (low <= y) & (y <= high)
            if not inside.any():
                raise InputError(
                    "no element has its centre in this region.\n"
                    "Put it on the grid and give it some size, like {x: [0, 10], y: [0, 2]}."
                )
            mask |= inside
    return mask


def _nodes(entry: dict, shape: Shape) -> tuple[slice, slice]:
    """The rows and columns of the nodes that an entry names."""
    height, width = shape
    place = {axis: entry[axis] for axis in "xy" if axis in entry}
    if "edge" in entry:
        edges = {"left": ("x", 0), "right": ("x", width), "bottom": ("y", 0), "top": ("y", height)}
        edge = str(entry["edge"]).strip().lower()
        require_choice("edge", edge, edges)
        axis, line = edges[edge]
        if axis in place:
            raise InputError(f"edge: {edge} already sets {axis}.\nRemove one of the two.")
        place = {"x": [0, width], "y": [0, height], **place, axis: line}
    spans = {}
    for axis, last in (("x", width), ("y", height)):
        if axis not in place:
            raise InputError(f"{axis} is missing.\nGive x and y, or an edge such as `edge: left`.")
        low, high = (_whole(end, axis) for end in _range(place[axis], axis))
        if low < 0 or high > last:
            raise InputError(f"{axis} is {place[axis]}, off the grid.\nUse nodes 0 to {last}.")
        spans[axis] = low, high
    (left, right), (low, high) = spans["x"], spans["y"]
    return slice(height - high, height - low + 1), slice(left, right + 1)


def _entries(document: dict, section: str) -> Iterator[tuple[str, dict]]:
    entries = document.get(section)
    entries = [] if entries is None else entries if isinstance(entries, list) else [entries]
    if len(entries) > MAX_ENTRIES:
        raise InputError(
            f"{section} is over the limit of {MAX_ENTRIES} entries.\nJoin neighbours into ranges."
        )
    for number, entry in enumerate(entries, start=1):
        label = f"{section}, entry {number}"
        with naming(label):
            _mapping(entry)
        yield label, entry


def _check_keys(entry: dict, required: Collection[str], optional: Collection[str] = ()) -> None:
    for key in entry:
        require_choice("key", key, [*required, *optional])
    for key in required:
        if key not in entry:
            raise InputError(f"{key} is missing.\nAdd it; {', '.join(required)} must be given.")


def _mapping(value: Any) -> dict:
    if not isinstance(value, dict):
        raise InputError(f"{value!r:.60} has no keys.\nWrite it like {{key: value, key: value}}.")
    return value


def _range(value: Any, key: str) -> list[float]:
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) != 2:
        raise InputError(f"{key} is {value!r:.60}.\nUse one number, or a range like [0, 10].")
    return sorted(_number(end, key) for end in ends)


def _number(value: Any, key: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        raise InputError(f"{key} is {value!r:.60}.\nUse a plain finite number, like 12 or 0.4.")
    return float(value)


def _share(value: Any, key: str) -> float:
    if isinstance(value, str) and value.endswith("%") and (percent := typed_number(value[:-1])):
        value = percent / 100
    return _number(value, key)


def _whole(value: Any, key: str) -> int:
    number = _number(value, key)
    if abs(number) > 1e9:
        raise InputError(f"{key} is {number:g}, far over the limit.\nUse {MAX_SIDE} or less.")
    if number != math.floor(number):
        raise InputError(f"{key} is {value!r}.\nUse a whole number: it counts elements or nodes.")
    return int(number)
