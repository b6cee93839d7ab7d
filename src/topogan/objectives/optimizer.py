"""The optimiser for any objective: moving asymptotes, then the best black-and-white design."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from topogan.batched.devices import CPU
from topogan.errors import InputError
from topogan.mechanics.design import Design, Performance
from topogan.mechanics.geometry.resampling import halve_grid, resize, resize_start
from topogan.mechanics.optimize.engine import Engine, Starts
from topogan.mechanics.optimize.robust import filter_radius
from topogan.mechanics.optimize.simp import REFERENCE, coarse_radius, only_for_oc, run_many
from topogan.mechanics.postprocess.overhang import require_printable
from topogan.mechanics.postprocess.rounding import round_design
from topogan.mechanics.postprocess.shortcomings import missed_aims
from topogan.mechanics.postprocess.thickening import Brush
from topogan.mechanics.problem import Problem, checked_length, replace_unchecked
from topogan.objectives.delivered import RTOL_CANDIDATE, performance_of
from topogan.objectives.descent import descend
from topogan.objectives.outcome import ceiling_of
from topogan.objectives.reinforcing import reinforce

LAID_OUT = 0.35  # the share of the continuation that coarse steps, or a warm start, stand for
LATE, CANDIDATES = 0.75, 12  # from this share on, at most so many designs are rounded
REINFORCED = 3  # of those, the most that get more material
ERODED = 0.6  # the threshold of the copy that must work too, for a member size
LONG_RUN = 30  # steps, from which the stiffest design is worth a try too


def run_mma(
    problems: Sequence[Problem],
    engine: Engine,
    starts: Starts,
    *,
    filter: str,
    levels: int | str,
    crisp: bool,
    skip_void: bool = False,
    **options: Any,
) -> list[Design]:
    """Design each problem, with the options of `tg.optimize`, on the engine's device.

    It always takes the density filter, skips the empty regions, and ends `crisp`.
    """
    if levels != 1:
        raise only_for_oc("levels", "Use coarse_steps in its place.")
    device = getattr(engine, "device", CPU)
    pairs = list(zip(problems, starts, strict=True))
    options |= {"device": device, "on_step": engine.on_step}
    return engine.each(lambda pair: _minimize(*pair, **options), pairs)


@torch.inference_mode(False)
@torch.enable_grad()
def _minimize(
    problem: Problem,
    start: np.ndarray | None,
    *,
    steps: int,
    coarse_steps: int,
    radius: float,
    member_size: float | None,
    **options: Any,
) -> Design:
    _require_designable(problem, member_size)
    seated, brush, thresholds = problem, None, [0.5]
    if member_size is not None:  # the robust formulation: an eroded copy must work too
        brush = Brush(problem, checked_length("member_size", member_size))
        seated, thresholds = brush.seated(), [0.5, ERODED]
        radius = max(filter_radius(brush.width), radius)
    options, ceiling, device = (
        {**options, "thresholds": thresholds},
        ceiling_of(problem),
        options["device"],
    )
    candidates: list[tuple[Performance, np.ndarray]] = []

    def consider(material: np.ndarray) -> None:
        candidates.append((performance_of(problem, material, device, RTOL_CANDIDATE), material))

    if start is None and not brush and steps + coarse_steps >= LONG_RUN:
        for stiffest in _stiffest(problem):
            consider(round_design(problem, stiffest.density, ceiling))
    if coarse_steps:
        half = halve_grid(seated) or seated
        rough = {**options, "steps": coarse_steps, "radius": coarse_radius(radius)}
        (laid_out,) = deque(descend(half, resize_start(start, half), (0, LAID_OUT), **rough), 1)
        start = resize(laid_out.variables, problem.shape)
    span, due, history = (0 if start is None else LAID_OUT, 1), LATE, []
    for progress, _, density, value in descend(
        seated, start, span, steps=steps, radius=radius, **options
    ):
        history += [] if value is None else [value]
        if progress >= min(due, 1):
            consider(round_design(seated, density, ceiling, brush))
            due = progress + (1 - LATE) / CANDIDATES

    # Steps in the outline raise a peak, so a promising design often needs a little more.
    for tried, material in sorted(candidates, key=lambda pair: _promise(pair[0]))[:REINFORCED]:
        if tried.violation and (0, tried.objective) < min(pair[0].rank for pair in candidates):
            consider(reinforce(seated, material, ceiling, device))
    affordable = [pair for pair in candidates if pair[1].mean() <= ceiling + 1e-9]
    _, material = min(affordable or candidates, key=lambda pair: pair[0].rank)
    design = Design(problem, material, history=tuple(history))
    return design.noting(warnings=tuple(missed_aims(design, ceiling, member_size)))


def _stiffest(problem: Problem) -> list[Design]:
    """Crisp SIMP's design, which is the better one where members are thinner than the filter."""
    if problem.outputs is not None or not problem.loaded_nodes.any():
        return []
    plain = replace_unchecked(problem, objective="compliance", gravity=None, build_direction=None)
    return run_many([plain], **{**REFERENCE, "steps": 8}, crisp=True, levels="auto")


def _promise(performance: Performance) -> float:
    """The objective, made worse by the share by which a constraint is missed."""
    return performance.objective + abs(performance.objective) * performance.violation


def _require_designable(problem: Problem, member_size: float | None) -> None:
    if not (problem.loaded_nodes.any() or problem.solid.any()):
        raise InputError(
            "the design's own weight is its only load, so the best design is empty.\n"
            "Add a load, or a solid region to carry."
        )
    if member_size is not None and problem.build_direction:
        raise InputError(
            "member_size cannot be used with build_direction: a member's round ends overhang.\n"
            "Raise radius in its place, which makes most members thicker."
        )
    require_printable(problem)
