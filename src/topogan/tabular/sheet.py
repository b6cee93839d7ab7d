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

DELIMITERS = "\t;|,"  # on a tie the earlier wins, since numbers may hold commas
SNIFFED_LINES = 200  # lines from which the delimiter and the header are found


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # counted from 1
    raw: list[str]  # the cells with their quotes and spaces
    texts: list[str]  # the cells without them
    end: str

    def text(self, column: int) -> str:
        return self.texts[column] if column < len(self.texts) else ""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    delimiter: str
    encoding: str
    byte_order_mark: str

    def to_bytes(self, changes: Mapping[int, Mapping[int, str]]) -> bytes:
        """The file's original bytes, except for the new cell texts in `changes[line][column]`."""
        lines = (self._line(row, changes.get(row.line, {})) for row in self.rows)
        try:
            return "".join([self.byte_order_mark, *lines]).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise InputError(
                f"the table's encoding, {self.encoding}, lacks {error.object[error.start]!r}.\n"
                "Save the table as UTF-8."
            ) from None

    def _line(self, row: Row, changes: Mapping[int, str]) -> str:
        cells = row.raw + [""] * (max(changes, default=0) + 1 - len(row.raw))
        for column, text in changes.items():
            old = cells[column]
            indent = old[: len(old) - len(old.lstrip(" "))]
            needs_quotes = old.lstrip(" ").startswith('"') or {*text} & {*self.delimiter, *'"\r\n'}
            cells[column] = indent + ('"' + text.replace('"', '""') + '"' if needs_quotes else text)
        return self.delimiter.join(cells) + row.end


def read_sheet(path: Path) -> Sheet:
    """Read a CSV or TSV file, and detect its encoding and its delimiter."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).\nGive a CSV or TSV file.") from None
    try:  # with escapes, any code page survives a round trip; only column names may look odd
        marked, encoding = decoded(content, "surrogateescape")
    except InputError:
        raise InputError(
            "this is not a text table, or it is damaged.\n"
            "Save a workbook as CSV, and unpack an archive."
        ) from None
    text = marked.removeprefix("\ufeff")
    if not text.strip():
        raise InputError("the file is empty.\nGive a table with a row for each record.")
    delimiter = max(DELIMITERS, key=lambda candidate: _score_delimiter(text, candidate))
    return Sheet(list(_split_rows(text, delimiter)), delimiter, encoding, marked.removesuffix(text))


def _score_delimiter(text: str, delimiter: str) -> tuple[int, int]:
    """Score a delimiter by the numeric cells that it gives, then by the rows that it splits."""
    split = [row for row in islice(_split_rows(text, delimiter), SNIFFED_LINES) if len(row.raw) > 1]
    return sum(is_numeral(cell) for row in split for cell in row.texts), len(split)


def _split_rows(text: str, delimiter: str) -> Iterator[Row]:
    ends = rf"{re.escape(delimiter)}|\r\n|\r|\n|\Z"
    quoted, bare = r' *"(?:[^"]++|"")*+" *', rf"[^{delimiter}\r\n]*"
    raw, line = [], 1
    for found in re.finditer(rf"({quoted}|{bare})({ends})", text):
        cell, end = found.groups()
        raw.append(cell)
        if end != delimiter and (found[0] or len(raw) > 1):  # the last match is an empty one
            yield Row(line, raw, list(map(_unquote, raw)), end)
            raw, line = [], line + 1 + "".join(raw).count("\n")


def _unquote(raw: str) -> str:
    text = raw.strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"').strip()
    return text
