"""The real size of a design."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from topogan.errors import InputError


@dataclass(frozen=True)
class Plate:
    """In millimetres. `scale` is the side of an element."""

    width: float
    height: float
    thickness: float
    scale: float

    @classmethod
    def of(cls, shape: tuple[int, ...], width: Any, thickness: Any) -> "Plate":
        width = shape[1] if width is None else width
        for key, value in (("width", width), ("thickness", thickness)):
            number = isinstance(value, Real) and not isinstance(value, bool)
            if not number or not 1e-6 <= float(value) <= 1e9:
                raise InputError(f"{key} is {value!r}.\nUse a positive number of millimetres.")
        return cls(width, width * shape[0] / shape[1], thickness, width / shape[1])
