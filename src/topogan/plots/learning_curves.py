"""A metric over the steps of training, for groups of runs that differ only in their seeds."""

from collections.abc import Sequence
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from topogan.plots.structures import Picture

COLOURS = list(TABLEAU_COLORS)


class Curve(NamedTuple):
    label: str
    steps: np.ndarray
    seeds: np.ndarray  # the metric, `(seeds, steps)`
    band: np.ndarray  # the ends of its mean's interval, `(2, steps)`; NaN where there is none


def learning_curves(curves: Sequence[Curve], title: str, metric: str) -> Picture:
    """Plot each curve's mean with its band. The axis is logarithmic if the values span a decade."""
    labels = [fill(f"{curve.label} ({_seeds(curve)})", 90) for curve in curves]
    lines = sum(label.count("\n") + 1 for label in labels)
    figure = Picture(figsize=(6.4, 3.9 + 0.2 * lines), layout="constrained")
    axes = figure.subplots()
    values = np.ma.masked_invalid(np.concatenate([curve.seeds.ravel() for curve in curves]))
    if logarithmic := 0 < 10 * values.min() < values.max():
        axes.set_yscale("log")
        decades = np.log10(values.max() / values.min())
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 4 else (1,)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    means = []
    for curve, colour in zip(curves, COLOURS, strict=False):
        marker = "o" if len(curve.steps) <= 30 else ""
        means += axes.plot(curve.steps, curve.seeds.mean(0), color=colour, marker=marker, ms=3)
        axes.plot(curve.steps, curve.seeds.T, color=colour, linewidth=0.5, alpha=0.5)
    axes.margins(y=0.15)
    axes.set_ylim(axes.get_ylim())  # the band of two or three seeds could flatten every curve
    for curve, colour in zip(curves, COLOURS, strict=False):
        axes.fill_between(curve.steps, *curve.band, color=colour, alpha=0.15, linewidth=0)
        if len(curve.steps) == 1:
            axes.vlines(curve.steps, *curve.band, color=colour, alpha=0.4)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5], min_n_ticks=1))
    axes.set(xlabel="training step", title=title)
    axes.set_ylabel(metric + ", log scale" * bool(logarithmic), parse_math=False)
    axes.grid(alpha=0.3)
    key = "Line: mean over seeds. Thin lines: seeds. Band: 95% confidence interval (Student's t)."
    key = key if any(len(curve.seeds) > 1 for curve in curves) else ""
    style = {"frameon": False, "fontsize": 9, "title_fontsize": 9, "alignment": "left"}
    legend = figure.legend(means, [""] * len(means), loc="outside lower left", title=key, **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)  # matplotlib would drop a label that starts with _
    return figure


def _seeds(curve: Curve) -> str:
    return f"{len(curve.seeds)} seeds" if len(curve.seeds) > 1 else "1 seed, so no band"
