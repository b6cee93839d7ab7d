"""The real size of a design."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from topogan.errors import InputError
from topogan.mechanics.problem import MILLIMETRES, Problem


@dataclass(frozen=True)
class Plate:
    """A part's size in millimetres. `scale` is an element's side. In 3D `thickness` is depth.

    `state_factor` turns the problem's displacement, or temperature, into that of this plate.
    """

    width: float
    height: float
    thickness: float
    scale: float
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    state_factor: float = 1.0

    @classmethod
    def of(cls, shape: tuple[int, ...], width: Any, thickness: Any) -> "Plate":
        """Size a grid from a checked `width` and `thickness`. By default an element is 1 mm."""
        if len(shape) == 3 and thickness is not None:
            raise InputError(
                "thickness is for 2D designs, and this one is 3D.\n"
                "Leave it out: width sets the size in all three directions."
            )
        *layers, rows, columns = shape
        width = columns if width is None else width
        thickness = 1.0 if thickness is None else thickness
        for key, value in (("width", width), ("thickness", thickness)):
            number = isinstance(value, Real) and not isinstance(value, bool)
            if not number or not 1e-6 <= float(value) <= 1e9:
                raise InputError(f"{key} is {value!r}.\nUse a positive number of millimetres.")
        thickness = width * layers[0] / columns if layers else thickness
        return cls(width, width * rows / columns, thickness, width / columns)

    @classmethod
    def for_problem(cls, problem: Problem, width: Any, thickness: Any) -> "Plate":
        """Use the problem's size and origin, unless `width` or `thickness` is given."""
        (side, sheet), unit = problem.scale, MILLIMETRES[problem.units or "mm"]
        plate = cls.of(
            problem.shape,
            problem.width * side * unit if width is None else width,
            sheet * unit if thickness is None and problem.dimensions == 2 else thickness,
        )
        wider = plate.scale / side
        if problem.element_size and not problem.units:
            unit = wider  # then `width` is the only way to change the unit
        thicker = unit if thickness is None else plate.thickness / sheet
        thicker = wider if problem.dimensions == 3 else thicker
        # A modulus is per unit of area, and a conductivity per unit of length.
        factor = unit ** (2 if problem.physics.vector_valued else 1) / thicker
        origin = (*(problem.origin or ()), 0.0, 0.0, 0.0)[:3]
        return replace(plate, origin=tuple(start * wider for start in origin), state_factor=factor)
