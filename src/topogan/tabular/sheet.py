"""A delimited text file, split into cells so that it can be written back byte for byte.

The standard `csv` module cannot do that: it forgets quotes, spaces and line ends.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from topogan.errors import InputError
from topogan.tabular.numerals import is_numeral
from topogan.text_encoding import decoded

DELIMITERS = "\t;|,"  # of two that fit alike the earlier wins, since numbers may hold commas
SURVEYED = 200  # lines from which the delimiter and the header are found


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # as an editor counts
    raw: list[str]  # the cells with their quotes and spaces
    texts: list[str]  # and without
    end: str

    def text(self, column: int) -> str:
        return self.texts[column] if column < len(self.texts) else ""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    delimiter: str
    encoding: str
    byte_order_mark: str

    def encoded(self, changes: Mapping[int, Mapping[int, str]]) -> bytes:
        """The file as it was, but for the texts in `changes[line][column]`."""
        lines = (self._line(row, changes.get(row.line, {})) for row in self.rows)
        return "".join([self.byte_order_mark, *lines]).encode(self.encoding, "surrogateescape")

    def _line(self, row: Row, changes: Mapping[int, str]) -> str:
        cells = row.raw + [""] * (max(changes, default=0) + 1 - len(row.raw))
        for column, text in changes.items():
            old = cells[column]
            indent = old[: len(old) - len(old.lstrip(" "))]
            needs_quotes = self.delimiter in text or old.lstrip(" ").startswith('"')
            cells[column] = f'{indent}"{text}"' if needs_quotes else indent + text
        return self.delimiter.join(cells) + row.end


def read_sheet(path: Path) -> Sheet:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).\nGive a CSV or TSV file.") from None
    try:  # escaped, a table in any code page comes back unchanged; only its names may look odd
        marked, encoding = decoded(content, "surrogateescape")
    except InputError:
        raise InputError(
            "this is not a text table, or it is damaged.\n"
            "Save a workbook as CSV, and unpack an archive."
        ) from None
    text = marked.removeprefix("\ufeff")
    if not text.strip():
        raise InputError("the file is empty.\nGive a table with a row for each record.")
    delimiter = max(DELIMITERS, key=lambda candidate: _fit(text, candidate))
    return Sheet(
        list(_rows(text, delimiter)), delimiter, encoding, marked[: len(marked) - len(text)]
    )


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many numbers the delimiter sets free, and how many rows it splits."""
    split = [row for row in islice(_rows(text, delimiter), SURVEYED) if len(row.raw) > 1]
    return sum(is_numeral(cell) for row in split for cell in row.texts), len(split)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    ends = rf"[{delimiter}\r\n]"
    cell = re.compile(rf' *"(?:[^"]++|"")*+" *(?={ends}|\Z)|[^{delimiter}\r\n]*')
    line_end = re.compile(r"\r\n|\r|\n|\Z")
    position, line = 0, 1
    while position < len(text):
        raw = []
        while found := cell.match(text, position):
            raw.append(found[0])
            position = found.end()
            if not text.startswith(delimiter, position):
                break
            position += 1
        end = line_end.match(text, position)
        assert end is not None
        yield Row(line, raw, [_unquoted(part) for part in raw], end[0])
        position, line = end.end(), line + 1 + "".join(raw).count("\n")


def _unquoted(raw: str) -> str:
    text = raw.strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"').strip()
    return text
