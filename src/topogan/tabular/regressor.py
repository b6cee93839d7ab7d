"""A trained regressor, and its model file."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError
from topogan.tabular.categories import Categories, Labels
from topogan.tabular.network import build_network, load_model, run_in_batches
from topogan.tabular.scaling import Scaling, as_rows

KIND = "regressor"


class Regressor:
    """A trained regressor. It maps a `(rows, columns)` array to `(rows,)`, in the table's units.

    `columns` are the numeric inputs. If it has `categories` too, pass their labels by name, as in
    `regressor(values, {"sex": ["F", "M"]})`. A missing or unknown label counts as the average one.
    """

    def __init__(self, details: Mapping[str, Any], seed: int = 0) -> None:
        self.details = details
        self.columns: list[str] = details["columns"]
        self.target: str = details["target"]
        self.scaling = Scaling.from_dict(details["scaling"])
        self.target_scaling = Scaling.from_dict(details["target_scaling"])
        self.measured = Scaling.from_dict(details.get("measured", details["scaling"]))
        self.categories = Categories(details.get("categories", {}))
        inputs = len(self.columns) + len(self.categories.owners)
        self.network = build_network(details["architecture"], inputs, 1, seed)

    def __call__(self, values: ArrayLike, categories: Labels | None = None) -> np.ndarray:
        rows = as_rows(values, self.columns)
        if np.isnan(rows).any():
            row, column = np.argwhere(np.isnan(rows))[0]
            raise InputError(
                f"row {row} has no {self.columns[column]!r}.\n"
                "Fill the gaps first, for example with topogan.tabular.impute."
            )
        if categories is None and self.categories.counts:
            names = ", ".join(self.categories.counts)
            warnings.warn(f"The regressor also uses {names}: pass categories=.", stacklevel=2)
        inputs = self.encode(rows, self.categories.indices(categories, len(rows)))
        return self.target_scaling.restore(run_in_batches(self.network, inputs, self.network))[:, 0]

    def encode(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The standardised numbers, then the one-hot columns of the labels with these `indices`."""
        one_hot = np.nan_to_num(self.categories.encode(indices))
        return np.hstack([self.scaling.standardise(rows), one_hot])


def load_regressor(source: str | Path, *, device: str = "cpu") -> Regressor:
    """Load the regressor in a model file or a run's folder."""
    return load_model(Regressor, KIND, source, device)


def regression_report(details: Mapping[str, Any]) -> str:
    """Tabulate a regressor's held-out RMSE and R² beside a linear fit's, from its `details`."""
    held_out = details["trained_on"]["held_out"]
    lines = [
        f"{details['target']}, in its own unit, on {held_out['rows']} rows held out from training:",
        f"{'':<10}  {'RMSE':>10}  {'R²':>7}",
    ]
    for name, prefix in (("network", ""), ("linear fit", "linear_")):
        r2 = f"{held_out[prefix + 'r2']:.3f}" if "r2" in held_out else "-"
        lines.append(f"{name:<10}  {held_out[prefix + 'rmse']:>10.4g}  {r2:>7}")
    if held_out["linear_rmse"] <= held_out["rmse"]:
        advice = " A lower penalty fits more closely." * bool(details["trained_on"]["penalty"])
        lines.append(f"The network is no better than the linear fit here.{advice}")
    return "\n".join(lines)
