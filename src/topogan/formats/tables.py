"""A table of results as Markdown, CSV or LaTeX, with its text escaped for each."""

import csv
import io
import math
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from topogan.files import write_text
from topogan.formats.typed_text import typed_number

SUFFIXES = (".md", ".csv", ".tex")
Figures = list[float]
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}", "\n": " "}  # after a row's end, these would be its options
)


@dataclass
class Table:
    """A cell is text, or figures that are shown as their mean ± standard deviation.

    The lines of `caption` say what the figures are, and LaTeX prints them, unlike the `notes`.
    With `intervals`, figures also show a confidence interval. `for_csv` is a fuller table.
    """

    headings: list[str]
    rows: list[list[str | Figures]]
    notes: list[str] = field(default_factory=list)
    caption: list[str] = field(default_factory=list)
    intervals: bool = False
    for_csv: "Table | None" = None

    def write(self, path: Path) -> None:
        """Write the table in the format that the path's suffix names."""
        writers = {".md": self.markdown, ".csv": self.csv, ".tex": self.latex}
        write_text(path, writers[path.suffix.lower()]())

    def markdown(self) -> str:
        return self._to_markdown(r"[\\|<*`\[]") + "\n"

    def csv(self) -> str:
        """The table as CSV. Each column of figures becomes two: the mean, and `sd`."""
        if self.for_csv:
            return self.for_csv.csv()
        text = io.StringIO()
        writer, headings = csv.writer(text, lineterminator="\n"), []
        for heading, cell in zip(self.headings, self.rows[0], strict=True):
            headings += [heading] if isinstance(cell, str) else [heading, f"{heading} sd"]
        writer.writerow(map(as_text, headings))
        for row in self.rows:
            cells = ([as_text(c)] if isinstance(c, str) else _mean_and_spread(c) for c in row)
            writer.writerow(part for cell in cells for part in cell)
        return text.getvalue()

    def latex(self) -> str:
        """A `tabular` that needs no package, with the notes as comments."""
        columns = "".join("l" if isinstance(cell, str) else "r" for cell in self.rows[0])
        head, *body = (
            " & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in self._cells()
        )
        notes = ["% " + " ".join(note.split()) for note in self.notes]
        across = rf"\multicolumn{{{len(columns)}}}{{l}}"
        caption = [rf"{across}{{{line.translate(_LATEX)}}} \\" for line in self.caption]
        ruled = [r"\hline", head, r"\hline", *body, r"\hline", *caption]
        return "\n".join([*notes, rf"\begin{{tabular}}{{{columns}}}", *ruled, r"\end{tabular}", ""])

    def __str__(self) -> str:
        """Markdown for a terminal, where only `|` is escaped."""
        return self._to_markdown(r"\|")

    def _cells(self) -> list[list[str]]:
        def shown(cell: str | Figures) -> str:
            return cell if isinstance(cell, str) else _format(cell, self.intervals)

        return [self.headings, *(list(map(shown, row)) for row in self.rows)]

    def _to_markdown(self, special: str) -> str:
        def escaped(text: str) -> str:
            return re.sub(special, r"\\\g<0>", text).replace("\n", " ")

        rows = [list(map(escaped, row)) for row in self._cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled]
        below = [*self.caption, *self.notes]
        return "\n".join([*lines, *([""] if below else []), *map(escaped, below)])


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    risky = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and cell != "-"
    return f"'{cell}" if risky and typed_number(cell) is None else cell


def confidence_interval(values: Figures) -> tuple[float, float] | None:
    """The 95% interval of the mean, by Student's t. A single value has none."""
    from scipy.special import stdtrit  # slow to import, and every verb imports this module

    mean, spread = _mean_and_spread(values)
    if mean is None or spread is None:
        return None
    reach = float(stdtrit(len(values) - 1, 0.975)) * spread / math.sqrt(len(values))
    return mean - reach, mean + reach


def _mean_and_spread(values: Figures) -> tuple[float | None, float | None]:
    mean = sum(values) / len(values) if values else None
    has_spread = len(values) > 1 and all(map(math.isfinite, values))
    return mean, statistics.stdev(values) if has_spread else None


def _format(values: Figures, with_interval: bool) -> str:
    """Four digits of the mean, without an exponent, and the spread to the same place."""
    mean, spread = _mean_and_spread(values)
    if mean is None:
        return "-"
    digits = 1 + math.floor(math.log10(abs(mean))) if mean and math.isfinite(mean) else 1
    places = min(max(4 - digits, 0), 8)
    text = f"{mean:.{places}f}" + ("" if spread is None else f" ± {spread:.{places}f}")
    if with_interval and (ends := confidence_interval(values)):
        text += f" ({ends[0]:.{places}f} to {ends[1]:.{places}f})"
    return text
