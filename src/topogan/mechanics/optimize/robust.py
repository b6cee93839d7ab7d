"""SIMP in the robust formulation, which gives members a minimum width.

What is made stiff is not the design but an eroded copy, from which half a member's width has
been worn away all round. A thinner member would cost material and carry nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from topogan.mechanics.optimize.engine import Engine, Solved
from topogan.mechanics.optimize.optimality import MIN_DENSITY, has_settled, oc_update, uniform
from topogan.mechanics.optimize.projection import Projection
from topogan.mechanics.problem import Problem

ERODED = 0.7  # the filtered density at which the eroded copy begins; the design begins at 0.5
# The projection's sharpness and that threshold, stage by stage. Once the members have been chosen,
# less erosion is a truer picture of them, and gives designs that are 2% stiffer.
STAGES = ((1, ERODED), (2, ERODED), (4, ERODED), (8, 0.6), (16, 0.6))


def filter_radius(width: float) -> float:
    """Return the filter radius at which a member of this width just survives the erosion."""
    return width / (2 * math.sqrt(ERODED - 0.5))


class RobustSimp(Projection):
    """The state of robust SIMP on one problem, from step to step."""

    def __init__(self, problem: Problem, start: np.ndarray | None, radius: float) -> None:
        super().__init__(problem, radius, void_outside=True)
        self.variables = uniform(problem) if start is None else problem.symmetric(start)
        self.history: list[float] = []
        self.state: np.ndarray | None = None

    def begin(self, sharpness: float, threshold: float) -> None:
        """Begin a stage with this Heaviside projection: its sharpness (beta) and threshold."""
        self.sharpness, self.threshold, self.settled = sharpness, threshold, False
        self.set_variables(self.problem.with_regions(np.maximum(self.variables, MIN_DENSITY)))

    def eroded(self) -> np.ndarray:
        """Return the eroded density, which is the one to solve."""
        return self.density(self.threshold)

    def step(self, solved: Solved, move: float, tolerance: float) -> None:
        """Take an OC step. `solved` is the solution of the eroded density."""
        problem, free, old = self.problem, self.free, self.variables[self.free]
        benefit = self.gradient(solved.sensitivity / -solved.compliance, self.threshold)
        density, cost = self._project(0.5)[0], self.gradient(1.0, 0.5) + 1e-12
        spare = problem.volume_fraction * free.size - problem.solid.sum() - density[free].sum()
        move = min(move, 1.5 / self.sharpness)  # a sharper projection is linear over less
        self.variables[free] = new = oc_update(old, benefit, cost, cost @ old + spare, move)
        self.set_variables(self.variables)
        self.history.append(solved.compliance)
        self.state = solved.state
        self.settled = has_settled(new - old, move, tolerance)


def run_robust(
    runs: Sequence[RobustSimp],
    engine: Engine,
    stages: Sequence[tuple[float, float]],
    steps: int,
    move: float,
    tolerance: float,
    skip_void: bool = False,
) -> None:
    """Share the steps evenly among the stages. A stage ends early once it has settled."""
    for stage, stage_steps in zip(stages, np.array_split(range(steps), len(stages)), strict=True):
        for run in runs:
            run.begin(*stage)
        for _ in stage_steps:
            moving = [run for run in runs if not run.settled]
            found = engine.solved(
                [run.problem for run in moving],
                [run.eroded() for run in moving],
                [run.state for run in moving],
                skip_void=skip_void,
            )
            for run, solved in zip(moving, found, strict=True):
                run.step(solved, move, tolerance)
                if engine.on_step:
                    engine.on_step(solved.compliance, run.density(0.5))
