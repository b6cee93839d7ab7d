"""Finding numbers, such as -999, that probably stand for a gap."""

import re

import numpy as np

_USUAL_CODE = re.compile(r"-\d|-?(7+|8+|9+|9+[6-8])(\.9+)?")
MAX_CODES = 4  # at each end of a column: a survey has "refused", "not known" and so on
ENOUGH = 5  # values, for a column to show what is usual in it


def likely_gap_codes(column: np.ndarray) -> dict[str, int]:
    """Return each suspect number as text, with its count. Suspects lie apart, at either end."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    found: dict[float, int] = {}
    for inwards in (slice(None), slice(None, None, -1)):
        ends, sizes = values[inwards], counts[inwards]
        for count in range(1, min(MAX_CODES + 1, len(values))):
            rest = np.repeat(ends[count:], sizes[count:])
            if _are_codes(ends[:count], sizes[:count].sum(), rest):
                found |= dict(zip(ends[:count], sizes[:count], strict=True))
    return {_text(value): int(found[value]) for value in sorted(found)}


def _are_codes(suspects: np.ndarray, cells: int, rest: np.ndarray) -> bool:
    """Numbers that look like codes need less distance from the rest than any other does."""
    distance, varied = abs(rest[0] - suspects[-1]), len(np.unique(rest)) >= ENOUGH
    far = distance > np.ptp(rest)
    if not all(_USUAL_CODE.fullmatch(_text(value)) for value in suspects):
        return len(suspects) == 1 and cells > 2 and far and varied
    if len(rest) < ENOUGH:
        return False
    if suspects.max() < 0 <= rest.min():
        return distance > 1 or (varied and len(suspects) == 1)
    return (far and distance > 1) or (cells > 1 and varied and distance > 2 * rest.std())


def _text(value: float) -> str:
    return f"{value:.12g}"
