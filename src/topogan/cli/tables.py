"""What the tabular verbs share: reading the table that a job names, and writing it filled."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from topogan.cli.job import Job
from topogan.cli.overrides import quoted_text
from topogan.errors import InputError, require_count, require_flag, warn
from topogan.formats.run_folder import BEST, CONFIG, LAST, METRICS, MODEL, RECORD, RESULT, RunFolder
from topogan.runs.ownership import require_no_run
from topogan.tabular.filling import fill_table, with_censored
from topogan.tabular.gap_codes import likely_gap_codes
from topogan.tabular.imputer import Imputer
from topogan.tabular.numerals import is_numeral
from topogan.tabular.regressor import Regressor
from topogan.tabular.sheet import read_sheet
from topogan.tabular.table import Table, read_table

# The top-level keys that every task on a table reads.
TABLE_KEYS = ["table", "columns", "ignore", "missing", "decimal", "header", "limits"]
TABLE_KEYS += ["max_categories", "network", "optimizer", "batch_size", "epochs", "held_out"]


def open_table(
    config: Mapping[str, Any], required: Sequence[str] = (), categories: Sequence[str] = ()
) -> Table:
    """Read the table that the configuration names, and print which parts of it are used."""
    if config["table"] is None:
        raise InputError("table is missing: give table=...\nFor example: table=labs.csv")
    require_flag("limits", config.get("limits", False))
    require_count("max_categories", config.get("max_categories", 0))
    table = read_table(
        str(config["table"]),
        columns=None if config["columns"] is None else as_strings(config["columns"]),
        ignore=as_strings(config["ignore"]),
        missing=as_strings(config["missing"]),
        decimal=config["decimal"],
        header=config["header"],
        required=required,
        limits=config.get("limits", False),
        max_categories=config.get("max_categories", 0),
        categories=categories,
    )
    print(f"{config['table']}: {len(table.records)} rows, {len(table.names)} number columns")
    if table.categories:
        print(f"Categories, used as inputs: {', '.join(table.categories)}")
    if counts := [f"{n} ({len(c.censored)})" for n, c in table.columns.items() if c.censored]:
        print(f"Cells beyond a detection limit: {', '.join(counts)}")
    if table.left_alone:
        print("Left alone:", ", ".join(f"{name} ({why})" for name, why in table.left_alone.items()))
    if table.notes:
        lines = ", ".join(map(str, table.notes[:10])) + (", ..." if table.notes[10:] else "")
        print(f"Lines kept as titles, notes or totals: {lines}")
    for name in [name for name, why in table.left_alone.items() if why == "empty"]:
        warn(f"column {name!r} is empty, and stays so.")
    for code in map(",".join, pairwise(as_strings(config["missing"]))):
        if any(code in row.texts for row in table.records):
            advice = f"For the one code {code}, write \"missing=['{code}']\"."
            warn(f"missing takes {code} for two codes. {advice}")
    _warn_of_gap_codes(table, as_strings(config["missing"]))
    return table


def settings_for(model: Imputer | Regressor, config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys for reading a table for a saved model, which recalls its gap codes."""
    missing = [*model.details.get("missing", ()), *as_strings(config["missing"])]
    return {"limits": True, **config, "columns": [], "ignore": [], "missing": missing}


def open_for(model: Imputer | Regressor, config: Mapping[str, Any]) -> Table:
    """Read the columns that a saved model needs, and warn of any labels that it cannot use."""
    table = open_table(settings_for(model, config), model.columns, list(model.categories.counts))
    for name, counts in model.categories.counts.items():
        known = {"", *(label.casefold() for label in counts)}
        if name not in table.categories:
            warn(f"the table has no column {name!r}, which the model uses. Expect larger errors.")
        elif new := [label for label in table.categories[name] if label.casefold() not in known]:
            warn(f"column {name!r} has {len(new)} labels that the model never saw, as {new[0]!r}.")
    return table


def training_values(table: Table, config: Mapping[str, Any]) -> np.ndarray:
    return with_censored(table) if config.get("limits") else table.values


def _warn_of_gap_codes(table: Table, missing: Sequence[str]) -> None:
    for name, column in zip(table.names, table.values.T, strict=True):
        if codes := likely_gap_codes(column):
            found = " and ".join(f"{code} in {count} cells" for code, count in codes.items())
            listed = shlex.quote(f"missing=[{','.join([*map(quoted_text, missing), *codes])}]")
            warn(
                f"column {name!r} has {found}, far from its other values, and takes that as "
                f"measured. If it is a code for a gap, add {listed}, which holds for every column."
            )


def still_has_table(job: Job) -> bool:
    """Whether a finished run's table still exists. Warns if it is gone."""
    if (table := job.config["table"]) is None:
        return False
    if not (found := Path(str(table)).expanduser().exists()):
        warn(f"the run's table, {table}, is not there any more.")
    return found


def as_strings(value: Any) -> list[str]:
    """Read a key's value as a list of strings. Hydra may give numbers, or a single item."""
    listed = value if isinstance(value, list) else [value]
    return [str(word) for word in listed if word is not None]


def filled_path(job: Job, stem: str = "filled") -> Path:
    """Where the filled table goes. Jobs of a sweep never share a file."""
    source = Path(str(job.config["table"])).expanduser()
    name = f"{stem}{source.suffix}"
    run = job.folder if job.config.get("model") is None else None  # only training is a run
    if job.config["out"] is None:
        require_no_run(job.folder, "hydra.run.dir", run)
        return job.folder / name
    given = str(job.config["out"])
    out = Path(given).expanduser()
    out = out / name if out.is_dir() or given.endswith("/") else out
    record = RunFolder(run).record if run else {}  # a resumed job knows its sweep only by that
    if job.number is not None or record.get("sweep"):
        out = out.with_stem(f"{out.stem}_{record.get('name', job.name).replace('/', '_')}")
    if out.exists() and out.samefile(source):
        raise InputError(
            f"out is the table itself, {source}.\n"
            "Name another file, or nothing would tell the measured cells from the filled."
        )
    require_no_run(out.parent, "out", run)
    reserved = run and (CONFIG, RECORD, RESULT, METRICS, MODEL, LAST, BEST)
    if any(out.resolve() == (job.folder / file).resolve() for file in reserved or ()):
        raise InputError(f"out is {out}, which the run keeps for itself.\nName another file.")
    if out.exists() and not _may_be_replaced(out):
        raise InputError(f"out is {out}, which is no table, and would be lost.\nName another file.")
    return out


def _may_be_replaced(path: Path) -> bool:
    """Whether the file is empty, or looks like a table of numbers."""
    if not path.stat().st_size:
        return True
    with suppress(InputError):
        rows = [cells for row in read_sheet(path).rows if (cells := list(filter(None, row.texts)))]
        return 3 * sum(len(cells) > 1 and any(map(is_numeral, cells)) for cells in rows) > len(rows)
    return False


def fill(table: Table, imputer: Imputer, out: Path) -> None:
    """Impute the table's gaps, and write it to `out`."""
    count, values = fill_table(table, imputer, out), with_censored(table, imputer.measured)
    if blank := int(np.isnan(values).all(axis=1).sum()):
        print(f"Rows without any measurement, which get the columns' means: {blank}")
    wanted = imputer.details.get("filled_categories", ())
    for name in [name for name in wanted if name in table.categories]:
        _warn_of_filled_words(table, name)
    gapped = [n for n, labels in table.categories.items() if n not in wanted and not all(labels)]
    if gapped:
        print(f"Gaps stay in {', '.join(gapped)}. To fill those too, name them in columns=[...].")
    cells = len(values) * (len(table.names) + len({*wanted} & {*table.categories}))
    print(f"Filled {count} of {cells} cells and wrote {out}")


def _warn_of_filled_words(table: Table, name: str) -> None:
    """NA may be North America. It is surely a gap only if the numbers' gaps are written so too."""
    position, labelled = table.layout.names.index(name), table.categories[name]
    cells = zip(table.records, labelled, strict=True)
    words = Counter(row.text(position) for row, label in cells if not label)
    usual = {row.text(c.position) for row in table.records for c in table.columns.values()}
    for word in words.keys() - usual - {""}:
        warn(
            f"column {name!r}: {words[word]} cells of {word!r} were filled as gaps. "
            "If that is a label, rename it in the table."
        )


def how_to_fill_inputs(config: Mapping[str, Any], targets: Sequence[str]) -> str:
    """The command that fills a regression's inputs. The target must not leak into them."""
    lists = {"ignore": [*as_strings(config.get("ignore")), *targets]}
    lists["missing"] = as_strings(config["missing"])
    words = [f"table={config['table']}", "out=inputs_filled.csv"]
    words += [
        f"{key}=[{','.join(map(quoted_text, items))}]" for key, items in lists.items() if items
    ]
    words += [f"{key}={config[key]}" for key in ("decimal", "header") if config[key] is not None]
    return f"To fill the inputs only: topogan impute {shlex.join(words)}"
