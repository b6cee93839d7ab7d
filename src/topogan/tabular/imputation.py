"""The imputation task: train a denoising autoencoder to reconstruct masked cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topogan.errors import InputError, naming, require_amount, require_count
from topogan.inference.model_file import save_model
from topogan.registry import check_options
from topogan.tabular.imputer import KIND, Imputer, zeros_as_gaps
from topogan.tabular.scaling import Scaling
from topogan.tabular.task import TableTask, hold_out


def masked_mse(prediction: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The mean squared error where `mask` holds, or 0 if it holds nowhere."""
    # Selected rather than multiplied by the mask, since 0 × NaN is NaN.
    errors = torch.where(mask, prediction - target, 0)
    return errors.square().sum() / mask.sum().clamp(min=1)


@dataclass(frozen=True, kw_only=True)
class Denoising:
    hide: float  # the share of observed cells to hide and restore; 0 restores all of them
    noise: float
    feed_mask: bool
    logarithm: bool

    @classmethod
    def of(cls, spec: Mapping[str, Any]) -> "Denoising":
        with naming("denoising"):
            check_options(cls, spec)
            require_amount("hide", spec["hide"], below=1)
            require_amount("noise", spec["noise"])
        return cls(**spec)


class Imputation(TableTask):
    """Trains an `Imputer`, and validates it on observed cells that are held out."""

    other_way = "topogan impute model=<this folder> fills it without training"

    def __init__(self, rows: np.ndarray, names: Sequence[str], config: Mapping[str, Any]) -> None:
        require_count("seed", config["seed"])
        denoising = Denoising.of(config["denoising"])
        rows = zeros_as_gaps(rows, names) if denoising.logarithm else rows
        if (empty := np.isnan(rows).all(axis=0)).any():
            raise InputError(f"{names[empty.argmax()]!r} has no values.\nLeave that column out.")
        scaling = Scaling.of(rows)
        held_out = _held_out_cells(rows, scaling, config["held_out"], config["seed"])
        known = np.where(held_out, np.nan, rows)
        details = {
            "architecture": config["network"],
            "columns": list(names),
            "missing": list(config["missing"]),
            "scaling": replace(scaling, mean=np.nanmean(known, axis=0)).to_dict(),
            "logarithm": denoising.logarithm,
            "feed_mask": denoising.feed_mask,
        }
        imputer = Imputer(details, config["seed"])
        super().__init__(imputer.network, rows, config)
        self.imputer, self.denoising, self.names = imputer, denoising, names
        self.encoded = imputer.encode(known).astype(np.float32)
        scored = held_out.any(axis=1)
        self.known, self.truth, self.held_out = known[scored], rows[scored], held_out[scored]

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        clean = self.encoded[rows]
        hidden = random.random(clean.shape) < self.denoising.hide
        noise = self.denoising.noise * random.standard_normal(clean.shape, dtype=np.float32)
        return clean, ~np.isnan(clean), hidden, noise

    def losses(self, *batch: Tensor) -> dict[str, Tensor]:
        clean, observed, hidden, noise = batch
        restored = self.imputer.reconstruct(clean + noise, observed & ~hidden)
        scored = observed & hidden if self.denoising.hide else observed
        return {"loss": masked_mse(restored, clean, scored)}

    def validate(self) -> dict[str, float]:
        squares = self._squared_errors(self.imputer(self.known))
        return {"rmse": float(np.sqrt(squares.sum() / self.held_out.sum()))}

    def save_model(self, path: Path) -> None:
        held_out = {
            "cells": self.held_out.sum(axis=0).tolist(),
            "squared_errors": self._squared_errors(self.imputer(self.known)).tolist(),
            "squared_errors_of_means": self._squared_errors(self.imputer.scaling.mean).tolist(),
        }
        trained_on = {"rows": self.rows, "steps": self.steps_done, "held_out": held_out}
        save_model(path, KIND, self.network, {**self.imputer.details, "trained_on": trained_on})

    def _squared_errors(self, estimates: np.ndarray) -> np.ndarray:
        """Each column's sum of squared errors on its held-out cells, in standard deviations."""
        scaling = self.imputer.scaling
        errors = scaling.standardise(estimates) - scaling.standardise(self.truth)
        return np.square(np.where(self.held_out, errors, 0)).sum(axis=0)


def synthetic_rows(seed: int) -> np.ndarray:
    """The synthetic table of `experiment=denoising_autoencoder`. Its columns are independent."""
    require_count("seed", seed)
    return np.maximum(0, 10 + 10 * np.random.default_rng([seed, 3]).standard_normal((100, 34)))


def _held_out_cells(rows: np.ndarray, scaling: Scaling, share: float, seed: int) -> np.ndarray:
    """Choose the validation mask: a share of the observed cells of each non-constant column."""
    random, held_out = np.random.default_rng([seed, 0]), np.zeros(rows.shape, dtype=bool)
    for column in np.flatnonzero(scaling.spread):
        observed = np.flatnonzero(~np.isnan(rows[:, column]))
        held_out[hold_out(observed, share, random), column] = True
    if not held_out.any():
        raise InputError("no column has two different values.\nGive more rows to learn from.")
    return held_out
