"""The regression task: MSE plus a penalty on the input gradient, like a critic's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from topogan.errors import InputError, require_amount, require_count
from topogan.inference.model_file import save_model
from topogan.losses import input_gradient_norm
from topogan.tabular.regressor import KIND, Regressor
from topogan.tabular.scaling import Scaling
from topogan.tabular.task import TableTask, hold_out


def penalised_losses(
    network: nn.Module, inputs: Tensor, targets: Tensor, penalty: float
) -> dict[str, Tensor]:
    mse = nn.functional.mse_loss(network(inputs), targets)
    slope = input_gradient_norm(network, inputs).mean()
    return {"mse": mse, "slope": slope, "loss": mse + penalty * slope}


class Regression(TableTask):
    """Trains a `Regressor` on the last column. All are standardised, so `penalty` has no unit."""

    def __init__(self, rows: np.ndarray, names: Sequence[str], config: Mapping[str, Any]) -> None:
        require_count("seed", config["seed"])
        require_amount("penalty", config["penalty"])
        if len(names) < 2:
            raise InputError("the target is the only number column.\nAdd one to predict it from.")
        if len(rows) < 3:
            raise InputError(
                f"only {len(rows)} rows have no gap.\n"
                "Fill the gaps with topogan impute, or leave out sparse columns with ignore=[...]."
            )
        random = np.random.default_rng([config["seed"], 0])
        held_out = hold_out(np.arange(len(rows)), config["held_out"], random)
        training = np.delete(rows, held_out, axis=0)
        scaling = Scaling.of(training)
        if not scaling.spread[-1]:
            raise InputError(f"the target {names[-1]!r} is constant.\nName one that varies.")
        details = {
            "architecture": config["network"],
            "columns": list(names[:-1]),
            "target": names[-1],
            "scaling": Scaling.of(training[:, :-1]).to_dict(),
            "target_scaling": Scaling.of(training[:, -1:]).to_dict(),
        }
        regressor = Regressor(details, config["seed"])
        super().__init__(regressor.network, training, config)
        self.regressor, self.penalty, self.names = regressor, config["penalty"], names
        self.training_rows = scaling.standardise(training).astype(np.float32)
        self.held_out = scaling.standardise(rows[held_out]).astype(np.float32)

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        return (self.training_rows[rows],)

    def losses(self, *batch: Tensor) -> dict[str, Tensor]:
        (rows,) = batch
        return penalised_losses(self.network, rows[:, :-1], rows[:, -1:], self.penalty)

    def validate(self) -> dict[str, float]:
        rows = torch.from_numpy(self.held_out).to(next(self.parameters()))
        return {name: term.item() for name, term in self.losses(rows).items()}

    def save_model(self, path: Path) -> None:
        trained_on = {"rows": self.rows, "steps": self.steps_done, "penalty": self.penalty}
        save_model(path, KIND, self.network, {**self.regressor.details, "trained_on": trained_on})


def synthetic_rows(seed: int) -> np.ndarray:
    """Five normal inputs, of which the last is irrelevant, and a noisy target."""
    require_count("seed", seed)
    random = np.random.default_rng([seed, 3])
    x = random.standard_normal((500, 5))
    y = x[:, 0] - 0.5 * x[:, 1] + np.abs(x[:, 2]) + np.tanh(2 * x[:, 3])
    return np.column_stack([x, y + 0.1 * random.standard_normal(len(x))])
