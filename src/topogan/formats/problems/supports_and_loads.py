"""A problem file's supports and loads, as nodal arrays. Each physics has its names for them."""

from itertools import combinations
from typing import Any

import numpy as np

from topogan.errors import InputError, require_choice
from topogan.formats.problems.places import Places
from topogan.formats.problems.typed_values import (
    as_letters,
    as_list,
    as_number,
    comma_hint,
    only_in_3d,
)
from topogan.mechanics.fem.physics import KINDS, Physics
from topogan.mechanics.problem import check_load_cases

USUAL_WORDS = Physics.words
VOCABULARY: dict[str, tuple[str, str, str]] = {}  # by kind: overrides that physics' `words`


def section_names(document: dict, physics: Physics) -> list[str]:
    """The file's keys for supports and for loads. Every physics accepts the usual ones too."""
    for kind, law in KINDS.items():
        for word in words_of(law)[:2]:
            if word in document and word not in (*words_of(physics), *USUAL_WORDS):
                raise InputError(
                    f"{word} belongs to {kind}, but the physics is {physics.kind}.\n"
                    f"Add `physics: {kind}`, or write supports and loads."
                )
    names = []
    for word, usual in zip(words_of(physics)[:2], USUAL_WORDS, strict=False):
        if word != usual and word in document and usual in document:
            raise InputError(f"{word} and {usual} mean the same.\nPut every entry under {word}.")
        names.append(usual if usual in document else word)
    return names


def words_of(physics: Physics | type[Physics]) -> tuple[str, str, str]:
    """The keys of a physics' supports, of its loads, and of a load's value."""
    return VOCABULARY.get(physics.kind, physics.words)


def hole_keys(physics: Physics) -> tuple[str, ...]:
    """The keys with which a hole is supported or loaded."""
    return "fix", words_of(physics)[2], "case"


class BoundaryConditions:
    """Collects the fixed DOFs and the load cases, one entry of the file at a time."""

    def __init__(self, places: Places, physics: Physics) -> None:
        self.places, self.physics, self.key = places, physics, words_of(physics)[2]
        self.fixed = np.zeros((len(physics.components), *np.add(places.frame.shape, 1)), dtype=bool)
        self.cases: dict[str | None, np.ndarray] = {}
        example = [0, -1, 0][: physics.dimensions] if physics.vector_valued else 1
        self._remedy = f"Write it like {self.key}: {example}."

    def add_support(self, entry: dict) -> None:
        physics = self.physics
        if "fix" in entry and not physics.vector_valued:
            raise InputError(
                f"fix means nothing in {physics.kind}, where a support holds the "
                f"{physics.components[0]} at 0.\nRemove it, as in {{{self.places.side_key}: left}}."
            )
        nodes = self.places.named_by(entry, ["fix"] if physics.vector_valued else [], []) > 0
        self.fixed[self._components(entry.get("fix", True))] |= nodes

    def fix_hole(self, entry: dict) -> None:
        if "fix" in entry:
            self.fixed[self._components(entry["fix"])] |= self._wall(entry) > 0

    def add_load(self, entry: dict) -> None:
        if self.key != "force" and "force" in entry:
            raise InputError(f"force means nothing in {self.physics.kind}.\n{self._remedy}")
        self._apply(entry, self.places.named_by(entry, [self.key], ["case"]))

    def load_hole(self, entry: dict) -> None:
        if self.key in entry:
            self._apply(entry, self._wall(entry))
        elif "case" in entry:
            raise InputError(f"case is given, but no {self.key}.\n{self._remedy}")

    def _wall(self, entry: dict) -> np.ndarray:
        hole, _ = self.places.reader.hole(entry, hole_keys(self.physics))
        return self.places.in_shape(hole)

    def _components(self, fix: Any) -> list[int]:
        """The indices of the components that a value of `fix` holds."""
        components = self.physics.components
        if not self.physics.vector_valued:
            if fix is True:
                return [0]
            raise InputError(
                f"fix is {fix!r:.60}.\nWrite fix: true to hold the wall's {components[0]} at 0."
            )
        letters, axes = as_letters(fix), self.places.reader.axes
        if "z" in letters and "z" not in axes and set(letters) <= set("xyz"):
            raise only_in_3d(f"fix: {letters}", "use x, y or xy")
        choices = ["".join(some) for count in (1, 2, 3) for some in combinations(axes, count)]
        if "".join(sorted(letters)) not in choices:
            require_choice("fix", letters, choices)
        return [components.index(axis) for axis in letters]

    def _apply(self, entry: dict, weights: np.ndarray) -> None:
        """Add an entry's load to its load case, shared among the nodes by their `weights`."""
        name = None if entry.get("case") is None else str(entry["case"])
        if name not in self.cases:
            check_load_cases(len(self.cases) + 1, self.places.frame.shape)
        key, values, count = self.key, as_list(entry[self.key]), len(self.physics.components)
        if len(values) != count:
            cause, hint = f"{key} is {entry[key]!r:.60}", comma_hint(values, count)
            if self.physics.vector_valued and (len(values), count) == (3, 2):
                error = only_in_3d(f"a {key} of three numbers", f"write it like {key}: [0, -1]")
                raise InputError(f"{error}{hint}")
            if self.physics.vector_valued and (len(values), count) == (2, 3):
                cause += ", but depth makes this problem 3D"
            raise InputError(f"{cause}.\n{self._remedy}{hint}")
        total = [as_number(value, key) for value in values]
        self.cases[name] = self.cases.get(name, 0) + np.multiply.outer(total, weights)
