"""What the tabular verbs share: reading the table that a job names, and writing it filled."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from topogan.cli.job import Job
from topogan.errors import InputError, warn
from topogan.formats.run_folder import BEST, CONFIG, LAST, METRICS, MODEL, RECORD, RESULT, RunFolder
from topogan.runs.ownership import require_no_run
from topogan.tabular.imputer import Imputer
from topogan.tabular.numerals import is_numeral
from topogan.tabular.sheet import read_sheet
from topogan.tabular.table import Table, read_table

# The top-level keys that every task on a table reads.
TABLE_KEYS = ["table", "columns", "ignore", "missing", "decimal", "header"]
TABLE_KEYS += ["network", "optimizer", "batch_size", "epochs", "held_out"]


def open_table(config: Mapping[str, Any], required: Sequence[str] = ()) -> Table:
    """Read the table that the configuration names, and print which parts of it are used."""
    if config["table"] is None:
        raise InputError("table is missing: give table=...\nFor example: table=labs.csv")
    table = read_table(
        str(config["table"]),
        columns=None if config["columns"] is None else as_strings(config["columns"]),
        ignore=as_strings(config["ignore"]),
        missing=as_strings(config["missing"]),
        decimal=config["decimal"],
        header=config["header"],
        required=required,
    )
    print(f"{config['table']}: {len(table.records)} rows, {len(table.names)} number columns")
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
    return table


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


def filled_path(job: Job) -> Path:
    """Where the filled table goes. Jobs of a sweep never share a file."""
    source = Path(str(job.config["table"])).expanduser()
    name = f"filled{source.suffix}"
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
    values = table.values
    filled = imputer(values)
    count = table.write_filled(out, filled, imputer.scaling.spread)
    if blank := int(np.isnan(values).all(axis=1).sum()):
        print(f"Rows without any measurement, which get the columns' means: {blank}")
    print(f"Filled {count} of {values.size} cells and wrote {out}")
