"""Pins: rigid walls that are held in place, but free to turn.

A wall's DOFs are fixed, and each pin adds one more: its angle. So every solver first solves with
the pins welded, and then once more for each pin. That is written here for one problem in NumPy and
for a batch in torch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from topogan.mechanics.arrays import AnyProblem, Array, namespace
from topogan.mechanics.fem.fields import nodal_forces
from topogan.mechanics.fem.grid import positions


class Pin(NamedTuple):
    """A pivot. `wall` is a mask of the nodes that turn about `centre`.

    The centre is `(row, column)`, and may lie between nodes. In 3D it is `(layer, row, column)`,
    with None for the axis that the pin runs along. A problem's `fixed` gains the wall, so the pin
    replaces any other support there, and a problem that loses its pins is welded.
    """

    wall: np.ndarray
    centre: Sequence[float | None]

    def motion(self) -> np.ndarray:
        """Return `(components, *nodes)`: how a turn by a unit angle moves the nodes."""
        pairs = zip(np.indices(self.wall.shape), self.centre, strict=True)
        arms = positions([np.subtract(index, middle or 0) for index, middle in pairs])
        i, j = (axis for axis, middle in enumerate(self.centre[::-1]) if middle is not None)
        motion = np.zeros((len(arms), *self.wall.shape))
        motion[i], motion[j] = -arms[j], arms[i]
        return motion * self.wall

    def regridded(self, wall: np.ndarray) -> "Pin":
        """Return the pin on the grid of another mask of its wall."""
        sides = zip(self.centre, wall.shape, self.wall.shape, strict=True)
        return Pin(wall, tuple(c and c * (new - 1) / (old - 1) for c, new, old in sides))


def releasing_pins(
    problem: AnyProblem, stiffness: Array, inverse: Callable[[Array], Array]
) -> Callable[[Array, Array], Array]:
    """Return a function that lets the pins turn: from loads and their welded states, to states.

    `inverse` solves for other loads, with the pins welded.
    """
    xp, motions = namespace(stiffness), problem.pin_motions
    modes = motions + inverse(-nodal_forces(problem, stiffness, motions))

    def products(first: Array, second: Array) -> Array:
        return xp.einsum("...pcn,...qcn->...pq", problem.flatten(first), problem.flatten(second))

    forces = nodal_forces(problem, stiffness, modes)
    matrix = products(modes, forces)
    # A batch is filled up with pins that move nothing.
    matrix = matrix + (matrix == 0) * xp.eye(matrix.shape[-1], device=matrix.device)

    def release(loads: Array, welded: Array) -> Array:
        # The second term is 0 after a direct solve, and cancels an iterative one's error.
        angles = xp.linalg.solve(matrix, products(modes, loads) - products(forces, welded))
        turned = xp.einsum("...pq,...pcn->...qcn", angles, problem.flatten(modes))
        return welded + turned.reshape(welded.shape)

    return release


def resisted(motions: np.ndarray, pins: Sequence[Pin], nodes: np.ndarray) -> np.ndarray:
    """Take out of rigid-body `motions` what the pins allow.

    `motions` is `(motions, components, nodes)`, at the marked `nodes`.
    """
    for pin in pins:
        turn = pin.motion()[:, nodes]
        share = np.tensordot(motions, turn, 2) / max((turn**2).sum(), 1e-300)
        motions = motions - share[:, None, None] * turn
    return motions
