"""A trained regressor, and its model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError
from topogan.tabular.network import build_network, load_model, run_in_batches
from topogan.tabular.scaling import Scaling, as_rows

KIND = "regressor"


class Regressor:
    """A trained regressor. It maps a `(rows, columns)` array to `(rows,)`, in the table's units."""

    def __init__(self, details: Mapping[str, Any], seed: int = 0) -> None:
        self.details = details
        self.columns: list[str] = details["columns"]
        self.target: str = details["target"]
        self.scaling = Scaling.from_dict(details["scaling"])
        self.target_scaling = Scaling.from_dict(details["target_scaling"])
        self.network = build_network(details["architecture"], len(self.columns), 1, seed)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        rows = as_rows(values, self.columns)
        if np.isnan(rows).any():
            row, column = np.argwhere(np.isnan(rows))[0]
            raise InputError(
                f"row {row} has no {self.columns[column]!r}.\n"
                "Fill the gaps first, for example with topogan.tabular.impute."
            )
        outputs = run_in_batches(self.network, self.scaling.standardise(rows), self.network)
        return self.target_scaling.restore(outputs)[:, 0]


def load_regressor(source: str | Path, *, device: str = "cpu") -> Regressor:
    """Load the regressor in a model file or a run's folder."""
    return load_model(Regressor, KIND, source, device)
