"""One table for a folder of training runs: what differs, and how well each choice did."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topogan.configuration import flattened
from topogan.errors import InputError
from topogan.formats.run_folder import RunFolder

_HEADLINE = ("compliance_error", "median_compliance_error", "failure_rate", "volume_error")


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
    if not folder.is_dir() or (folder / "config.yaml").exists():
        return False
    return (folder / "multirun.yaml").exists() or any(folder.glob("*/config.yaml"))


def sweep_table(folder: Path) -> str:
    """A Markdown table, best first, of mean ± standard deviation over seeds."""
    folder = Path(folder).expanduser()
    paths = sorted(folder.glob("*/config.yaml"), key=lambda path: (len(str(path)), path))
    runs = [run for path in paths if (run := _read(path.parent))]
    if not runs:
        raise InputError(
            f"{folder}: it holds no training runs.\n"
            "Give the folder that `topogan train -m` made, once a job has started."
        )
    settings = _differences(runs)
    keys = list(settings[0])
    groups: dict[tuple[str, ...], list[_Run]] = defaultdict(list)
    for run, own in zip(runs, settings, strict=True):
        groups[tuple(own.values())].append(run)
    columns = _columns(runs)

    def badness(group: list[_Run]) -> float:
        values = _values(group, columns[0]) if columns else []
        mean = sum(values) / len(values) if values else math.inf
        return math.inf if math.isnan(mean) else mean

    rows = [[*keys, "finished", *columns, "runs"]]
    for choice, group in sorted(groups.items(), key=lambda item: badness(item[1])):
        finished = f"{sum(run.metrics is not None for run in group)}/{len(group)}"
        figures = [_mean_and_spread(_values(group, column)) for column in columns]
        rows.append([*map(_brief, choice), finished, *figures, " ".join(r.name for r in group)])
    notes = [f"Run {run.name}: {run.state}" for run in runs if run.metrics is None]
    return "\n".join([*_aligned(rows), *([""] if notes else []), *notes])


def _read(folder: Path) -> _Run | None:
    stored = RunFolder(folder)
    config, record = flattened(stored.config), stored.record
    if "monitor" not in config:  # another verb's job
        return None
    metrics = {k: float(v) for k, v in stored.result.items() if isinstance(v, int | float)}
    state = record.get("problem") or "unfinished; it is running, queued again, or was killed."
    return _Run(folder.name, config, record.get("overrides"), metrics or None, state)


def _differences(runs: Sequence[_Run]) -> list[dict[str, str]]:
    """For each run, the overrides on which the runs disagree; failing those, the settings."""
    settings: list[dict[str, str]] = []
    typed = all(run.overrides is not None for run in runs)
    for run in runs:
        own = {} if typed else {key: str(value) for key, value in run.config.items()}
        for override in (run.overrides or []) if typed else []:
            key, equals, value = override.partition("=")
            own[key] = f"{own.get(key, '')} {value if equals else 'yes'}".strip()
        settings.append(own)
    keys = dict.fromkeys(key for own in settings for key in own if key.lstrip("+") != "seed")
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    return [{key: own.get(key, "-") for key in differing} for own in settings]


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


def _mean_and_spread(values: Sequence[float]) -> str:
    if not values:
        return "-"
    mean = f"{sum(values) / len(values):#.4g}"
    if len(values) == 1 or not all(map(math.isfinite, values)):
        return mean
    return f"{mean} ± {statistics.stdev(values):.2g}"


def _brief(value: str) -> str:
    """A search draws its numbers to sixteen digits, of which four tell them apart."""
    try:
        return f"{float(value):.4g}" if len(value) > 12 and "." in value else value
    except ValueError:
        return value


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled]
