"""What a data set holds, and which of its designs look wrong."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from topogan.data.parts import progress_bar
from topogan.data.store import SPLITS, Dataset, Sample
from topogan.errors import require_choice
from topogan.mechanics.extras import as_bytes
from topogan.mechanics.fem.grid import size_text
from topogan.mechanics.postprocess.connectivity import floating, unsupported_loads

if TYPE_CHECKING:
    from topogan.plots.structures import Picture

GREY = 0.3  # of the mean of 4 ρ (1 − ρ), which is 0 for black and white and 1 for all 0.5
OFF_BUDGET = 0.05  # of the budget
FLAWS = ("grey", "disconnected", "duplicated", "off_budget", "no_design")
# One small record for each sample, so that those of a whole data set fit in memory.
MARK = np.dtype([("split", "u1"), ("digest", "u8"), *((flaw, "?") for flaw in FLAWS)])


@dataclass(frozen=True, eq=False)
class Summary:
    """A data set and its flaws. `marks[flaw]` is a mask over the samples, for each of FLAWS."""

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
        return {size_text(shapes[index]): int(counts[index]) for index in order}

    def without(self, *flaws: str) -> Dataset:
        """The samples that have none of these flaws."""
        return self.dataset.select(~has_any_flaw(self.marks, flaws))

    def sheet(self, columns: int = 6) -> "Picture":
        """Two rows of samples from all over the data set, then a row for each flaw that occurs."""
        from topogan.plots.structures import sheet

        spread = pick_evenly(np.arange(len(self.dataset)), 2 * columns)
        rows = [("", spread[:columns]), ("", spread[columns:])]
        for flaw in FLAWS:
            rows.append(
                (f": {_label(flaw)}", pick_evenly(np.flatnonzero(self.marks[flaw]), columns))
            )
        panels = [[self._panel(index, note) for index in row] for note, row in rows if len(row)]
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
            **{_label(flaw): f"{count:,}" for flaw, count in self.flaws.items()},
        }
        return "\n".join(f"{label:<14}{text}" for label, text in lines.items())

    def _panel(self, position: int, note: str) -> tuple[Any, Any, str]:
        sample = self.dataset[int(position)]
        return sample.problem, sample.density, f"{position} ({sample.split}){note}"


def summarise(dataset: Dataset, *, progress: bool = False) -> Summary:
    """Check every sample of a data set, or of a selection from one, for FLAWS."""
    samples = progress_bar("Summarising", len(dataset), progress, dataset)
    return Summary(dataset, mark_duplicates(np.fromiter(map(mark, samples), MARK)))


def mark(sample: Sample) -> tuple[int, ...]:
    """Check one sample, and return its row of MARK. `mark_duplicates` fills in `duplicated`."""
    problem, density = sample.problem, sample.density
    found = dict.fromkeys(FLAWS, False)
    digest = hashlib.blake2b(str(problem.shape).encode(), digest_size=8)
    if density is None:
        found["no_design"] = True
        digest.update(f"{problem.volume_fraction!r}{problem.physics!r}".encode())
        for array in (problem.fixed, problem.loads, problem.solid, problem.empty):
            digest.update(array.tobytes())
        digest.update(as_bytes(problem.extras))
    else:
        material = density >= 0.5
        loose = floating(problem, material).any() or unsupported_loads(problem, material).any()
        found["disconnected"] = bool(loose)
        found["grey"] = bool(np.mean(4 * density * (1 - density)) > GREY)
        excess = density.mean() / problem.volume_fraction - 1
        # Under moving asymptotes the budget is only a ceiling, and for `mass` only the start.
        excess = excess * (problem.objective != "mass") if problem.needs_mma else abs(excess)
        found["off_budget"] = bool(excess > OFF_BUDGET)
        digest.update(np.rint(density * 255).astype("u1").tobytes())
    return SPLITS.index(sample.split), int.from_bytes(digest.digest()), *found.values()


def mark_duplicates(marks: np.ndarray) -> np.ndarray:
    """Mark all but one of each set of equal designs. A held-out one is preferred as that one."""
    order = np.argsort(-marks["split"].astype(int), kind="stable")
    _, firsts = np.unique(marks["digest"][order], return_index=True)
    marks = marks.copy()
    marks["duplicated"] = True
    marks["duplicated"][order[firsts]] = False
    return marks


def has_any_flaw(marks: np.ndarray, flaws: Iterable[str]) -> np.ndarray:
    """A mask of the samples that have at least one of the `flaws`."""
    found = np.zeros(len(marks), dtype=bool)
    for flaw in flaws:
        require_choice("flaw", flaw, FLAWS)
        found |= marks[flaw]
    return found


def pick_evenly(items: np.ndarray, count: int) -> np.ndarray:
    """Pick at most `count` items, evenly spaced from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _label(flaw: str) -> str:
    return flaw.replace("_", " ")
