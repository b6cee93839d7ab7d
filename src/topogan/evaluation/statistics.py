"""From one error a problem to the figures that a report quotes."""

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
    """The errors' statistics with 95% bootstrap intervals, and the mean of every other measure."""
    errors = nan_as_failure(np.array([outcome["error"] for outcome in outcomes]))
    resampled = _resampled(errors)
    summary: dict[str, Any] = {}
    for name, statistic in STATISTICS.items():
        summary[name] = float(statistic(errors))
        summary[f"{name}_interval"] = np.quantile(statistic(resampled), (0.025, 0.975)).tolist()
    for name in outcomes[0]:
        values = np.array([outcome[name] for outcome in outcomes])
        if name == "delivered_ratio":  # one loose load would make the whole of a mean
            summary["delivered_median"] = float(np.median(values))
            summary["delivered_over_twice"] = float(np.mean(values > 2))
        elif name != "error":
            summary[name] = float(values.mean())
    return summary


def mean_interval(values: np.ndarray) -> list[float]:
    """The 95% bootstrap interval of the mean."""
    return np.quantile(_resampled(values).mean(axis=-1), (0.025, 0.975)).tolist()


def _resampled(values: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))


def seconds_to_reach(curve: Sequence[Mapping[str, Any]], error: float = 0.01) -> float | None:
    """When a curve's mean error first gets that low, or None if it never does.

    Between two points the error is taken to fall as a power of the time.
    """
    points = sorted((point["seconds"], point["mean"]) for point in curve)
    if points[0][1] <= error:
        return points[0][0]
    for (early, high), (late, low) in pairwise(points):
        if low <= error:
            share = np.log(high / error) / np.log(high / max(low, error / 10))
            return float(early * (late / early) ** share)
    return None
