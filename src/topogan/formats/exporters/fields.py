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
    count, nodes = density.ndim, np.add(density.shape, 1)
    *others, columns = np.indices(tuple(nodes))
    places = [columns, *(index.max() - index for index in others[::-1])]
    points = _listed(np.array(places) * float(plate.scale), count) + plate.origin
    kind, order = _CELLS[count]
    numbers = corners(np.arange(nodes.prod()).reshape(nodes), count)
    cells = np.stack([numbers[at] for at in order], axis=-1).reshape(-1, len(order))
    nodal, elemental = ({}, {}) if solution is None else _fields(solution, plate)
    mesh = meshio.Mesh(
        points,
        [(kind, cells)],
        point_data={name: _listed(values, count) for name, values in nodal.items()},
        cell_data={
            name: [_listed(v, count)] for name, v in {"density": density, **elemental}.items()
        },
    )
    meshio.write(path, mesh, file_format="vtk42")  # the version that every viewer reads


def _fields(solution: Solution, plate: Plate) -> tuple[Fields, Fields]:
    """Those of a part of the plate's size, which need not be the problem's."""
    problem, physics = solution.problem, solution.problem.physics
    thickness = plate.scale if problem.dimensions == 3 else plate.thickness  # of an element
    wider, thicker = plate.scale / problem.scale.side, thickness / problem.scale.thickness
    parts = _TENSOR_PARTS[problem.dimensions]
    nodal = {
        **_by_case(state_name(physics), solution.state / thicker),
        **_by_case("load", problem.loads),
        "fixed": problem.fixed.astype(float),
    }
    elemental = {}
    for name, values in solution.fields.items():
        values = values / (wider * thicker) ** (2 if name == "energy" else 1)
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


def _listed(values: np.ndarray, dimensions: int) -> np.ndarray:
    """A value for each node or element, or a vector with the z that VTK expects."""
    if values.ndim == dimensions or len(values) == 1:
        return values.ravel()
    return np.pad(values.reshape(len(values), -1).T, ((0, 0), (0, max(3 - len(values), 0))))
