"""The real size of a design."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from topogan.errors import InputError
from topogan.mechanics.problem import Problem


@dataclass(frozen=True)
class Plate:
    """In millimetres. `scale` is the side of an element. In 3D `thickness` is the depth."""

    width: float
    height: float
    thickness: float
    scale: float
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)

    @classmethod
    def of(cls, shape: tuple[int, ...], width: Any, thickness: Any) -> "Plate":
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
        """The problem's own size and place, unless another size is given."""
        side = problem.scale.side
        width = problem.width * side if width is None else width
        plate = cls.of(problem.shape, width, problem.thickness if thickness is None else thickness)
        origin = (*(problem.origin or ()), 0.0, 0.0, 0.0)[:3]
        return replace(plate, origin=tuple(at * plate.scale / side for at in origin))
