"""Filling an array's gaps in one call, by the default recipe and without Hydra."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from lightning.pytorch.callbacks import EarlyStopping
from numpy.typing import ArrayLike

from topogan.errors import require_count
from topogan.files import replacing
from topogan.formats.run_folder import MODEL
from topogan.tabular.imputation import Imputation
from topogan.tabular.imputer import load_imputer
from topogan.tabular.scaling import as_rows, numbered
from topogan.tabular.task import fit_table

# conf/experiment/imputer.yaml says the same, which a test checks.
RECIPE: dict[str, Any] = {
    "network": {"name": "mlp", "hidden": [128, 128], "activation": "silu"},
    "denoising": {"hide": 0.25, "noise": 0.0, "feed_mask": True, "logarithm": False},
    "optimizer": {
        "name": "adamw",
        "lr": 5e-3,
        "weight_decay": "auto",
        "schedule": "linear",
        "warmup": 20,
    },
    "trainer": {
        "val_check_interval": 100,
        "accelerator": "auto",
        "devices": 1,
        "precision": "32-true",
    },
    "batch_size": 256,
    "held_out": 0.1,
    "missing": [],
    "monitor": "val/rmse",
}
PATIENCE = 10


def impute(
    values: ArrayLike, *, seed: int = 0, steps: int = 1500, save: str | Path | None = None
) -> np.ndarray:
    """A copy of (rows, columns) with every NaN filled. `save` names a file for the model."""
    require_count("steps", steps, 1)
    rows = as_rows(values)
    names = [str(name) for name in getattr(values, "columns", numbered(rows.shape[1]))]
    config = {**RECIPE, "seed": seed, "trainer": {**RECIPE["trainer"], "max_steps": steps}}
    with TemporaryDirectory() as scratch:
        stopping = EarlyStopping(config["monitor"], patience=PATIENCE)
        fit_table(Imputation(rows, names, config), [stopping], config, Path(scratch))
        if save is not None:
            with replacing(Path(save).expanduser()) as draft:
                draft.write_bytes(Path(scratch, MODEL).read_bytes())
        return load_imputer(scratch)(rows)
