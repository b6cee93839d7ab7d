"""Impute an array in one call, with the settings of `experiment=imputer` and without Hydra."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from lightning.pytorch.callbacks import EarlyStopping
from numpy.typing import ArrayLike

from topogan.configuration import merged, preset
from topogan.errors import require_count
from topogan.files import replacing
from topogan.formats.run_folder import MODEL
from topogan.tabular.categories import Labels
from topogan.tabular.gap_codes import likely_gap_codes
from topogan.tabular.imputation import Imputation
from topogan.tabular.imputer import load_imputer
from topogan.tabular.scaling import as_rows, default_names
from topogan.tabular.task import fit_table

RECIPE: dict[str, Any] = {**(preset("experiment", "imputer") or {}), "missing": []}
PATIENCE = 10  # validations, as in conf/callbacks/table.yaml


def impute(
    values: ArrayLike,
    *,
    categories: Labels | None = None,
    seed: int = 0,
    steps: int = 3000,
    save: str | Path | None = None,
) -> np.ndarray:
    """Fill an array's missing values with a denoising autoencoder that is trained on it.

    Args:
        values: A `(rows, columns)` array or data frame, with NaN for a missing value.
        categories: Further inputs by name, each with a label for each row: `{"sex": ["F", ...]}`.
        seed: The seed of the training run.
        steps: The most training steps; early stopping may end the run sooner.
        save: Where to write the model file, for `load_imputer`.

    Returns:
        A float64 copy with every gap filled.
    """
    require_count("steps", steps, 1)
    rows = as_rows(values)
    names = [str(name) for name in getattr(values, "columns", default_names(rows.shape[1]))]
    for name, column in zip(names, rows.T, strict=True):
        for code in likely_gap_codes(column):
            warnings.warn(
                f"{code} in {name!r} may stand for a gap. If so, make it NaN.", stacklevel=2
            )
    config = merged(RECIPE, {"seed": seed, "trainer": {"max_steps": steps, "devices": 1}})
    with TemporaryDirectory() as scratch:
        stopping = EarlyStopping(config["monitor"], patience=PATIENCE)
        fit_table(Imputation(rows, names, config, categories), [stopping], config, Path(scratch))
        if save is not None:
            with replacing(Path(save).expanduser()) as draft:
                draft.write_bytes(Path(scratch, MODEL).read_bytes())
        return load_imputer(scratch)(rows, categories)
