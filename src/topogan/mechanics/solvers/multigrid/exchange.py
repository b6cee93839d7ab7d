"""Between the caller's arrays and the solver's layers, which may run along another axis."""

from typing import NamedTuple

import numpy as np

from topogan.mechanics.compiled import inner
from topogan.mechanics.solvers.multigrid.levels import DIRECTION, GHOSTS, RESIDUAL, STATE, System


class Case(NamedTuple):
    """One load case. Arrays are flat; the strides are those of the solver's three axes in them."""

    stiffness: np.ndarray
    fixed: np.ndarray
    springs: np.ndarray  # empty for none
    load: np.ndarray
    start: np.ndarray  # empty for none
    state: np.ndarray
    work: np.ndarray  # is added to
    element_strides: np.ndarray
    node_strides: np.ndarray
    part_starts: np.ndarray
    stiffest: float  # the solver's units: of `stiffness`, of `load`, and of the element's matrix
    heaviest: float
    unit: float


@inner
def read_layer(system: System, case: Case, layer: int) -> None:
    fine, padded, vectors = system.fine, GHOSTS + layer, system.vectors
    for row in range(fine.rows - 1 if layer < fine.layers - 1 else 0):
        for column in range(fine.columns - 1):
            value = case.stiffness[_place(case.element_strides, 0, layer, row, column)]
            system.modulus[padded, np.uint64(row * fine.columns + column)] = value / case.stiffest
    for part in range(fine.parts):
        for row in range(fine.rows):
            for column in range(fine.columns):
                source = _place(case.node_strides, case.part_starts[part], layer, row, column)
                node = np.uint64(part * fine.plane + row * fine.columns + column)
                held = system.fixed[padded, node] = case.fixed[source]
                vectors[STATE, padded, node] = 0
                vectors[RESIDUAL, padded, node] = 0 if held else case.load[source] / case.heaviest
                cold = held or not len(case.start)
                vectors[DIRECTION, padded, node] = 0 if cold else case.start[source]
    system.sprung[layer], parts = False, fine.parts if len(case.springs) else 0
    for part, row, column in np.ndindex(parts, fine.rows, fine.columns):
        spring = case.springs[_place(case.node_strides, case.part_starts[part], layer, row, column)]
        node = np.uint64(part * fine.plane + row * fine.columns + column)
        system.springs[padded, node] = spring / (case.stiffest * case.unit)
        system.sprung[layer] |= spring > 0


@inner
def write_layer(system: System, case: Case, multiple: float, layer: int) -> None:
    """That multiple of the state, in the caller's units."""
    fine, padded = system.fine, GHOSTS + layer
    force = multiple * case.heaviest / case.stiffest
    for row in range(fine.rows - 1 if layer < fine.layers - 1 else 0):
        for column in range(fine.columns - 1):
            value = max(system.work[padded, np.uint64(row * fine.columns + column)], 0.0)
            target = _place(case.element_strides, 0, layer, row, column)
            case.work[target] += value * force * (force / case.unit)
    for part in range(fine.parts):
        for row in range(fine.rows):
            for column in range(fine.columns):
                node = np.uint64(part * fine.plane + row * fine.columns + column)
                target = _place(case.node_strides, case.part_starts[part], layer, row, column)
                case.state[target] = system.vectors[STATE, padded, node] * (force / case.unit)


@inner
def _place(strides: np.ndarray, first: int, layer: int, row: int, column: int) -> np.uint64:
    return np.uint64(first + layer * strides[0] + row * strides[1] + column * strides[2])
