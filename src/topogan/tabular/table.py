"""Read the numeric columns of a table file, and write the file again with its gaps filled."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median_high

import numpy as np

from topogan.errors import InputError, naming, require_choice
from topogan.files import replacing
from topogan.tabular.layout import find_layout
from topogan.tabular.numerals import MARKS, MISSING, Numeral, detect_mark, read_numeral
from topogan.tabular.sheet import Row, Sheet, read_sheet

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|seqn|nr|no\.|code|zip|postcode|date)|id[\W_].*|index|row name|#)"
    r"|.*[a-z](Id|ID)"
)


@dataclass(frozen=True)
class Column:
    position: int
    mark: str
    numerals: list[Numeral | None]  # one per record; None is a gap


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    records: list[Row]
    columns: dict[str, Column]
    left_alone: dict[str, str]  # the other columns, each with why: text, id, empty or not chosen
    notes: list[int]  # the lines with text that are neither the header nor a record

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def values(self) -> np.ndarray:
        """(records, columns), with NaN for a gap."""
        columns = self.columns.values()
        return np.array([[n.value if n else np.nan for n in c.numerals] for c in columns]).T

    def write_filled(self, path: Path, filled: np.ndarray, spread: np.ndarray) -> int:
        """Write the file again with the cells in which `filled` differs, and count those.

        They get their column's usual decimals, or enough to show a hundredth of its `spread`.
        A constant column's value is written in full.
        """
        changes: dict[int, dict[int, str]] = defaultdict(dict)
        changed = filled != self.values
        for index, column in enumerate(self.columns.values()):
            seen = [numeral for numeral in column.numerals if numeral] or [Numeral(0, 0)]
            needed = math.ceil(2 - math.log10(spread[index])) if spread[index] else 0
            decimals = max(needed, median_high(numeral.decimals for numeral in seen))
            for record in np.flatnonzero(changed[:, index]):
                value = float(filled[record, index])
                exact = "" if spread[index] else np.format_float_positional(value).partition(".")[2]
                numeral = seen[0]._replace(value=value, decimals=max(decimals, len(exact)))
                changes[self.records[record].line][column.position] = numeral.to_text(column.mark)
        with replacing(path) as draft:
            draft.write_bytes(self.sheet.to_bytes(changes))
        return int(changed.sum())


def read_table(
    source: str | Path,
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    missing: Sequence[str] = (),
    decimal: str | None = None,
    header: int | None = None,
    required: Sequence[str] = (),
) -> Table:
    """Read a table file's numeric columns.

    Args:
        source: A CSV or TSV file.
        columns: The columns to read; by default every numeric column that is not an id.
        ignore: Columns to leave out.
        missing: Texts or numbers that mark a gap, beside the usual ones.
        decimal: "point" or "comma"; by default it is detected.
        header: The header's line, or 0 for none; by default it is detected.
        required: Columns that must exist, and are read whatever `columns` and `ignore` say.
    """
    path = Path(source).expanduser()
    if decimal is not None:
        require_choice("decimal", decimal, MARKS)
    gaps = MISSING | {word.lower() for word in missing}
    with naming(path):
        sheet = read_sheet(path)
        layout = find_layout(sheet, gaps, header)
        for name in (*(columns or ()), *ignore):
            require_choice("column", name, layout.names)
        if absent := [name for name in required if name not in layout.names]:
            raise InputError(
                f"the model needs the column {absent[0]!r}.\n"
                f"The table has: {', '.join(layout.names)}."
            )
        texts = {
            name: ["" if (t := row.text(position)).lower() in gaps else t for row in layout.records]
            for position, name in enumerate(layout.names)
        }
        kinds = {name: _kind(name, texts[name]) for name in layout.names}
        chosen = [name for name in kinds if kinds[name] == "number"] if columns is None else columns
        names = [n for n in dict.fromkeys([*chosen, *required]) if n not in ignore or n in required]
        if not names:
            raise InputError(
                "it has no column of measurements.\nName them with columns=[...], or check header=."
            )
        # Where records carry a label, a row with nothing in it is only a spreadsheet's spacing.
        labelled = bool({"text", "id"} & set(kinds.values()))
        rows = zip(*texts.values(), strict=True)
        kept = [index for index, row in enumerate(rows) if any(row) or not labelled]
        records = [layout.records[index] for index in kept]
        cells = {name: [texts[name][index] for index in kept] for name in names}
        marks = dict.fromkeys(names, MARKS[decimal]) if decimal else _marks(cells, sheet, records)
        read = {}
        for name, mark in marks.items():
            numerals = _parse_column(name, cells[name], mark, records, missing)
            read[name] = Column(layout.names.index(name), mark, numerals)
    left_alone = {
        name: "not chosen" if kind == "number" or name in ignore else kind
        for position, (name, kind) in enumerate(kinds.items(), 1)
        if name not in read and (kind, name) != ("empty", f"column {position}")
    }
    used = {row.line for row in (layout.header, *records) if row}
    notes = [row.line for row in sheet.rows if any(row.texts) and row.line not in used]
    return Table(sheet, records, read, left_alone, notes)


def _kind(name: str, texts: list[str]) -> str:
    """Classify a column as "empty", "id", "text" or "number"."""
    counts = Counter(filter(None, texts))
    if not counts:
        return "empty"
    if _ID_NAME.fullmatch(name):
        return "id"
    numerals = {text: read_numeral(text, ".") or read_numeral(text, ",") for text in counts}
    if 2 * sum(counts[text] for text in counts if numerals[text]) < counts.total():
        return "text"
    if all(text.isdecimal() for text in counts) and any(re.match(r"0\d", text) for text in counts):
        return "id"
    values = [numeral.value for text in texts if (numeral := numerals.get(text))]
    counter = len(values) == counts.total() == len(counts) >= max(10, 0.99 * len(texts))
    rising = all(a.is_integer() and a < b for a, b in pairwise(values))
    return "id" if counter and rising else "number"


def _marks(cells: Mapping[str, list[str]], sheet: Sheet, records: list[Row]) -> dict[str, str]:
    """Each column's decimal mark, from its numbers, else the table's, else the delimiter."""
    shown = {n: Counter(filter(None, map(detect_mark, set(t)))) for n, t in cells.items()}
    everywhere = sum(shown.values(), Counter[str]())
    usual, unusual = (",", ".") if sheet.delimiter == ";" else (".", ",")
    marks = {}
    for name, texts in cells.items():
        votes = shown[name] or everywhere
        marks[name] = max(usual, unusual, key=votes.__getitem__)
        if shown[name] or len(everywhere) == 1:
            continue
        for row, text in zip(records, texts, strict=True):
            if (unusual in text or (everywhere and usual in text)) and read_numeral(text, usual):
                raise InputError(
                    f"line {row.line}, column {name!r}: {text} may have decimals or thousands.\n"
                    "Say which is the decimal mark: decimal=point or decimal=comma."
                )
    return marks


def _parse_column(
    name: str, texts: list[str], mark: str, records: list[Row], missing: Sequence[str]
) -> list[Numeral | None]:
    known = {text: read_numeral(text, mark) for text in set(texts) if text}
    # 12% among plain numbers might mean 12 or 0.12.
    units = Counter(_unit(numeral) for text in texts if (numeral := known.get(text)))
    unit = max(units, key=units.__getitem__, default="")
    strays = {text for text, numeral in known.items() if not numeral or _unit(numeral) != unit}
    if strays:
        index = next(index for index, text in enumerate(texts) if text in strays)
        others = sum(text in strays for text in texts) - 1
        raise InputError(
            f"line {records[index].line}, column {name!r}: {texts[index][:40]!r} is not a number "
            f"like the others{f', nor are {others} more cells' if others else ''}.\n"
            "Mend it, count it as a gap with missing=[...], or leave the column with ignore=[...]."
        )
    codes = {code.value for word in missing for code in _readings(word, mark) if code}
    return [n if (n := known.get(text)) and n.value not in codes else None for text in texts]


def _readings(code: str, mark: str) -> list[Numeral | None]:
    """Parse a missing-value code with either mark. An ambiguous comma follows the column's."""
    if "," not in code:
        return [read_numeral(code, "."), read_numeral(code, mark)]
    return [read_numeral(code, mark) or read_numeral(code, "." if mark == "," else ",")]


def _unit(numeral: Numeral) -> str:
    return (numeral.before + numeral.after).strip()
