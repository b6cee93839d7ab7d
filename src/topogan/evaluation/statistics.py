"""A report's statistics over problems, and their layout as text."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from topogan.evaluation.scoring import FAILURE, nan_as_failure

RESAMPLES = 1000
STATISTICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "median": lambda errors: np.median(errors, axis=-1),
    "mean": lambda errors: errors.mean(axis=-1),
    "p90": lambda errors: np.quantile(errors, 0.9, axis=-1),
    "failure_rate": lambda errors: (errors > FAILURE).mean(axis=-1),
}


def summarise(outcomes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """Summarise one method's measures, given as a dict per problem.

    Returns the `STATISTICS` of `error` with 95% bootstrap intervals, and the other measures' means.
    """
    columns = {name: np.array([outcome[name] for outcome in outcomes]) for name in outcomes[0]}
    errors = nan_as_failure(columns.pop("error"))
    resampled = _bootstrap(errors)
    summary: dict[str, Any] = {}
    for name, statistic in STATISTICS.items():
        summary[name] = float(statistic(errors))
        summary[f"{name}_interval"] = np.quantile(statistic(resampled), (0.025, 0.975)).tolist()
    for name, values in columns.items():
        if name == "delivered_ratio":  # one disconnected load would dominate a mean
            summary["delivered_median"] = float(np.median(values))
            summary["delivered_over_twice"] = float(np.mean(values > 2))
        else:
            summary[name] = float(values.mean())
    return summary


def mean_interval(values: np.ndarray) -> list[float]:
    """The 95% bootstrap interval of the mean."""
    return np.quantile(_bootstrap(values).mean(axis=-1), (0.025, 0.975)).tolist()


def _bootstrap(values: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))


def seconds_to_reach(curve: Sequence[Mapping[str, Any]], error: float = 0.01) -> float | None:
    """The time at which a curve's mean error first reaches `error`, or None if it never does.

    The curve's points hold `seconds` and `mean`, and are interpolated on log-log axes.
    """
    points = sorted((point["seconds"], point["mean"]) for point in curve)
    if points[0][1] <= error:
        return points[0][0]
    for (early, high), (late, low) in pairwise(points):
        if low <= error:
            share = np.log(high / error) / np.log(high / max(low, error / 10))
            return float(early * (late / early) ** share)
    return None


def format_rows(rows: Mapping[str, Sequence[str]], width: int) -> list[str]:
    """Align named rows of figures. The column of names is at least `width` wide."""
    width = max(width, *(len(name) + 2 for name in rows))
    return [f"{name:<{width}}" + "".join(f"{c:>12}" for c in row) for name, row in rows.items()]
