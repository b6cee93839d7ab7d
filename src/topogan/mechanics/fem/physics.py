"""Physical laws: what a node's DOFs are, the element matrix, and the derived fields."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import lru_cache
from itertools import product
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from topogan import registry
from topogan.errors import InputError, require_choice

SHEARS = {2: [(0, 1)], 3: [(0, 1), (1, 2), (0, 2)]}  # after the normal stresses: xy, yz and xz
OPTIONAL = ("density", "yield_stress")  # they change no design, and give its mass and its safety


def shape_gradients(x: float, y: float, *z: float) -> np.ndarray:
    """d/dx, d/dy and perhaps d/dz of the shape functions at a point of the unit square or cube.

    Corners come in picture order: top left, top right, bottom left, bottom right; front, then back.
    """
    point = np.array([x, y, *z])
    indices = np.array(list(product((0, 1), repeat=len(point))))[:, ::-1]
    high = indices == (np.arange(len(point)) == 0)  # y and z fall as their indices rise
    hats, slopes = np.where(high, point, 1 - point), np.where(high, 1.0, -1.0)
    return np.array([np.where(by, slopes, hats).prod(1) for by in np.eye(len(point), dtype=bool)])


@dataclass(frozen=True, kw_only=True)
class Physics(ABC):
    """A linear law whose stiffness scales with `void + (1 - void) * density ** penalty`.

    `void` is SIMP's Emin, relative to solid material, and `penalty` its exponent p.
    A problem sets `dimensions` from its grid. In 3D the methods that take `x` and `y` get `z` too.
    """

    penalty: float = 3.0
    void: float = 1e-9
    dimensions: int = field(default=2, repr=False)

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
        """Return B: from an element's DOFs, corner by corner, to the strain at a point."""

    @abstractmethod
    def material_matrix(self) -> np.ndarray:
        """Return D: from strain to stress, or gradient to flux, in solid material."""

    @abstractmethod
    def intensity(self, flux: Any) -> Any:
        """Reduce a flux, `(cases, components, *grid)`, to `(cases, *grid)`. It may be a tensor."""

    @abstractmethod
    def free_motions(self, x: np.ndarray, y: np.ndarray) -> dict[str, list[np.ndarray]]:
        """Return the rigid-body modes at these nodes, by name, each as a list of components."""

    def stiffness(self, density: Any) -> Any:
        """Return SIMP's stiffness relative to solid material, for an array or a tensor."""
        # For the usual penalty that is a square, which NumPy does far faster than a cube.
        return self.void + (1 - self.void) * density ** (self.penalty - 1) * density

    def stiffness_slope(self, density: Any) -> Any:
        """Return the derivative of `stiffness` with respect to the density."""
        return (1 - self.void) * self.penalty * density ** (self.penalty - 1)

    def to_dict(self) -> dict[str, Any]:
        constants = asdict(self)
        del constants["dimensions"]
        given = {k: v for k, v in constants.items() if v is not None or k not in OPTIONAL}
        return {"kind": self.kind, **given}

    def in_dimensions(self, dimensions: int) -> Self:
        """Return the same law for a grid with that many axes."""
        if dimensions == self.dimensions:
            return self
        return _in_dimensions(self, dimensions)

    def _require_positive_if_given(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                self._require(name, 0, math.inf)

    def _require(self, name: str, low: float, high: float, *, closed: bool = False) -> None:
        value = getattr(self, name)
        number = float(value) if isinstance(value, Real) else math.nan
        if not (low < number < high or (closed and number == low)):
            raise InputError(f"{name} is {value!r}.\nUse a number between {low} and {high}.")
        object.__setattr__(self, name, number)


@registry.register("physics", "elasticity")
@dataclass(frozen=True, kw_only=True)
class Elasticity(Physics):
    """Small-strain isotropic elasticity: of a solid, or in plane stress or plane strain.

    `density` is the material's mass for a unit of volume. With `yield_stress` it is optional.
    """

    young: float = 1.0
    poisson: float = 0.3
    plane: str = "stress"
    density: float | None = None
    yield_stress: float | None = None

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
        self._require_positive_if_given("density", "yield_stress")
        require_choice("plane", self.plane, ("stress", "strain"))
        if self.dimensions == 3:
            if self.plane != "stress":
                raise InputError("plane is 'strain', but the problem is 3D.\nLeave plane out.")
            remedy = (
                "Fix nodes in x, y and z at three places or more, as {face: left, fix: xyz} does."
            )
            vars(self).update(components=("x", "y", "z"), support_remedy=remedy)

    def gradient_matrix(self, x: float, y: float, *z: float) -> np.ndarray:
        slopes = shape_gradients(x, y, *z)
        count = len(slopes)
        pairs = [(axis, axis) for axis in range(count)] + SHEARS[count]
        strain = np.zeros((len(pairs), slopes.size))
        for row, (i, j) in zip(strain, pairs, strict=True):
            row[i::count], row[j::count] = slopes[j], slopes[i]
        return strain

    def material_matrix(self) -> np.ndarray:
        nu, count = self.poisson, self.dimensions
        shear = self.young / (2 * (1 + nu))
        thin = count == 2 and self.plane == "stress"
        matrix = np.diag([2 * shear] * count + [shear] * len(SHEARS[count]))
        matrix[:count, :count] += 2 * shear * nu / (1 - nu if thin else 1 - 2 * nu)
        return matrix

    def intensity(self, flux: Any) -> Any:
        xx, yy, *shears = flux.swapaxes(0, 1)
        if self.dimensions == 3:
            zz = shears.pop(0)
        else:
            zz = self.poisson * (xx + yy) if self.plane == "strain" else 0.0
        normal = ((xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2) / 2
        return (normal + 3 * sum(shear**2 for shear in shears)) ** 0.5

    def free_motions(
        self, x: np.ndarray, y: np.ndarray, *z: np.ndarray
    ) -> dict[str, list[np.ndarray]]:
        place, one, zero = [x, y, *z], np.ones_like(x), np.zeros_like(x)
        axes = range(len(place))
        motions = {f"slide along {'xyz'[i]}": [one if k == i else zero for k in axes] for i in axes}
        for i, j in SHEARS[len(place)]:
            name = f"rotate about {'xyz'[3 - i - j]}" if z else "rotate"
            motions[name] = [{i: -place[j], j: place[i]}.get(k, zero) for k in axes]
        return motions

    def to_dict(self) -> dict[str, Any]:
        constants = super().to_dict()
        if self.dimensions == 3:
            del constants["plane"]
        return constants


@registry.register("physics", "conduction")
@dataclass(frozen=True, kw_only=True)
class Conduction(Physics):
    """Steady heat conduction. Supports are sinks at temperature 0; loads are heat sources."""

    conductivity: float = 1.0
    void: float = 1e-3  # the base material conducts a little, so heat may arise anywhere
    density: float | None = None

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
        self._require_positive_if_given("density")
        if self.dimensions == 3:
            vars(self).update(support_remedy="Add a sink, for example {face: left}.")

    def gradient_matrix(self, x: float, y: float, *z: float) -> np.ndarray:
        return -shape_gradients(x, y, *z)  # heat flows down the gradient

    def material_matrix(self) -> np.ndarray:
        return self.conductivity * np.eye(self.dimensions)

    def intensity(self, flux: Any) -> Any:
        return (flux**2).sum(1) ** 0.5

    def free_motions(
        self, x: np.ndarray, y: np.ndarray, *z: np.ndarray
    ) -> dict[str, list[np.ndarray]]:
        return {"heat up without end": [np.ones_like(x)]}


KINDS: dict[str, type[Physics]] = registry.table("physics")


def physics_from_dict(spec: Mapping[str, Any]) -> Physics:
    """Build the physics that `spec["kind"]` names, with the other keys as its constants."""
    options = dict(spec)
    kind = options.pop("kind", "elasticity")
    # A known name skips the search for plugins, which may load torch.
    law = KINDS.get(str(kind)) or registry.lookup("physics", kind)
    keys = [constant.name for constant in fields(law) if constant.name != "dimensions"]
    for key in options:
        require_choice("key", key, keys)
    return law(**options)


@lru_cache(maxsize=64)
def _in_dimensions(physics: Any, dimensions: int) -> Any:
    law = replace(physics, dimensions=dimensions)
    try:
        law.free_motions(*np.zeros((dimensions, 1)))
        fits = len(element_matrix(law)) == 2**dimensions * len(law.components)
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise InputError(
            f"physics {law.kind} has no form for {dimensions} dimensions.\n"
            "Let its gradient_matrix and free_motions take z, and its material_matrix fit them."
        )
    return law


@lru_cache(maxsize=64)
def flux_matrix(physics: Physics) -> np.ndarray:
    """Return D B, from a solid element's DOFs to the stress or heat flux at its centre."""
    return physics.material_matrix() @ physics.gradient_matrix(*[0.5] * physics.dimensions)


@lru_cache(maxsize=64)
def element_matrix(physics: Physics) -> np.ndarray:
    """Return a solid element's stiffness matrix. Two Gauss points an axis are exact here."""
    points = (0.5 - 0.5 / math.sqrt(3), 0.5 + 0.5 / math.sqrt(3))
    gradients = [
        physics.gradient_matrix(*xyz) for xyz in product(points, repeat=physics.dimensions)
    ]
    matrix = np.mean([b.T @ physics.material_matrix() @ b for b in gradients], axis=0)
    matrix = (matrix + matrix.T) / 2
    matrix.flags.writeable = False
    return matrix
