"""A problem's supports and loads, moved onto a part that is resolved on a finer grid."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.fields import nodal_forces
from topogan.mechanics.fem.grid import corners, nodes_touching, subdivide
from topogan.mechanics.fem.solver import Solution
from topogan.mechanics.problem import Problem, replace_unchecked

REACH = 0.9  # in the problem's elements: how far a smooth boundary may lie from the grid's steps
SHARPNESS = 3  # of a spread force, with which it sinks in about as far as on the coarse grid


def refine_onto(solved: Solution, part: np.ndarray) -> Problem:
    """Pose a solved design's problem on the grid of `part`, a mask with more elements a side.

    A force on one node sinks in deeper as the elements shrink. So each load, and each support's
    reaction in the design, is spread over the material within one coarse element of its node.
    """
    problem, design = solved.problem, solved.density >= 0.5
    zoom = len(part) // len(design)
    if not problem.physics.loads_need_material:  # then the void is a material too
        design, part = np.ones_like(design), np.ones_like(part)
    held = nodes_touching(part)[(np.s_[::zoom],) * part.ndim]
    reactions = nodal_forces(problem, problem.physics.stiffness(solved.density), solved.state)
    forces = np.where(problem.fixed, reactions * held, problem.loads)
    walls = (_supports(pin.wall[None], design, part, zoom)[0] for pin in problem.pins)
    springs = problem.springs
    no_regions = np.zeros(part.shape, bool)
    return replace_unchecked(
        problem,
        fixed=_supports(problem.fixed, design, part, zoom),
        loads=_spread(forces, design, part, zoom),
        springs=springs if springs is None else _spread(springs[None], design, part, zoom)[0],
        pins=tuple(pin.regridded(wall) for pin, wall in zip(problem.pins, walls, strict=True)),
        outputs=None,
        parameters={},
        solid=no_regions,
        empty=no_regions,
        element_size=problem.scale.side / zoom,
        drawing=None,
    )


def _supports(coarse: np.ndarray, design: np.ndarray, part: np.ndarray, zoom: int) -> np.ndarray:
    """Fix the nodes between fixed ones. Those that held the design move to the part's boundary."""
    fixed = np.array([_distribute(component, _hat(zoom)) > 1 - 1e-6 for component in coarse])
    distance, nearest = ndimage.distance_transform_edt(~nodes_touching(part), return_indices=True)
    held = nodes_touching(subdivide(design, zoom)) & (distance <= REACH * zoom)
    for component in fixed:
        component[*nearest[:, component & held]] = True
    return fixed


def _spread(forces: np.ndarray, design: np.ndarray, part: np.ndarray, zoom: int) -> np.ndarray:
    """Share each coarse node's force among fine nodes. A force on the surface stays on it."""
    share, kernel = _material_share(part), _hat(zoom) ** SHARPNESS
    within = 1e-3 * share + 1e-15  # a load that misses the part still acts
    on_surface = _material_share(design) < 1
    spread = np.zeros((*forces.shape[:2], *share.shape))
    for nodes, weight in ((on_surface, within + (share % 1 > 0)), (~on_surface, within)):
        total = _correlate(weight, kernel)[(np.s_[::zoom],) * weight.ndim]
        for index in np.ndindex(forces.shape[:2]):
            if (acting := forces[index] * nodes).any():
                spread[index] += weight * _distribute(acting / total, kernel)
    return spread


def _material_share(material: np.ndarray) -> np.ndarray:
    """For each node, the share of the elements around it that hold material."""
    return np.mean(corners(np.pad(material, 1), material.ndim), axis=0)


def _hat(zoom: int) -> np.ndarray:
    """A coarse node's shape function along one axis, at the fine nodes."""
    return 1 - np.abs(np.arange(1 - zoom, zoom)) / zoom


def _distribute(nodal: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Sum a kernel about each coarse node on the fine grid. A hat interpolates."""
    zoom = (len(kernel) + 1) // 2
    fine = np.zeros([(side - 1) * zoom + 1 for side in nodal.shape])
    fine[(np.s_[::zoom],) * nodal.ndim] = nodal
    return _correlate(fine, kernel)


def _correlate(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    for axis in range(values.ndim):
        values = ndimage.correlate1d(values, kernel, axis, mode="constant")
    return values
