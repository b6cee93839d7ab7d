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
from topogan.tabular.network import build_network, load_model, run_in_batches
from topogan.tabular.scaling import Scaling, as_rows

KIND = "imputer"
INPUT_LIMIT = 5.0  # standard deviations: an outlier must not spoil the rest of its row


class Imputer:
    """A trained imputer. Call it on a `(rows, columns)` array to get a copy with no gaps."""

    def __init__(self, details: Mapping[str, Any], seed: int = 0) -> None:
        self.details = details
        self.columns: list[str] = details["columns"]
        self.scaling = Scaling.from_dict(details["scaling"])
        self._logarithm, self._feed_mask = details["logarithm"], details["feed_mask"]
        width = len(self.columns)
        inputs = 2 * width if self._feed_mask else width
        self.network = build_network(details["architecture"], inputs, width, seed)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        rows = as_rows(values, self.columns)
        if self._logarithm:
            rows = zeros_as_gaps(rows, self.columns)
        gaps = np.isnan(rows)
        incomplete = gaps.any(axis=1)
        rows[gaps] = self._estimate(rows[incomplete])[gaps[incomplete]]
        return rows

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return np.log(rows) if self._logarithm else self.scaling.standardise(rows)

    def reconstruct(self, encoded: Tensor, shown: Tensor) -> Tensor:
        """Reconstruct every cell from the `shown` ones. The others are masked to 0."""
        seen = torch.where(shown, encoded, 0)
        if not self._logarithm:
            seen = seen.clamp(-INPUT_LIMIT, INPUT_LIMIT)
        if self._feed_mask:
            seen = torch.cat([seen, (~shown).to(seen)], dim=1)
        return self.network(seen)

    def _estimate(self, rows: np.ndarray) -> np.ndarray:
        outputs = run_in_batches(
            lambda part: self.reconstruct(part, ~part.isnan()), self.encode(rows), self.network
        )
        with np.errstate(over="ignore"):
            estimates = np.exp(outputs) if self._logarithm else self.scaling.restore(outputs)
        estimates[np.isnan(rows).all(axis=1)] = self.scaling.mean
        return estimates.clip(self.scaling.low, self.scaling.high)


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
    return "\n".join(lines)
