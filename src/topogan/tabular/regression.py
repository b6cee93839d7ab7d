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
from topogan.tabular.categories import Categories, Labels
from topogan.tabular.network import run_in_batches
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
    """Trains a `Regressor` on the last column. All are standardised, so `penalty` has no unit.

    `categories` are further inputs. `measured` describes the inputs without their censored cells.
    """

    def __init__(
        self,
        rows: np.ndarray,
        names: Sequence[str],
        config: Mapping[str, Any],
        categories: Labels | None = None,
        measured: Scaling | None = None,
    ) -> None:
        require_count("seed", config["seed"])
        require_amount("penalty", config["penalty"])
        if len(names) < 2:
            raise InputError("the target is the only number column.\nAdd one to predict it from.")
        if len(rows) < 3:
            raise InputError(
                f"only {len(rows)} rows have no gap.\nFill the inputs with topogan impute, but "
                "ignore=[the target]; or leave out sparse columns with ignore=[...]."
            )
        random = np.random.default_rng([config["seed"], 0])
        held_out = hold_out(np.arange(len(rows)), config["held_out"], random)
        training = np.delete(rows, held_out, axis=0)
        if not Scaling.of(training).spread[-1]:
            raise InputError(f"the target {names[-1]!r} is constant.\nName one that varies.")
        details = {
            "architecture": config["network"],
            "columns": list(names[:-1]),
            "target": names[-1],
            "missing": list(config.get("missing", ())),
            "scaling": Scaling.of(training[:, :-1]).to_dict(),
            "target_scaling": Scaling.of(training[:, -1:]).to_dict(),
            "categories": Categories.of(categories).counts,
            **({"measured": measured.to_dict()} if measured else {}),
        }
        regressor = Regressor(details, config["seed"])
        indices = regressor.categories.indices(categories, len(rows))
        kept = np.delete(np.hstack([rows, indices]), held_out, axis=0)
        super().__init__(regressor.network, kept, config)
        self.regressor, self.penalty = regressor, config["penalty"]
        self.names = [*names, *regressor.categories.counts]
        targets = regressor.target_scaling.standardise(rows[:, -1:])
        encoded = np.hstack([regressor.encode(rows[:, :-1], indices), targets])
        self.training_rows = np.delete(encoded, held_out, axis=0).astype(np.float32)
        self.held_out = encoded[held_out].astype(np.float32)
        self.baseline = self._scores(_linear_fit(self.training_rows, self.held_out), "linear_")

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        return (self.training_rows[rows],)

    def losses(self, *batch: Tensor) -> dict[str, Tensor]:
        (rows,) = batch
        return penalised_losses(self.network, rows[:, :-1], rows[:, -1:], self.penalty)

    def validate(self) -> dict[str, float]:
        rows = torch.from_numpy(self.held_out).to(next(self.parameters()))
        terms = {name: term.item() for name, term in self.losses(rows).items()}
        return self._held_out_scores() | terms

    def save_model(self, path: Path) -> None:
        trained_on = {"rows": self.rows, "steps": self.steps_done, "penalty": self.penalty}
        trained_on["held_out"] = {"rows": len(self.held_out), **self._held_out_scores()}
        save_model(path, KIND, self.network, {**self.regressor.details, "trained_on": trained_on})

    def _held_out_scores(self) -> dict[str, float]:
        estimates = run_in_batches(self.network, self.held_out[:, :-1], self.network)
        return self._scores(estimates[:, 0]) | self.baseline

    def _scores(self, estimates: np.ndarray, prefix: str = "") -> dict[str, float]:
        """The held-out RMSE in the target's unit, and R² unless those targets are all alike."""
        targets = self.held_out[:, -1].astype(np.float64)
        mse = np.square(estimates - targets).mean()
        scores = {"rmse": np.sqrt(mse) * self.regressor.target_scaling.spread[0]}
        if np.ptp(targets):
            scores["r2"] = 1 - mse / targets.var()
        return {prefix + name: float(score) for name, score in scores.items()}


def _linear_fit(training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Predict the last column of `rows`, by least squares on `training`."""
    known, new = (np.column_stack([part[:, :-1], np.ones(len(part))]) for part in (training, rows))
    return new @ np.linalg.lstsq(known, training[:, -1], rcond=1e-6)[0]


def synthetic_rows(seed: int) -> np.ndarray:
    """Five normal inputs, of which the last is irrelevant, and a noisy target."""
    require_count("seed", seed)
    random = np.random.default_rng([seed, 3])
    x = random.standard_normal((500, 5))
    y = x[:, 0] - 0.5 * x[:, 1] + np.abs(x[:, 2]) + np.tanh(2 * x[:, 3])
    return np.column_stack([x, y + 0.1 * random.standard_normal(len(x))])
