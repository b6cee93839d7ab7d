"""The grid of elements with its density and its solved fields, as a VTK file."""

from pathlib import Path

import meshio
import numpy as np

from topogan.formats.exporters.plate import Plate
from topogan.mechanics.grid import corners
from topogan.mechanics.solver import Solution

Fields = dict[str, np.ndarray]
_TENSOR_PARTS = ("xx", "yy", "xy")


def write_vtk(path: Path, density: np.ndarray, solution: Solution | None, plate: Plate) -> None:
    height, width = density.shape
    rows, columns = np.indices((height + 1, width + 1))
    points = _listed(np.array([columns, height - rows]) * float(plate.scale))
    top_left, top_right, bottom_left, bottom_right = corners(rows * (width + 1) + columns)
    quads = np.stack([bottom_left, bottom_right, top_right, top_left], axis=-1).reshape(-1, 4)
    nodal, elemental = ({}, {}) if solution is None else _fields(solution, plate)
    mesh = meshio.Mesh(
        points,
        [("quad", quads)],
        point_data={name: _listed(values) for name, values in nodal.items()},
        cell_data={name: [_listed(v)] for name, v in {"density": density, **elemental}.items()},
    )
    meshio.write(path, mesh, file_format="vtk42")  # the version that every viewer reads


def _fields(solution: Solution, plate: Plate) -> tuple[Fields, Fields]:
    """Those of the real plate: the solver's elements are 1 × 1 and 1 thick."""
    problem, physics = solution.problem, solution.problem.physics
    state_name = "displacement" if physics.vector_valued else "_".join(physics.components)
    nodal = {
        **_by_case(state_name, solution.state / plate.thickness),
        **_by_case("load", problem.loads),
        "fixed": problem.fixed.astype(float),
    }
    elemental = {}
    for name, values in solution.fields.items():
        values = values / (plate.scale * plate.thickness) ** (2 if name == "energy" else 1)
        if values.ndim == 2:
            elemental[name] = values
        elif values.shape[1] == len(_TENSOR_PARTS):  # a viewer would take three for a vector
            for part, component in zip(_TENSOR_PARTS, values.swapaxes(0, 1), strict=True):
                elemental |= _by_case(f"{name}_{part}", component)
        else:
            elemental |= _by_case(name, values)
    return nodal, elemental


def _by_case(name: str, cases: np.ndarray) -> Fields:
    if len(cases) == 1:
        return {name: cases[0]}
    return {f"{name}_case{number}": values for number, values in enumerate(cases, start=1)}


def _listed(values: np.ndarray) -> np.ndarray:
    """A value for each node or element, or a vector with the z that VTK expects."""
    if values.ndim == 2 or len(values) == 1:
        return values.ravel()
    return np.pad(values.reshape(len(values), -1).T, ((0, 0), (0, max(3 - len(values), 0))))
