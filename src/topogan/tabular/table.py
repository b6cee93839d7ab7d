"""Read the columns of a table file, and write the file again with its gaps filled."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np

from topogan.errors import InputError, naming, require_choice
from topogan.files import replacing
from topogan.formats.tables import as_text
from topogan.tabular.columns import Cells, decimal_marks, parse_column
from topogan.tabular.layout import Layout, find_layout
from topogan.tabular.limits import bounds_of
from topogan.tabular.numerals import MARKS, MISSING, Numeral
from topogan.tabular.scaling import Scaling
from topogan.tabular.sheet import Row, Sheet, read_sheet

Changes = dict[int, dict[int, str]]  # by line and position, a cell's new text


@dataclass(frozen=True)
class Column:
    position: int
    mark: str
    numerals: list[Numeral | None]  # one per record; None is a gap, or a censored cell
    # By record: -1 below or 1 above a limit, and that limit, which is NaN if it has no number.
    censored: dict[int, tuple[int, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    records: list[Row]
    columns: dict[str, Column]
    left_alone: dict[str, str]  # the other columns, each with why: text, id, empty or not chosen
    notes: list[int]  # the lines with text that are neither the header nor a record
    categories: dict[str, list[str]] = field(default_factory=dict)  # labels, with "" for a gap
    layout: Layout = field(default_factory=lambda: Layout([], None, []))

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def values(self) -> np.ndarray:
        """(records, columns), with NaN for a gap or a censored cell."""
        columns = self.columns.values()
        return np.array([[n.value if n else np.nan for n in c.numerals] for c in columns]).T

    def categories_in(self, rows: np.ndarray | slice) -> dict[str, Any]:
        """The categories' labels in the records that `rows` selects."""
        return {name: np.array(labels)[rows] for name, labels in self.categories.items()}

    def bounds(self, known: Scaling | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each cell can be. Only a censored cell has a finite bound.

        `known` holds the columns' extremes in another table, such as a model's.
        """
        values = self.values
        sides, limits = np.zeros(values.shape), np.full(values.shape, np.nan)
        for index, column in enumerate(self.columns.values()):
            for record, (side, limit) in column.censored.items():
                sides[record, index], limits[record, index] = side, limit
        seen = np.vstack([values, known.low, known.high]) if known else values
        return bounds_of(sides, limits, np.fmin.reduce(seen), np.fmax.reduce(seen))

    def write_filled(
        self,
        path: Path,
        filled: np.ndarray,
        spread: np.ndarray,
        labels: Mapping[str, Sequence[str]] | None = None,
        bounds: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> int:
        """Write the file again with the cells that `filled` or `labels` change, and count those.

        Numbers get their column's usual decimals, or enough to show a hundredth of its `spread`
        and to stay inside their `bounds`. In a column without spread they are written in full.
        """
        changes: Changes = defaultdict(dict)
        changed, (least, most) = filled != self.values, bounds or self.bounds()
        for index, column in enumerate(self.columns.values()):
            seen = [numeral for numeral in column.numerals if numeral] or [Numeral(0, 0)]
            usual = max(_decimals_for(spread[index]), median_high(n.decimals for n in seen))
            for record in np.flatnonzero(changed[:, index]):
                value, decimals = float(filled[record, index]), usual
                if record in column.censored:
                    room = min(value - least[record, index], most[record, index] - value)
                    decimals = max(usual, _decimals_for(100 * room))
                elif not spread[index]:
                    decimals = max(usual, len(np.format_float_positional(value).partition(".")[2]))
                numeral = seen[0]._replace(value=value, decimals=decimals)
                changes[self.records[record].line][column.position] = numeral.to_text(column.mark)
        for name, cells in (labels or {}).items():
            position, present = self.layout.names.index(name), set(self.categories[name])
            for row, old, new in zip(self.records, self.categories[name], cells, strict=True):
                if new != old:  # a saved model may bring a label that this table lacks
                    changes[row.line][position] = new if new in present else as_text(new)
        self._write(path, changes)
        return sum(map(len, changes.values()))

    def write_with_column(self, path: Path, name: str, values: np.ndarray, spread: float) -> None:
        """Write the file again with one more column, in which NaN is an empty cell."""
        [(mark, _)] = Counter(column.mark for column in self.columns.values()).most_common(1)
        position, decimals = len(self.layout.names), _decimals_for(spread)
        changes = {
            row.line: {position: "" if np.isnan(value) else Numeral(value, decimals).to_text(mark)}
            for row, value in zip(self.records, values, strict=True)
        }
        if header := self.layout.header:
            changes[header.line] = {len(header.raw): name}
        self._write(path, changes)

    def _write(self, path: Path, changes: Changes) -> None:
        with naming(path), replacing(path) as draft:
            draft.write_bytes(self.sheet.to_bytes(changes))


def _decimals_for(spread: float) -> int:
    """Enough decimals to show a hundredth of `spread`."""
    return max(0, math.ceil(2 - math.log10(spread))) if spread > 0 else 0


def read_table(
    source: str | Path,
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    missing: Sequence[str] = (),
    decimal: str | None = None,
    header: int | None = None,
    required: Sequence[str] = (),
    limits: bool = False,
    max_categories: int = 0,
    categories: Sequence[str] = (),
) -> Table:
    """Read a table file's numeric columns, and any columns of categories.

    Args:
        source: A CSV or TSV file.
        columns: The columns to read; by default every numeric column that is not an id.
        ignore: Columns to leave out.
        missing: Texts or numbers that mark a gap, beside the usual ones.
        decimal: "point" or "comma"; by default it is detected.
        header: The header's line, or 0 for none; by default it is detected.
        required: Columns that must exist, and are read whatever `columns` and `ignore` say.
        limits: Read cells such as `<0.2` as censored, even if `missing` does not name them.
            The caller must keep to `Table.bounds`.
        max_categories: Read a text column with at most this many labels as categories.
        categories: Columns to read as categories whatever they hold, if they exist.
    """
    path = Path(source).expanduser()
    if decimal is not None:
        require_choice("decimal", decimal, MARKS)
    codes = {word.lower() for word in missing}
    with naming(path):
        sheet = read_sheet(path)
        layout = find_layout(sheet, MISSING | codes, header)
        for name in (*(columns or ()), *ignore):
            require_choice("column", name, layout.names)
        if absent := [name for name in required if name not in layout.names]:
            raise InputError(
                f"the model needs the column {absent[0]!r}.\n"
                f"The table has: {', '.join(layout.names)}."
            )
        raw = {name: [row.text(i) for row in layout.records] for i, name in enumerate(layout.names)}
        cells = {name: Cells(name, raw[name], codes, limits=limits) for name in raw}
        # Where records carry a label, a row with nothing in it is only a spreadsheet's spacing.
        labelled = any(column.kind in ("text", "id") for column in cells.values())
        rows = zip(*(column.texts for column in cells.values()), strict=True)
        kept = [index for index, row in enumerate(rows) if any(row) or not labelled]
        records = [layout.records[index] for index in kept]

        offered = [
            n for n in (cells if columns is None else columns) if n not in (*ignore, *required)
        ]
        named = columns is not None
        few = [n for n in offered if cells[n].is_categorical(max_categories, named=named)]
        labels = {n: [cells[n].labels[i] for i in kept] for n in cells if n in (*few, *categories)}
        chosen = [n for n in cells if cells[n].kind == "number"] if columns is None else columns
        names = [n for n in dict.fromkeys([*chosen, *required]) if n in (*offered, *required)]
        numbers = {n: [cells[n].numbers[i] for i in kept] for n in names if n not in labels}
        if not numbers:
            raise InputError(
                "it has no column of measurements.\nName them with columns=[...], or check header=."
            )
        marks = (
            dict.fromkeys(numbers, MARKS[decimal])
            if decimal
            else decimal_marks(numbers, sheet, records)
        )
        read = {}
        for name, mark in marks.items():
            parse = partial(parse_column, name, numbers[name], mark, records)
            numerals, censored = parse(missing), {}
            if any(sides := [cells[name].sides[index] for index in kept]):
                for index, limit in enumerate(parse(())):  # a limit is no code for a gap
                    if sides[index]:
                        censored[index] = sides[index], limit.value if limit else math.nan
                        numerals[index] = None
            read[name] = Column(layout.names.index(name), mark, numerals, censored)
    left_alone = {
        name: "not chosen" if column.kind == "number" or name in ignore else column.kind
        for position, (name, column) in enumerate(cells.items(), 1)
        if name not in (*read, *labels) and (column.kind, name) != ("empty", f"column {position}")
    }
    used = {row.line for row in (layout.header, *records) if row}
    notes = [row.line for row in sheet.rows if any(row.texts) and row.line not in used]
    return Table(sheet, records, read, left_alone, notes, labels, layout)
