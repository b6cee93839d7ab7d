"""Functions of `topogan.batched` that only earlier programs call."""

from collections.abc import Sequence

from torch import Tensor

from topogan.batched.problems import as_tensors
from topogan.batched.solver import solve
from topogan.mechanics.problem import Problem


def solve_on_device(problems: Sequence[Problem], density: Tensor) -> tuple[Tensor, Tensor]:
    """Return the compliances and their sensitivities."""
    solutions = solve(as_tensors(problems, density.device), density)
    return solutions.compliance, solutions.sensitivity
