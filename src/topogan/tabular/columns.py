"""What a table's column holds, and reading its numbers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from topogan.errors import InputError
from topogan.tabular.categories import count_labels
from topogan.tabular.limits import read_censored
from topogan.tabular.numerals import MISSING, Numeral, detect_mark, is_numeral, read_numeral
from topogan.tabular.sheet import Row, Sheet

_DASHES = ("-", "–")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|seqn|nr|no\.|code|zip|postcode|date)|id[\W_].*|index|row name|#)"
    r"|.*[a-z](Id|ID)"
)


class Cells:
    """One column's cells, with "" for a gap. `codes` are the user's words for one, in lower case.

    Attributes:
        texts: The cells.
        numbers: The same, but a censored cell has only its limit's number.
        sides: -1 for a cell below a limit, 1 for one above, and otherwise 0.
        labels: The cells as categories.
        kind: "empty", "id", "text" or "number".
    """

    def __init__(self, name: str, raw: list[str], codes: set[str], *, limits: bool) -> None:
        gaps, distinct = MISSING | codes, set(raw)
        asked = {text for text in distinct if limits or text.lower() in codes}
        censored = {text: found for text in asked if (found := read_censored(text))}
        self.texts = ["" if t.lower() in gaps and t not in censored else t for t in raw]
        self.numbers = [censored[t].limit if t in censored else t for t in self.texts]
        self.sides = [censored[t].side if t in censored else 0 for t in raw]
        # "None" is often an answer, and so is "-" beside "+".
        answers = {"none", *(_DASHES if "+" in distinct else ())} - codes
        self.labels = ["" if t.lower() in gaps and t.lower() not in answers else t for t in raw]
        self.kind = _kind(name, ["" if text.lower() in gaps else text for text in raw])
        # Mostly censored cells make a column of numbers too, unless they are classes such as <18.
        measured = ["" if text in censored else text for text in self.texts]
        if self.kind == "text" and any(measured) and all(map(is_numeral, filter(None, measured))):
            self.kind = _kind(name, measured)

    def is_categorical(self, most: int, *, named: bool) -> bool:
        """Whether it has 2 to `most` labels. Unless the user named it, those must also recur."""
        counts = count_labels(self.labels) if self.kind == "text" else {}
        return 2 <= len(counts) <= most and (named or sum(counts.values()) >= 3 * len(counts))


def _kind(name: str, texts: list[str]) -> str:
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


def decimal_marks(
    cells: Mapping[str, list[str]], sheet: Sheet, records: list[Row]
) -> dict[str, str]:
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


def parse_column(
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
            "Mend it, count it as a gap with missing=[...], or leave the column with ignore=[...]. "
            "Write a value under a detection limit as <0.2 or <LOD."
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
