"""A design problem: supports, loads, a volume fraction and passive regions."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError, require_choice
from topogan.mechanics.arrays import BaseProblem
from topogan.mechanics.display import as_png
from topogan.mechanics.extras import EXTRAS, checked_extras
from topogan.mechanics.fem.grid import (
    AXES,
    MAX_ELEMENTS,
    MAX_SOLID_ELEMENTS,
    check_shape,
    find_marked,
    nodes_touching,
    positions,
    size_text,
)
from topogan.mechanics.fem.physics import Elasticity, Physics, element_matrix, flux_matrix
from topogan.mechanics.fem.pins import Pin, resisted
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.mirroring import symmetric, with_images
from topogan.mechanics.given_arrays import as_mask, as_numbers, misshapen

MAX_LOAD_CASES = 1000
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}  # in each unit of length


class Scale(NamedTuple):
    """An element's real size. In 3D it is as thick as it is wide."""

    side: float
    thickness: float

    @property
    def volume(self) -> float:
        return self.side**2 * self.thickness


@dataclass(frozen=True, eq=False, repr=False)
class Problem(BaseProblem):
    """A design problem, checked when it is made. Its arrays are read-only copies.

    `fixed` is `(components, height + 1, width + 1)` with row 0 on top and y pointing up. `loads`
    has the same shape, or a leading axis of load cases, which it always has afterwards. `solid`
    and `empty` are the passive regions: `(height, width)` masks that no design may change.

    In 3D every array has an axis of layers before its rows, with layer 0 in front and z pointing
    towards the viewer: `fixed` is `(components, depth + 1, height + 1, width + 1)`.

    `element_size` and, in 2D, `thickness` give the part its real size; without them both are 1.
    `units` is their unit of length, for export and for labels: "mm", "cm", "m" or "in". `origin` is
    the place of the grid's bottom left and back corner. `mirror` names the axes along which every
    design is symmetric, and so the regions gain their mirror images. `drawing` has the exact shapes
    of a problem file's regions, and is dropped if `solid` or `empty` is replaced.

    `objective` names what to minimise: "compliance", "stress", "mass", "mechanism" or a registered
    one. Under "mass" the stress must stay below the yield stress over `safety_factor`. `springs`
    and `outputs` are shaped like `fixed`: each DOF's stiffness to the ground, and the directions
    in which a mechanism is to move. `gravity` is a force for each unit of mass. `build_direction`,
    such as "+y", forbids overhangs beyond 45 degrees. `pins` are supports that are free to turn.
    `parameters` holds a user's own conditions by name: numbers, or arrays of the grid's shape.
    """

    fixed: np.ndarray
    loads: np.ndarray
    volume_fraction: float
    _: KW_ONLY
    solid: np.ndarray = None  # type: ignore[assignment]
    empty: np.ndarray = None  # type: ignore[assignment]
    physics: Physics = field(default_factory=Elasticity)
    element_size: float | None = None
    thickness: float | None = None
    units: str | None = None
    origin: Sequence[float] | None = None
    mirror: Sequence[str] = ()
    drawing: Drawing | None = field(default=None, compare=False)
    objective: str = "compliance"
    safety_factor: float | None = None
    springs: np.ndarray | None = None
    outputs: np.ndarray | None = None
    gravity: Sequence[float] | None = None
    build_direction: str | None = None
    pins: Sequence[Pin] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.physics, Physics):
            raise InputError(f"physics is {self.physics!r}.\nUse tg.Elasticity or tg.Conduction.")
        self._freeze_arrays()
        self._check_units()
        self._mirror_regions()
        _set(self, checked_extras(self))
        self._check_budget()
        self._check_supports()
        self._check_loads()

    @property
    def shape(self) -> tuple[int, ...]:
        """The elements' `(height, width)`, or `(depth, height, width)`."""
        return self.solid.shape

    @property
    def depth(self) -> int | None:
        return self.shape[0] if self.dimensions == 3 else None

    @property
    def height(self) -> int:
        return self.shape[-2]

    @property
    def width(self) -> int:
        return self.shape[-1]

    @property
    def scale(self) -> Scale:
        side = self.element_size or 1.0
        return Scale(side, side if self.dimensions == 3 else self.thickness or 1.0)

    @property
    def has_units(self) -> bool:
        """Whether it is a real part: it has a size, or a material with a density or a strength."""
        material = (getattr(self.physics, name, None) for name in ("density", "yield_stress"))
        return any((self.element_size, self.thickness, self.units, *material))

    @property
    def extras(self) -> dict[str, Any]:
        """The arguments from `objective` to `parameters` that are not at their defaults."""
        parts = {name: getattr(self, name) for name in EXTRAS}
        return {
            name: part
            for name, part in parts.items()
            if isinstance(part, np.ndarray) or (part and part != "compliance")
        }

    @property
    def needs_mma(self) -> bool:
        """Whether optimality criteria cannot design it, so that moving asymptotes must."""
        return self.objective != "compliance" or bool(self.gravity or self.build_direction)

    @property
    def stress_limit(self) -> float:
        """The yield stress over the safety factor; infinite if the material has no strength."""
        strength = getattr(self.physics, "yield_stress", None) or math.inf
        return strength / (self.safety_factor or 1.0)

    @property
    def element_weight(self) -> np.ndarray | None:
        """The force of gravity on a solid element, `(cases, components)`."""
        if self.gravity is None:
            return None
        mass = self.physics.density * self.scale.volume  # type: ignore[attr-defined]
        return np.tile(np.multiply(self.gravity, mass), (len(self.loads), 1))

    @property
    def pin_motions(self) -> np.ndarray | None:
        """How a turn of each pin moves the nodes, `(pins, components, *nodes)`."""
        return np.array([pin.motion() for pin in self.pins]) if self.pins else None

    @property
    def held(self) -> np.ndarray:
        """The DOFs that are fixed or have a spring."""
        return self.fixed if self.springs is None else self.fixed | (self.springs > 0)

    @property
    def supported_nodes(self) -> np.ndarray:
        """The nodes that are fixed, or have a spring, in any direction."""
        return np.logical_or.reduce(self.held)

    @property
    def output_nodes(self) -> np.ndarray:
        """The nodes that are to move."""
        outputs = 0 if self.outputs is None else self.outputs
        return np.logical_or.reduce((outputs != 0) & ~self.fixed)

    @property
    def loaded_nodes(self) -> np.ndarray:
        """The nodes where some load is not taken straight by a support."""
        return ((self.loads != 0) & ~self.fixed).any(axis=(0, 1))

    @property
    def regions(self) -> np.ndarray:
        """The passive regions as one int8 field: 1 where solid, -1 where empty and 0 elsewhere."""
        return np.subtract(self.solid, self.empty, dtype=np.int8)

    @property
    def element(self) -> np.ndarray:
        """A solid element's stiffness matrix. Of its size, only the thickness does not cancel."""
        return element_matrix(self.physics) * self.scale.thickness

    @property
    def flux(self) -> np.ndarray:
        """The matrix from a solid element's DOFs to the stress or heat flux at its centre."""
        return flux_matrix(self.physics) / self.scale.side

    @property
    def element_volume(self) -> float:
        return self.scale.volume

    def symmetric(self, field: np.ndarray) -> np.ndarray:
        """Average an element field with its images in the problem's mirrors."""
        return symmetric(field, self.mirror)

    def place_text(self, index: Sequence[float]) -> str:
        """Format a node's index, or one between nodes, as the coordinates that people type."""
        upward = np.subtract(self.shape[-2::-1], index[-2::-1])
        place = np.multiply([index[-1], *upward], self.scale.side) + (self.origin or 0)
        return ", ".join(f"{axis}={value:g}" for axis, value in zip("xyz", place, strict=False))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and all(
            _same(getattr(self, part.name), getattr(other, part.name))
            for part in fields(self)
            if part.compare
        )

    def __hash__(self) -> int:
        return hash((self.fixed.tobytes(), self.volume_fraction, self.physics))

    def __repr__(self) -> str:
        objective = f"objective={self.objective}, " * (self.objective != "compliance")
        return (
            f"Problem({size_text(self.shape)}, {self.physics.kind}, {objective}"
            f"volume_fraction={self.volume_fraction:g}, load cases: {len(self.loads)})"
        )

    _repr_png_ = as_png

    def _freeze_arrays(self) -> None:
        nodal = as_numbers("fixed", self.fixed).shape
        dimensions = 3 if len(nodal) > 3 else 2
        _set(self, {"physics": self.physics.in_dimensions(dimensions)})
        count = len(self.physics.components)
        if len(nodal) != 1 + dimensions or nodal[0] != count:
            sides = ", ".join(f"{axis} + 1" for axis in AXES[-dimensions:])
            raise InputError(f"fixed has shape {nodal}.\nUse ({count}, {sides}).")
        grid = tuple(side - 1 for side in nodal[1:])
        check_shape(grid)
        loads = as_numbers("loads", self.loads)
        if nodal not in (loads.shape, loads.shape[1:]):
            raise InputError(
                f"loads has shape {loads.shape}.\nUse that of fixed, {nodal}, "
                "or put an axis of load cases in front."
            )
        loads = loads.reshape(-1, *nodal)
        check_load_cases(len(loads), grid)
        arrays = {
            "fixed": as_mask("fixed", self.fixed, nodal),
            "loads": np.array(loads, dtype=float, order="C"),
            "solid": as_mask("solid", self.solid, grid),
            "empty": as_mask("empty", self.empty, grid),
        }
        _set(self, arrays)

    def _check_units(self) -> None:
        if self.thickness is not None and self.dimensions == 3:
            raise InputError(
                "thickness is for 2D problems, and this one is 3D.\n"
                "Leave it out: depth takes its place."
            )
        if self.units is not None:
            require_choice("units", self.units, MILLIMETRES)
        for name in ("element_size", "thickness"):
            if (length := getattr(self, name)) is not None:
                _set(self, {name: checked_length(name, length)})
        if self.origin is not None:
            origin = as_numbers("origin", self.origin).astype(float)
            if origin.shape != (self.dimensions,) or not np.isfinite(origin).all():
                raise InputError(f"origin is {self.origin!r}.\nGive a number for each axis.")
            _set(self, {"origin": tuple(origin.tolist()) if origin.any() else None})

    def _mirror_regions(self) -> None:
        mirror = checked_mirror(self.mirror, self.dimensions)
        solid, empty = (with_images(mask, mirror) for mask in (self.solid, self.empty))
        if (self.solid & self.empty).any():
            raise InputError("the solid and empty regions overlap.\nMove or shrink one of them.")
        if (facing := self.solid & empty).any():
            raise InputError(
                f"mirror puts an empty region on the solid one at "
                f"{self.place_text(np.argwhere(facing)[0] + 0.5)}.\n"
                "Make the two sides agree, or leave mirror out."
            )
        current = self.drawing and self.drawing.stands_for(solid, empty)
        drawing = self.drawing if current else None
        _set(self, {"mirror": mirror, "solid": solid, "empty": empty, "drawing": drawing})

    def _check_budget(self) -> None:
        budget: Any = self.volume_fraction
        if not isinstance(budget, Real) or not 0 < float(budget) < 1:
            raise InputError(
                f"volume_fraction is {budget!r}.\nUse a number between 0 and 1: 0.4 means 40%."
            )
        object.__setattr__(self, "volume_fraction", float(budget))
        if self.solid.mean() > self.volume_fraction:
            raise InputError(
                f"volume_fraction is {budget:g}, but the solid regions alone take "
                f"{self.solid.mean():.3g}.\nRaise volume_fraction or shrink the solid regions."
            )
        if 1 - self.empty.mean() < self.volume_fraction - 1e-12:
            raise InputError(
                f"volume_fraction is {budget:g}, but the empty regions leave only "
                f"{1 - self.empty.mean():.3g}.\nLower volume_fraction or shrink the empty regions."
            )

    def _check_supports(self) -> None:
        # A support that only empty elements touch holds nothing.
        nodes = self.supported_nodes & nodes_touching(~self.empty)
        motions = self.physics.free_motions(*positions(find_marked(nodes)))
        held = resisted(np.array(list(motions.values())), self.pins, nodes)[:, self.held[:, nodes]]
        if held.size and np.linalg.matrix_rank(held) == len(motions):
            return
        for count, freedom in enumerate(motions, start=1):
            if not held.size or np.linalg.matrix_rank(held[:count]) < count:
                raise InputError(
                    f"the supports leave the structure free to {freedom}.\n"
                    + self.physics.support_remedy
                )

    def _check_loads(self) -> None:
        if not np.isfinite(self.loads).all():
            raise InputError("loads holds NaN or infinity.\nUse finite numbers.")
        weighs = any(self.gravity or ())
        if not (weighs or self.loads.any()):
            raise InputError("there is no load.\nAdd at least one that is not zero.")
        loaded = self.loaded_nodes
        if not (weighs or loaded.any()):
            raise InputError("every load acts on a support.\nPut a load on a node that is free.")
        stranded = loaded & ~nodes_touching(~self.empty)
        if self.physics.loads_need_material and stranded.any():
            place = self.place_text(np.argwhere(stranded)[0])
            raise InputError(
                f"the load at {place} lies inside an empty region.\n"
                "Move the load or shrink the region."
            )


def checked_length(name: str, length: Any) -> float:
    """Return a length as a float, or raise an `InputError` that names it."""
    if isinstance(length, bool) or not isinstance(length, Real) or not 1e-12 < float(length) < 1e12:
        raise InputError(f"{name} is {length!r:.60}.\nUse a positive length, like 2 or 1.25.")
    return float(length)


def checked_mirror(mirror: Any, dimensions: int) -> tuple[str, ...]:
    """Return the mirror's axes in order, from "xy" or ["y", "x"]."""
    axes = [] if mirror is None else mirror if isinstance(mirror, Sequence) else [mirror]
    for axis in axes:
        require_choice("mirror axis", axis, list("xyz"[:dimensions]))
    return tuple(sorted(set(axes)))


def check_load_cases(count: int, shape: tuple[int, ...]) -> None:
    """Refuse too many load cases. A large grid may have fewer, for want of memory."""
    room = 4 * MAX_SOLID_ELEMENTS if len(shape) == 3 else 64 * MAX_ELEMENTS
    if count > (limit := min(MAX_LOAD_CASES, room // math.prod(shape))):
        raise InputError(f"{count} load cases are over the limit of {limit}.\nUse fewer.")


def replace_unchecked(problem: Problem, **parts: Any) -> Problem:
    """`dataclasses.replace` without the checks, for a change that cannot make it invalid."""
    _set(changed := copy.copy(problem), parts)
    return changed


def make_unchecked(**parts: Any) -> Problem:
    """Make a problem, without the checks, from all the parts of one that has passed them."""
    _set(problem := object.__new__(Problem), {"parameters": {}, **parts})
    return problem


def with_physics(problem: Problem, **constants: Any) -> Problem:
    """Return the problem with other constants, such as `void` (Emin) or `penalty`."""
    return replace_unchecked(problem, physics=replace(problem.physics, **constants))


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return np.array_equal(first, second)


def _set(problem: Problem, parts: dict[str, Any]) -> None:
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            part = np.ascontiguousarray(part)
            part.flags.writeable = False
        object.__setattr__(problem, name, part)


def checked_density(problem: Problem, density: ArrayLike, name: str = "density") -> np.ndarray:
    """Return a read-only float64 copy of a density, after checking its shape and range."""
    values = np.array(as_numbers(name, density), dtype=float, order="C")
    if values.shape != problem.shape:
        raise misshapen(name, values, problem.shape)
    low, high = values.min(), values.max()
    if np.isnan(low):
        raise InputError(f"{name} holds NaN.\nUse values from 0 (void) to 1 (solid).")
    if low < 0 or high > 1:
        raise InputError(
            f"{name} runs from {low:g} to {high:g}.\nUse values from 0 (void) to 1 (solid)."
        )
    values.flags.writeable = False
    return values
