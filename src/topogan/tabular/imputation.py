"""The imputation task: train a denoising autoencoder to reconstruct masked cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from topogan.errors import InputError, naming, require_amount, require_count
from topogan.inference.model_file import save_model
from topogan.registry import check_options
from topogan.tabular.categories import Categories, Labels, few_whole_values
from topogan.tabular.imputer import KIND, Imputer, zeros_as_gaps
from topogan.tabular.network import Ensemble
from topogan.tabular.scaling import Scaling
from topogan.tabular.task import TableTask, hold_out

# held_out=auto. More cells would hardly sharpen the error, and training would miss them.
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 100


def masked_mse(
    prediction: Tensor, target: Tensor, mask: Tensor, huber: float | None = None
) -> Tensor:
    """The mean squared error where `mask` holds, or 0 if it holds nowhere.

    An error beyond `huber` grows only linearly. Leading axes of `prediction` are averaged over.
    """
    # Selected rather than multiplied by the mask, since 0 × NaN is NaN.
    errors = torch.where(mask, prediction - target, 0)
    squares = errors.square()
    if huber:
        squares = 2 * huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=huber)
    return squares.sum() / mask.expand_as(errors).sum().clamp(min=1)


@dataclass(frozen=True, kw_only=True)
class Denoising:
    hide: float  # the share of observed cells to hide and restore; 0 restores all of them
    noise: float
    feed_mask: bool
    logarithm: bool
    feed_log: bool = False
    huber: float | None = None

    @classmethod
    def of(cls, spec: Mapping[str, Any]) -> "Denoising":
        with naming("denoising"):
            check_options(cls, spec)
            require_amount("hide", spec["hide"], below=1)
            require_amount("noise", spec["noise"])
            require_amount("huber", spec.get("huber") or 0)
        return cls(**spec)


class Imputation(TableTask):
    """Trains an `Imputer`, and validates it on observed cells that are held out.

    `categories` are further inputs. Those that `config["columns"]` names are to be filled too.
    `guessed` marks the cells that are no measurements, and so judge nothing.
    """

    other_way = "topogan impute model=<this folder> fills it without training"

    def __init__(
        self,
        rows: np.ndarray,
        names: Sequence[str],
        config: Mapping[str, Any],
        categories: Labels | None = None,
        guessed: np.ndarray | None = None,
    ) -> None:
        require_count("seed", config["seed"])
        denoising = Denoising.of(config["denoising"])
        rows = zeros_as_gaps(rows, names) if denoising.logarithm else rows
        if (empty := np.isnan(rows).all(axis=0)).any():
            raise InputError(f"{names[empty.argmax()]!r} has no values.\nLeave that column out.")
        measured = rows if guessed is None else np.where(guessed, np.nan, rows)
        scaling, one_hot = Scaling.of(rows), Categories.of(categories)
        indices = one_hot.indices(categories, len(rows))
        filled = [name in (config.get("columns") or ()) for name in one_hot.counts]
        random = np.random.default_rng([config["seed"], 0])
        held_out = _held_out_cells(~np.isnan(measured) & (scaling.spread > 0), config, random)
        held_labels = _held_out_cells((indices >= 0) & np.array(filled, bool), config, random)
        if not held_out.any():
            raise InputError("no column has two different values.\nGive more rows to learn from.")
        known, known_indices = np.where(held_out, np.nan, rows), np.where(held_labels, -1, indices)
        levels = zip(names, map(few_whole_values, measured.T), strict=True)
        details = {
            "architecture": config["network"],
            "columns": list(names),
            "missing": list(config["missing"]),
            "scaling": replace(scaling, mean=np.nanmean(known, axis=0)).to_dict(),
            "measured": Scaling.of(measured).to_dict(),
            "logarithm": denoising.logarithm,
            "feed_mask": denoising.feed_mask,
            "feed_log": denoising.feed_log and not denoising.logarithm,
            "levels": {name: values for name, values in levels if values},
            "categories": one_hot.counts,
            "filled_categories": list(compress(one_hot.counts, filled)),
        }
        imputer = Imputer(details, config["seed"])
        super().__init__(imputer.network, np.hstack([rows, indices]), config)
        self.imputer, self.denoising, self.names = imputer, denoising, [*names, *one_hot.counts]
        self.encoded = imputer.encode(known, known_indices).astype(np.float32)
        # A category's one-hot columns are hidden together, or each would give the others away.
        self.owners = np.append(np.arange(len(names)), len(names) + one_hot.owners)
        scored = held_out.any(axis=1) | held_labels.any(axis=1)
        self.known, self.truth, self.held_out = known[scored], rows[scored], held_out[scored]
        self.known_indices = known_indices[scored]
        self.held_indices = np.where(held_labels, indices, -1)[scored]

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        clean = self.encoded[rows]
        # Each member of an ensemble gets a mask of its own.
        members = (self.network.size,) if isinstance(self.network, Ensemble) else ()
        chances = random.random((*members, len(rows), len(self.names)))
        hidden = (chances < self.denoising.hide)[..., self.owners]
        noise = self.denoising.noise * random.standard_normal(clean.shape, dtype=np.float32)
        return clean, ~np.isnan(clean), hidden, noise

    def losses(self, *batch: Tensor) -> dict[str, Tensor]:
        clean, observed, hidden, noise = batch
        # Each member of an ensemble learns on its own, so that their errors differ.
        network = self.network.members if isinstance(self.network, Ensemble) else self.network
        restored = network(self.imputer.features(clean + noise, observed & ~hidden))
        scored = observed & hidden if self.denoising.hide else observed
        return {"loss": masked_mse(restored, clean, scored, self.denoising.huber)}

    def validate(self) -> dict[str, float]:
        squares = self._squared_errors(self.imputer.estimate(self.known, self.known_indices)[0])
        return {"rmse": float(np.sqrt(squares.sum() / self.held_out.sum()))}

    def save_model(self, path: Path) -> None:
        estimates, likeliest = self.imputer.estimate(self.known, self.known_indices)
        means = self.imputer.nearest_allowed(self.imputer.scaling.mean[None])
        held = self.held_indices >= 0
        # The commonest label has the index 0.
        tallies = np.sum([held, held & (likeliest != self.held_indices), self.held_indices > 0], 1)
        by_name = zip(self.imputer.categories.counts, tallies.T.tolist(), strict=True)
        held_out = {
            "cells": self.held_out.sum(axis=0).tolist(),
            "squared_errors": self._squared_errors(estimates).tolist(),
            "squared_errors_of_means": self._squared_errors(means).tolist(),
            "categories": {name: tally for name, tally in by_name if tally[0]},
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


def _held_out_cells(
    candidates: np.ndarray, config: Mapping[str, Any], random: np.random.Generator
) -> np.ndarray:
    """Choose the validation mask: a share of each column's candidates."""
    held_out = np.zeros(candidates.shape, dtype=bool)
    for column in np.flatnonzero(candidates.any(axis=0)):
        cells = np.flatnonzero(candidates[:, column])
        if config["held_out"] == "auto":
            held_out[hold_out(cells, HELD_OUT_SHARE, random)[:MAX_HELD_OUT], column] = True
        else:
            held_out[hold_out(cells, config["held_out"], random), column] = True
    return held_out
