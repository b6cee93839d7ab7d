"""Numbers as people write them: either decimal mark, grouped thousands, a currency or a percent."""

import math
import re
from typing import NamedTuple

MARKS = {"point": ".", "comma": ","}
_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "-nan", "-inf", "-infinity", "null", "none")
MISSING = frozenset(["", "?", ".", "-", "–", "—", *_WORDS])  # in lower case
_SIGN = "[-+−]?"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}'’ \xa0\u202f\u2009])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(
        rf"(?P<sign>{_SIGN})(?P<before>[$€£¥]\s?)?(?P<inner_sign>(?<=[$€£¥ ]){_SIGN})?"
        rf"(?=[{mark}]?\d)(?P<whole>{grouped}|\d*)(?:[{mark}](?P<fraction>\d*))?"
        rf"(?:[eE](?P<exponent>[-+]?\d{{1,3}}))?(?P<after>\s?[%$€£¥])?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Numeral(NamedTuple):
    """A number, and how it was written."""

    value: float
    decimals: int
    before: str = ""  # a currency's sign
    after: str = ""  # the same, or a percent sign

    def to_text(self, mark: str) -> str:
        digits = f"{self.value:z.{self.decimals}f}"
        if len(digits) > 20:
            digits = f"{self.value:.6e}"
        return self.before + digits.replace(".", mark) + self.after


def read_numeral(text: str, mark: str) -> Numeral | None:
    """Parse a finite number with the decimal mark `mark`, or return None."""
    if not (parts := _PATTERNS[mark].fullmatch(text)):
        return None
    whole = parts["whole"].replace(parts["gap"], "") if parts["gap"] else parts["whole"]
    fraction, exponent = parts["fraction"] or "", int(parts["exponent"] or 0)
    value = float(f"{whole}.{fraction}e{exponent}")
    if not math.isfinite(value):
        return None
    sign = -1 if {parts["sign"], parts["inner_sign"]} & {"-", "−"} else 1
    decimals = max(0, len(fraction) - exponent)
    return Numeral(sign * value, decimals, parts["before"] or "", parts["after"] or "")


def is_numeral(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def detect_mark(text: str) -> str | None:
    """The decimal mark of a number, or None if either would fit, as in 12 and 1,234."""
    fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
    return fitting[0] if len(fitting) == 1 else None
