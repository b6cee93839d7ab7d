"""A sweep's learning curves: the metric that ranks it, for each row of its table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from topogan.errors import InputError
from topogan.formats.run_folder import METRICS, RunFolder
from topogan.formats.tables import confidence_interval
from topogan.plots.learning_curves import COLOURS, Curve, learning_curves
from topogan.plots.structures import Picture
from topogan.runs.sweep_measures import Column, validation_label
from topogan.runs.sweeps import Sweep


def plot_sweep(sweep: Sweep) -> Picture:
    """Plot the monitored metric of the finished runs, for as many rows as there are colours."""
    if not sweep.monitors:
        raise InputError("no run has finished.\nWait for one, and try again.")
    column, curves = Column.of(sweep.monitors[0]), []
    for group in sweep.groups:
        label = ", ".join(f"{key}={value}" for key, value in group.settings.items()) or "all runs"
        folders = [sweep.folder / run.name for run in group.runs if run.metrics]
        if curve := pooled_curve(label, folders, column):
            curves.append(curve)
    if not curves:
        raise InputError(
            f"the runs' {METRICS} files hold no {column.metric} at common steps.\n"
            "Restore them, or write only the table."
        )
    title = validation_label([column.metric], sweep.task)
    if len(curves) > len(COLOURS):
        title += f": the best {len(COLOURS)} of {len(curves)} rows"
    return learning_curves(curves[: len(COLOURS)], title, column.heading)


def pooled_curve(label: str, folders: Sequence[Path], column: Column) -> Curve | None:
    """Pool the runs over the steps that all have reached, so that no seed drops out of a mean."""
    logs = [log for folder in folders if (log := _logged(folder, column))]
    if not logs:
        return None
    first, last = max(map(min, logs)), min(map(max, logs))
    steps = sorted({step for log in logs for step in log if first <= step <= last})
    if not steps:
        return None
    # Seeds may validate at different steps, as they do under a time limit.
    seeds = np.array([np.interp(steps, list(log), list(log.values())) for log in logs])
    band = [confidence_interval(values) or (np.nan, np.nan) for values in seeds.T.tolist()]
    return Curve(label, np.array(steps), seeds, np.array(band).T)


def _logged(folder: Path, column: Column) -> dict[int, float]:
    rows = sorted(RunFolder(folder).metrics().items())
    return {step: column.scaled(row[column.metric]) for step, row in rows if column.metric in row}
