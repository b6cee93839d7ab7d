"""A report's section on variety: several draws for each problem, from the model and from SIMP."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from tqdm.auto import tqdm

from topogan.data.store import Dataset
from topogan.errors import InputError
from topogan.evaluation.baselines import Attempt, simp_from_random_starts
from topogan.evaluation.statistics import format_rows, mean_interval
from topogan.evaluation.variety import DRAWS, GOOD_ERROR, IDLE_SHARE, variety
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.postprocess.connectivity import densest
from topogan.mechanics.problem import Problem
from topogan.plots.structures import sheet

# Draws cost up to 24 solves and 8 runs of SIMP per problem, so by default only the first problems
# get them, up to this many elements in total (256 problems of 32 × 32).
MOST_ELEMENTS, FEWEST_PROBLEMS = 2**18, 4
SHOWN = {2: 5, 3: 2}  # problems in the picture, in 2D and in 3D
CANNOT_VARY = "Variety: none, since the model draws one design for each problem."
KEPT_COLOUR = "#1a9850"


class Sampler(Protocol):
    def sample(self, problem: Problem, n: int, *, seed: int) -> Sequence[Design]: ...


@dataclass(repr=False)
class VarietySection:
    """`outcomes` holds each method's `variety` results, one per problem.

    `shown` holds the model's draws for the problems in the picture.
    """

    outcomes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    shown: list[tuple[Problem, list[np.ndarray]]] = field(default_factory=list)

    @property
    def problems(self) -> int:
        return len(self.outcomes["model"])

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        return {name: _summarise(outcomes) for name, outcomes in self.outcomes.items()}

    def cells(self, index: int) -> dict[str, int | None]:
        """Each method's count of distinct designs for one problem, or None if it got no draws."""
        cells = {}
        for name, outcomes in self.outcomes.items():
            heading = "distinct" if name == "model" else f"distinct: {name}"
            cells[heading] = outcomes[index]["distinct"] if index < len(outcomes) else None
        return cells

    def table(self, width: int) -> list[str]:
        """The summary as lines of text, whose first column is at least `width` wide."""
        headings = [f"kept of {DRAWS}", "median %", "mean %", "with idle %", "DPP"]
        rows = {"": [*headings, f"ms for {DRAWS}"]}
        for name, row in self.summary.items():
            percents = [f"{100 * row[key]:.2f}" for key in ("median", "mean", "idle")]
            milliseconds = f"{1000 * row['seconds']:.2f}"
            rows[name] = [f"{row['distinct']:.2f}", *percents, f"{row['dpp']:.2g}", milliseconds]
        starts = "; SIMP has random starts" if len(self.summary) > 1 else ""
        return [
            f"Variety: {DRAWS} draws for each of {self.problems} problems{starts}",
            *format_rows(rows, width),
            "kept: error under 10%, under 2% idle material, overlap with stiffer ones under 0.8",
        ]

    def picture(self) -> Figure:
        """A row of thresholded draws for each problem, with a frame around those that are kept."""
        outcomes = self.outcomes["model"][: len(self.shown)]
        rows = []
        for (problem, draws), outcome in zip(self.shown, outcomes, strict=True):
            materials = [1.0 * densest(problem, density) for density in draws]
            rows.append([(problem, materials[i], _verdict(outcome, i)) for i in range(len(draws))])
        figure = sheet(rows, size=1.45)
        for row, outcome in enumerate(outcomes):
            for axes in (figure.axes[row * DRAWS + draw] for draw in outcome["kept"]):
                axes.title.set(color=KEPT_COLOUR, fontweight="bold")
                frame = Rectangle((0, 0), 1, 1, fill=False, color=KEPT_COLOUR, linewidth=2)
                frame.set(transform=axes.transAxes, clip_on=False)
                axes.add_artist(frame)
        return figure


def varies(designer: Any) -> bool:
    """Whether a designer can sample different designs for one problem."""
    return hasattr(designer, "sample") and bool(getattr(designer, "varies", False))


def count_affordable(judged: Dataset) -> int:
    """Count the leading problems that get draws by default."""
    totals = judged.shapes.prod(axis=1).cumsum()
    return max(int((totals <= MOST_ELEMENTS).sum()), FEWEST_PROBLEMS)


def judge_draws(
    sampler: Sampler,
    judged: Dataset,
    best: Sequence[float],
    simp: Mapping[str, Any] | None,
    engine: Engine,
) -> VarietySection:
    """Sample `DRAWS` designs for each problem of `judged`, and measure their variety.

    Args:
        sampler: The model.
        judged: The problems.
        best: The judged compliance of each problem's reference design.
        simp: The settings of the baseline, SIMP from random starts; or None for no baseline.
        engine: What runs that baseline.
    """

    def draw(problem: Problem, row: int) -> dict[str, list[Attempt]]:
        # Each problem has its own seeds, or the mean would depend on one set of latent noise.
        began = time.perf_counter()
        designs = list(sampler.sample(problem, DRAWS, seed=DRAWS * row))
        seconds = (time.perf_counter() - began) / DRAWS
        if len(designs) != DRAWS or not all(isinstance(design, Design) for design in designs):
            raise InputError(
                f"the designer's sample did not return {DRAWS} Designs.\n"
                "Return a list of n of tg.Design(problem, density)."
            )
        attempts = {"model": [Attempt(design.density, seconds) for design in designs]}
        if simp is not None:
            rng = np.random.default_rng(row)
            runs = simp_from_random_starts(problem, DRAWS, rng, seconds, simp, engine)
            attempts |= {f"coarse SIMP, {effort}": run for effort, run in runs.items()}
        return attempts

    section, warmed_up = VarietySection(), set()
    for index in tqdm(range(len(judged)), "Drawing", unit=" problems", disable=None, leave=False):
        problem, row = judged[index].problem, int(judged.rows[index])
        # An untimed warm-up: once, or for a batched engine once per grid.
        if (grid := engine.batch_size > 1 and problem.shape) not in warmed_up:
            draw(problem, row)
            warmed_up.add(grid)
        for name, attempts in draw(problem, row).items():
            densities, seconds = zip(*attempts, strict=True)
            outcome = variety(problem, densities, best[index]) | {"seconds": sum(seconds)}
            section.outcomes.setdefault(name, []).append(outcome)
            if name == "model" and index < SHOWN[problem.dimensions]:
                section.shown.append((problem, list(densities)))
    return section


def _summarise(outcomes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    keys = ("distinct", "errors", "idle", "dpp", "seconds")
    columns = {key: np.array([outcome[key] for outcome in outcomes]) for key in keys}
    return {
        "distinct": float(columns["distinct"].mean()),
        "distinct_interval": mean_interval(columns["distinct"]),
        "median": float(np.median(columns["errors"])),
        "mean": float(columns["errors"].mean()),
        **{key: float(columns[key].mean()) for key in ("idle", "dpp", "seconds")},
    }


def _verdict(outcome: Mapping[str, Any], draw: int) -> str:
    """A draw's title: its error, and whether it was kept or why not."""
    error, idle = outcome["errors"][draw], outcome["idle_shares"][draw]
    if draw in outcome["kept"]:
        return f"{error:+.1%}, kept"
    if error >= GOOD_ERROR:
        return f"{error:+.0%}, too soft"
    return f"{error:+.1%}, {idle:.0%} idle" if idle >= IDLE_SHARE else f"{error:+.1%}, alike"
