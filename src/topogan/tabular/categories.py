"""Columns of a few categories, such as sex, as one-hot inputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from topogan.errors import InputError

Labels = Mapping[str, Sequence[Any]]  # for each column, a label for each row
MAX_CATEGORIES = 10


def label_of(cell: Any) -> str:
    """A cell's label, or "" for a gap: None, NaN or empty text."""
    text = "" if cell is None else str(cell).strip()
    return "" if text in ("nan", "<NA>") else text


def count_labels(cells: Sequence[Any]) -> dict[str, int]:
    """Count each label, whatever its case, under its commonest spelling. The commonest is first."""
    spellings = Counter(filter(None, map(label_of, cells)))
    usual = {label.casefold(): label for label, _ in reversed(spellings.most_common())}
    counts = Counter(usual[label.casefold()] for label in spellings.elements())
    return dict(counts.most_common())


def few_whole_values(column: np.ndarray) -> list[float] | None:
    """The values of a numeric column that holds codes or small counts, such as 0 and 1."""
    observed = column[~np.isnan(column)]
    values = np.unique(observed)
    if not 2 <= len(values) <= MAX_CATEGORIES or (values % 1).any():
        return None
    repeated = len(observed) >= 5 * len(values)
    return values.tolist() if repeated or values.tolist() in ([0, 1], [1, 2]) else None


@dataclass(frozen=True)
class Categories:
    """For each column, its labels and how often each was seen in training."""

    counts: Mapping[str, Mapping[str, int]]

    @classmethod
    def of(cls, labels: Labels | None) -> "Categories":
        counts = {str(name): count_labels(cells) for name, cells in (labels or {}).items()}
        if empty := [name for name in counts if not counts[name]]:
            raise InputError(f"{empty[0]!r} has no values.\nLeave that column out.")
        return cls(counts)

    @property
    def owners(self) -> np.ndarray:
        """For each one-hot column, the number of the category column that it belongs to."""
        sizes = [len(counts) for counts in self.counts.values()]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def shares(self) -> np.ndarray:
        """For each one-hot column, its label's share of the training rows."""
        return np.array([n / sum(c.values()) for c in self.counts.values() for n in c.values()])

    def indices(self, labels: Labels | None, rows: int) -> np.ndarray:
        """`(rows, columns)`: the number of each cell's label, or -1 for a gap or an unknown one."""
        given = {str(name): cells for name, cells in (labels or {}).items()}
        indices = np.full((rows, len(self.counts)), -1)
        for name, cells in given.items():
            if name not in self.counts:
                known = ", ".join(self.counts) or "none"
                raise InputError(f"the model has no category {name!r}.\nIt has: {known}.")
            if len(cells) != rows:
                raise InputError(
                    f"{name!r} has {len(cells)} labels.\nGive one for each of {rows} rows."
                )
            numbers = {label.casefold(): n for n, label in enumerate(self.counts[name])}
            found = [numbers.get(label_of(cell).casefold(), -1) for cell in cells]
            indices[:, list(self.counts).index(name)] = found
        return indices

    def encode(self, indices: np.ndarray) -> np.ndarray:
        """One-hot columns with mean 0 and a deviation of at most 1. A gap is NaN in all of them."""
        owners = self.owners
        chosen, numbers = indices[:, owners], np.arange(len(owners)) - owners.searchsorted(owners)
        return np.where(chosen < 0, np.nan, 2 * ((chosen == numbers) - self.shares))

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """The likeliest label's number in each column, from an estimate of the one-hot columns."""
        chances, owners = encoded / 2 + self.shares, self.owners
        likeliest = [chances[:, owners == column].argmax(axis=1) for column in np.unique(owners)]
        return np.array(likeliest, dtype=int).reshape(len(self.counts), len(encoded)).T
