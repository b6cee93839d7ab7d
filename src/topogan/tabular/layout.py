"""Find a sheet's header and records among its titles, notes and blank lines."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from topogan.errors import InputError, require_count
from topogan.tabular.limits import read_censored
from topogan.tabular.numerals import is_numeral
from topogan.tabular.sheet import SNIFFED_LINES, Row, Sheet

_SUMMARY = re.compile(r"(grand )?totals?:?|(sum|mean|average|median|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: Row | None
    records: list[Row]


def find_layout(sheet: Sheet, missing: Collection[str], header_line: int | None) -> Layout:
    """`missing` lists the texts of a gap. `header_line` is None to detect it, or 0 for none."""
    rows = [row for row in sheet.rows if len(row.raw) > 1 or row.texts[0]]
    if all(len(row.raw) == 1 for row in rows):
        raise InputError(
            "it has only one column.\nSeparate columns by commas, semicolons, tabs or bars."
        )
    cells = _Cells(missing, rows[:SNIFFED_LINES])
    header = _detect_header(cells) if header_line is None else _header_at(rows, header_line)
    if header is not None:
        below = [row for row in rows if row.line > header.line]
    else:
        first = next((index for index, row in enumerate(rows) if _numeric_columns(row)), 0)
        below = rows[first:]
    width = len(header.raw) if header else max(len(row.raw) for row in below)
    records = _drop_footer([row for row in below if not cells.is_note(row)], cells)
    if not records:
        raise InputError("it has no rows under its header.\nGive a row for each record.")
    titles = header.texts if header else [""] * width
    one_cell_more = all(len(row.raw) == width + 1 and row.texts[0] for row in records)
    if one_cell_more and any(row.texts[-1] for row in records):
        titles = ["row name", *titles]  # as R's write.table saves it
    for row in records:
        if any(row.texts[len(titles) :]):
            raise InputError(
                f"line {row.line} has {len(row.raw)} cells, but the header has {len(titles)}.\n"
                f"Put quotes round text that holds {sheet.delimiter!r}, "
                "or give the header's line as header=..."
            )
    return Layout(_unique_names(titles), header, records)


class _Cells:
    """Tells words from numbers and gaps, and knows which columns hold numbers."""

    def __init__(self, missing: Collection[str], first_rows: list[Row]) -> None:
        self.missing, self.first_rows = missing, first_rows
        self.numeric = {column for row in first_rows for column in _numeric_columns(row)}
        self.half = max(1, len(self.numeric) / 2)

    def count_words(self, row: Row) -> int:
        """Count the row's words that stand in numeric columns."""
        texts = (row.text(column) for column in self.numeric)
        return sum(text.lower() not in self.missing and not is_numeral(text) for text in texts)

    def is_note(self, row: Row) -> bool:
        """Whether a row is a lone text, a comment, a row of units or a repeated header."""
        if any(is_numeral(text) or read_censored(text) for text in row.texts):
            return False
        first = row.texts[0]
        if first.lower() not in self.missing and (len(row.raw) == 1 or first.startswith("#")):
            return True
        return self.count_words(row) > self.half


def _numeric_columns(row: Row) -> list[int]:
    return [column for column, text in enumerate(row.texts) if is_numeral(text)]


def _count_filled(row: Row) -> int:
    return sum(map(bool, row.texts))


def _detect_header(cells: _Cells) -> Row | None:
    """The row with most words above the numbers, or else a first row of numbered names."""
    most = max(map(_count_filled, cells.first_rows))
    wide = [row for row in cells.first_rows if _count_filled(row) > most / 2] or cells.first_rows
    record_ends = (i + 1 for i, row in enumerate(wide) if len(_numeric_columns(row)) > cells.half)
    top = wide[: next(record_ends, None)]  # down to the first row of numbers
    best = max(top, key=lambda row: (cells.count_words(row), _count_filled(row)))
    if cells.count_words(best) >= len(cells.numeric) / 2:
        return best
    return top[-1] if _counts_up(top[-1]) else None


def _counts_up(row: Row) -> bool:
    """Whether the row's numbers are like 0, 1, 2 or 2000, 2005, 2010."""
    texts = [row.texts[column] for column in _numeric_columns(row)]
    if len(texts) < 3 or not all(text.isdecimal() for text in texts):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(texts)}
    return len(steps) == 1 and steps.pop() > 0


def _header_at(rows: list[Row], line: int) -> Row | None:
    require_count("header", line)
    header = next((row for row in rows if row.line == line), None)
    if line and header is None:
        raise InputError(f"header is {line}, but no row starts there.\nGive its line, or 0.")
    return header


def _drop_footer(rows: list[Row], cells: _Cells) -> list[Row]:
    """Drop final totals, and final text that follows a blank line, such as a source's name."""
    for index in range(len(rows) - 1, 0, -1):
        row, above = rows[index], rows[index - 1]
        if _SUMMARY.fullmatch(next(filter(None, row.texts), "")):
            return _drop_footer(rows[:index], cells)
        if _numeric_columns(row) or _count_filled(row) > 1:
            break
        apart = not _count_filled(above) or row.line > above.line + 1
        if apart and row.texts[0].lower() not in cells.missing:
            return _drop_footer(rows[:index], cells)
    return rows


def _unique_names(titles: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for number, title in enumerate(titles, 1):
        printable = " ".join(title.encode(errors="replace").decode().split())
        name = printable or f"column {number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
