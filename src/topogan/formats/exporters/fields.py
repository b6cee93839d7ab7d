"""The grid of elements with its density and its solved fields, as a VTK file."""

from pathlib import Path

import meshio
import numpy as np

from topogan.formats.exporters.plate import Plate
from topogan.mechanics.fem.figures import state_name
from topogan.mechanics.fem.grid import corners
from topogan.mechanics.fem.solver import Solution

Fields = dict[str, np.ndarray]
_TENSOR_PARTS = {2: ("xx", "yy", "xy"), 3: ("xx", "yy", "zz", "xy", "yz", "xz")}
# VTK's corners, as places in picture order: anticlockwise from the bottom left, back first.
_CELLS = {2: ("quad", (2, 3, 1, 0)), 3: ("hexahedron", (6, 7, 5, 4, 2, 3, 1, 0))}


def write_vtk(path: Path, density: np.ndarray, solution: Solution | None, plate: Plate) -> None:
    """Write a cell for each element with its density, and the fields of any `solution`."""
    dimensions, nodes = density.ndim, np.add(density.shape, 1)
    *others, columns = np.indices(tuple(nodes))
    places = [columns, *(index.max() - index for index in others[::-1])]
    points = _flatten(np.array(places) * float(plate.scale), dimensions) + plate.origin
    kind, order = _CELLS[dimensions]
    numbers = corners(np.arange(nodes.prod()).reshape(nodes), dimensions)
    cells = np.stack([numbers[corner] for corner in order], axis=-1).reshape(-1, len(order))
    nodal, elemental = ({}, {}) if solution is None else _fields(solution, plate)
    elemental = {"density": density, **elemental}
    point_data = {name: _flatten(values, dimensions) for name, values in nodal.items()}
    cell_data = {name: [_flatten(values, dimensions)] for name, values in elemental.items()}
    mesh = meshio.Mesh(points, [(kind, cells)], point_data, cell_data)
    meshio.write(path, mesh, file_format="vtk42")  # the version that every viewer reads


def _fields(solution: Solution, plate: Plate) -> tuple[Fields, Fields]:
    """Scale the nodal and the element fields to the plate, whose size need not be the problem's."""
    problem, physics = solution.problem, solution.problem.physics
    thickness = plate.scale if problem.dimensions == 3 else plate.thickness  # of an element
    wider, thicker = plate.scale / problem.scale.side, thickness / problem.scale.thickness
    parts = _TENSOR_PARTS[problem.dimensions]
    nodal = {
        **_by_case(state_name(physics), solution.state * plate.state_factor),
        **_by_case("load", problem.loads_on(solution.density)),
        "fixed": problem.fixed.astype(float),
    }
    elemental = {}
    for name, values in solution.fields.items():
        strain_factor = plate.state_factor / wider if name == "energy" else 1
        values = values * strain_factor / (wider * thicker)
        if values.ndim == problem.dimensions:
            elemental[name] = values
        elif values.shape[1] == len(parts):  # a viewer would take three for a vector
            for part, component in zip(parts, values.swapaxes(0, 1), strict=True):
                elemental |= _by_case(f"{name}_{part}", component)
        else:
            elemental |= _by_case(name, values)
    return nodal, elemental


def _by_case(name: str, cases: np.ndarray) -> Fields:
    if len(cases) == 1:
        return {name: cases[0]}
    return {f"{name}_case{number}": values for number, values in enumerate(cases, start=1)}


def _flatten(values: np.ndarray, dimensions: int) -> np.ndarray:
    """A value for each node or element, or a vector with the z that VTK expects."""
    if values.ndim == dimensions or len(values) == 1:
        return values.ravel()
    return np.pad(values.reshape(len(values), -1).T, ((0, 0), (0, max(3 - len(values), 0))))
