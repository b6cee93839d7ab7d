"""Physical laws: what a node's unknowns are, the element matrix, and the derived fields."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from topogan import registry
from topogan.errors import InputError, require_choice


def shape_gradients(x: float, y: float) -> np.ndarray:
    """d/dx and d/dy of the four shape functions at a point of the unit square.

    Corners come in picture order: top left, top right, bottom left, bottom right.
    """
    return np.array([[-y, y, y - 1, 1 - y], [1 - x, x, x - 1, -x]])


@dataclass(frozen=True, kw_only=True)
class Physics(ABC):
    """A linear law whose stiffness scales with `void + (1 - void) * density ** penalty`."""

    penalty: float = 3.0
    void: float = 1e-9

    kind: ClassVar[str]  # its registered name
    components: ClassVar[tuple[str, ...]]
    vector_valued: ClassVar[bool]  # whether the components turn with the grid
    loads_need_material: ClassVar[bool]
    flux_name: ClassVar[str]
    intensity_name: ClassVar[str]
    support_remedy: ClassVar[str]
    # What problem files call its supports, its loads and a load's value.
    words: ClassVar[tuple[str, str, str]] = ("supports", "loads", "force")

    def __post_init__(self) -> None:
        self._require("penalty", 1, 20, closed=True)
        self._require("void", 0, 1)

    @abstractmethod
    def gradient_matrix(self, x: float, y: float) -> np.ndarray:
        """From an element's unknowns, corner by corner, to the strain or gradient at a point."""

    @abstractmethod
    def material_matrix(self) -> np.ndarray:
        """From strain to stress, or its like, in solid material."""

    @abstractmethod
    def intensity(self, flux: Any) -> Any:
        """One number an element from a flux, `(cases, components, *grid)`, be it a tensor."""

    @abstractmethod
    def free_motions(self, x: np.ndarray, y: np.ndarray) -> dict[str, list[np.ndarray]]:
        """The states that cost no energy, a component at a time, by what they let a body do."""

    def stiffness(self, density: Any) -> Any:
        """Stiffness relative to solid material, for an array or a tensor."""
        # For the usual penalty that is a square, which NumPy does far faster than a cube.
        return self.void + (1 - self.void) * density ** (self.penalty - 1) * density

    def stiffness_slope(self, density: Any) -> Any:
        return (1 - self.void) * self.penalty * density ** (self.penalty - 1)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    def _require(self, name: str, low: float, high: float, *, closed: bool = False) -> None:
        value = getattr(self, name)
        number = float(value) if isinstance(value, Real) else math.nan
        if not (low < number < high or (closed and number == low)):
            raise InputError(f"{name} is {value!r}.\nUse a number between {low} and {high}.")
        object.__setattr__(self, name, number)


@registry.register("physics", "elasticity")
@dataclass(frozen=True, kw_only=True)
class Elasticity(Physics):
    """Small-strain isotropic elasticity, in plane stress or plane strain."""

    young: float = 1.0
    poisson: float = 0.3
    plane: str = "stress"

    components = ("x", "y")
    vector_valued = True
    loads_need_material = True
    flux_name = "stress"
    intensity_name = "von_mises"
    support_remedy = (
        "Fix nodes in x and in y, at two places or more, for example {edge: left, fix: xy}."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("young", 0, math.inf)
        self._require("poisson", -1, 0.5)
        require_choice("plane", self.plane, ("stress", "strain"))

    def gradient_matrix(self, x: float, y: float) -> np.ndarray:
        d_dx, d_dy = shape_gradients(x, y)
        strain = np.zeros((3, 8))
        strain[0, 0::2] = strain[2, 1::2] = d_dx
        strain[1, 1::2] = strain[2, 0::2] = d_dy
        return strain

    def material_matrix(self) -> np.ndarray:
        nu = self.poisson
        shear = self.young / (2 * (1 + nu))
        lame = 2 * shear * nu / (1 - nu if self.plane == "stress" else 1 - 2 * nu)
        return np.array([[lame + 2 * shear, lame, 0], [lame, lame + 2 * shear, 0], [0, 0, shear]])

    def intensity(self, flux: Any) -> Any:
        xx, yy, xy = flux.swapaxes(0, 1)
        zz = self.poisson * (xx + yy) if self.plane == "strain" else 0.0
        return (((xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2) / 2 + 3 * xy**2) ** 0.5

    def free_motions(self, x: np.ndarray, y: np.ndarray) -> dict[str, list[np.ndarray]]:
        one, zero = np.ones_like(x), np.zeros_like(x)
        return {"slide along x": [one, zero], "slide along y": [zero, one], "rotate": [-y, x]}


@registry.register("physics", "conduction")
@dataclass(frozen=True, kw_only=True)
class Conduction(Physics):
    """Steady heat conduction. Supports are sinks at temperature 0; loads are heat sources."""

    conductivity: float = 1.0
    void: float = 1e-3  # the base material conducts a little, so heat may arise anywhere

    components = ("temperature",)
    vector_valued = False
    loads_need_material = False
    flux_name = "heat_flux"
    intensity_name = "heat_flux_magnitude"
    support_remedy = "Add a sink, for example {edge: left}."
    words = ("sinks", "sources", "heat")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("conductivity", 0, math.inf)

    def gradient_matrix(self, x: float, y: float) -> np.ndarray:
        return -shape_gradients(x, y)  # heat flows down the gradient

    def material_matrix(self) -> np.ndarray:
        return self.conductivity * np.eye(2)

    def intensity(self, flux: Any) -> Any:
        return (flux**2).sum(1) ** 0.5

    def free_motions(self, x: np.ndarray, y: np.ndarray) -> dict[str, list[np.ndarray]]:
        return {"heat up without end": [np.ones_like(x)]}


KINDS: dict[str, type[Physics]] = registry.table("physics")


def physics_from_dict(spec: Mapping[str, Any]) -> Physics:
    options = dict(spec)
    kind = options.pop("kind", "elasticity")
    # A known name skips the search for plugins, which may load torch.
    law = KINDS.get(str(kind)) or registry.lookup("physics", kind)
    for key in options:
        require_choice("key", key, [field.name for field in fields(law)])
    return law(**options)


@lru_cache(maxsize=64)
def flux_matrix(physics: Physics) -> np.ndarray:
    """From a solid element's unknowns to the stress, or its like, at its centre."""
    return physics.material_matrix() @ physics.gradient_matrix(0.5, 0.5)


@lru_cache(maxsize=64)
def element_matrix(physics: Physics) -> np.ndarray:
    """A solid element's stiffness, by 2 × 2 Gauss quadrature, which is exact here."""
    points = (0.5 - 0.5 / math.sqrt(3), 0.5 + 0.5 / math.sqrt(3))
    gradients = [physics.gradient_matrix(x, y) for x in points for y in points]
    matrix = np.mean([b.T @ physics.material_matrix() @ b for b in gradients], axis=0)
    matrix = (matrix + matrix.T) / 2
    matrix.flags.writeable = False
    return matrix
