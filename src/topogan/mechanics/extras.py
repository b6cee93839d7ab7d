"""Checks of what a problem may state beyond its supports, loads, budget and regions."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from topogan.errors import InputError, naming
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.fem.pins import Pin
from topogan.mechanics.given_arrays import as_finite, as_mask, as_numbers

if TYPE_CHECKING:
    from topogan.mechanics.problem import Problem

BUILT_IN_OBJECTIVES = ("compliance", "stress", "mass", "mechanism")
EXTRAS = (
    *("objective", "safety_factor", "springs", "outputs"),
    *("gravity", "build_direction", "pins", "parameters"),
)


def checked_extras(problem: "Problem") -> dict[str, Any]:
    """Return the problem's extras in their final form, and `fixed` with the pins' walls."""
    _check_objective(problem)
    pins = _pins(problem)
    return {
        "safety_factor": problem.safety_factor and float(problem.safety_factor),
        "springs": _springs(problem),
        "outputs": _outputs(problem),
        "gravity": _gravity(problem),
        "build_direction": _build_direction(problem),
        "pins": pins,
        "parameters": _parameters(problem),
        "fixed": problem.fixed | np.logical_or.reduce([pin.wall for pin in pins]),
    }


def flattened(extras: Any) -> list[Any]:
    """List the keys, texts, numbers and arrays in `Problem.extras`, to compare or digest them."""
    if isinstance(extras, Mapping):
        extras = tuple(extras.items())
    if isinstance(extras, tuple):
        return [leaf for part in extras for leaf in flattened(part)]
    return [str(extras) if extras is None else extras]


def as_bytes(extras: Mapping[str, Any]) -> bytes:
    """Return `Problem.extras` for a digest, with numbers in single precision."""
    leaves = flattened(extras)
    return b"".join(x.encode() if isinstance(x, str) else np.float32(x).tobytes() for x in leaves)


def _check_objective(problem: "Problem") -> None:
    name, physics = problem.objective, problem.physics
    factor: Any = problem.safety_factor
    if not isinstance(name, str) or not name:
        raise InputError(
            f"objective is {name!r:.60}.\nGive a name: {', '.join(BUILT_IN_OBJECTIVES)}, or one "
            'from tg.register("objective", name).'
        )
    if name == "stress" and not physics.vector_valued:
        raise InputError(f"objective is stress, which {physics.kind} has none of.\nLeave it out.")
    if (name == "mass" or factor is not None) and not getattr(physics, "yield_stress", None):
        raise InputError(
            f"{'objective mass' if name == 'mass' else 'safety_factor'} needs the material's "
            "strength.\nAdd it to an elastic physics, like physics: {yield_stress: 240}."
        )
    is_number = isinstance(factor, Real) and not isinstance(factor, bool)
    if factor is not None and not (is_number and 0 < factor < np.inf):
        raise InputError(f"safety_factor is {factor!r:.60}.\nUse a positive number, like 2.")
    if name == "mechanism" and problem.outputs is None:
        raise InputError(
            "objective is mechanism, but nothing says what is to move.\n"
            "Add outputs, like {x: 80, y: 40, direction: [-1, 0]}."
        )
    for key, reader in (("safety_factor", "mass"), ("outputs", "mechanism")):
        if getattr(problem, key) is not None and name in BUILT_IN_OBJECTIVES and name != reader:
            raise InputError(
                f"{key} is given, but objective {name} does not read it.\n"
                f"Use objective: {reader}, or leave {key} out."
            )


def _springs(problem: "Problem") -> np.ndarray | None:
    if problem.springs is None:
        return None
    springs = as_finite("springs", problem.springs, problem.fixed.shape)
    if springs.min() < 0:
        raise InputError(f"springs has a stiffness of {springs.min():g}.\nUse 0 or more.")
    _require_reachable(problem, "springs", np.logical_or.reduce(springs > 0))
    return springs


def _outputs(problem: "Problem") -> np.ndarray | None:
    if problem.outputs is None:
        return None
    outputs = as_finite("outputs", problem.outputs, problem.fixed.shape)
    moving = ((outputs != 0) & ~problem.fixed).any(axis=0)
    if problem.objective == "mechanism" and not moving.any():
        raise InputError(
            "outputs: the supports hold every output in its direction.\nUse a node that is free."
        )
    _require_reachable(problem, "outputs", moving)
    return outputs


def _require_reachable(problem: "Problem", key: str, nodes: np.ndarray) -> None:
    stranded = nodes & ~nodes_touching(~problem.empty)
    if problem.physics.loads_need_material and stranded.any():
        raise InputError(
            f"{key}: the one at {problem.place_text(np.argwhere(stranded)[0])} lies inside an "
            "empty region.\nMove it or shrink the region."
        )


def _gravity(problem: "Problem") -> tuple[float, ...] | None:
    if problem.gravity is None:
        return None
    if not problem.physics.vector_valued:
        raise InputError(f"gravity means nothing in {problem.physics.kind}.\nLeave it out.")
    if not getattr(problem.physics, "density", None):
        raise InputError(
            "gravity needs the material's mass for a unit of volume.\n"
            "Add it, like physics: {density: 7.85e-6}."
        )
    return tuple(as_finite("gravity", problem.gravity, (problem.dimensions,)).tolist())


def _build_direction(problem: "Problem") -> str | None:
    if (direction := problem.build_direction) is None:
        return None
    choices = [sign + axis for axis in "xyz"[: problem.dimensions] for sign in "+-"]
    if not isinstance(direction, str) or direction not in choices:
        raise InputError(
            f"build_direction is {direction!r:.60}.\n"
            f"Use one of {', '.join(choices)}: +y builds from the bottom up."
        )
    if direction[1] in problem.mirror:
        raise InputError(
            f"build_direction is {direction}, and mirror would turn every slope into an overhang."
            f"\nBuild along another axis, or take {direction[1]} out of mirror."
        )
    return direction


def _pins(problem: "Problem") -> tuple[Pin, ...]:
    try:
        given = [(wall, list(centre)) for wall, centre in problem.pins or ()]
    except (TypeError, ValueError):
        raise InputError(
            f"pins is {problem.pins!r:.60}.\nGive a list of Pin(wall, centre)."
        ) from None
    if given and not problem.physics.vector_valued:
        raise InputError(f"a pin means nothing in {problem.physics.kind}.\nUse a support.")
    pins: list[Pin] = []
    for number, (wall, centre) in enumerate(given, start=1):
        with naming(f"pin {number}"):
            across = [value for value in centre if value is not None]
            if (len(centre), len(across)) != (problem.dimensions, 2):
                raise InputError(
                    f"its centre is {centre!r:.60}.\nGive an index for each axis of the grid, and "
                    "in 3D None for the one that it runs along."
                )
            as_finite("its centre", across, (2,))
            mask = as_mask("its wall", wall, problem.fixed.shape[1:])
            mask.flags.writeable = False
            pin = Pin(mask, tuple(None if value is None else float(value) for value in centre))
            if not pin.motion().any():
                raise InputError("its wall has no node off its centre.\nUse smaller elements.")
            if any((mask & other.wall).any() for other in pins):
                raise InputError("it touches another pin.\nMove it, or use smaller elements.")
        pins.append(pin)
    return tuple(pins)


def _parameters(problem: "Problem") -> dict[str, Any]:
    if not isinstance(problem.parameters, Mapping):
        raise InputError(
            f"parameters is {problem.parameters!r:.60}.\nGive names and values, like {{member: 3}}."
        )
    parameters = {}
    for name, value in problem.parameters.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"parameters has the key {name!r}.\nUse a name.")
        # Nothing else could be turned with the problem: a vector's axes are unknown.
        if (value := as_numbers(f"parameters: {name}", value)).ndim == 1:
            raise InputError(
                f"parameters: {name} is a list.\nGive one number, or one for each element."
            )
        values = as_finite(f"parameters: {name}", value, problem.shape if np.ndim(value) else ())
        values.flags.writeable = False
        parameters[name] = values if values.ndim else float(values)
    return dict(sorted(parameters.items()))
