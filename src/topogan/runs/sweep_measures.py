"""Which metrics a sweep's table shows, what they were measured on, and in which unit."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

_ERRORS = ("compliance_error", "median_compliance_error", "failure_rate", "volume_error")
_OF_COMPLIANCE = (*_ERRORS, "distinct_designs", "idle_rate")
_OF_OBJECTIVE = ("objective_error", "median_objective_error", "objective_failure_rate")
_SHARES = (*_ERRORS, "idle_rate", "wasted_draws")


class Column(NamedTuple):
    metric: str
    percent: bool

    @classmethod
    def of(cls, metric: str) -> "Column":
        """The metric's column, in percent if it is an error or a rate."""
        return cls(metric, metric.endswith((*_SHARES, "objective_error")))

    @property
    def heading(self) -> str:
        return f"{self.metric} (%)" if self.percent else self.metric

    def scaled(self, value: float) -> float:
        return value * (100 if self.percent else 1)


def headline(results: Sequence[Collection[str]], split: str) -> list[str]:
    """The main metrics of a split, such as "val/": for each run, those of its own objective."""
    metrics: list[str] = []
    for found in results:
        names = _OF_OBJECTIVE if split + _OF_OBJECTIVE[0] in found else _OF_COMPLIANCE
        main = [split + name for name in names if split + name in found]
        metrics += main or [key for key in found if key.startswith(split)]
    return list(dict.fromkeys(metrics))


def validation_label(metrics: Sequence[str], task: str) -> str:
    """What training measured these metrics on."""
    if task != "design":
        return "Held-out data"
    rounded = [metric.endswith(_OF_OBJECTIVE) for metric in metrics]
    if all(rounded):
        return "Validation split, rounded designs"
    return "Validation split, raw generator" + ("; objective errors rounded" * any(rounded))


def stored_columns(metrics: Sequence[str]) -> list[Column]:
    """Columns as programs have always read them from the CSV: objective errors are fractions."""
    return [Column(metric, metric.endswith(_SHARES)) for metric in dict.fromkeys(metrics)]


def stored_metrics(results: Sequence[Collection[str]]) -> list[str]:
    """The metrics that follow the monitored one in every CSV: the test split's, if there is one."""
    found = dict.fromkeys(key for result in results for key in result)
    split = "test/" if any(key.startswith("test/") for key in found) else "val/"
    main = [split + name for name in _OF_COMPLIANCE if split + name in found]
    return main or [key for key in found if key.startswith(split)]
