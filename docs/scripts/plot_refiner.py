"""The two pictures of the refiner. The results are those of benchmarks/bench_refiner.py's `--out`.

python docs/scripts/plot_refiner.py results.json docs
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

import topogan as tg
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.plots.structures import Picture, save, sheet

DECK = {
    "width": 600,
    "height": 200,
    "volume_fraction": 0.25,
    "supports": [{"edge": "left", "fix": "xy"}],
    "loads": [{"edge": "bottom", "force": [0, -1]}],
}
DESIGNERS = {
    "refiner": ("The refiner, 1 to 8 solves", "#d62728"),
    "auto": ('SIMP, levels="auto", 1 to 40 steps', "#1f6fd0"),
    "one shot": ("One shot, and with 10 steps of polish", "0.45"),
}
SETS = ("2d", "small", "large", "3d")


def designs():
    """One large problem, by each designer on one thread."""
    torch.set_num_threads(1)
    problem, panels = problem_from_dict(DECK), []
    designers = {
        "The refiner": tg.load_predictor("refiner"),
        "SIMP from coarse to fine": partial(tg.optimize, crisp=True, levels="auto", steps=6),
        "100 steps of crisp SIMP": partial(tg.optimize, crisp=True, filter="sensitivity"),
    }
    designers["The refiner"](problem)  # a warm-up
    for name, designer in designers.items():
        began = time.perf_counter()
        design = designer(problem)
        seconds = time.perf_counter() - began
        title = f"{name}: {design.delivered_compliance:.2f} in {seconds:.1f} s"
        panels.append((problem, design.density, title))
    return sheet([panels], size=4)


def curves(results):
    figure = Picture(figsize=(12, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SETS)), SETS, strict=True):
        races = [race for problem, race in results[name].items() if "torque_arm" not in problem]
        lowest = np.inf
        for kind, (label, colour) in DESIGNERS.items():
            efforts = [designer for designer in races[0] if designer.startswith(kind)]
            points = [[(r[e]["seconds"], r[e]["score"]) for r in races] for e in efforts]
            seconds, scores = np.transpose(sorted(np.median(points, axis=1).tolist()))
            axes.plot(1000 * seconds, scores, "o-", color=colour, label=label, markersize=4)
            lowest = min(lowest, *scores)
        axes.set(xscale="log", xlabel="median time, ms", title=name)
        axes.set_ylim(lowest - 0.01, lowest + 0.15)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("median score; lower is stiffer")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


if __name__ == "__main__":
    results, folder = map(Path, sys.argv[1:])
    save(designs(), folder / "refiner.png")
    save(curves(json.loads(results.read_text("utf-8"))), folder / "score_against_time.png")
