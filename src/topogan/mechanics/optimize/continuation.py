"""Continuation: the stages that bring SIMP to black and white."""

from typing import Any, NamedTuple

from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import Problem, with_physics

MAX_CRISP_STEPS = 20  # steps of each crisp stage; more change little
NARROW_RADIUS, FINAL_RADIUS = 1.3, 1.05  # their filters' radii


class Stage(NamedTuple):
    """A run of SIMP: at most `steps` steps with the `options` of `optimality.Simp`."""

    problem: Problem
    steps: int
    options: dict[str, Any]


def crisp_stages(whole: Stage, *, laid_out: bool) -> list[Stage]:
    """Split a run in three: as asked, with a narrow filter, and with hardly any and more penalty.

    A filter's radius is what keeps thin members grey. If coarse steps have `laid_out` the
    design, the first stage is not needed.
    """
    problem, steps, options = whole
    sharp = min(-(-steps // 2) if laid_out else -(-2 * steps // 5), MAX_CRISP_STEPS)
    narrow = min(sharp, steps - sharp)

    def narrowed(radius: float, move: float) -> dict[str, Any]:
        radius = min(options["radius"], radius)
        return {**options, "filter": "sensitivity", "radius": radius, "move": min(move, 1)}

    return [
        Stage(with_min_penalty(problem, 3), steps - narrow - sharp, options),
        Stage(with_min_penalty(problem, 3), narrow, narrowed(NARROW_RADIUS, options["move"])),
        Stage(with_min_penalty(problem, 4), sharp, narrowed(FINAL_RADIUS, 1.5 * options["move"])),
    ]


def with_min_penalty(problem: Problem, least: float) -> Problem:
    """Return the problem with a penalty of at least `least`, and with Emin 1e-9."""
    return with_physics(without_void(problem), penalty=max(problem.physics.penalty, least))
