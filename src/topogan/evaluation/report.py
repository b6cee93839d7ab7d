"""The result of an evaluation: statistics, a text table, and JSON, CSV and HTML files."""

import csv
import io
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from topogan.data.store import Dataset
from topogan.evaluation.baselines import EQUAL_TIME
from topogan.evaluation.draws import CANNOT_VARY, VarietySection
from topogan.evaluation.scoring import FAILED_ERROR
from topogan.evaluation.statistics import STATISTICS, format_rows, seconds_to_reach, summarise
from topogan.evaluation.variety import COMPARED
from topogan.files import together, write_json, write_text
from topogan.formats.tables import as_text
from topogan.mechanics.optimize.engine import ONE_BY_ONE
from topogan.mechanics.problem import Problem
from topogan.plots.curves import error_against_time
from topogan.plots.structures import sheet, to_png
from topogan.plots.turning import scene_data

SHOWN = 6  # designs in each of the page's pictures
_HEADINGS = ("median %", "mean %", "90th %", "failures %", "time ms", "delivered", "over 2, %")
# The names under which training logs the `STATISTICS`.
_METRICS = ("median_compliance_error", "compliance_error", "p90_compliance_error", "failure_rate")
_OF_OBJECTIVE = (
    *(f"{k}objective_error" for k in ("median_", "", "p90_")),
    "objective_failure_rate",
)


class Entry(NamedTuple):
    """A method in a report: its kind, such as "SIMP", and its effort, such as "5 steps"."""

    kind: str
    effort: str = ""

    def __str__(self) -> str:
        return f"{self.kind}, {self.effort}" if self.effort else self.kind


MODEL = Entry("model")


@dataclass(repr=False)
class Report:
    """The result of `tg.evaluate`.

    Its attributes give errors as fractions, so 0.01 is 1%. Its tables and pictures show percent.
    """

    dataset: Dataset
    _problems: list[dict[str, Any]]
    _outcomes: dict[Entry, list[dict[str, float]]]
    _drawn: list[np.ndarray]
    extras: dict[str, Any] = field(default_factory=dict)  # added to the JSON file
    pictures: dict[str, Figure] = field(default_factory=dict)  # added to the page, by heading
    name: str = "model"  # the designer's
    of_sets: dict[Entry, dict[str, float]] = field(
        default_factory=dict
    )  # each method's MMD and DPP
    draws: VarietySection | None = None
    cannot_vary: bool = False  # variety was asked for, but the designer is deterministic
    fallbacks: list[int] = field(default_factory=list)  # the problems on which SIMP took over
    objective: str | None = None  # what the errors are of, if not plain compliance

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        """Statistics by method, such as `summary["model"]["median"]`."""
        return {
            str(entry): summarise(outcomes) | self.of_sets.get(entry, {})
            for entry, outcomes in self._outcomes.items()
        }

    @property
    def variety(self) -> dict[str, dict[str, Any]]:
        """Statistics of 8 draws by method, such as `variety["model"]["distinct"]`; or empty."""
        return self.draws.summary if self.draws else {}

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One row per problem: its description, the model's measures, and the others' errors."""
        others = {f"error: {e}": outcomes for e, outcomes in self._outcomes.items() if e != MODEL}
        return [
            {**problem, **self._outcomes[MODEL][n], **{k: o[n]["error"] for k, o in others.items()}}
            | (self.draws.cells(n) if self.draws else {})
            for n, problem in enumerate(self._problems)
        ]

    @property
    def curves(self) -> dict[str, list[dict[str, Any]]]:
        """Error against time: for each kind of method, its statistics at each effort."""
        curves: dict[str, list[dict[str, Any]]] = {}
        for entry in self._outcomes:
            off_curve = entry.effort.startswith((EQUAL_TIME, "best of"))
            timed = "seconds" in self._outcomes[entry][0]
            if timed and not off_curve and entry.kind != "raw generator":
                point = {"effort": entry.effort, **self.summary[str(entry)]}
                curves.setdefault(entry.kind, []).append(point)
        return curves

    def table(self) -> str:
        """The main methods' errors, in percent, as text."""
        rows = {"": list(_HEADINGS[: 5 if self.objective else None])}
        for name in self._headline():
            figures = self.summary[name]
            cells = rows[name] = [f"{100 * figures[key]:.2f}" for key in STATISTICS]
            cells.append(f"{1000 * figures['seconds']:.2f}" if "seconds" in figures else "-")
            if not self.objective:
                cells.append(f"{figures['delivered_median']:#.4g}")
                cells.append(f"{100 * figures['delivered_over_twice']:.2f}")
        width = max(map(len, rows)) + 2
        title = f"{self._measure} on {len(self._problems)} problems of {self.dataset.path.name}"
        lines = [title, f"model: {self.name}", *format_rows(rows, width)]
        if not self.objective:
            lines.append(
                "delivered: the median compliance over the reference's, with no void to help"
            )
        if (timed := self.extras.get("timed", ONE_BY_ONE.name)) != ONE_BY_ONE.name:
            lines.append(f"time: a problem's share, {timed}")
        if (broken := self.broken_references) and self.objective:
            lines.append(f"References that miss a constraint: {broken}")
        elif broken:
            lines.append(f"Broken references, mended for the last two columns: {broken}")
        if failed := sum(outcome["error"] == FAILED_ERROR for outcome in self._outcomes[MODEL]):
            lines.append(f"Failed solves, each counted as an error of {FAILED_ERROR:.0%}: {failed}")
        if self.fallbacks:
            lines.append(f"Problems on which SIMP took over from the model: {len(self.fallbacks)}")
        if self.draws:
            lines += ["", *self.draws.table(width)]
        elif self.cannot_vary:
            lines.append(CANNOT_VARY)
        return "\n".join(lines)

    @property
    def broken_references(self) -> int:
        """The number of reference designs that are connected only through grey or void."""
        return sum(problem["reference_broken"] for problem in self._problems)

    @property
    def metrics(self) -> dict[str, float]:
        """The model's statistics, named as in training's logs but without the split's prefix."""
        statistics = (self.summary["model"][key] for key in STATISTICS)
        metrics = dict(zip(_OF_OBJECTIVE if self.objective else _METRICS, statistics, strict=True))
        if variety := self.variety.get("model"):
            metrics |= {"distinct_designs": variety["distinct"], "idle_rate": variety["idle"]}
        return metrics

    @together()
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
        """The report as one self-contained page."""
        order = np.argsort([outcome["error"] for outcome in self._outcomes[MODEL]]).tolist()
        middle = max((len(order) - SHOWN) // 2, 0)
        shown = {"Typical": order[middle : middle + SHOWN], "Worst": order[::-1][:SHOWN]}
        pictures: dict[str, Figure] = {}
        scenes = {}
        if self.curves:
            pictures["Error against time"] = error_against_time(
                self.curves, self.objective or "compliance"
            )
        for kind, indices in shown.items():
            pairs = list(map(self._panels, indices))
            pictures[f"{kind} designs"] = sheet(list(zip(*pairs, strict=True)), size=1.9)
            for number, pair in enumerate(pairs, start=1):
                if (problem := pair[0][0]).dimensions == 3:
                    designs = {title: density for _, density, title in pair}
                    scenes[f"{kind}, {number} of {len(pairs)}"] = scene_data(problem, designs)
        if self.draws:
            pictures["The model's draws"] = self.draws.picture()
        pictures |= self.pictures

        jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        jinja.filters["percent"] = lambda share: f"{100 * share:.2f}"
        jinja.filters["ms"] = lambda seconds: f"{1000 * seconds:.1f}"
        return jinja.from_string(Path(__file__).with_name("page.html").read_text("utf-8")).render(
            report=self._content(),
            headline=self._headline(),
            measure=self._measure,
            images={name: b64encode(to_png(p, dpi=100)).decode() for name, p in pictures.items()},
            scenes=scenes,
            script=files("topogan.plots").joinpath("turning.js").read_text("utf-8"),
            variety_note=CANNOT_VARY if self.cannot_vary else "",
        )

    @property
    def _measure(self) -> str:
        return f"Objective error ({self.objective})" if self.objective else "Compliance error"

    def _headline(self) -> list[str]:
        shown = (e for e in self._outcomes if e.kind == "model" or e.effort in ("", EQUAL_TIME))
        return list(map(str, shown))

    def _content(self) -> dict[str, Any]:
        return {
            "version": 1,
            "model": self.name,
            "data": self.dataset.path.name,
            **({"objective": self.objective} if self.objective else {}),
            "problems": len(self._problems),
            "reference_hinges": float(np.mean([p["reference_hinges"] for p in self._problems])),
            "broken_references": self.broken_references,
            "fallbacks": len(self.fallbacks),
            "seconds_to_1_percent": {k: seconds_to_reach(c) for k, c in self.curves.items()},
            "summary": self.summary,
            "mmd_problems": min(len(self._problems), COMPARED),
            "variety": self.variety,
            "variety_problems": self.draws.problems if self.draws else 0,
            **self.extras,
        }

    def _panels(self, index: int) -> list[tuple[Problem, np.ndarray, str]]:
        """The model's design for one problem, and the reference."""
        sample, row = self.dataset[index], self._problems[index]
        error = self._outcomes[MODEL][index]["error"]
        best = row["reference_objective" if self.objective else "reference_compliance"]
        score = f"{error:+.1%}" if self.objective else f"{best * (1 + error):.4g} ({error:+.1%})"
        score = "no solve" if error == FAILED_ERROR else score
        return [
            (sample.problem, self._drawn[index] / 255, f"model: {score}"),
            (sample.problem, np.asarray(sample.density), f"reference {row['sample']}: {best:.4g}"),
        ]
