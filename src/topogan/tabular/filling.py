"""Filling a table with an imputer, with each censored cell on its side of its limit."""

from pathlib import Path

import numpy as np

from topogan.tabular.imputer import Imputer
from topogan.tabular.limits import median_between
from topogan.tabular.scaling import Scaling
from topogan.tabular.table import Table


def with_censored(table: Table, known: Scaling | None = None) -> np.ndarray:
    """The table's values, with a guess for each censored cell from its column alone.

    `known` describes a model's measurements; by default the table's own are taken.
    """
    values = table.values
    least, most = table.bounds(known)
    censored, measured = _is_censored(least, most), ~np.isnan(values).all(axis=0)
    for column in np.flatnonzero(censored.any(axis=0) & (measured | bool(known))):
        cells = censored[:, column]
        scaling, index = (known, column) if known else (Scaling.of(values[:, [column]]), 0)
        values[cells, column] = median_between(
            scaling.mean[index], scaling.spread[index], least[cells, column], most[cells, column]
        )
    return values


def fill_table(table: Table, imputer: Imputer, out: Path) -> int:
    """Write the table to `out` with its gaps filled, and count the cells that changed."""
    values, labels = with_censored(table, imputer.measured), table.categories
    filled, (least, most) = imputer(values, labels), table.bounds(imputer.measured)
    is_code = np.array([name in imputer.levels for name in imputer.columns])
    if (cells := _is_censored(least, most)).any():
        # The rest of the row says where the value lies, to within the column's held-out error.
        estimates = imputer(table.values, labels)
        errors = np.broadcast_to(_held_out_errors(imputer), cells.shape)
        filled[cells] = median_between(estimates[cells], errors[cells], least[cells], most[cells])
        whole = np.where(np.isfinite(most), np.floor(filled), np.ceil(filled))
        filled = np.where(cells & is_code, whole, filled)
    wanted = [name for name in imputer.details.get("filled_categories", ()) if name in labels]
    likeliest = imputer.fill_categories(values, labels) if wanted else {}
    # Without a spread, a code such as 1 is not written as 1.000.
    spread = np.where(is_code, 0, imputer.scaling.spread)
    return table.write_filled(out, filled, spread, {n: likeliest[n] for n in wanted}, (least, most))


def _is_censored(least: np.ndarray, most: np.ndarray) -> np.ndarray:
    return np.isfinite(least) | np.isfinite(most)


def _held_out_errors(imputer: Imputer) -> np.ndarray:
    """Each column's RMSE, in its own unit."""
    held_out = imputer.details["trained_on"]["held_out"]
    squares = np.divide(held_out["squared_errors"], np.maximum(held_out["cells"], 1))
    return np.sqrt(squares) * imputer.scaling.spread
