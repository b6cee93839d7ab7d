"""The critics' slopes, and the picture, of the comparison in docs/recipes.md.

python docs/scripts/plot_comparison.py runs/comparison comparison.png
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from topogan.files import replacing
from topogan.formats.run_folder import RunFolder

SLOPE = "critic/input_gradient_norm"
PANELS = {
    SLOPE: "Critic's input-gradient norm",
    "val/median_compliance_error": "Median compliance error (validation)",
    "val/mse": "MSE (validation)",
}
LATE = {
    SLOPE: "Input-gradient norm",
    "critic/wasserstein_estimate": "Real minus fake",
    "gradient/generator/term/adversarial": "Adversarial gradient",
    "gradient/generator/term/mse": "MSE gradient",
}


def read_runs(sweep):
    """The rows of each run's metrics.csv, by experiment."""
    runs = defaultdict(list)
    for folder in sorted(path.parent for path in sweep.glob("*/result.json")):
        run = RunFolder(folder)
        chosen = dict(override.partition("=")[::2] for override in run.record["overrides"])
        runs[chosen.get("experiment", "default")].append(run.metrics())
    return dict(sorted(runs.items()))


def curve(rows, name):
    points = [(step, row[name]) for step, row in rows.items() if name in row]
    return np.reshape(points, (-1, 2)).T


def late_median(rows, name):
    steps, values = curve(rows, name)
    return np.median(values[steps > steps[-1] / 2])


def print_table(runs):
    print("Medians over the second half of each run\n")
    print(f"| Experiment | {' | '.join(LATE.values())} |\n" + "|---" * (len(LATE) + 1) + "|")
    for experiment, seeds in runs.items():
        if curve(seeds[0], SLOPE).size:
            cells = (", ".join(f"{late_median(rows, n):.4g}" for rows in seeds) for n in LATE)
            print(f"| `{experiment}` | {' | '.join(cells)} |")


def draw(runs, path):
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    lines = {}
    for axes, (name, title) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        for colour, (experiment, seeds) in enumerate(runs.items()):
            for rows in seeds:
                (lines[experiment],) = axes.plot(*curve(rows, name), f"C{colour}", linewidth=1)
        axes.set(title=title, xlabel="step", yscale="log")
    figure.axes[0].axhline(1, color="black", linestyle=":", linewidth=1)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=100)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not (found := read_runs(Path(sys.argv[1]))):
        sys.exit(
            f"Give a sweep's folder that has finished runs, and a picture's name.\n\n{__doc__}"
        )
    print_table(found)
    draw(found, sys.argv[2])
