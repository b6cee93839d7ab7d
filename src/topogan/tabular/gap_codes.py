"""Finding numbers, such as -999, that probably stand for a gap."""

import re

import numpy as np

_USUAL_CODE = re.compile(r"-[1789]|-?(77+|88+|99+[6-9]?)(\.9+)?")
LEAST_VALUES = 5  # different ones, for a column to show what is usual in it


def likely_gap_codes(column: np.ndarray) -> dict[str, int]:
    """Return each suspect number as text, with its count.

    A suspect lies far from the rest. A usual code needs less distance than any repeated number.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    texts = [f"{value:.12g}" for value in values]
    usual = np.array([bool(_USUAL_CODE.fullmatch(text)) for text in texts], dtype=bool)
    found = {}
    for index in {*np.flatnonzero(usual), *np.arange(len(values))[[0, -1][: len(values)]]}:
        rest = np.delete(np.where(usual, 0, counts), index)
        others = np.repeat(np.delete(values, index), rest)
        if not len(others):
            continue
        value, repeated, varied = values[index], counts[index] > 1, (rest > 0).sum() >= LEAST_VALUES
        distance = max(others[0] - value, value - others[-1])
        far = distance > others[-1] - others[0]
        if usual[index]:
            wrong_sign = value < 0 <= others[0] and (value < -1 or varied)
            apart = repeated and varied and distance > 2 * others.std()
            suspect = (
                wrong_sign or apart or (far and len(others) >= LEAST_VALUES and abs(value) > 1)
            )
        else:
            suspect = far and varied and counts[index] > 2
        if suspect:
            found[texts[index]] = int(counts[index])
    return dict(sorted(found.items()))
