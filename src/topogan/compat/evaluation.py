"""Released functions of `topogan.evaluation` that the package itself no longer calls."""

from collections.abc import Mapping
from typing import Any

from topogan.evaluation.baselines import Attempt, simp_baselines
from topogan.mechanics.optimize.engine import ONE_BY_ONE
from topogan.mechanics.problem import Problem


def simp_attempts(
    problem: Problem, seconds: float, simp: Mapping[str, Any]
) -> dict[str, dict[str, Attempt]]:
    """`simp_baselines` for one problem, as `{kind: {effort: attempt}}`."""
    attempts: dict[str, dict[str, Attempt]] = {}
    for kind, effort, (attempt,) in simp_baselines([problem], seconds, simp, ONE_BY_ONE):
        attempts.setdefault(kind, {})[effort] = attempt
    return attempts
