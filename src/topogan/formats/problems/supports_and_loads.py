"""A problem file's supports, loads, springs and outputs, as nodal arrays."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from topogan.errors import InputError, require_choice
from topogan.formats.problems.places import Places
from topogan.formats.problems.profiles import with_profile
from topogan.formats.problems.typed_values import (
    as_letters,
    as_list,
    as_number,
    comma_hint,
    only_in_3d,
)
from topogan.mechanics.fem.physics import KINDS, Physics
from topogan.mechanics.fem.pins import Pin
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
    """Collects the fixed DOFs, the load cases and the like, one entry of the file at a time."""

    def __init__(self, places: Places, physics: Physics) -> None:
        self.places, self.physics, self.key = places, physics, words_of(physics)[2]
        self.fixed = np.zeros((len(physics.components), *np.add(places.frame.shape, 1)), dtype=bool)
        self.cases: dict[str | None, np.ndarray] = {}
        self.pins: list[Pin] = []
        self.springs: Any = None
        self.outputs: Any = None
        example = [0, -1, 0][: physics.dimensions] if physics.vector_valued else 1
        self._remedy = f"Write it like {self.key}: {example}."

    def start_from(self, arrays: dict[str, Any]) -> None:
        """Take the file's `arrays`, to which its entries add. Several cases are named 1, 2, ..."""
        self.fixed |= arrays.get("fixed", False)
        cases = arrays.get("loads", ())
        self.cases = {str(n) if len(cases) > 1 else None: case for n, case in enumerate(cases, 1)}
        self.pins = arrays["pins"]
        self.springs, self.outputs = arrays.get("springs"), arrays.get("outputs")

    def add_support(self, entry: dict) -> None:
        physics = self.physics
        if "fix" in entry and not physics.vector_valued:
            raise InputError(
                f"fix means nothing in {physics.kind}, where a support holds the "
                f"{physics.components[0]} at 0.\nRemove it, as in {{{self.places.side_key}: left}}."
            )
        if _is_pin(entry):
            raise InputError("fix: pin is for a hole.\nPut it under holes, or fix a single node.")
        nodes = self.places.named_by(entry, ["fix"] if physics.vector_valued else [], []) > 0
        self.fixed[self._components(entry.get("fix", True))] |= nodes

    def fix_hole(self, entry: dict) -> None:
        if "fix" in entry and not (_is_pin(entry) and self.physics.vector_valued):
            self.fixed[self._components(entry["fix"], "pin")] |= self._wall(entry) > 0

    def pin_hole(self, entry: dict) -> None:
        """Call this after all that fixes a DOF."""
        if not _is_pin(entry):
            return
        frame = self.places.frame
        hole: Any = frame.in_elements(self.places.reader.hole(entry, hole_keys(self.physics))[0])
        centre = dict(zip(hole.axes, hole.points[0].tolist(), strict=True))
        for axis in centre.keys() - {"x"}:  # rows count from the top, and layers from the front
            centre[axis] = frame.counts[axis] - centre[axis]
        pin = Pin(self._wall(entry) > 0, [centre.get(axis) for axis in frame.counts][::-1])
        if pin.motion()[self.fixed].any():
            raise InputError(
                "a support also holds this hole's wall, so the pin cannot turn.\n"
                "End the support short of the hole."
            )
        self.pins.append(pin)

    def add_spring(self, entry: dict) -> None:
        shares = self.places.named_by(entry, ["stiffness"], [])
        if min(stiffness := self._vector(entry, "stiffness", [0.1, 0, 0])) < 0 or not any(
            stiffness
        ):
            raise InputError(f"stiffness is {entry['stiffness']}.\nUse 0 or more, and not only 0.")
        added = np.multiply.outer(stiffness, shares)
        self.springs = added if self.springs is None else self.springs + added

    def add_output(self, entry: dict) -> None:
        shares = self.places.named_by(entry, ["direction"], [])
        if not any(direction := self._vector(entry, "direction", [-1, 0, 0])):
            raise InputError("direction is 0.\nSay which way this place is to move.")
        added = np.multiply.outer(np.divide(direction, math.hypot(*direction)), shares)
        if not added[~self.fixed].any():
            raise InputError("the supports hold this place in that direction.\nUse a free node.")
        self.outputs = added if self.outputs is None else self.outputs + added

    def add_load(self, entry: dict) -> None:
        if self.key != "force" and "force" in entry:
            raise InputError(f"force means nothing in {self.physics.kind}.\n{self._remedy}")
        shares = self.places.named_by(entry, [self.key], ["case", "profile"])
        profile = entry.get("profile")
        self._apply(entry, shares if profile is None else with_profile(shares, profile))

    def load_hole(self, entry: dict) -> None:
        if self.key in entry:
            self._apply(entry, self._wall(entry))
        elif "case" in entry:
            raise InputError(f"case is given, but no {self.key}.\n{self._remedy}")

    def _wall(self, entry: dict) -> np.ndarray:
        hole, _ = self.places.reader.hole(entry, hole_keys(self.physics))
        return self.places.in_shape(hole)

    def _components(self, fix: Any, *others: str) -> list[int]:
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
            require_choice("fix", letters, [*choices, *others])
        return [components.index(axis) for axis in letters]

    def _apply(self, entry: dict, weights: np.ndarray) -> None:
        """Add an entry's load to its load case, shared among the nodes by their `weights`."""
        name = None if entry.get("case") is None else str(entry["case"])
        if name not in self.cases:
            check_load_cases(len(self.cases) + 1, self.places.frame.shape)
        total = self._vector(entry, self.key, [0, -1, 0])
        self.cases[name] = self.cases.get(name, 0) + np.multiply.outer(total, weights)

    def _vector(self, entry: dict, key: str, example: list[float]) -> list[float]:
        """Read a number for each of a node's components."""
        values, count = as_list(entry[key]), len(self.physics.components)
        if len(values) != count:
            cause, hint = f"{key} is {entry[key]!r:.60}", comma_hint(values, count)
            if self.physics.vector_valued and (len(values), count) == (3, 2):
                error = only_in_3d(
                    f"a {key} of three numbers", f"write it like {key}: {example[:2]}"
                )
                raise InputError(f"{error}{hint}")
            if self.physics.vector_valued and (len(values), count) == (2, 3):
                cause += ", but depth makes this problem 3D"
            typed = example[:count] if self.physics.vector_valued else 1
            raise InputError(f"{cause}.\nWrite it like {key}: {typed}.{hint}")
        return [as_number(value, key) for value in values]


def _is_pin(entry: dict) -> bool:
    return as_letters(entry.get("fix", "")) == "pin"
