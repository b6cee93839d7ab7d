"""The judging rule as a torchmetrics metric, for validation."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from topogan.batched.devices import in_float64
from topogan.batched.judging import judged_compliance
from topogan.batched.problems import Problems, as_tensors
from topogan.evaluation.scoring import FAILURE
from topogan.mechanics.problem import Problem


class DesignErrors(Metric):
    """Compliance error (mean, median, failure rate), volume error and MSE, over all processes."""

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
        columns = (
            judged_compliance(problems, drawn) / judged_compliance(problems, wanted) - 1,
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
