"""A problem's supports, pins, loads, springs and outputs as a file's entries.

Entries are guesses, which count only if the reader turns them into the very same numbers.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from topogan.errors import InputError
from topogan.formats.problems.boxes import box_ranges, find_boxes, plain_number, tidy
from topogan.formats.problems.places import Places
from topogan.formats.problems.supports_and_loads import BoundaryConditions, hole_keys, words_of
from topogan.formats.problems.typed_arrays import write_array
from topogan.formats.problems.typed_values import MAX_ENTRIES, read_entries
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.problem import Problem


class NodalWriter:
    """Writes `sections`, adds keys to the entries of `holes`, and puts the rest in `arrays`."""

    def __init__(self, problem: Problem, places: Places, holes: list[dict]) -> None:
        self.problem, self.places, self.physics = problem, places, problem.physics
        self.sections: dict[str, list[dict]] = {}
        self.arrays: dict[str, Any] = {}
        # With a domain, entries name only the nodes that material can reach.
        self._reachable = nodes_touching(~problem.empty) | (not places.has_domain)
        self._walls: list[tuple[dict, np.ndarray]] = []
        for hole in holes:
            with suppress(InputError):  # a hole inside an empty region has no wall
                bore, _ = places.reader.hole(hole, hole_keys(self.physics))
                self._walls.append((hole, places.in_shape(bore)))

    def write(self) -> None:
        self._write_pins()
        self._write_supports()
        self._write_loads()
        self._write_field("springs", "stiffness", BoundaryConditions.add_spring)
        self._write_field("outputs", "direction", BoundaryConditions.add_output)

    def _write_pins(self) -> None:
        pins, read = self.problem.pins, BoundaryConditions(self.places, self.physics)
        holes = [h for h, wall in self._walls if any(((wall > 0) == p.wall).all() for p in pins)]
        for hole in holes:
            read.pin_hole({**hole, "fix": "pin"})
        found, wanted = ([(p.wall.tobytes(), *p.centre) for p in row] for row in (read.pins, pins))
        if found == wanted:
            for hole in holes:
                hole["fix"] = "pin"
        else:
            self.arrays["pins"] = [
                {"centre": list(pin.centre), "wall": write_array(pin.wall)} for pin in pins
            ]

    def _write_supports(self) -> None:
        problem, physics, entries = self.problem, self.physics, []
        fixed = problem.fixed & ~np.logical_or.reduce([pin.wall for pin in problem.pins])
        left = fixed.copy()

        def hold(nodes: Any) -> Any:
            """Take the components that all these nodes have fixed, and return that as `fix`."""
            held = [index for index, component in enumerate(fixed) if component[nodes].all()]
            for index in held:
                left[index][nodes] = False
            letters = "".join(physics.components[index] for index in held)
            return letters if physics.vector_valued else bool(held)

        for hole, wall in self._walls:
            if fix := hold(wall > 0):
                hole["fix"] = fix
        for index in range(len(fixed)):
            for box in islice(find_boxes(left[index] & self._reachable), MAX_ENTRIES + 1):
                place, fix = box_ranges(box, self.places.frame, nodes=True), hold(box)
                entries.append({**place, "fix": fix} if physics.vector_valued else place)
        if len(entries) > MAX_ENTRIES or (len(fixed) > 1 and not physics.vector_valued):
            entries, left = [], fixed
        self.sections[words_of(physics)[0]] = entries
        if left.any():
            self.arrays["fixed"] = write_array(left)

    def _write_loads(self) -> None:
        loads, (_, section, key) = self.problem.loads, words_of(self.physics)
        if len(loads) == 1 and not loads.any():  # gravity is the only load
            return
        nothing = np.argwhere(self._reachable)[0], np.zeros(loads.shape[1])
        for merge in (True, False):
            entries, on_holes = [], []
            for number, case in enumerate(loads, start=1):
                name = {"case": number} if len(loads) > 1 else {}
                found = self._fit(case, merge) or [(self._node(nothing[0]), nothing[1])]
                for place, total in found:
                    load = {key: self._vector(total), **name}
                    if "diameter" in place and not name:  # holes are read last, so cases would swap
                        on_holes.append((place, load))
                    else:
                        entries.append({**_as_place(place), **load})
                if len(entries) > MAX_ENTRIES:
                    break
            with suppress(InputError):
                read = BoundaryConditions(self.places, self.physics)
                read_entries({section: entries}, section, read.add_load)
                for hole, load in on_holes:
                    read.load_hole(hole | load)
                if np.array_equal([*read.cases.values()], loads):
                    self.sections[section] = entries
                    for hole, load in on_holes:
                        hole.update(load)
                    return
        self.arrays["loads"] = write_array(loads)

    def _write_field(self, section: str, key: str, add: Callable[..., None]) -> None:
        if (field := getattr(self.problem, section)) is None:
            return
        guesses = [self._fit(field, merge) for merge in (True, False)]
        if section == "outputs":  # the reader makes a direction's length 1
            slopes = [(place, total / abs(total).max()) for place, total in guesses[0]]
            guesses.insert(0, [(place, [tidy(x, 1) for x in slope]) for place, slope in slopes])
        for guess in guesses:
            entries = [{**_as_place(place), key: self._vector(total)} for place, total in guess]
            with suppress(InputError):
                read = BoundaryConditions(self.places, self.physics)
                read_entries({section: entries}, section, lambda e, read=read: add(read, e))  # type: ignore[misc]
                if np.array_equal(getattr(read, section), field):
                    self.sections[section] = entries
                    return
        self.arrays[section] = write_array(field)

    def _fit(self, field: np.ndarray, merge: bool) -> list[tuple[dict, Any]]:
        """Return places and totals that add up to a nodal field: with `merge`, not only nodes."""
        found, reached = [], np.zeros(field.shape)

        def missing() -> np.ndarray:
            return (reached != field).any(axis=0)

        def spread(place: dict, weights: np.ndarray) -> None:
            nodes = weights > 0
            rows = zip(field[:, nodes], reached[:, nodes], strict=True)
            total = np.array([_best_total(*row, weights[nodes]) for row in rows])
            after = reached[:, nodes] + np.multiply.outer(total, weights[nodes])
            wrong = (after != field[:, nodes]).any(axis=0).sum()
            if 2 * wrong < missing()[nodes].sum() - 1:
                found.append((place, total))
                reached[:, nodes] = after

        if merge:
            for hole, wall in self._walls:
                spread(hole, wall)
            for _ in self.problem.shape:  # what a face leaves is on its edges, and then its corners
                for box in islice(find_boxes(missing() & self._reachable), MAX_ENTRIES):
                    if reached[0][box].size > 1:
                        place = box_ranges(box, self.places.frame, nodes=True)
                        spread(place, self.places.named_by(place, [], []))
        for node in np.argwhere(missing())[: MAX_ENTRIES + 1]:
            rows = zip(field[:, *node, None], reached[:, *node, None], strict=True)
            found.append((self._node(node), np.array([_best_total(*row, 1.0) for row in rows])))
        return found

    def _node(self, index: np.ndarray) -> dict:
        return box_ranges(tuple(slice(i, i + 1) for i in index), self.places.frame, nodes=True)

    def _vector(self, total: Any) -> Any:
        values = [plain_number(value) for value in total]
        return values if len(values) > 1 else values[0]


def _as_place(place: dict) -> dict:
    """Ranges as they are, and a hole as the circle that names its wall."""
    if "diameter" not in place:
        return place
    along = {axis: ends for axis in "xyz" if isinstance(ends := place.get(axis), list)}
    circle = {key: place[key] for key in (*"xyz", "diameter") if key in place and key not in along}
    return {"circle": circle, **along}


def _best_total(wanted: np.ndarray, reached: np.ndarray, weights: Any) -> float:
    """The shortest total that, shared by `weights`, brings most nodes exactly to `wanted`."""
    if np.ndim(weights) == 0 and not reached.any():
        return float(wanted[0])
    with np.errstate(over="ignore", invalid="ignore"):
        near = _numbers_near(float(np.median((wanted - reached) / weights)))
        return max(near, key=lambda total: np.count_nonzero(reached + total * weights == wanted))


def _numbers_near(number: float) -> Iterator[float]:
    yield from dict.fromkeys(float(f"{number:.{digits}g}") for digits in range(1, 18))
    yield from (number + steps * math.ulp(number) for steps in (1, -1, 2, -2))
