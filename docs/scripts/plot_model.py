"""The two pictures of the shipped model, from the reports that docs/model.md says how to make.

python docs/scripts/plot_model.py runs/benchmarks docs
"""

import json
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import topogan as tg
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.plots.curves import draw_curves
from topogan.plots.structures import Picture, save, sheet

SUITES = ("standard", "mixed", "general")
WITH_HOLES = {
    "width": 120,
    "height": 60,
    "volume_fraction": 0.35,
    "supports": [{"edge": "left", "fix": "xy"}],
    "loads": [{"x": 120, "y": 10, "force": [0, -1]}],
    "empty": [{"circle": {"x": x, "y": y, "radius": r}} for x, y, r in ((30, 30, 14), (80, 22, 8))],
}


def designs():
    """A bridge, a part with holes, and the first problem of each benchmark."""
    problems = [tg.load_problem("bridge"), problem_from_dict(WITH_HOLES)]
    problems += [tg.load_dataset(f"data/{suite}.h5")[0].problem for suite in SUITES]
    designers = {
        "one shot": tg.load_predictor("shipped"),
        "crisp SIMP": partial(tg.optimize, crisp=True),
    }
    rows = [[(name, designer(p)) for p in problems] for name, designer in designers.items()]
    panels = [
        [(d.problem, d.density, f"{name}: {d.delivered_compliance:.3g}") for name, d in row]
        for row in rows
    ]
    return sheet(panels, size=2.2)


def curves(sweep):
    figure = Picture(figsize=(11, 6), layout="constrained")
    reports = [json.loads(path.read_text("utf-8")) for path in sorted(sweep.glob("*/report.json"))]
    for column, report in zip(figure.subplots(2, len(reports)).T, reports, strict=True):
        points = defaultdict(list)
        for name, figures in report["summary"].items():
            kind = name.partition(",")[0]
            if kind in ("model", "SIMP", "coarse SIMP") and not ("time" in name or "best" in name):
                points[kind].append(figures)
        for axes, statistic in zip(column, ("median", "mean"), strict=True):
            draw_curves(axes, points, statistic)
        column[0].set_title(report["data"].removesuffix(".h5"))
    figure.axes[0].legend()
    return figure


if __name__ == "__main__":
    sweep, folder = map(Path, sys.argv[1:])
    save(designs(), folder / "designs.png")
    save(curves(sweep), folder / "error_against_time.png")
