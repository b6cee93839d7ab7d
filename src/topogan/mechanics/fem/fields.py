"""What follows from a solved state, for one problem in NumPy or for a batch in torch.

`state` is `(cases, components, *nodes)`. `density` and `work` are `(*grid)`. A batch's arrays have
a batch axis in front of those.
"""

from topogan.mechanics.arrays import AnyProblem, Array, namespace
from topogan.mechanics.fem.grid import corners


def element_work(problem: AnyProblem, state: Array) -> Array:
    """Compute uᵀ k u of each element as if it were solid, summed over the load cases."""
    views = corners(state, problem.dimensions)
    # Translation does no work, and would drown the strain of a loose piece.
    dofs = _element_dofs(problem, [corner - views[0] for corner in views])
    work = (dofs * _multiply(problem.element, dofs)).sum(axis=(-3, -2))
    return work.clip(min=0).reshape(*work.shape[:-1], *problem.shape)


def compliance_sensitivity(problem: AnyProblem, density: Array, work: Array) -> Array:
    """Compute the derivative of the compliance with respect to each element's density."""
    return -problem.by_law("stiffness_slope", density) * work


def element_fields(
    problem: AnyProblem, density: Array, state: Array, work: Array
) -> dict[str, Array]:
    """Compute the flux (the stress), its intensity (von Mises) and the energy density, by name."""
    stiffness = problem.by_law("stiffness", density)
    flux = _multiply(problem.flux, _element_dofs(problem, corners(state, problem.dimensions)))
    flux = flux * problem.flatten(stiffness)[..., None, None, :]
    flux = flux.reshape(*flux.shape[:-1], *problem.shape)
    intensity = problem.batch_inside(problem.by_law("intensity", flux))
    return {
        problem.law.flux_name: flux,
        problem.law.intensity_name: namespace(state).amax(intensity, axis=0),
        "energy": stiffness * work / (2 * problem.element_volume),
    }


def _element_dofs(problem: AnyProblem, by_corner: list[Array]) -> Array:
    """`(cases, DOFs, elements)`."""
    return problem.flatten(namespace(by_corner[0]).concatenate(by_corner, -1 - problem.dimensions))


def _multiply(matrix: Array, dofs: Array) -> Array:
    # Not `@`: NumPy would start BLAS threads inside the worker threads.
    return namespace(dofs).einsum("...fu,...cue->...cfe", matrix, dofs)
