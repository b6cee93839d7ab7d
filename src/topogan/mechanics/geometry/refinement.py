"""A problem's supports and loads, moved onto a part that is resolved on a finer grid."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.grid import corners, nodes_touching
from topogan.mechanics.problem import Problem, replace_unchecked

REACH = 0.9  # in the problem's elements: how far a smooth boundary may lie from the grid's steps


def refine_onto(problem: Problem, design: np.ndarray, part: np.ndarray) -> Problem:
    """Pose a problem on the grid of `part`, whose sides are a whole multiple of its own.

    `design` marks the material on the problem's grid, and `part` the same material as it is made.
    """
    zoom = len(part) // len(design)
    if not problem.physics.loads_need_material:  # then the void is a material too
        design, part = np.ones_like(design), np.ones_like(part)
    no_regions = np.zeros(part.shape, bool)
    return replace_unchecked(
        problem,
        fixed=_supports(problem, design, part, zoom),
        loads=_loads(problem, design, part, zoom),
        solid=no_regions,
        empty=no_regions,
        element_size=problem.scale.side / zoom,
        drawing=None,
    )


def subdivide(field: np.ndarray, zoom: int) -> np.ndarray:
    """Split each element into `zoom` along each side."""
    return np.kron(field, np.ones([zoom] * field.ndim, field.dtype))


def _supports(problem: Problem, design: np.ndarray, part: np.ndarray, zoom: int) -> np.ndarray:
    """Fix the nodes between fixed ones. Those that held the design move to the part's boundary."""
    fixed = np.array([_interpolate(component, zoom) > 1 - 1e-6 for component in problem.fixed])
    distance, nearest = ndimage.distance_transform_edt(~nodes_touching(part), return_indices=True)
    held = nodes_touching(subdivide(design, zoom)) & (distance <= REACH * zoom)
    for component in fixed:
        component[*nearest[:, component & held]] = True
    return fixed


def _loads(problem: Problem, design: np.ndarray, part: np.ndarray, zoom: int) -> np.ndarray:
    """Spread each node's load over the material within one element of it.

    On a single fine node, a point load would sink in deeper. A load on the surface stays on it.
    """
    share = _material_share(part)
    within = 1e-3 * share + 1e-12  # a load that misses the part still acts
    on_surface = _material_share(design) < 1
    loads = np.zeros((*problem.loads.shape[:2], *share.shape))
    for nodes, weight in ((on_surface, within + (share % 1 > 0)), (~on_surface, within)):
        total = _hat_filter(weight, zoom)[(np.s_[::zoom],) * weight.ndim]
        for index in np.ndindex(loads.shape[:2]):
            if (acting := problem.loads[index] * (nodes & ~problem.fixed[index[1]])).any():
                loads[index] += weight * _interpolate(acting / total, zoom)
    return loads


def _material_share(material: np.ndarray) -> np.ndarray:
    """For each node, the share of the elements around it that hold material."""
    return np.mean(corners(np.pad(material, 1), material.ndim), axis=0)


def _interpolate(nodal: np.ndarray, zoom: int) -> np.ndarray:
    fine = np.zeros([(side - 1) * zoom + 1 for side in nodal.shape])
    fine[(np.s_[::zoom],) * nodal.ndim] = nodal
    return _hat_filter(fine, zoom)


def _hat_filter(values: np.ndarray, zoom: int) -> np.ndarray:
    """Correlate with a coarse node's shape function."""
    hat = 1 - np.abs(np.arange(1 - zoom, zoom)) / zoom
    for axis in range(values.ndim):
        values = ndimage.correlate1d(values, hat, axis, mode="constant")
    return values
