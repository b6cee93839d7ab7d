"""SIMP takes over where a design is far softer than the generator's own solves promised."""

from collections.abc import Sequence

from topogan.mechanics.design import Design
from topogan.mechanics.optimize.engine import Engine
from topogan.mechanics.optimize.simp import REFERENCE, run_many
from topogan.mechanics.postprocess.shortcomings import problem_warnings, walled_off

# A sound design is at most `SOFTER` than the generator's last solve. Each earlier solve allows
# `GROWTH` more, for a finer grid shows more of a point load's singularity.
SOFTER, GROWTH = 1.08, 1.04
SIMP = {**REFERENCE, "crisp": True, "levels": "auto", "steps": 16}
FAR_SOFTER = 2.0  # over the generator's best solve, even after SIMP


def with_fallback(designs: Sequence[Design], engine: Engine) -> list[Design]:
    """Solve each design whose `history` holds its generator's solves, and replace it if need be."""
    result = [design.noting(history=()) for design in designs]
    solved = [
        index
        for index, design in enumerate(designs)
        if design.history and not design.problem.needs_mma
    ]
    found = dict(zip(solved, engine.estimated([designs[index] for index in solved]), strict=True))
    soft = [index for index in solved if _went_wrong(designs[index], found[index])]
    again = run_many([designs[index].problem for index in soft], engine, **SIMP)
    for index, simp, compliance in zip(soft, again, engine.estimated(again), strict=True):
        drawn, warning = designs[index], _warning(designs[index], found[index], compliance)
        if compliance < found[index]:
            warnings = (*problem_warnings(simp.problem), *simp.warnings)
            result[index] = simp.noting(raw=drawn.raw, warnings=warnings)
        result[index] = result[index].noting(
            fallback=True, warnings=(warning, *result[index].warnings)
        )
    return result


def _went_wrong(design: Design, compliance: float) -> bool:
    limit = min(SOFTER * GROWTH**age * past for age, past in enumerate(design.history[::-1]))
    return not compliance <= limit and not walled_off(design.problem)  # NaN is wrong too


def _warning(drawn: Design, compliance: float, by_simp: float) -> str:
    promised = min(drawn.history)
    said = (
        f"The network's design had a compliance of {compliance:.4g}, where an earlier step had "
        f"{promised:.4g}. So SIMP took over, and reached {by_simp:.4g}. You have the stiffer one."
    )
    if min(compliance, by_simp) > FAR_SOFTER * promised:
        said += " It is still soft: try optimize with crisp=true, a finer grid or a larger budget."
    return said
