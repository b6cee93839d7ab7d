"""Validation and standardisation of a user's array. NaN marks a missing value, or gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError


def as_rows(values: ArrayLike, names: Sequence[str] | None = None) -> np.ndarray:
    """Copy `values` to a float64 `(rows, columns)` array. None, masked cells and −∞ become NaN."""
    try:
        rows = np.ma.filled(np.ma.array(values, dtype=np.float64, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{error}.\nGive rows of numbers, with NaN for a gap.") from None
    if rows.ndim != 2 or (names is not None and rows.shape[1] != len(names)):
        wanted = "columns" if names is None else len(names)
        raise InputError(f"the array's shape is {rows.shape}.\nGive (rows, {wanted}).")
    labels = [str(label) for label in getattr(values, "columns", ())]
    if names is not None and labels != list(names) and set(labels) == set(names):
        raise InputError(f"the columns are in another order.\nGive them as {list(names)}.")
    if np.isposinf(rows).any():
        row, column = np.argwhere(np.isposinf(rows))[0]
        raise InputError(f"[{row}, {column}] is infinite.\nUse a number, or NaN for a gap.")
    rows[np.isneginf(rows)] = np.nan
    return np.ascontiguousarray(rows)


def default_names(count: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column {number}" for number in range(1, count + 1)]


@dataclass(frozen=True)
class Scaling:
    """Each column's statistics. `spread` is the standard deviation, exactly 0 if it is constant."""

    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Scaling":
        low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
        spread = np.where(low < high, np.nanstd(rows, axis=0), 0.0)
        return cls(np.nanmean(rows, axis=0), spread, low, high)

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "Scaling":
        return cls(*(np.array(plain[field.name], dtype=np.float64) for field in fields(cls)))

    def to_dict(self) -> dict[str, list[float]]:
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    def standardise(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) / np.where(self.spread > 0, self.spread, np.inf)

    def restore(self, standardised: np.ndarray) -> np.ndarray:
        return self.mean + standardised * self.spread
