"""The result of an evaluation, as numbers, a table, and files."""

import csv
import io
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from topogan.data.store import Dataset
from topogan.evaluation.baselines import EQUAL_TIME
from topogan.evaluation.page import render_page
from topogan.evaluation.scoring import FAILED_ERROR
from topogan.evaluation.statistics import STATISTICS, seconds_to_reach, summarise
from topogan.evaluation.variety import COMPARED
from topogan.evaluation.variety_section import CANNOT_VARY, VarietySection
from topogan.files import write_json, write_text
from topogan.formats.tables import as_text
from topogan.mechanics.optimize.engine import ONE_BY_ONE
from topogan.mechanics.problem import Problem
from topogan.plots.curves import error_against_time
from topogan.plots.structures import sheet
from topogan.plots.turning import turnable

SHOWN = 6
_DELIVERED = ("delivered", "over 2, %")


class Entry(NamedTuple):
    """A contender: a kind of designer, and how much effort it was allowed."""

    kind: str
    effort: str = ""

    def __str__(self) -> str:
        return f"{self.kind}, {self.effort}" if self.effort else self.kind


MODEL = Entry("model")


@dataclass(repr=False)
class Report:
    """Errors are fractions here: 0.01 is 1%. Tables and pictures show percent."""

    dataset: Dataset
    _problems: list[dict[str, Any]]
    _outcomes: dict[Entry, list[dict[str, float]]]
    _drawn: list[np.ndarray]
    extras: dict[str, Any] = field(default_factory=dict)  # added to the JSON file
    pictures: dict[str, Figure] = field(default_factory=dict)  # added to the page, by heading
    name: str = "model"  # whose designs these are
    of_sets: dict[Entry, dict[str, float]] = field(default_factory=dict)  # MMD and DPP
    draws: VarietySection | None = None
    cannot_vary: bool = False  # draws were asked for, of a designer that has only one

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        """Statistics by contender, such as `summary["model"]["median"]`."""
        return {
            str(entry): summarise(outcomes) | self.of_sets.get(entry, {})
            for entry, outcomes in self._outcomes.items()
        }

    @property
    def variety(self) -> dict[str, dict[str, Any]]:
        """Statistics of 8 draws by contender, such as `variety["model"]["distinct"]`; or empty."""
        return self.draws.summary if self.draws else {}

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One a problem: what it is, the model's measures, and every other contender's error."""
        others = {f"error: {e}": outcomes for e, outcomes in self._outcomes.items() if e != MODEL}
        return [
            {**problem, **self._outcomes[MODEL][n], **{k: o[n]["error"] for k, o in others.items()}}
            | (self.draws.cells(n) if self.draws else {})
            for n, problem in enumerate(self._problems)
        ]

    @property
    def curves(self) -> dict[str, list[dict[str, Any]]]:
        """For each kind of designer, its statistics at each effort."""
        curves: dict[str, list[dict[str, Any]]] = {}
        for entry in self._outcomes:
            aside = entry.effort.startswith((EQUAL_TIME, "best of"))  # no step along a curve
            timed = "seconds" in self._outcomes[entry][0]
            if timed and not aside and entry.kind != "raw generator":
                point = {"effort": entry.effort, **self.summary[str(entry)]}
                curves.setdefault(entry.kind, []).append(point)
        return curves

    def table(self) -> str:
        """The main contenders' errors, in percent, as text."""
        headings = ("median %", "mean %", "90th %", "failures %", "time ms", *_DELIVERED)
        names = self._headline()
        width = max(map(len, names)) + 2
        title = f"Compliance error on {len(self._problems)} problems of {self.dataset.path.name}"
        lines = [
            title,
            f"model: {self.name}",
            " " * width + "".join(f"{heading:>12}" for heading in headings),
        ]
        for name in names:
            figures = self.summary[name]
            cells = [f"{100 * figures[key]:.2f}" for key in STATISTICS]
            cells.append(f"{1000 * figures['seconds']:.2f}" if "seconds" in figures else "-")
            cells.append(f"{figures['delivered_median']:#.4g}")
            cells.append(f"{100 * figures['delivered_over_twice']:.2f}")
            lines.append(f"{name:<{width}}" + "".join(f"{cell:>12}" for cell in cells))
        lines.append("delivered: the median compliance over the reference's, with no void to help")
        if (timed := self.extras.get("timed", ONE_BY_ONE.name)) != ONE_BY_ONE.name:
            lines.append(f"time: a problem's share, {timed}")
        if broken := self.broken_references:
            lines.append(f"Broken references, mended for the last two columns: {broken}")
        if failed := sum(outcome["error"] == FAILED_ERROR for outcome in self._outcomes[MODEL]):
            lines.append(f"Failed solves, each counted as an error of {FAILED_ERROR:.0%}: {failed}")
        if self.draws:
            lines += ["", *self.draws.table(width)]
        elif self.cannot_vary:
            lines.append(CANNOT_VARY)
        return "\n".join(lines)

    @property
    def broken_references(self) -> int:
        """How many references hold together only in grey or by the void."""
        return sum(problem["reference_broken"] for problem in self._problems)

    @property
    def metrics(self) -> dict[str, float]:
        """The model's figures under the names that training logs them by, without the split."""
        names = (
            "median_compliance_error",
            "compliance_error",
            "p90_compliance_error",
            "failure_rate",
        )
        metrics = {
            name: self.summary["model"][key] for name, key in zip(names, STATISTICS, strict=True)
        }
        if own := self.variety.get("model"):
            metrics |= {"distinct_designs": own["distinct"], "idle_rate": own["idle"]}
        return metrics

    def write(self, folder: str | Path) -> Path:
        """Write `report.json`, `problems.csv` and `report.html`, and return the page's path."""
        folder = Path(folder)
        write_json(folder / "report.json", self._content())
        text, rows = io.StringIO(), self.rows
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows({**row, "family": as_text(row["family"])} for row in rows)
        write_text(folder / "problems.csv", text.getvalue())
        write_text(folder / "report.html", self._repr_html_())
        return folder / "report.html"

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        order = np.argsort([outcome["error"] for outcome in self._outcomes[MODEL]])
        middle = max((len(order) - SHOWN) // 2, 0)
        shown = {"Typical": order[middle : middle + SHOWN], "Worst": order[::-1][:SHOWN]}
        pairs = {kind: list(map(self._pair, chosen.tolist())) for kind, chosen in shown.items()}
        pictures = {
            **({"Error against time": error_against_time(self.curves)} if self.curves else {}),
            **{
                f"{kind} designs": sheet(list(zip(*own, strict=True)), size=1.9)
                for kind, own in pairs.items()
            },
            **({"The model's draws": self.draws.picture()} if self.draws else {}),
            **self.pictures,
        }
        scenes = {
            f"{kind}, {number} of {len(own)}": turnable(pair[0][0], {t: d for _, d, t in pair})
            for kind, own in pairs.items()
            for number, pair in enumerate(own, start=1)
            if pair[0][0].dimensions == 3
        }
        note = CANNOT_VARY if self.cannot_vary else ""
        return render_page(self._content(), self._headline(), pictures, scenes, note)

    def _headline(self) -> list[str]:
        shown = (e for e in self._outcomes if e.kind == "model" or e.effort in ("", EQUAL_TIME))
        return list(map(str, shown))

    def _content(self) -> dict[str, Any]:
        return {
            "version": 1,
            "model": self.name,
            "data": self.dataset.path.name,
            "problems": len(self._problems),
            "reference_hinges": float(np.mean([p["reference_hinges"] for p in self._problems])),
            "broken_references": self.broken_references,
            "seconds_to_1_percent": {k: seconds_to_reach(c) for k, c in self.curves.items()},
            "summary": self.summary,
            "mmd_problems": min(len(self._problems), COMPARED),
            "variety": self.variety,
            "variety_problems": self.draws.problems if self.draws else 0,
            **self.extras,
        }

    def _pair(self, index: int) -> list[tuple[Problem, np.ndarray, str]]:
        """The panels of the model's design and of its reference."""
        sample, facts = self.dataset[index], self._problems[index]
        error, best = self._outcomes[MODEL][index]["error"], facts["reference_compliance"]
        titles = (
            f"model: {best * (1 + error):.4g} ({error:+.1%})",
            f"reference {facts['sample']}: {best:.4g}",
        )
        densities = self._drawn[index] / 255, np.asarray(sample.density)
        return [(sample.problem, *panel) for panel in zip(densities, titles, strict=True)]
