"""The part of a report that says how much choice a designer offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from topogan.evaluation.statistics import mean_interval
from topogan.evaluation.variety import DRAWS, GOOD_ERROR, IDLE_SHARE
from topogan.mechanics.postprocess.connectivity import densest
from topogan.mechanics.problem import Problem
from topogan.plots.structures import sheet

SHOWN = {2: 5, 3: 2}  # problems in the picture, by their dimensions
CANNOT_VARY = "Variety: none, since the model draws one design for each problem."
KEPT = "#1a9850"
_HEADINGS = (f"kept of {DRAWS}", "median %", "mean %", "with idle %", "DPP", f"ms for {DRAWS}")


@dataclass(repr=False)
class VarietySection:
    """By contender, what `variety` found for each problem; and the model's draws for a few."""

    outcomes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    shown: list[tuple[Problem, list[np.ndarray]]] = field(default_factory=list)

    @property
    def problems(self) -> int:
        return len(self.outcomes["model"])

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        return {name: _summarised(outcomes) for name, outcomes in self.outcomes.items()}

    def cells(self, index: int) -> dict[str, int | None]:
        """For a problem's row: how many each contender kept, or None if it got no draws."""
        return {
            "distinct" if name == "model" else f"distinct: {name}": (
                outcomes[index]["distinct"] if index < len(outcomes) else None
            )
            for name, outcomes in self.outcomes.items()
        }

    def table(self, width: int) -> list[str]:
        """Lines of text, with the names in a column at least that wide."""
        width = max(width, *(len(name) + 2 for name in self.summary))
        rows = {"": _HEADINGS} | {
            name: (
                f"{row['distinct']:.2f}",
                *(f"{100 * row[key]:.2f}" for key in ("median", "mean", "idle")),
                f"{row['dpp']:.2g}",
                f"{1000 * row['seconds']:.2f}",
            )
            for name, row in self.summary.items()
        }
        starts = "; SIMP has random starts" if len(self.summary) > 1 else ""
        return [
            f"Variety: {DRAWS} draws for each of {self.problems} problems{starts}",
            *(f"{name:<{width}}" + "".join(f"{c:>12}" for c in row) for name, row in rows.items()),
            "kept: error under 10%, under 2% idle material, overlap with stiffer ones under 0.8",
        ]

    def picture(self) -> Figure:
        """A row of draws for each problem, as they were judged, with a frame around those kept."""
        outcomes = self.outcomes["model"][: len(self.shown)]
        rows = [
            [(problem, 1.0 * densest(problem, d), _verdict(own, at)) for at, d in enumerate(draws)]
            for (problem, draws), own in zip(self.shown, outcomes, strict=True)
        ]
        figure = sheet(rows, size=1.45)
        for line, outcome in enumerate(outcomes):
            for axes in (figure.axes[line * DRAWS + at] for at in outcome["kept"]):
                axes.title.set(color=KEPT, fontweight="bold")
                frame = Rectangle((0, 0), 1, 1, fill=False, color=KEPT, linewidth=2, clip_on=False)
                frame.set_transform(axes.transAxes)
                axes.add_artist(frame)
        return figure


def _summarised(outcomes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def column(key: str) -> np.ndarray:
        return np.array([outcome[key] for outcome in outcomes])

    return {
        "distinct": float(column("distinct").mean()),
        "distinct_interval": mean_interval(column("distinct")),
        "median": float(np.median(column("errors"))),
        "mean": float(column("errors").mean()),
        **{key: float(column(key).mean()) for key in ("idle", "dpp", "seconds")},
    }


def _verdict(outcome: Mapping[str, Any], at: int) -> str:
    """A draw's error, and whether it was kept or why not."""
    error, idle = outcome["errors"][at], outcome["idle_shares"][at]
    if at in outcome["kept"]:
        return f"{error:+.1%}, kept"
    if error >= GOOD_ERROR:
        return f"{error:+.0%}, too soft"
    return f"{error:+.1%}, {idle:.0%} idle" if idle >= IDLE_SHARE else f"{error:+.1%}, alike"
