"""Validation metrics, which score batches of designs as a report does."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from topogan.batched.devices import in_float64
from topogan.batched.judging import densest, judged_compliance
from topogan.batched.problems import Problems, as_tensors
from topogan.batched.solver import solve
from topogan.errors import InputError
from topogan.evaluation.scoring import EMIN_JUDGED, FAILURE, nan_as_failure
from topogan.evaluation.variety import COMPARED, DRAWS, set_measures, variety_of_solved
from topogan.mechanics.problem import Problem


class DesignErrors(Metric):
    """Compliance error (mean, median, failure rate), volume error and MSE, over all processes.

    A design whose solve fails, or that holds NaN, is a failure with the error `FAILED_ERROR`.
    A NaN in a design also makes the MSE NaN, which is how a diverged generator shows.
    """

    full_state_update = False
    rows: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(
        self, problems: Problems | Sequence[Problem], prediction: Tensor, reference: Tensor
    ) -> None:
        """`prediction` and `reference` are densities, `(batch, 1, *grid)`."""
        problems = as_tensors(problems, prediction.device)
        drawn, target = (_for_solver(batch[:, 0], problems) for batch in (prediction, reference))
        errors = judged_compliance(problems, drawn) / judged_compliance(problems, target) - 1
        columns = (
            _with_failures(errors, drawn),
            ((drawn >= 0.5).flatten(1).double().mean(dim=1) / problems.volume_fraction - 1).abs(),
            (drawn - target).square().flatten(1).mean(dim=1),
        )
        self.rows.append(torch.stack(columns, dim=1).float().to(self.device))

    def compute(self) -> dict[str, Tensor]:
        errors, volume_errors, squared_errors = dim_zero_cat(self.rows).T
        return {
            "compliance_error": errors.mean(),
            "median_compliance_error": errors.quantile(0.5),
            "failure_rate": (errors > FAILURE).float().mean(),
            "volume_error": volume_errors.mean(),
            "mse": squared_errors.mean(),
        }


class DesignVariety(Metric):
    """The variety of each problem's draws, over all processes.

    `compute` gives `distinct_designs`, the mean number of good and distinct draws; `wasted_draws`,
    the share of the other draws, as a value to minimise; and `idle_rate`, the share of draws with
    idle material. If the first 50 problems share a grid, it also gives the `mmd` and `dpp` of their
    first draws. A draw whose solve fails is wasted, and counts as idle.
    """

    full_state_update = False
    rows: list[Tensor]
    # For MMD and DPP, of each of the first problems:
    places: list[Tensor]  # its batch, its index in the batch, and its grid
    pairs: list[Tensor]  # its first draw and its reference, flattened since grids may differ

    def __init__(self) -> None:
        super().__init__()
        for name in ("rows", "places", "pairs"):
            self.add_state(name, default=[], dist_reduce_fx="cat")

    def update(
        self, problems: Problems | Sequence[Problem], draws: Tensor, reference: Tensor
    ) -> None:
        """`draws` is `(batch, draws, *grid)`, and `reference` is `(batch, 1, *grid)`."""
        problems = as_tensors(problems, draws.device)
        if (len(draws), *draws.shape[2:]) != problems.regions.shape:
            raise InputError(
                f"draws has shape {tuple(draws.shape)}.\n"
                f"Use (batch, draws, *grid), such as {(len(problems), DRAWS, *problems.shape)}."
            )
        draws, reference = _for_solver(draws, problems), _for_solver(reference, problems)
        self._keep_first(torch.cat([draws[:, :1], reference], dim=1))
        best = judged_compliance(problems, reference[:, 0])
        scores = [_score_designs(problems, draw, best) for draw in draws.unbind(1)]
        columns = [torch.stack(part, dim=1).cpu().numpy() for part in zip(*scores, strict=True)]
        results = map(variety_of_solved, *columns, (problems.regions > 0).cpu().numpy())
        rows = [(r["distinct"], 1 - r["distinct"] / draws.shape[1], r["idle"]) for r in results]
        self.rows.append(torch.tensor(rows, dtype=torch.float32, device=self.device))

    def compute(self) -> dict[str, Tensor]:
        distinct, wasted, idle = dim_zero_cat(self.rows).mean(dim=0)
        set_scores = set_measures(*zip(*self._first_pairs(), strict=True))
        return {
            "distinct_designs": distinct,
            "wasted_draws": wasted,
            "idle_rate": idle,
            **{name: distinct.new_tensor(value) for name, value in set_scores.items()},
        }

    def _keep_first(self, pairs: Tensor) -> None:
        if (room := COMPARED - sum(map(len, self.places))) > 0:
            pairs, grid = pairs[:room], (1, *pairs.shape[2:])[-3:]
            places = [(len(self.places), index, *grid) for index in range(len(pairs))]
            self.places.append(torch.tensor(places, device=self.device))
            self.pairs.append(pairs.flatten().float().to(self.device))

    def _first_pairs(self) -> list[np.ndarray]:
        """The pairs in a single process's order, given that batches are dealt round-robin."""
        places = dim_zero_cat(self.places).tolist()
        sizes = [2 * math.prod(place[2:]) for place in places]
        flat = dim_zero_cat(self.pairs).cpu().split(sizes)
        unique: dict[tuple[int, int, bytes], np.ndarray] = {}
        for (batch, index, *grid), values in zip(places, flat, strict=True):
            pair = values.view(2, *grid).numpy()
            # With fewer batches than processes each gets them all, and duplicates zero the DPP.
            unique.setdefault((batch, index, pair[1].tobytes()), pair)
        return [unique[key] for key in sorted(unique, key=lambda key: key[0])]


def _with_failures(errors: Tensor, densities: Tensor) -> Tensor:
    """Count failed solves as failures, and NaN densities too, which thresholding would hide."""
    return nan_as_failure(errors.masked_fill(densities.isnan().flatten(1).any(dim=1), torch.nan))


def _score_designs(problems: Problems, density: Tensor, best: Tensor) -> tuple[Tensor, ...]:
    """`scoring.score_design` for a batch, solved on the problems' device."""
    material = densest(problems, density)
    solutions = solve(problems.with_physics(void=EMIN_JUDGED), material, check=False)
    # A solid element's energy is half its work, and only solid elements are compared.
    return material, solutions.work / 2, _with_failures(solutions.compliance / best - 1, density)


def _for_solver(density: Tensor, problems: Problems) -> Tensor:
    return in_float64(density.detach()).to(problems.device)
