"""The curves of a run of `experiment=bce_gp`, each under its logged name.

topogan train experiment=bce_gp hydra.run.dir=runs/bce_gp
python docs/scripts/plot_training.py runs/bce_gp docs/training.png
"""

import sys
from pathlib import Path

from topogan.formats.run_folder import RunFolder
from topogan.plots.structures import Picture, save

PANELS = {
    "BCE": ("critic/adversarial", "generator/adversarial"),
    "Gradient penalty": ("critic/gradient_penalty",),
    "Updates, 5 to 1": ("updates/critic", "updates/generator"),
    "MSE": ("generator/mse", "val/mse"),
    "Volume-fraction MAE": ("generator/volume",),
    "Compliance above SIMP's, as a share": ("val/compliance_error", "val/median_compliance_error"),
}


def main(run, path):
    rows = RunFolder(Path(run)).metrics()
    figure = Picture(figsize=(12, 5.4), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True)
    for axes, (title, names) in zip(grid.flat, PANELS.items(), strict=True):
        for name in names:
            curve = {step: row[name] for step, row in rows.items() if name in row}
            axes.plot(list(curve), list(curve.values()), label=name)
        axes.set_title(title)
        axes.legend(frameon=False)
    for axes in (grid[0, 1], *grid[1]):
        axes.set_yscale("log")
        axes.set_ylim(top=2.5 * axes.get_ylim()[1])  # room for the legend
    for axes in grid[1]:
        axes.set_xlabel("step")
    save(figure, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
