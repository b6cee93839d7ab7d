"""The symmetries of a grid, 8 in 2D and 48 in 3D, applied to whole problems, as in augmentation."""

from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.pins import Pin
from topogan.mechanics.problem import Problem, replace_unchecked


class Pose(NamedTuple):
    """Swap rows with columns, then mirror left to right, top to bottom and front to back.

    Before all that, a solid's first axis becomes its last, `rolls` times.
    """

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    flip_z: bool = False
    rolls: int = 0

    def order(self, dimensions: int) -> list[int]:
        """For each axis of a turned grid, the axis that it was."""
        *layers, rows, columns = ((axis + self.rolls) % dimensions for axis in range(dimensions))
        return [*layers, columns, rows] if self.transpose else [*layers, rows, columns]

    def turn(self, field: np.ndarray) -> np.ndarray:
        """Move the last axes of an array of scalars into this pose."""
        return self._flip(field.transpose(self._axes(field)))

    def turn_back(self, field: np.ndarray) -> np.ndarray:
        """Undo `turn`."""
        return self._flip(field).transpose(np.argsort(self._axes(field)))

    def turn_problem(self, problem: Problem) -> Problem:
        """Move a problem into this pose. Its loads, its gravity and all else turn with it."""
        if not any(self):
            return problem
        count = problem.dimensions
        was = count - 1 - np.array(self.order(count))[::-1]  # components run against the axes
        rising = np.array([1, -1, -1])[:count]  # y and z fall as their indices rise
        signs = rising * rising[was] * np.where(self[1 : 1 + count], -1, 1)

        def nodal(values: Any, *, signed: bool) -> Any:
            if values is None:
                return None
            if not problem.physics.vector_valued:
                return self.turn(values)
            turned = self.turn(values).take(was, axis=-1 - count)
            return turned * problem.spread(signs) if signed else turned

        solid, empty = self.turn(problem.solid), self.turn(problem.empty)
        move = {
            "xyz"[old]: (new, sign, side * (sign < 0))
            for old, new, sign, side in zip(
                was, "xyz", signs.tolist(), solid.shape[::-1], strict=False
            )
        }
        if direction := problem.build_direction:
            axis, sign, _ = move[direction[1]]
            direction = "+-"[(sign < 0) != (direction[0] == "-")] + axis
        return replace_unchecked(
            problem,
            fixed=nodal(problem.fixed, signed=False),
            loads=nodal(problem.loads, signed=True),
            springs=nodal(problem.springs, signed=False),
            outputs=nodal(problem.outputs, signed=True),
            gravity=problem.gravity and tuple((np.take(problem.gravity, was) * signs).tolist()),
            build_direction=direction,
            pins=tuple(map(self._turn_pin, problem.pins)),
            parameters={
                k: self.turn(v) if np.ndim(v) else v for k, v in problem.parameters.items()
            },
            solid=solid,
            empty=empty,
            origin=problem.origin and tuple(problem.origin[old] for old in was),
            mirror=tuple(sorted(move[axis][0] for axis in problem.mirror)),
            drawing=problem.drawing and problem.drawing.moved(move).standing_for(solid, empty),
        )

    def _turn_pin(self, pin: Pin) -> Pin:
        wall = self.turn(pin.wall)
        centre = [pin.centre[axis] for axis in self.order(wall.ndim)]
        for axis in range(1, wall.ndim + 1):
            if self[axis] and (middle := centre[-axis]) is not None:
                centre[-axis] = wall.shape[-axis] - 1 - middle
        return Pin(wall, tuple(centre))

    def _axes(self, field: np.ndarray) -> list[int]:
        kept = field.ndim - (3 if self.rolls else 2)
        return [*range(kept), *(kept + axis for axis in self.order(field.ndim - kept))]

    def _flip(self, field: np.ndarray) -> np.ndarray:
        return np.flip(field, tuple(-axis for axis in (1, 2, 3) if self[axis]))


@cache
def poses(dimensions: int) -> tuple[Pose, ...]:
    """List all poses, in runs of `2 ** dimensions` that differ by mirroring alone."""
    both, solid = (False, True), dimensions == 3
    choices = product(range(3 if solid else 1), both, both[: 1 + solid], both, both)
    return tuple(Pose(transpose, x, y, z, rolls) for rolls, transpose, z, x, y in choices)


POSES = poses(2)


def with_mirrored_loads(problem: Problem) -> Problem:
    """Add the mirror image of each load case, which a symmetric design bears just as well.

    This is how a network learns of `mirror`. An image that is nearly a case already is left out.
    """

    def is_new(image: np.ndarray, cases: np.ndarray) -> bool:
        # Blurred, since a coarser grid moves a load on the mirror to one side of it.
        blur = partial(ndimage.uniform_filter, size=3, axes=range(-problem.dimensions, 0))
        gaps = (np.abs(blur(image + sign * case)).sum() for case in cases for sign in (1, -1))
        return min(gaps) > 0.7 * np.abs(image).sum()

    for axis in problem.mirror:
        images = _flip_along(axis).turn_problem(problem).loads
        new = [image for image in images if is_new(image, problem.loads)]
        problem = replace_unchecked(problem, loads=np.array([*problem.loads, *new]))
    return problem


def with_own_mirrors(problem: Problem) -> Problem:
    """Add to `mirror` each axis along which the supports, loads and regions are symmetric.

    A load case may turn into another, or into its opposite, which a design bears just as well.
    """
    if problem.extras:  # which need not be symmetric
        return problem
    loads, scale = problem.loads * ~problem.fixed, np.abs(problem.loads).max()
    fixed = problem.fixed.copy()
    for component, held in enumerate(fixed):
        resultants = problem.flatten(loads[:, component]).sum(axis=1)
        if held.sum() == 1 and np.abs(resultants).max() <= 1e-9 * scale:
            held[...] = False  # it bears nothing, as the pin of a pin and a roller does sideways
    bare = replace_unchecked(problem, fixed=fixed, loads=loads, drawing=None)

    def is_a_case(image: np.ndarray) -> bool:
        gaps = (np.abs(image + sign * case).max() for case in loads for sign in (1, -1))
        return min(gaps) <= 1e-6 * scale

    def is_mirror(axis: str) -> bool:
        image = _flip_along(axis).turn_problem(bare)
        same = np.array_equal(image.fixed, fixed) and np.array_equal(image.regions, bare.regions)
        return same and all(map(is_a_case, image.loads))

    axes = "xyz"[: problem.dimensions]
    mirror = tuple(axis for axis in axes if axis in problem.mirror or is_mirror(axis))
    return problem if mirror == problem.mirror else replace_unchecked(problem, mirror=mirror)


def _flip_along(axis: str) -> Pose:
    return Pose(flip_x=axis == "x", flip_y=axis == "y", flip_z=axis == "z")


def canonical_pose(problem: Problem) -> Pose:
    """Find the one pose in which a network sees a problem, however the problem is turned.

    There the sides rise from depth to width, and the loads lie right of the supports, below and
    behind. Of two equal sides, the later is that along which the loads are further off.
    """
    loads = np.abs(problem.loads_on(1.0 * ~problem.empty)).sum(axis=(0, 1))
    # The second term settles ties, such as a load level with the middle of a clamped edge.
    offset = np.round(_centre(loads) - 0.999 * _centre(problem.held.sum(axis=0)), 9)
    order, count = np.lexsort((np.abs(offset), problem.shape)).tolist(), problem.dimensions
    turned = next(pose for pose in poses(count)[:: 2**count] if pose.order(count) == order)
    flips = dict(zip(Pose._fields[1:], (offset[order] < 0).tolist()[::-1], strict=False))
    return turned._replace(**flips)


def _centre(weights: np.ndarray) -> np.ndarray:
    """The weighted mean index along each axis, from the middle of the grid."""
    axes = range(weights.ndim)
    lines = (weights.sum(axis=tuple(other for other in axes if other != axis)) for axis in axes)
    moments = [line @ (np.arange(len(line)) - (len(line) - 1) / 2) for line in lines]
    return np.array(moments) / weights.sum()
