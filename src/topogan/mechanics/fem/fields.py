"""What follows from a solved state, for one problem in NumPy or for a batch in torch.

`state` is `(cases, components, *nodes)`. `density` and `work` are `(*grid)`. A batch's arrays have
a batch axis in front of those.
"""

from topogan.mechanics.arrays import AnyProblem, Array, namespace
from topogan.mechanics.fem.grid import corners


def element_work(problem: AnyProblem, state: Array) -> Array:
    """Compute uᵀ k u of each element as if it were solid, summed over the load cases."""
    return mutual_work(problem, state, state).clip(min=0)


def mutual_work(problem: AnyProblem, state: Array, other: Array) -> Array:
    """Compute vᵀ k u of each element for two states, as `element_work` does for one."""
    dofs = _relative_dofs(problem, state)
    others = dofs if other is state else _relative_dofs(problem, other)
    work = (others * _multiply(problem.element, dofs)).sum(axis=(-3, -2))
    return work.reshape(*work.shape[:-1], *problem.shape)


def compliance_sensitivity(
    problem: AnyProblem, density: Array, work: Array, state: Array = None
) -> Array:
    """Compute the derivative of the compliance with respect to each element's density.

    Under gravity it needs the state too, for material is then also a load.
    """
    sensitivity = -problem.by_law("stiffness_slope", density) * work
    if (weight := problem.element_weight) is None:
        return sensitivity
    count = problem.dimensions
    sunk = (problem.spread(weight) * state).sum(axis=(-2 - count, -1 - count))
    return sensitivity + 2 * sum(corners(sunk, count)) / 2**count


def nodal_forces(problem: AnyProblem, stiffness: Array, state: Array) -> Array:
    """Compute K u, with the springs. At a support that is its reaction."""
    forces = _multiply(problem.element, _relative_dofs(problem, state))
    forces = forces * problem.flatten(stiffness)[..., None, None, :]
    grid, count = [slice(None)] * problem.dimensions, 2**problem.dimensions
    forces = forces.reshape(*forces.shape[:-2], count, -1, *problem.shape)
    total = problem.onto_nodes([forces[..., corner, :, *grid] for corner in range(count)])
    if problem.springs is None:
        return total
    return total + problem.springs[..., None, :, *grid] * state


def solid_flux(problem: AnyProblem, state: Array) -> Array:
    """Compute the flux (the stress) as if each element were solid: `(cases, components, *grid)`."""
    flux = _multiply(problem.flux, _element_dofs(problem, corners(state, problem.dimensions)))
    return flux.reshape(*flux.shape[:-1], *problem.shape)


def intensity_of(problem: AnyProblem, flux: Array) -> Array:
    """Reduce a flux to its intensity, such as the von Mises stress: `(cases, *grid)`."""
    return problem.by_law("intensity", _safe_at_zero(problem, flux))


def element_fields(
    problem: AnyProblem, density: Array, state: Array, work: Array, stiffness: Array = None
) -> dict[str, Array]:
    """Compute the flux (the stress), its intensity (von Mises) and the energy density, by name."""
    if stiffness is None:
        stiffness = problem.by_law("stiffness", density)
    everywhere = stiffness[..., None, None, *[slice(None)] * problem.dimensions]
    flux = solid_flux(problem, state) * everywhere
    intensity = problem.batch_inside(intensity_of(problem, flux))
    return {
        problem.law.flux_name: flux,
        problem.law.intensity_name: namespace(state).amax(intensity, axis=0),
        "energy": stiffness * work / (2 * problem.element_volume),
    }


def _safe_at_zero(problem: AnyProblem, flux: Array) -> Array:
    """Stop the gradient where there is no flux, for there that of a square root is NaN."""
    if not getattr(flux, "requires_grad", False):
        return flux
    return flux.where(flux.any(dim=-1 - problem.dimensions, keepdim=True), flux.detach())


def _relative_dofs(problem: AnyProblem, state: Array) -> Array:
    # Translation does no work, and would drown the strain of a loose piece.
    views = corners(state, problem.dimensions)
    return _element_dofs(problem, [corner - views[0] for corner in views])


def _element_dofs(problem: AnyProblem, by_corner: list[Array]) -> Array:
    """`(cases, DOFs, elements)`."""
    return problem.flatten(namespace(by_corner[0]).concatenate(by_corner, -1 - problem.dimensions))


def _multiply(matrix: Array, dofs: Array) -> Array:
    # Not `@`: NumPy would start BLAS threads inside the worker threads.
    return namespace(dofs).einsum("...fu,...cue->...cfe", matrix, dofs)
