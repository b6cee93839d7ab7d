"""The channels that every encoding gains for a problem's extras, such as springs or parameters."""

from collections.abc import Callable, Iterable

import numpy as np

from topogan.mechanics.arrays import Array
from topogan.mechanics.fem.fields import mutual_work
from topogan.mechanics.fem.grid import corners
from topogan.mechanics.fem.solver import solve
from topogan.mechanics.problem import Problem, replace_unchecked

Planes = dict[str, Array]
PARAMETER = "parameter_"  # before a parameter's name


def extras_of(problem: Problem) -> list[str]:
    """Name the groups of channels that this problem needs."""
    stated = {*problem.extras}
    if problem.objective == "mass" or problem.safety_factor:
        stated.add("stress_limit")
    return [name for name in _GROUPS if name in stated] + [
        PARAMETER + k for k in problem.parameters
    ]


def extra_channels(problem: Problem, groups: Iterable[str]) -> Planes:
    """Encode those groups. What the problem does not state is 0."""
    planes: Planes = {}
    for name in groups:
        if name.startswith(PARAMETER):
            planes[name] = problem.parameters.get(name.removeprefix(PARAMETER), 0.0)
        else:
            planes |= _GROUPS[name](problem)
    return planes


def _springs(problem: Problem) -> Planes:
    springs = np.zeros(problem.fixed.shape) if problem.springs is None else problem.springs
    return _by_component(problem, "spring", np.log1p(100 * springs / problem.element.max()))


def _outputs(problem: Problem) -> Planes:
    """The outputs, and where in the uniform plate a load on them meets the problem's own."""
    if not problem.output_nodes.any():
        nothing = _by_component(problem, "output", 0.0 * problem.fixed)
        return {**nothing, "output_energy": 0.0, "mutual_energy": 0.0}
    outputs = np.asarray(problem.outputs)
    pulled = solve(replace_unchecked(problem, loads=outputs[None], gravity=None), ~problem.empty)
    pushed = solve(problem, ~problem.empty).state.sum(axis=0, keepdims=True)
    own, mutual = pulled.work_if_solid, mutual_work(problem, pushed, pulled.state)
    own, mutual = (w * ~problem.empty for w in (own, mutual))
    return {
        **_by_component(problem, "output", 4 * outputs / np.abs(outputs).max()),
        "output_energy": np.log(own / own.mean() + 1e-3) / 2 + 1,
        "mutual_energy": np.arcsinh(10 * mutual / (np.abs(mutual).mean() + 1e-300)) / 2,
    }


def _gravity(problem: Problem) -> Planes:
    """The weight of the budget's material, as a share of itself and the largest load case."""
    weight = np.zeros(len(problem.fixed))
    if problem.element_weight is not None:
        weight = problem.element_weight[0] * problem.volume_fraction * problem.solid.size
    load = np.linalg.norm(problem.loads, axis=1).reshape(len(problem.loads), -1).sum(axis=1).max()
    share = 2 * weight / (np.linalg.norm(weight) + load)
    return {f"gravity_{axis}": value for axis, value in zip("xyz", share, strict=False)}


def _build_direction(problem: Problem) -> Planes:
    signs = {"+": 1.0, "-": -1.0}
    return {
        f"build_{axis}": sum(v for s, v in signs.items() if problem.build_direction == s + axis)
        for axis in "xyz"[: problem.dimensions]
    }


def _stress_limit(problem: Problem) -> Planes:
    stress = solve(problem, ~problem.empty).fields[problem.physics.intensity_name]
    return {"stress_over_limit": np.log1p(10 * stress / problem.stress_limit)}


def _by_component(problem: Problem, name: str, nodal: np.ndarray) -> Planes:
    on_elements = np.sum(corners(nodal, problem.dimensions), axis=0)
    planes = zip(problem.physics.components, on_elements, strict=True)
    return {f"{name}_{component}": plane for component, plane in planes}


_GROUPS: dict[str, Callable[[Problem], Planes]] = {
    "springs": _springs,
    "outputs": _outputs,
    "gravity": _gravity,
    "build_direction": _build_direction,
    "stress_limit": _stress_limit,
}
