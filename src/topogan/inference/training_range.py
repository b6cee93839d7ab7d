"""The range of problems that a model was trained on, and what lies outside it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.problem import Problem

MAGNIFICATION = 4.4  # the most by which a grid is finer than the model draws, without a word
SLACK = 1.5  # a little beyond the range, most designs are still good
# A model sees springs and pins in its encoding's solve, so new ones only earn a warning.
_SEEN = ("springs", "pins")
_TOLERATED = (*_SEEN, "safety_factor")


def dimensions_of(description: Mapping[str, Any] | None) -> int:
    """Of a model's or of its data's problems. Only those of three say so."""
    return ((description or {}).get("trained_on") or {}).get("dimensions", 2)


def extras_learned(kinds: Sequence[Problem]) -> dict[str, Any]:
    """What a model file says of its problems' extras. For plain compliance that is nothing."""
    if not (keys := {key for problem in kinds for key in problem.extras}):
        return {}
    objective, *others = {problem.objective for problem in kinds}
    if others:
        raise InputError(
            f"the data set has both the objectives {objective} and {others[0]}.\n"
            "Train a model for each."
        )
    learned = {"extras": sorted(keys), "parameters": list(kinds[0].parameters)}
    return learned | ({"objective": objective} if any(p.needs_mma for p in kinds) else {})


def require_learned(problem: Problem, trained_on: Mapping[str, Any]) -> None:
    """Refuse a problem that states what a model would have to ignore."""
    if problem.objective != (learned := trained_on.get("objective", "compliance")):
        raise InputError(
            f"the model learned to minimise {learned}, and this problem's objective is "
            f"{problem.objective}.\nUse topogan optimize, or a model trained on that objective."
        )
    for key in sorted(problem.extras.keys() - {*trained_on.get("extras", ()), *_TOLERATED}):
        raise InputError(
            f"the model never learned {key}, which this problem has.\n"
            "Use topogan optimize, or a model trained on such problems."
        )
    if [*problem.parameters] != (names := trained_on.get("parameters", [])):
        raise InputError(
            f"the model learned the parameters [{', '.join(names)}], and this problem has "
            f"[{', '.join(problem.parameters)}].\nGive it the same, or use topogan optimize."
        )


def traits(problem: Problem) -> dict[str, float]:
    short, long = min(problem.shape), max(problem.shape)
    measured = {
        "short side": short,
        "aspect ratio": long / short,
        "volume fraction": problem.volume_fraction,
        "number of load cases": len(problem.loads),
        "number of loads": ndimage.label(problem.loaded_nodes)[1],
        "share of solid regions": problem.solid.mean(),
        "share of empty regions": problem.empty.mean(),
        "Poisson's ratio": getattr(problem.physics, "poisson", 0.0),
    }
    return {name: round(float(value), 2) for name, value in measured.items()}


def ranges_of(problems: Iterable[Problem]) -> dict[str, list[float]]:
    measured = [traits(problem) for problem in problems]
    return {name: [f(m[name] for m in measured) for f in (min, max)] for name in measured[0]}


def novelties(problem: Problem, trained_on: Mapping[str, Any], slack: float = 1) -> list[str]:
    """A warning, if the problem lies outside the ranges of training by more than that factor."""
    outside, elements = [], problem.solid.size
    if elements > MAGNIFICATION**problem.dimensions * trained_on["elements"]:
        outside.append(f"{elements:,} elements (trained on up to {trained_on['elements']:,})")
    for name, value in traits(problem).items():
        low, high = trained_on["ranges"].get(name, (value, value))
        if value < low / slack or (value > high * slack and name != "short side"):
            seen = f"{low:g}" if low == high else f"{low:g} to {high:g}"
            outside.append(f"{name} {value:g} (trained on {seen})")
    outside += [k for k in _SEEN if k in problem.extras and k not in trained_on.get("extras", ())]
    if not outside:
        return []
    return [f"Outside the model's training: {'; '.join(outside)}. Polish it, say with polish=10."]
