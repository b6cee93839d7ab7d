"""A folder of training runs, grouped by what differs and ranked, and its table."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from topogan.configuration import flattened
from topogan.errors import InputError, require_choice
from topogan.formats.run_folder import CONFIG, SWEEP, RunFolder, runs_under
from topogan.formats.tables import Figures, Table, confidence_interval
from topogan.runs import sweep_measures
from topogan.runs.sweep_measures import Column

Judge = Callable[[Path], dict[str, float]]
Cell = str | Figures


@dataclass(frozen=True)
class _Run:
    name: str
    config: dict[str, Any]
    overrides: list[str] | None
    metrics: dict[str, float] | None  # None until the run has finished
    state: str


class Group(NamedTuple):
    """Runs that differ only in their seeds: a row of the table."""

    settings: dict[str, str]
    runs: list[_Run]

    def figures(self, column: Column) -> Figures:
        results = [run.metrics or {} for run in self.runs]
        return [column.scaled(found[column.metric]) for found in results if column.metric in found]


class Sweep(NamedTuple):
    folder: Path
    runs: list[_Run]
    groups: list[Group]  # best first
    monitors: list[str]  # what picked each run's best model; the first ranks the groups

    @property
    def task(self) -> str:
        return self.runs[0].config.get("task", "design")


def is_sweep(folder: Path) -> bool:
    """Whether `folder` holds runs, rather than being one."""
    folder = Path(folder).expanduser()
    if not folder.is_dir() or (folder / CONFIG).exists():
        return False
    return (folder / SWEEP).exists() or bool(runs_under(folder))


def read_sweep(folder: Path) -> Sweep:
    folder = Path(folder).expanduser()
    runs = [run for path in runs_under(folder) if (run := _read(path, folder))]
    if not runs:
        raise InputError(
            f"{folder}: it holds no training runs.\n"
            "Give the folder that `topogan train -m` made, once a job has started."
        )
    groups: dict[tuple[str, ...], Group] = {}
    for run, choice in zip(runs, _differences(runs), strict=True):
        settings = {key: _brief(value) for key, value in choice.items()}
        groups.setdefault(tuple(choice.values()), Group(settings, [])).runs.append(run)
    found = {key for run in runs for key in run.metrics or {}}
    configs = [run.config for run in runs if run.config["monitor"] in found]

    def badness(group: Group) -> float:
        values = group.figures(Column.of(configs[0]["monitor"])) if configs else []
        if not values or math.isnan(mean := sum(values) / len(values)):
            return math.inf
        return -mean if configs[0].get("monitor_mode") == "max" else mean

    monitors = list(dict.fromkeys(config["monitor"] for config in configs))
    return Sweep(folder, runs, sorted(groups.values(), key=badness), monitors)


def sweep_table(folder: Path) -> str:
    """A Markdown table, best first, of each validation metric's mean and spread over seeds."""
    return str(compare_runs(folder))


def compare_runs(folder: Path, judge: Judge | None = None, measure: str = "validation") -> Table:
    """Return a table with a row for each choice of settings, and figures of one measure only.

    Args:
        folder: The sweep's.
        judge: Gives a finished run's metrics on other data, which are then the measure.
        measure: "validation", which ranks the rows, or "test", from each run's report.
    """
    require_choice("measure", measure, ("validation", "test"))
    sweep = read_sweep(folder)
    finished = {run.name: run.metrics for run in sweep.runs if run.metrics}
    results = list(finished.values())
    stored = [*sweep.monitors, *sweep_measures.stored_metrics(results)]
    tested = sweep_measures.headline(results, "test/")
    notes = [f"Rows are ranked by {monitor}." for monitor in sweep.monitors[:1]]
    if judge is not None:
        shown: list[str] = []
        for name, metrics in finished.items():
            metrics.update(found := judge(sweep.folder / name))
            shown += found
        stored = [*sweep.monitors[:1], *shown]
        label = f"{''.join(shown[:1]).partition('/')[0].capitalize()} split, cleaned-up designs"
    elif measure == "test":
        if results and not tested:
            raise _untested(sweep)
        shown, label = tested, "Test split, cleaned-up designs"
    else:
        shown = [*sweep.monitors, *sweep_measures.headline(results, "val/")]
        label = sweep_measures.validation_label(shown, sweep.task)
        notes += ["For cleaned-up designs on the test split, add measure=test."] * bool(tested)

    columns = list(map(Column.of, dict.fromkeys(shown)))
    table = _table(sweep, columns)
    table.intervals, table.notes = True, [*notes, *_caveats(sweep)]
    table.caption = [f"{label}, of each run's best model.", *_spreads(sweep)] if columns else []
    table.for_csv = _full_table(sweep, sweep_measures.stored_columns(stored), columns, label)
    return table


def _table(sweep: Sweep, columns: Sequence[Column]) -> Table:
    rows: list[list[Cell]] = []
    for group in sweep.groups:
        finished = f"{sum(run.metrics is not None for run in group.runs)}/{len(group.runs)}"
        names = " ".join(run.name for run in group.runs)
        rows.append([*group.settings.values(), finished, *map(group.figures, columns), names])
    headings = [column.heading for column in columns]
    return Table([*sweep.groups[0].settings, "finished", *headings, "runs"], rows)


def _full_table(sweep: Sweep, stored: list[Column], shown: list[Column], label: str) -> Table:
    """The columns that every CSV has, in their places, and then the measure and its intervals."""
    table, added = _table(sweep, stored), [column for column in shown if column not in stored]
    table.headings += ["measure", *(column.heading for column in added)]
    table.headings += [f"{c.heading} {end}" for c in shown for end in ("ci95 low", "ci95 high")]
    for row, group in zip(table.rows, sweep.groups, strict=True):
        intervals = (confidence_interval(group.figures(column)) or ("", "") for column in shown)
        row += [label, *map(group.figures, added), *(str(end) for i in intervals for end in i)]
    return table


def _spreads(sweep: Sweep) -> list[str]:
    counts = [sum(run.metrics is not None for run in group.runs) for group in sweep.groups]
    several = "Mean ± standard deviation over seeds (95% confidence interval, by Student's t)."
    single = "A row with one finished seed has no standard deviation and no interval."
    return [several] * (max(counts) > 1) + [single] * (1 in counts)


def _caveats(sweep: Sweep) -> list[str]:
    notes = [f"Run {run.name}: {run.state}" for run in sweep.runs if run.metrics is None]
    for group in sweep.groups:
        by_seed: dict[object, list[str]] = defaultdict(list)
        for run in group.runs:
            by_seed[run.config.get("seed", run.name)] += [run.name] if run.metrics else []
        repeats = [", ".join(names) for names in by_seed.values() if names[1:]]
        notes += [f"Runs {names} share a seed, so their spread is too small." for names in repeats]
    return notes


def _untested(sweep: Sweep) -> InputError:
    remedy = "Add split=test to evaluate them now" if sweep.task == "design" else "Leave it out"
    return InputError(f"measure is test, but no run has results on a test split.\n{remedy}.")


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


def _brief(value: str) -> str:
    """A search draws its numbers to sixteen digits, of which four tell them apart."""
    try:
        return f"{float(value):.4g}" if len(value) > 12 and "." in value else value
    except ValueError:
        return value
