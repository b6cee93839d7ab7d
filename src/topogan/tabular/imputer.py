"""A trained denoising autoencoder, and its model file."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from topogan.errors import InputError
from topogan.tabular.categories import Categories, Labels, label_of
from topogan.tabular.network import build_network, load_model, run_in_batches
from topogan.tabular.scaling import Scaling, as_rows

KIND = "imputer"
INPUT_LIMIT = 5.0  # standard deviations: an outlier must not spoil the rest of its row
LOG_OFFSET = 0.05  # standard deviations, so that a column's least value has a logarithm


class Imputer:
    """A trained imputer. Call it on a `(rows, columns)` array to get a copy with no gaps.

    `columns` are the numeric ones. If it has `categories` too, pass their labels by name, as in
    `imputer(values, {"sex": ["F", "M"]})`. A column that is left out counts as all gaps.
    """

    def __init__(self, details: Mapping[str, Any], seed: int = 0) -> None:
        self.details = details
        self.columns: list[str] = details["columns"]
        self.scaling = Scaling.from_dict(details["scaling"])
        self.measured = Scaling.from_dict(details.get("measured", details["scaling"]))
        self.categories = Categories(details.get("categories", {}))
        self.levels: dict[str, list[float]] = details.get("levels", {})
        self._logarithm, self._feed_mask = details["logarithm"], details["feed_mask"]
        self._feed_log = details.get("feed_log", False)
        width = len(self.columns) + len(self.categories.owners)
        inputs = width * (1 + self._feed_mask) + len(self.columns) * self._feed_log
        self.network = build_network(details["architecture"], inputs, width, seed)

    def __call__(self, values: ArrayLike, categories: Labels | None = None) -> np.ndarray:
        rows = self._checked(values)
        gaps, indices = np.isnan(rows), self.categories.indices(categories, len(rows))
        incomplete = gaps.any(axis=1)
        rows[gaps] = self.estimate(rows[incomplete], indices[incomplete])[0][gaps[incomplete]]
        return rows

    def fill_categories(self, values: ArrayLike, categories: Labels) -> dict[str, list[str]]:
        """Return the columns of labels, with the likeliest label in each gap."""
        rows = self._checked(values)
        _, likeliest = self.estimate(rows, self.categories.indices(categories, len(rows)))
        filled = {}
        for (name, counts), numbers in zip(
            self.categories.counts.items(), likeliest.T, strict=True
        ):
            if name in categories:
                labels, cells = list(counts), zip(categories[name], numbers, strict=True)
                filled[name] = [label_of(cell) or labels[number] for cell, number in cells]
        return filled

    def encode(self, rows: np.ndarray, indices: np.ndarray | None = None) -> np.ndarray:
        """The numeric columns, then the one-hot ones of the labels with these `indices`."""
        numbers = np.log(rows) if self._logarithm else self.scaling.standardise(rows)
        indices = self.categories.indices(None, len(rows)) if indices is None else indices
        return np.hstack([numbers, self.categories.encode(indices)])

    def features(self, encoded: Tensor, shown: Tensor) -> Tensor:
        """The network's inputs. Cells that are not `shown` are masked to 0."""
        seen = torch.where(shown, encoded, 0)
        parts = [seen if self._logarithm else seen.clamp(-INPUT_LIMIT, INPUT_LIMIT)]
        if self._feed_mask:
            parts.append((~shown).to(seen))
        if self._feed_log:  # which spreads out the many small values of a skewed column
            origin = seen.new_tensor(self.scaling.standardise(self.scaling.low))
            above = (seen[..., : len(origin)] - origin).clamp(min=0)
            parts.append(((above + LOG_OFFSET) / (LOG_OFFSET - origin)).log())
        return torch.cat(parts, dim=-1)

    def reconstruct(self, encoded: Tensor, shown: Tensor) -> Tensor:
        """Reconstruct every cell from the `shown` ones."""
        return self.network(self.features(encoded, shown))

    def estimate(self, rows: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimate every number, and every label's index, from the cells that are not gaps."""
        encoded = self.encode(rows, indices)
        outputs = run_in_batches(lambda x: self.reconstruct(x, ~x.isnan()), encoded, self.network)
        numbers, one_hot = np.hsplit(outputs, [len(self.columns)])
        with np.errstate(over="ignore"):
            estimates = np.exp(numbers) if self._logarithm else self.scaling.restore(numbers)
        estimates[np.isnan(rows).all(axis=1)] = self.scaling.mean
        return self.nearest_allowed(estimates), self.categories.decode(one_hot)

    def nearest_allowed(self, rows: np.ndarray) -> np.ndarray:
        """Clip to each column's training range, and round a column of codes to one of them."""
        rows = rows.clip(self.scaling.low, self.scaling.high)
        for name, levels in self.levels.items():
            column = rows[:, self.columns.index(name)]
            column[:] = np.take(levels, np.abs(column[:, None] - levels).argmin(axis=1))
        return rows

    def _checked(self, values: ArrayLike) -> np.ndarray:
        rows = as_rows(values, self.columns)
        return zeros_as_gaps(rows, self.columns) if self._logarithm else rows


def zeros_as_gaps(rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Prepare rows for a logarithm: zeros become NaN, and a negative value is an error."""
    if (negative := (rows < 0).any(axis=0)).any():
        raise InputError(
            f"column {names[int(negative.argmax())]!r} has negative values, so no logarithm.\n"
            "Leave the column out, or train with denoising.logarithm=false."
        )
    return np.where(rows == 0, np.nan, rows)


def load_imputer(source: str | Path, *, device: str = "cpu") -> Imputer:
    """Load the imputer in a model file or a run's folder."""
    return load_model(Imputer, KIND, source, device)


def held_out_report(details: Mapping[str, Any]) -> str:
    """Tabulate an imputer's held-out RMSE beside that of mean imputation, from its `details`."""
    held_out = details["trained_on"]["held_out"]
    sums = [held_out[key] for key in ("cells", "squared_errors", "squared_errors_of_means")]
    rows = [*zip(details["columns"], *sums, strict=True), ("all", *map(sum, sums))]
    width = max(len("column"), *(len(row[0]) for row in rows))
    lines = [
        "RMSE on cells held out from training, in standard deviations:",
        f"{'column':<{width}}  {'cells':>7}  {'network':>7}  {'mean':>7}",
    ]
    for name, cells, *squares in rows:
        errors = (f"{math.sqrt(s / cells):7.3f}" if cells else f"{'-':>7}" for s in squares)
        lines.append(f"{name:<{width}}  {cells:7d}  {'  '.join(errors)}")
    if sum(sums[1]) >= sum(sums[2]):
        lines.append("The network is no better than the columns' means here.")
    for name, (cells, wrong, by_commonest) in held_out.get("categories", {}).items():
        lines.append(
            f"{name}: {wrong} of {cells} held-out labels are wrong; "
            f"with the commonest label, {by_commonest} would be."
        )
    return "\n".join(lines)
