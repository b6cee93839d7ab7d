"""A problem file's supports and loads, in the words of its physics, as nodal arrays."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from topogan.errors import InputError, naming, require_choice
from topogan.formats.problems.places import Places
from topogan.formats.problems.regions import Hole
from topogan.formats.problems.typed_values import as_letters, as_number, entries_of, only_in_3d
from topogan.mechanics.fem.physics import KINDS, Physics
from topogan.mechanics.problem import check_load_cases

USUAL_WORDS = Physics.words
VOCABULARY: dict[str, tuple[str, str, str]] = {}  # by kind, in place of that physics' own `words`


def section_names(document: dict, physics: Physics) -> list[str]:
    """The keys of the supports and of the loads. Every physics accepts the usual words too."""
    for kind, law in KINDS.items():
        for word in words_of(law)[:2]:
            if word in document and word not in (*words_of(physics), *USUAL_WORDS):
                raise InputError(
                    f"{word} belongs to {kind}, but the physics is {physics.kind}.\n"
                    f"Add `physics: {kind}`, or write supports and loads."
                )
    names = []
    for own, usual in zip(words_of(physics)[:2], USUAL_WORDS, strict=False):
        if own != usual and own in document and usual in document:
            raise InputError(f"{own} and {usual} mean the same.\nPut every entry under {own}.")
        names.append(usual if usual in document else own)
    return names


def words_of(physics: Physics | type[Physics]) -> tuple[str, str, str]:
    return VOCABULARY.get(physics.kind, physics.words)


def read_supports(
    document: dict, section: str, holes: list[Hole], places: Places, physics: Physics
) -> np.ndarray:
    fixed = np.zeros((len(physics.components), *np.add(places.frame.shape, 1)), dtype=bool)
    for label, entry in entries_of(document, section):
        with naming(label):
            if "fix" in entry and not physics.vector_valued:
                raise InputError(
                    f"fix means nothing in {physics.kind}, where a support holds the "
                    f"{physics.components[0]} at 0.\nRemove it, as in {{{places.side_key}: left}}."
                )
            nodes = places.named_by(entry, ["fix"] if physics.vector_valued else [], []) > 0
            fixed[_held(entry["fix"], physics) if physics.vector_valued else [0]] |= nodes
    for label, entry, shape, _ in holes:
        with naming(label):
            if "fix" not in entry:
                continue
            if not physics.vector_valued and entry["fix"] is not True:
                raise InputError(
                    f"fix is {entry['fix']!r:.60}.\n"
                    f"Write fix: true to hold the wall's {physics.components[0]} at 0."
                )
            held = _held(entry["fix"], physics) if physics.vector_valued else [0]
            fixed[held] |= places.in_shape(shape) > 0
    return fixed


def _held(fix: Any, physics: Physics) -> list[int]:
    typed, own = as_letters(fix), "xyz"[: physics.dimensions]
    if "z" in typed and "z" not in own and set(typed) <= set("xyz"):
        raise only_in_3d(f"fix: {typed}", "use x, y or xy")
    counts = range(1, len(own) + 1)
    choices = ["".join(axes) for count in counts for axes in combinations(own, count)]
    if "".join(sorted(typed)) not in choices:
        require_choice("fix", typed, choices)
    return [physics.components.index(axis) for axis in typed]


def read_loads(
    document: dict, section: str, holes: list[Hole], places: Places, physics: Physics
) -> np.ndarray:
    cases: dict[str | None, np.ndarray] = {}
    for label, entry, shares in _loaded_places(document, section, holes, places, physics):
        with naming(label):
            name = None if entry.get("case") is None else str(entry["case"])
            if name not in cases:
                check_load_cases(len(cases) + 1, places.frame.shape)
            cases[name] = cases.get(name, 0) + np.multiply.outer(_total(entry, physics), shares)
    if not cases:
        raise InputError(f"{section}: there is no load.\nAdd at least one.")
    return np.array(list(cases.values()))


def _loaded_places(
    document: dict, section: str, holes: list[Hole], places: Places, physics: Physics
) -> Iterator[tuple[str, dict, np.ndarray]]:
    key = words_of(physics)[2]
    for label, entry in entries_of(document, section):
        with naming(label):
            if key != "force" and "force" in entry:
                raise InputError(
                    f"force means nothing in {physics.kind}.\n{_value_remedy(physics)}"
                )
            shares = places.named_by(entry, [key], ["case"])
        yield label, entry, shares
    for label, entry, shape, _ in holes:
        with naming(label):
            if key not in entry:
                if "case" in entry:
                    raise InputError(f"case is given, but no {key}.\n{_value_remedy(physics)}")
                continue
            shares = places.in_shape(shape)
        yield label, entry, shares


def _value_remedy(physics: Physics) -> str:
    example = [0, -1, 0][: physics.dimensions] if physics.vector_valued else 1
    return f"Write it like {words_of(physics)[2]}: {example}."


def _total(entry: dict, physics: Physics) -> list[float]:
    """A load's value, a number for each component."""
    key, count = words_of(physics)[2], len(physics.components)
    values = entry[key] if isinstance(entry[key], list) else [entry[key]]
    if len(values) != count:
        cause = f"{key} is {entry[key]!r:.60}"
        if physics.vector_valued and (len(values), count) == (3, 2):
            raise only_in_3d(f"a {key} of three numbers", f"write it like {key}: [0, -1]")
        if physics.vector_valued and (len(values), count) == (2, 3):
            cause += ", but depth makes this problem 3D"
        raise InputError(f"{cause}.\n{_value_remedy(physics)}")
    return [as_number(value, key) for value in values]
