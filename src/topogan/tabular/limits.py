"""Censored cells, such as `<0.2`: a value that is only known to lie beyond a detection limit."""

import re
from typing import NamedTuple

import numpy as np

from topogan.tabular.numerals import is_numeral

_SIGNED = re.compile(r"(?P<sign>[<≤>≥])=?\s*(?P<limit>.+)")
_LIMIT_NAME = re.compile(r"[lu]?l[o.]?[dq]\.?|[mi]?dl|[rq]l|limit", re.IGNORECASE)  # LOD, LOQ, ...
_BELOW_THE_LIMIT = ("bdl", "blq", "bql", "blod", "bloq")


class Censored(NamedTuple):
    side: int  # -1 below the limit, 1 above it
    limit: str  # its number, or "" if the cell only names it, as in <LOD


def read_censored(text: str) -> Censored | None:
    if text.lower() in _BELOW_THE_LIMIT:
        return Censored(-1, "")
    if not (parts := _SIGNED.fullmatch(text)):
        return None
    side = -1 if parts["sign"] in "<≤" else 1
    if is_numeral(parts["limit"]):
        return Censored(side, parts["limit"])
    return Censored(side, "") if _LIMIT_NAME.fullmatch(parts["limit"]) else None


def bounds_of(
    sides: np.ndarray, limits: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each cell can be. `low` and `high` are the columns' extremes.

    A limit without a number is taken to be that extreme. A column with no negative value gets none.
    """
    limits = np.where(np.isnan(limits), np.where(sides < 0, low, high), limits)
    floor = np.where((sides < 0) & (low >= 0) & (limits > 0), 0.0, -np.inf)
    return np.where(sides > 0, limits, floor), np.where(sides < 0, limits, np.inf)


def median_between(
    mean: np.ndarray, deviation: np.ndarray, least: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """The median of a normal distribution that is truncated to the bounds."""
    from scipy.stats import truncnorm  # a slow import, which most tables do not need

    deviation = np.where(deviation > 0, deviation, np.maximum(np.abs(mean), 1))
    bounds = (least - mean) / deviation, (most - mean) / deviation
    median = truncnorm.ppf(0.5, *bounds, loc=mean, scale=deviation)
    # Far out in a tail the median all but touches the limit, and would be written as that.
    margin = 0.01 * np.minimum(most - least, deviation)
    return median.clip(least + margin, most - margin)
