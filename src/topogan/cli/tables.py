"""What the tabular verbs share: reading the table that a job names, and writing it filled."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from topogan.cli.job import Job
from topogan.errors import InputError
from topogan.formats.run_folder import RunFolder
from topogan.tabular.imputer import Imputer
from topogan.tabular.table import Table, read_table


def open_table(config: Mapping[str, Any], required: Sequence[str] = ()) -> Table:
    if config["table"] is None:
        raise InputError("table is missing: give table=...\nFor example: table=labs.csv")
    table = read_table(
        str(config["table"]),
        columns=None if config["columns"] is None else words(config["columns"]),
        ignore=words(config["ignore"]),
        missing=words(config["missing"]),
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
    for name in (name for name, why in table.left_alone.items() if why == "empty"):
        print(f"Warning: column {name!r} is empty, and stays so.", file=sys.stderr)
    return table


def words(value: Any) -> list[str]:
    """A key that lists names or cells. Hydra makes numbers of some, and one needs no brackets."""
    listed = value if isinstance(value, list) else [value]
    return [str(word) for word in listed if word is not None]


def filled_path(job: Job) -> Path:
    """Where the filled table goes. Jobs of a sweep never share a file."""
    source = Path(str(job.config["table"])).expanduser()
    name = f"filled{source.suffix}"
    if job.config["out"] is None:
        return job.folder / name
    given = str(job.config["out"])
    out = Path(given).expanduser()
    out = out / name if out.is_dir() or given.endswith("/") else out
    if job.number is not None or RunFolder(job.folder).record.get("sweep"):  # also if resumed
        out = out.with_stem(f"{out.stem}_{job.folder.name}")
    if out.exists() and out.samefile(source):
        raise InputError(
            f"out is the table itself, {source}.\n"
            "Name another file, or nothing would tell the measured cells from the filled."
        )
    return out


def fill(table: Table, imputer: Imputer, out: Path) -> None:
    values = table.values
    filled = imputer(values)
    count = table.write_filled(out, filled, imputer.scaling.spread)
    if blank := int(np.isnan(values).all(axis=1).sum()):
        print(f"Rows without any measurement, which get the columns' means: {blank}")
    print(f"Filled {count} of {values.size} cells and wrote {out}")
