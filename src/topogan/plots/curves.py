"""Charts of errors."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from topogan.plots.structures import Picture

Curves = Mapping[str, Sequence[Mapping[str, Any]]]
_COLOURS = {
    "model": "#d62728",
    "SIMP": "#1f6fd0",
    "MMA": "#1f6fd0",
    "coarse SIMP": "#2ca02c",
    "coarse-to-fine SIMP": "#9467bd",
}


def error_against_time(curves: Curves, objective: str = "compliance") -> Picture:
    """Plot the median and the mean error of `Report.curves` against the time per design."""
    figure = Picture(figsize=(10, 3.8), layout="constrained")
    for axes, statistic in zip(figure.subplots(1, 2), ("median", "mean"), strict=True):
        draw_curves(axes, curves, statistic, objective)
    figure.axes[0].legend()
    return figure


def draw_curves(axes: Axes, curves: Curves, statistic: str, objective: str = "compliance") -> None:
    """Draw one statistic of each curve, in percent, with its bootstrap intervals."""
    for kind, curve in curves.items():
        points = sorted(curve, key=lambda point: point["seconds"])
        times = [1000 * point["seconds"] for point in points]
        colour = _COLOURS.get(kind, "0.4")
        axes.plot(times, [100 * p[statistic] for p in points], "o-", color=colour, label=kind)
        lows, highs = ([100 * p[f"{statistic}_interval"][end] for p in points] for end in (0, 1))
        axes.vlines(times, lows, highs, color=colour, alpha=0.4)
    axes.set_yscale("symlog", linthresh=1)  # errors are signed
    axes.set(xscale="log", xlabel="time a design, ms", ylabel=f"{statistic} {objective} error, %")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
    axes.grid(alpha=0.3)


def bars(values: Mapping[str, float], label: str) -> Picture:
    """Plot named values as sorted horizontal bars, on a symmetric log scale."""
    figure = Picture(figsize=(7, 0.28 * len(values) + 0.9), layout="constrained")
    axes = figure.subplots()
    ranked = sorted(values, key=values.__getitem__)
    axes.bar_label(axes.barh(ranked, [values[name] for name in ranked]), fmt=" %.2f")
    axes.set_xscale("symlog", linthresh=1)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.margins(x=0.15)
    axes.set_xlabel(label)
    return figure
