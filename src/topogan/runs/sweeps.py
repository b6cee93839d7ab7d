"""One table for a folder of training runs: what differs, and how well each choice did."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topogan.configuration import flattened
from topogan.errors import InputError
from topogan.formats.run_folder import CONFIG, SWEEP, RunFolder, runs_under
from topogan.formats.tables import Figures, Table

Judge = Callable[[Path], dict[str, float]]
_ERRORS = ("compliance_error", "median_compliance_error", "failure_rate", "volume_error")
_HEADLINE = (*_ERRORS, "distinct_designs", "idle_rate")
_SHARES = (*_ERRORS, "idle_rate", "wasted_draws")


@dataclass(frozen=True)
class _Run:
    name: str
    config: dict[str, Any]
    overrides: list[str] | None
    metrics: dict[str, float] | None  # None until the run has finished
    state: str


def is_sweep(folder: Path) -> bool:
    """Whether `folder` holds runs, rather than being one."""
    folder = Path(folder).expanduser()
    if not folder.is_dir() or (folder / CONFIG).exists():
        return False
    return (folder / SWEEP).exists() or bool(runs_under(folder))


def sweep_table(folder: Path) -> str:
    """A Markdown table, best first, of mean ± standard deviation over seeds."""
    return str(compare_runs(folder))


def compare_runs(folder: Path, judge: Judge | None = None) -> Table:
    """A row for each choice of settings. `judge` gives a finished run's metrics on other data."""
    folder = Path(folder).expanduser()
    runs = [run for path in runs_under(folder) if (run := _read(path, folder))]
    if not runs:
        raise InputError(
            f"{folder}: it holds no training runs.\n"
            "Give the folder that `topogan train -m` made, once a job has started."
        )
    columns = _columns(runs)
    if judge is not None:
        columns = columns[:1]  # models are still ranked by what they were chosen by
        for run in runs:
            if run.metrics is not None:
                run.metrics.update(found := judge(folder / run.name))
                columns = list(dict.fromkeys([*columns, *found]))
    settings = _differences(runs)
    groups: dict[tuple[str, ...], list[_Run]] = defaultdict(list)
    for run, choice in zip(runs, settings, strict=True):
        groups[tuple(choice.values())].append(run)

    def badness(group: list[_Run]) -> float:
        values = _values(group, columns[0]) if columns else []
        sign = -1 if group[0].config.get("monitor_mode") == "max" else 1
        mean = sign * sum(values) / len(values) if values else math.inf
        return math.inf if math.isnan(mean) else mean

    rows: list[list[str | Figures]] = []
    for values, group in sorted(groups.items(), key=lambda item: badness(item[1])):
        finished = f"{sum(run.metrics is not None for run in group)}/{len(group)}"
        figures = [
            [value * (100 if _is_share(column) else 1) for value in _values(group, column)]
            for column in columns
        ]
        rows.append([*map(_brief, values), finished, *figures, " ".join(r.name for r in group)])
    labels = [f"{column} (%)" if _is_share(column) else column for column in columns]
    notes = [f"Run {run.name}: {run.state}" for run in runs if run.metrics is None]
    return Table([*settings[0], "finished", *labels, "runs"], rows, notes)


def _is_share(metric: str) -> bool:
    return metric.endswith(_SHARES)


def _read(folder: Path, sweep: Path) -> _Run | None:
    stored = RunFolder(folder)
    config, record = flattened(stored.config), stored.record
    if "monitor" not in config:  # another verb's job
        return None
    metrics = {k: float(v) for k, v in stored.result.items() if isinstance(v, int | float)}
    state = record.get("problem") or "unfinished; it is running, queued again, or was killed."
    name = folder.relative_to(sweep).as_posix()
    return _Run(name, config, record.get("overrides"), metrics or None, state)


def _differences(runs: Sequence[_Run]) -> list[dict[str, str]]:
    """For each run, the overrides on which the runs disagree; failing those, the settings."""
    settings: list[dict[str, str]] = []
    typed = all(run.overrides is not None for run in runs)
    for run in runs:
        choice = {} if typed else {key: str(value) for key, value in run.config.items()}
        for override in (run.overrides or []) if typed else []:
            key, equals, value = override.partition("=")
            choice[key] = f"{choice.get(key, '')} {value if equals else 'yes'}".strip()
        settings.append(choice)
    keys = dict.fromkeys(key for choice in settings for key in choice if key.lstrip("+") != "seed")
    differing = [key for key in keys if len({choice.get(key) for choice in settings}) > 1]
    return [{key: choice.get(key, "-") for key in differing} for choice in settings]


def _columns(runs: Sequence[_Run]) -> list[str]:
    """The monitored metric, which ranks the rows, and then the test split's if there are any."""
    found = dict.fromkeys(key for run in runs for key in run.metrics or {})
    monitors = [run.config["monitor"] for run in runs if run.config["monitor"] in found]
    split = "test/" if any(key.startswith("test/") for key in found) else "val/"
    headline = [split + name for name in _HEADLINE if split + name in found]
    others = headline or [key for key in found if key.startswith(split)]
    return list(dict.fromkeys([*monitors, *others]))


def _values(group: Sequence[_Run], key: str) -> list[float]:
    return [run.metrics[key] for run in group if run.metrics and key in run.metrics]


def _brief(value: str) -> str:
    """A search draws its numbers to sixteen digits, of which four tell them apart."""
    try:
        return f"{float(value):.4g}" if len(value) > 12 and "." in value else value
    except ValueError:
        return value
