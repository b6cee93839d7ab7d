"""The settings that determine a generated data set, sample by sample."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from topogan.data.parts import require_same_settings
from topogan.data.store import SPLITS, Dataset
from topogan.data.suites import suite_named
from topogan.errors import InputError, naming, require_choice, require_count
from topogan.mechanics.design import Design
from topogan.mechanics.extras import as_bytes, flattened
from topogan.mechanics.fem.grid import AXES, check_shape
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.optimize.references import other_optima, reference_designs
from topogan.mechanics.optimize.simp import REFERENCE, optimize, optimize_many
from topogan.mechanics.problem import Problem
from topogan.registry import check_options

_STREAMS = (*SPLITS, "fresh")
GRID_RUN = 32  # training problems in a row that share a grid, so that they can share a batch
COMPARED = 256  # the most problems that are drawn again, to see whether a suite was edited
Place = tuple[str, int]  # a problem's split, and its number in that split
_FIELDS = ("fixed", "loads", "volume_fraction", "solid", "empty")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of a generated data set. A problem depends only on seed, split and number."""

    suite: str = "standard"
    width: int | None = None  # None lets the suite choose
    height: int | None = None
    depth: int | None = None  # for a 3D suite
    train: int = 1000
    validation: int = 100
    test: int = 100
    unseen: int = 0
    held_out: str | None = None  # the support family of the unseen split, kept out of the others
    seed: int = 0
    simp: dict[str, Any] = field(default_factory=dict)  # overrides of the reference SIMP settings
    train_simp: dict[str, Any] = field(default_factory=dict)  # more, for the training split alone
    optima: int = 1  # designs stored for each training problem; all but one from random starts

    def __post_init__(self) -> None:
        families = suite_named(self.suite).families
        for key in (*SPLITS, "seed"):
            require_count(key, getattr(self, key))
        if not self.places():
            raise InputError("every split is empty.\nSet train, validation or test above 0.")
        if self.shape:
            self._check_grid()
        if self.held_out is not None:
            require_choice("support family for held_out", self.held_out, families)
        if bool(self.unseen) != (self.held_out is not None):
            raise InputError(
                "held_out and unseen go together.\nName a support family in held_out and a "
                f"number of problems in unseen. Families: {', '.join(families)}."
            )
        with naming("simp"):
            check_options(optimize, {**self.simp, **self.train_simp}, None)
            for split in ("train", "test"):
                optimize_many([], **self._simp_options(split))  # which checks the values
        require_count("optima", self.optima, 1)
        if self.optima > 1 and self._simp_options("train").get("start") is not None:
            raise InputError(
                f"optima is {self.optima}, which needs random starts, but SIMP is given a start.\n"
                "Leave out start, or set optima=1."
            )

    def _check_grid(self) -> None:
        dimensions = suite_named(self.suite).dimensions or (2 if self.depth is None else 3)
        if dimensions == 2 and self.depth is not None:
            raise InputError(f"suite {self.suite} is 2D.\nLeave out depth, or use suite=solid.")
        for axis in AXES[-dimensions:][::-1]:
            require_count(axis, getattr(self, axis), 4)
        check_shape(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid of every problem, or `()` if the suite chooses."""
        return tuple(side for axis in AXES if (side := getattr(self, axis)) is not None)

    @property
    def settings(self) -> dict[str, Any]:
        """The recipe as it is stored in a data set, with SIMP's settings in full."""
        settings = {**asdict(self), "simp": {**REFERENCE, **self.simp}}
        if self.depth is None:  # as in the files that were made before there was such a key
            del settings["depth"]
        if self.optima == 1:  # likewise
            del settings["optima"]
        return settings

    def require_made(self, stored: Dataset) -> None:
        """Refuse a data set that was generated with other settings."""
        found, wanted = {"optima": 1, **stored.settings}, {**self.settings, "optima": self.optima}
        require_same_settings(stored.path, found, wanted)

    def places(self) -> list[Place]:
        """The split and number of every problem, in the order in which they are stored."""
        return [(split, number) for split in SPLITS for number in range(getattr(self, split))]

    def designs_each(self, split: str) -> int:
        """The number of designs that are stored, in a row, for each problem of a split."""
        return self.optima if split == "train" else 1

    def draw(self, split: str, number: int, *, run: int = GRID_RUN) -> tuple[Problem, str]:
        """Draw a problem, and return it with its support family.

        The split "fresh" is endless and never stored. In it and in "train", `run` problems in a
        row share a grid.
        """
        suite, stream = suite_named(self.suite), _STREAMS.index(split)
        if not (shape := self.shape):
            group = number // run if split in ("train", "fresh") else number
            shape = suite.grid(np.random.default_rng([self.seed, stream, group, 1]))
        allowed = [
            name for name in suite.families if (name == self.held_out) == (split == "unseen")
        ]
        rng = np.random.default_rng([self.seed, stream, number, 2])
        problem, family = suite.draw(rng, shape, allowed)
        if not isinstance(problem, Problem) or (self.width and problem.shape != shape):
            raise InputError(
                f"suite {self.suite} returned {problem!r:.80}.\n"
                f"It must return a tg.Problem of the shape that it is given, here {shape}."
            )
        return problem, family

    def still_draws(self, stored: Dataset, places: Sequence[Place]) -> bool:
        """Whether the suite, as it is now, draws the problems that were stored for these places."""
        places = [place for place in places for _ in range(self.designs_each(place[0]))]
        if len(stored) != len(places):
            return False
        return all(_is_close(stored[i].problem, self.draw(*places[i])[0]) for i in _spread(places))

    def fingerprint(self) -> str:
        """A digest of the problems that the suite draws, whatever its source code says."""
        digest, places = hashlib.sha256(), self.places()
        for index in _spread(places):
            problem = self.draw(*places[index])[0]
            digest.update(repr(problem.physics).encode())
            for part in _FIELDS:
                digest.update(np.float32(getattr(problem, part)).tobytes())
            digest.update(as_bytes(problem.extras))
        return digest.hexdigest()[:8]

    def solve(self, problem: Problem, split: str = "test") -> Design:
        """Run the split's SIMP on one problem."""
        return reference_designs([problem], **self._simp_options(split))[0]

    def solve_many(self, problems: Sequence[Problem], split: str, engine: Engine) -> list[Design]:
        """Run the split's SIMP on several problems, in batches if the engine can."""
        if engine.batch_size == 1:  # through `solve`, which a subclass may have replaced
            return [self.solve(problem, split) for problem in problems]
        return reference_designs(problems, engine, **self._simp_options(split))

    def with_other_optima(
        self, designs: Sequence[Design], split: str, numbers: Sequence[int], engine: Engine
    ) -> list[list[Design]]:
        """For each reference design, list it and the optima that SIMP finds from random starts."""
        if not (more := self.designs_each(split) - 1):
            return [[design] for design in designs]
        rngs = [np.random.default_rng([self.seed, _STREAMS.index(split), n, 3]) for n in numbers]
        others = other_optima(designs, rngs, more, engine, **self._simp_options(split))
        return [[design, *extra] for design, extra in zip(designs, others, strict=True)]

    def _simp_options(self, split: str) -> dict[str, Any]:
        extra = self.train_simp if split == "train" else {}
        return {**REFERENCE, "skip_void": True, **self.simp, **extra}


def _spread(places: Sequence[object]) -> list[int]:
    """At most `COMPARED` indices, from the first place to the last."""
    return np.linspace(0, len(places) - 1, min(len(places), COMPARED)).astype(int).tolist()


def _is_close(stored: Problem, drawn: Problem) -> bool:
    """Equal but for the last digits, in which sines differ between machines."""
    old, new = (
        [getattr(p, part) for part in _FIELDS] + flattened(p.extras) for p in (stored, drawn)
    )
    return (stored.physics, len(old)) == (drawn.physics, len(new)) and all(map(_agree, old, new))


def _agree(old: Any, new: Any) -> bool:
    if isinstance(old, str) or isinstance(new, str) or np.shape(old) != np.shape(new):
        return type(old) is type(new) is str and old == new
    return np.allclose(old, new, rtol=1e-9, atol=0)
