"""Solving the geometry that export has written, to see whether it is still the design."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage

from topogan.errors import InputError
from topogan.formats.exporters.voxels import fill_outline, fill_surface
from topogan.mechanics.design import Design
from topogan.mechanics.fem.grid import subdivide
from topogan.mechanics.fem.solver import RTOL_SIMP, Solution, solve_to
from topogan.mechanics.geometry.refinement import refine_onto
from topogan.mechanics.postprocess.connectivity import floating, unsupported_loads
from topogan.mechanics.postprocess.delivery import without_void
from topogan.mechanics.problem import Problem, with_physics

if TYPE_CHECKING:
    from topogan.formats.exporters.outline import Outline
    from topogan.formats.exporters.surface import Surface

TOLERANCE = 0.25
MAX_ZOOM = {2: 6, 3: 2}
MAX_FINE_ELEMENTS = {2: 250_000, 3: 600_000}  # a few seconds for each load case


class PartCheck(NamedTuple):
    """The written part's compliance, on a grid `zoom` times as fine, and the design's.

    Both are at the problem's own size. The part's is infinite if a load reaches no support. A grey
    design's is the lower of two: as it was solved, and in black and white.
    """

    compliance: float
    design_compliance: float
    zoom: int
    warning: str | None


def check_part(design: Design, boundary: "Outline | Surface", level: float | None) -> PartCheck:
    """Solve a design's exported outline or surface. `level` is the user's choice, if any."""
    problem, material = without_void(design.problem), design.density >= 0.5
    affordable = (MAX_FINE_ELEMENTS[material.ndim] / material.size) ** (1 / material.ndim)
    zoom = int(np.clip(affordable, 1, MAX_ZOOM[material.ndim]))
    fill = fill_outline if material.ndim == 2 else fill_surface
    part = fill(boundary, problem.shape, zoom)  # type: ignore[arg-type]
    solved = solve_to(RTOL_SIMP, _with_firm_void(problem), material)
    fine = with_physics(refine_onto(solved, part), void=problem.physics.void)
    solution = _solve_if_joined(fine, part)
    compliance = solution.compliance if solution else math.inf
    expected = design.delivered_compliance
    if needs_grey := (design.density != material).any() and design.compliance < expected:
        expected = design.compliance  # thresholding cuts members, and may cut them in the part too
    if abs(compliance / expected - 1) <= TOLERANCE:
        return PartCheck(compliance, expected, zoom, None)

    if solution is None:
        strained = solve_to(RTOL_SIMP, _with_firm_void(fine), part).work_if_solid
        place = _peak_text(problem, strained * ~part, zoom)  # where the void bears the load
        finding = f"the part is broken near {place}, so a load reaches no support"
    else:
        if needs_grey:
            solved = solve_to(RTOL_SIMP, solved.problem, design.density)
        place = _where_they_differ(solved, solution, softer=compliance > expected)
        finding = (
            f"the part's compliance is {compliance / expected:.3g} times the design's, "
            f"and they differ most near {place}"
        )
    return PartCheck(compliance, expected, zoom, f"{finding}. {_remedy(design, level)}.")


def _remedy(design: Design, level: float | None) -> str:
    grey = ((design.density > 0.1) & (design.density < 0.9)).mean() > 0.05
    option = "crisp=true" if grey else "smaller elements or a larger member_size"
    return f"{'Design' if level is None else 'Leave level out, or design'} it again with {option}"


def _solve_if_joined(problem: Problem, part: np.ndarray) -> Solution | None:
    """Solve a part, unless a load rests on the void alone."""
    if problem.physics.loads_need_material:
        part = part & ~floating(problem, part)
        missed = unsupported_loads(problem, part)
        if np.abs(problem.loads[..., missed]).sum() > 1e-6 * np.abs(problem.loads).sum():
            return None
    try:
        return solve_to(RTOL_SIMP, problem, part)
    except InputError:  # so loose that the solver's digits run out
        return None


def _with_firm_void(problem: Problem) -> Problem:
    """Raise Emin so far that a part which is cut through can be solved, to see where it gives."""
    return with_physics(problem, void=max(problem.physics.void, 1e-5))


def _where_they_differ(solved: Solution, made: Solution, *, softer: bool) -> str:
    """Name the place that adds most to the difference, which is u_designᵀ ΔK u_part."""
    zoom = len(made.density) // len(solved.density)
    strain = np.sqrt(subdivide(solved.work_if_solid, zoom) * made.work_if_solid.clip(min=0))
    lost = (subdivide(solved.density, zoom) - made.density) * (1 if softer else -1)
    # Where the shapes agree, the difference is the coarse grid's error at the most strained place.
    return _peak_text(solved.problem, (lost + 0.05 * made.density) * strain, zoom)


def _peak_text(problem: Problem, fine_field: np.ndarray, zoom: int) -> str:
    smooth = ndimage.gaussian_filter(fine_field, zoom / 2)
    peak = np.unravel_index(smooth.argmax(), smooth.shape)
    return problem.place_text(np.round((np.array(peak) + 0.5) / zoom))
