"""What a data set holds, and which of its designs look wrong."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm.auto import tqdm

from topogan.data.store import SPLITS, Dataset, Sample
from topogan.errors import require_choice
from topogan.mechanics.fem.grid import size_text
from topogan.mechanics.postprocess.connectivity import floating, unsupported_loads

if TYPE_CHECKING:
    from topogan.plots.structures import Picture

GREY = 0.3  # of the mean of 4 ρ (1 − ρ), which is 0 for black and white and 1 for all 0.5
OFF_BUDGET = 0.05  # of the budget
FLAWS = ("grey", "disconnected", "duplicated", "off_budget", "no_design")
# All that is kept of a sample while a whole data set is in view.
MARK = np.dtype([("split", "u1"), ("digest", "u8"), *((flaw, "?") for flaw in FLAWS)])


@dataclass(frozen=True, eq=False)
class Summary:
    """`marks[flaw]` is a mask over the samples of `dataset`, for each of FLAWS."""

    dataset: Dataset
    marks: np.ndarray

    @property
    def flaws(self) -> dict[str, int]:
        return {flaw: int(self.marks[flaw].sum()) for flaw in FLAWS}

    @property
    def grids(self) -> dict[str, int]:
        """The samples on each grid, the commonest first."""
        shapes, counts = np.unique(self.dataset.shapes, axis=0, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return {size_text(shapes[at]): int(counts[at]) for at in order}

    def without(self, *flaws: str) -> Dataset:
        """The samples that have none of these flaws."""
        return self.dataset.select(~having(self.marks, flaws))

    def sheet(self, columns: int = 6) -> "Picture":
        """Two rows of samples from all over the data set, then a row for each flaw that occurs."""
        from topogan.plots.structures import sheet

        spread = evenly(np.arange(len(self.dataset)), 2 * columns)
        rows = [("", spread[:columns]), ("", spread[columns:])]
        for flaw in FLAWS:
            rows.append((f": {_spelt(flaw)}", evenly(np.flatnonzero(self.marks[flaw]), columns)))
        panels = [[self._panel(at, note) for at in row] for note, row in rows if len(row)]
        return sheet(panels)

    def to_dict(self) -> dict[str, Any]:
        positions = {flaw: np.flatnonzero(self.marks[flaw]).tolist() for flaw in FLAWS}
        return {
            "version": 1,
            "samples": len(self.dataset),
            "splits": self.dataset.counts,
            "grids": self.grids,
            "flaws": self.flaws,
            "settings": self.dataset.settings,
            "positions": positions,
        }

    def __str__(self) -> str:
        grids = [f"{grid} ({count:,})" for grid, count in self.grids.items()]
        more = [f"and {len(grids) - 4} more"] if len(grids) > 4 else []
        lines = {
            "samples": f"{len(self.dataset):,}",
            "splits": ", ".join(f"{name} {n:,}" for name, n in self.dataset.counts.items()),
            "grids": ", ".join(grids[:4] + more),
            **{_spelt(flaw): f"{count:,}" for flaw, count in self.flaws.items()},
        }
        return "\n".join(f"{label:<14}{text}" for label, text in lines.items())

    def _panel(self, position: int, note: str) -> tuple[Any, Any, str]:
        sample = self.dataset[int(position)]
        return sample.problem, sample.density, f"{position} ({sample.split}){note}"


def summarise(dataset: Dataset, *, progress: bool = False) -> Summary:
    """Look at every sample of a data set, or of a selection from one."""
    samples = tqdm(dataset, "Summarising", unit=" samples", mininterval=1, disable=not progress)
    return Summary(dataset, with_duplicates(np.fromiter(map(mark, samples), MARK)))


def mark(sample: Sample) -> tuple[int, ...]:
    """A row of MARK. Whether it is duplicated is left to `with_duplicates`."""
    problem, density = sample.problem, sample.density
    found = dict.fromkeys(FLAWS, False)
    if density is None:
        found["no_design"] = True
        arrays = (problem.fixed, problem.loads, problem.solid, problem.empty)
        content = [problem.volume_fraction, problem.physics, *(part.tobytes() for part in arrays)]
    else:
        material = density >= 0.5
        loose = floating(problem, material).any() or unsupported_loads(problem, material).any()
        found["disconnected"] = bool(loose)
        found["grey"] = bool(np.mean(4 * density * (1 - density)) > GREY)
        found["off_budget"] = bool(abs(density.mean() / problem.volume_fraction - 1) > OFF_BUDGET)
        content = [np.rint(density * 255).astype("u1").tobytes()]
    digest = hashlib.blake2b(str(problem.shape).encode(), digest_size=8)
    for part in content:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return SPLITS.index(sample.split), int.from_bytes(digest.digest()), *found.values()


def with_duplicates(marks: np.ndarray) -> np.ndarray:
    """Of equal designs, the one left unmarked is held out if any is, so a test set stays whole."""
    order = np.argsort(-marks["split"].astype(int), kind="stable")
    _, firsts = np.unique(marks["digest"][order], return_index=True)
    marks = marks.copy()
    marks["duplicated"] = True
    marks["duplicated"][order[firsts]] = False
    return marks


def having(marks: np.ndarray, flaws: Iterable[str]) -> np.ndarray:
    found = np.zeros(len(marks), dtype=bool)
    for flaw in flaws:
        require_choice("flaw", flaw, FLAWS)
        found |= marks[flaw]
    return found


def evenly(items: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the items, from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _spelt(flaw: str) -> str:
    return flaw.replace("_", " ")
