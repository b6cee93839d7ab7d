"""The judging rule as torchmetrics metrics, for validation."""

import math
from collections.abc import Sequence
from typing import Any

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
        problems = as_tensors(problems, prediction.device)
        drawn, wanted = (
            in_float64(batch[:, 0].detach()).to(problems.device)
            for batch in (prediction, reference)
        )
        errors = judged_compliance(problems, drawn) / judged_compliance(problems, wanted) - 1
        columns = (
            _with_failures(errors, drawn),
            ((drawn >= 0.5).flatten(1).double().mean(dim=1) / problems.volume_fraction - 1).abs(),
            (drawn - wanted).square().flatten(1).mean(dim=1),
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
    """Good and distinct designs among each problem's draws, over all processes.

    `compute` gives `distinct_designs`, the mean number kept; `wasted_draws`, the share that is not
    kept, for whatever minimises; and `idle_rate`, the share of draws with idle material. If the
    first 50 problems share a grid, it also gives the `mmd` and `dpp` of their first draws.
    """

    full_state_update = False
    rows: list[Tensor]
    places: list[Tensor]  # of each of the first problems: its batch, its place in that, its grid
    pairs: list[Tensor]  # its first draw and its reference, flat, since grids may differ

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
        drawn, wanted = (in_float64(own.detach()).to(problems.device) for own in (draws, reference))
        self._keep_first(torch.stack([drawn[:, 0], wanted[:, 0]], dim=1))
        rows = [
            (own["distinct"], 1 - own["distinct"] / draws.shape[1], own["idle"])
            for own in _varieties(problems, drawn, wanted[:, 0])
        ]
        self.rows.append(torch.tensor(rows, dtype=torch.float32, device=self.device))

    def compute(self) -> dict[str, Tensor]:
        distinct, wasted, idle = dim_zero_cat(self.rows).mean(dim=0)
        of_sets = set_measures(*zip(*self._first_pairs(), strict=True))
        return {
            "distinct_designs": distinct,
            "wasted_draws": wasted,
            "idle_rate": idle,
            **{name: distinct.new_tensor(value) for name, value in of_sets.items()},
        }

    def _keep_first(self, pairs: Tensor) -> None:
        if (room := COMPARED - sum(map(len, self.places))) > 0:
            pairs, grid = pairs[:room], (1, *pairs.shape[2:])[-3:]
            places = [(len(self.places), at, *grid) for at in range(len(pairs))]
            self.places.append(torch.tensor(places, device=self.device))
            self.pairs.append(pairs.flatten().float().to(self.device))

    def _first_pairs(self) -> list[np.ndarray]:
        """In the order that one process would have met them, given batches dealt out in turn."""
        places = dim_zero_cat(self.places).tolist()
        sizes = [2 * math.prod(place[2:]) for place in places]
        flat = dim_zero_cat(self.pairs).cpu().split(sizes)
        found: dict[tuple[int, int, bytes], np.ndarray] = {}
        for (batch, at, *grid), values in zip(places, flat, strict=True):
            pair = values.view(2, *grid).numpy()
            # With too few batches to go round every process takes all, and twins would zero a DPP.
            found.setdefault((batch, at, pair[1].tobytes()), pair)
        return [found[key] for key in sorted(found, key=lambda key: key[0])]


def _with_failures(errors: Tensor, densities: Tensor) -> Tensor:
    """Count failed solves as failures, and NaN densities too, which thresholding would hide."""
    return nan_as_failure(errors.masked_fill(densities.isnan().flatten(1).any(dim=1), torch.nan))


def _varieties(problems: Problems, draws: Tensor, reference: Tensor) -> list[dict[str, Any]]:
    """Solved where the problems are, a draw of each at a time; the rule itself runs on the host."""
    lenient, best = problems.with_physics(void=EMIN_JUDGED), judged_compliance(problems, reference)

    def solved(draw: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        material = densest(problems, draw)
        solutions = solve(lenient, material, check=False)
        # A solid element's energy is half its work, and only solid elements are compared.
        return material, solutions.work / 2, _with_failures(solutions.compliance / best - 1, draw)

    parts = [torch.stack(own, dim=1) for own in zip(*map(solved, draws.unbind(1)), strict=True)]
    on_host = (part.cpu().numpy() for part in (*parts, problems.regions > 0))
    return [variety_of_solved(*own) for own in zip(*on_host, strict=True)]
