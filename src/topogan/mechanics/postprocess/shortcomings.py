"""What a user should be told about a problem, and about the design that SIMP ended on."""

import numpy as np

from topogan.mechanics.design import Design
from topogan.mechanics.fem.figures import unit_text
from topogan.mechanics.postprocess.connectivity import floating, hinges, unsupported_loads
from topogan.mechanics.postprocess.delivery import estimate_delivered
from topogan.mechanics.postprocess.member_widths import WIDTH_TOLERANCE
from topogan.mechanics.postprocess.pieces import loose_pieces
from topogan.mechanics.problem import Problem

BUDGET_TOLERANCE = 0.01
CONSTRAINT_TOLERANCE = 1e-3
WORSENED = 0.5  # the share of itself by which an objective may rise in black and white
MAX_PLACES = 4
SOFTENED_RATIO = 1.2  # by thresholding, which stiffens a sound design


def find_shortcomings(design: Design, *, crisp: bool, quick: bool = False) -> list[str]:
    """List the warnings for a design that SIMP ended on. `quick` solves it less exactly."""
    problem = design.problem
    unfinished = (
        [] if problem.needs_mma or walled_off(problem) else _unfinished(design, crisp, quick)
    )
    return [*problem_warnings(problem), *unfinished, *loose_pieces(problem, design.density)]


def missed_aims(design: Design, ceiling: float, member_size: float | None = None) -> list[str]:
    """List the warnings for a black-and-white design under any objective."""
    problem, material = design.problem, design.density >= 0.5
    warnings = [
        f"The design misses its {name} by {value:.1%}, and no design was found that meets it. "
        "Relax it, allow more room or material, spread the loads, or take more steps."
        for name, value in design.constraints.items()
        if value > CONSTRAINT_TOLERANCE
    ]
    if material.mean() > ceiling + 1e-9:
        warnings.append(
            f"The design needs {material.mean():.4f} of the grid, over its budget of "
            f"{ceiling:.4f}. Raise the budget."
        )
    last = design.history[-1] if design.history else np.inf
    if design.objective > last + WORSENED * abs(last):
        warnings.append(
            f"The objective rose from {last:.4g} to {design.objective:.4g} as the last grey was "
            "removed. Take more steps, use a finer grid, or raise the budget."
        )
    if problem.objective == "stress" and design.objective > problem.stress_limit:
        warnings.append(
            f"The peak stress is {design.objective / problem.stress_limit - 1:.1%} over the yield "
            "stress. Raise the budget, or use objective: mass."
        )
    if problem.objective == "mechanism":
        warnings += _idle_outputs(design)
    if problem.outputs is not None and len(joints := np.argwhere(hinges(material))):
        warnings.append(
            f"Parts of the design touch only by their corners, as at "
            f"{problem.place_text(joints[0] + 1)}. Such a hinge cannot be made: use member_size."
        )
    return warnings + too_thin(design, member_size)


def _idle_outputs(design: Design) -> list[str]:
    problem = design.problem
    if problem.springs is None or not problem.springs[:, problem.output_nodes].any():
        return [
            "No output has a spring, so the design need not pass on any force, and may fall "
            "apart. Add springs that stand for the workpiece and the actuator."
        ]
    if design.objective >= 0:
        return ["The outputs do not move in their directions. Take more steps or raise the budget."]
    return []


def too_thin(design: Design, size: float | None) -> list[str]:
    """List a warning if the design has members that are thinner than `size`."""
    if not size or design.thinnest_members >= size - WIDTH_TOLERANCE * design.problem.scale.side:
        return []
    return [
        f"The design has members of {design.thinnest_members:.3g}, not {size:g}. "
        "Widen the domain and the solid regions where they are narrower than that, "
        "or lower member_size."
    ]


def problem_warnings(problem: Problem) -> list[str]:
    """List the warnings about the problem itself, which every designer gives."""
    return [*walled_off(problem), *_lost_walls(problem)]


def _lost_walls(problem: Problem) -> list[str]:
    """One warning, with their places, if the grid leaves out walls that the problem file draws."""
    if not (lost := problem.drawing.lost if problem.drawing else ()):
        return []
    places = " and at ".join(map(problem.place_text, lost[:MAX_PLACES]))
    if unnamed := len(lost[MAX_PLACES:]):
        places += f" and in {unnamed} more place{'s' * (unnamed > 1)}"
    return [
        f"The drawing has a thin wall or rod at {places}, which falls between the elements' "
        f"centres, so the design cannot use it. Lower element_size from "
        f"{problem.scale.side:g}{unit_text(problem)} to less than its thickness."
    ]


def _unfinished(design: Design, crisp: bool, quick: bool) -> list[str]:
    """The gravest sign, if any, that SIMP stopped too soon."""
    problem, volume = design.problem, design.density.mean()
    if not crisp and abs(volume / problem.volume_fraction - 1) > BUDGET_TOLERANCE:
        return [
            f"SIMP stopped at a volume of {volume:.4f}, not at its budget of "
            f"{problem.volume_fraction:.4f}. Raise steps or move."
        ]
    delivered = (
        estimate_delivered(problem, design.density) if quick else design.delivered_compliance
    )
    last = design.history[-1] if design.history else 0
    if crisp and 0 < SOFTENED_RATIO * last < delivered:
        return [
            f"The compliance rose from {last:.4g} to {delivered:.4g} as the last grey was "
            "removed. Take more steps, or use a finer grid."
        ]
    # The last step's compliance spares most designs a second solve.
    if not crisp and delivered > last and delivered > SOFTENED_RATIO * design.compliance:
        return [
            f"SIMP ended grey, at a compliance of {design.compliance:.4g}, which becomes "
            f"{delivered:.4g} in black and white. Use crisp=true."
        ]
    return []


def walled_off(problem: Problem) -> list[str]:
    """List a warning if an empty region cuts a load off, so that no design can carry it."""
    if not problem.empty.any():
        return []
    reachable = ~problem.empty & ~floating(problem, ~problem.empty)
    return [
        f"An empty region cuts the load at {problem.place_text(node)} off from every "
        "support, so only the void carries it. Shrink the region, or add a support."
        for node in np.argwhere(unsupported_loads(problem, reachable))[:1]
    ]
