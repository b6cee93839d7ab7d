"""Finding out whether a minimum member size has cost a design a member that it needs.

Robust SIMP starts from a grey plate, which erosion leaves next to nothing of. So a long tie, often
the only one to a support, may never form. A crisp design without that size shows the loss.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from topogan.mechanics.design import Design
from topogan.mechanics.fem.grid import elements_touching, nodes_touching
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.optimize.member_size import with_member_size
from topogan.mechanics.postprocess.cleanup import VOLUME_TOLERANCE
from topogan.mechanics.postprocess.shortcomings import walled_off
from topogan.mechanics.postprocess.thickening import Brush, thicken

RETRY_RATIO, WARNING_RATIO = 1.5, 2.0  # of the crisp design's compliance
MAX_EXCESS = 1.05  # the volume that a second design may take, if it is twice as stiff
# The widened layout is over the budget. A slow descent keeps its ties, a fast one sheds members.
RETRY_MOVES = (0.08, 0.2)


def restore_members(
    designs: Sequence[Design],
    crisp: Sequence[Design],
    engine: Engine,
    size: float,
    steps: int,
    options: Mapping[str, Any],
) -> list[Design]:
    """Design again, from the `crisp` layout, where `size` cost much. Warn if it still does."""
    designs, found, marks = list(designs), engine.delivered(designs), engine.delivered(crisp)
    soft = [
        index
        for index, design in enumerate(designs)
        if found[index] > RETRY_RATIO * marks[index] and not walled_off(design.problem)
    ]
    widened = dict(zip(soft, engine.each(lambda i: _widened(crisp[i], size), soft), strict=True))
    needed = {index: density.mean() for index, density in widened.items()}
    for move in RETRY_MOVES:
        soft = [index for index in soft if found[index] > RETRY_RATIO * marks[index]]
        problems, starts = [designs[i].problem for i in soft], [widened[i] for i in soft]
        retry = {**options, "move": move, "laid_out": True}
        again = with_member_size(problems, engine, starts, size, steps, 0, **retry)
        for index, design, compliance in zip(soft, again, engine.delivered(again), strict=True):
            if compliance <= WARNING_RATIO * marks[index]:
                needed[index] = min(needed[index], design.density.mean())
            if _improves(design, designs[index], found[index] / compliance):
                designs[index], found[index] = design, compliance
    for index in soft:
        if (ratio := found[index] / marks[index]) > WARNING_RATIO:
            warning = _warning(designs[index], crisp[index], size, ratio, needed[index])
            designs[index] = designs[index].noting(warnings=(warning, *designs[index].warnings))
    return designs


def _improves(new: Design, old: Design, gain: float) -> bool:
    allowed = max(old.density.mean(), old.problem.volume_fraction * (1 + VOLUME_TOLERANCE))
    return gain > 1 and new.density.mean() <= allowed * (MAX_EXCESS if gain > 2 else 1)


def _widened(crisp: Design, size: float) -> np.ndarray:
    """The crisp design with all its members brushed to `size`, whatever that takes."""
    seated = (brush := Brush(crisp.problem, size)).seated()
    score = ndimage.gaussian_filter(crisp.density, 1)
    return thicken(brush, seated, score, (crisp.density >= 0.5) | seated.solid)[0]


def _warning(design: Design, crisp: Design, size: float, ratio: float, volume: float) -> str:
    problem = design.problem
    places = " and at ".join(map(problem.place_text, _dropped_supports(design, crisp)))
    dropped = places and f" It does not reach the support at {places}."
    remedy = "Take more steps, or lower member_size."
    if volume > (1 + VOLUME_TOLERANCE) * problem.volume_fraction:
        remedy = (
            f"A stiff layout of such members takes a volume_fraction of {volume:.3g}. "
            "Raise the budget, or lower member_size."
        )
    return (
        f"With members of {size:g} the design is {ratio:.3g} times as soft as one without "
        f"member_size.{dropped} {remedy}"
    )


def _dropped_supports(design: Design, crisp: Design) -> list[list[int]]:
    """A supported node of each foot of the crisp design that `design` does not touch."""
    supported = design.problem.supported_nodes
    footing = (crisp.density >= 0.5) & elements_touching(supported, supported.ndim)
    feet, count = ndimage.label(nodes_touching(footing) & supported)
    kept = feet[nodes_touching(design.density >= 0.5)]
    nodes = (np.argwhere(feet == foot) for foot in np.setdiff1d(range(1, count + 1), kept))
    return [foot[len(foot) // 2].tolist() for foot in nodes]
