"""Metrics that are registered by name: functions of the solved designs, one value for each."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import MeanMetric

from topogan import registry
from topogan.batched.devices import in_float64
from topogan.batched.judging import densest
from topogan.batched.problems import Problems
from topogan.batched.solver import Solutions, solve
from topogan.errors import InputError
from topogan.mechanics.optimize.references import EMIN_JUDGED


@registry.register("metric", "greyness")
def greyness(solutions: Solutions, prediction: Tensor) -> Tensor:
    """Sigmund's measure of non-discreteness: 0 for black and white, and 1 for an even grey."""
    return (4 * prediction * (1 - prediction)).flatten(1).mean(dim=1)


class RegisteredMetrics(nn.Module):
    """The mean of each named metric over all designs and processes.

    A metric gets the `batched.Solutions` of the designs as they are judged: black and white at
    their budgets. If it has a parameter `prediction` or `reference`, it gets those densities too.
    """

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = list(dict.fromkeys(names))
        for name in self.names:
            registry.lookup("metric", name)
        self.means: Any = nn.ModuleList(MeanMetric(nan_strategy="disable") for _ in self.names)

    def update(self, problems: Problems, prediction: Tensor, reference: Tensor) -> None:
        if not self.names:
            return
        material = densest(problems, in_float64(prediction[:, 0].detach()).to(problems.device))
        solutions = solve(problems.with_physics(void=EMIN_JUDGED), material, check=False)
        densities = {"prediction": prediction, "reference": reference}
        for name, mean in zip(self.names, self.means, strict=True):
            metric = registry.lookup("metric", name)
            asked = densities.keys() & inspect.signature(metric).parameters
            values = torch.as_tensor(metric(solutions, **{key: densities[key] for key in asked}))
            if values.numel() != len(problems):
                raise InputError(
                    f"metric {name} returned shape {tuple(values.shape)}.\n"
                    f"Return one value for each design: ({len(problems)},)."
                )
            mean.update(values.flatten().float().to(prediction.device))

    def compute(self) -> dict[str, Tensor]:
        return {name: mean.compute() for name, mean in zip(self.names, self.means, strict=True)}

    def reset(self) -> None:
        for mean in self.means:
            mean.reset()
