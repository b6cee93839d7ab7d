"""The designers that the studio offers. Each answers in stages, with the quickest first."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from topogan.errors import InputError
from topogan.formats.run_folder import MODEL
from topogan.inference.loading import load_predictor
from topogan.inference.predictor import Predictor
from topogan.inference.training_range import dimensions_of
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.simp import optimize
from topogan.mechanics.problem import Problem

AUTOMATIC, SIMP = "Automatic", "SIMP"
POLISH, REFINER_SOLVES = 10, 4


class Stage(NamedTuple):
    label: str
    run: Callable[[Problem], Design]


Designer = Callable[[Problem], list[Stage]]
_shipped = cache(load_predictor)


def shipped_designers() -> dict[str, Designer]:
    """Return the designers that every studio has, by name. A model loads on its first use."""
    return {
        AUTOMATIC: _automatic,
        "One-shot model": lambda problem: _checked(_shipped("shipped"), problem),
        "One-shot model, raw": lambda problem: _raw(_shipped("shipped"), problem),
        "One-shot model, polished": lambda problem: _polished(_shipped("shipped"), problem),
        "Refiner": lambda problem: [_refiner(1), _refiner(REFINER_SOLVES)],
        SIMP: _simp,
    }


def own_designers(models: Any) -> dict[str, Designer]:
    """Return designers for a user's models: one, a list, or a dict by name.

    A model is what `load_predictor` takes, a predictor, or any function from a problem to a design.
    """
    if not isinstance(models, Mapping):
        models = [] if models is None else models if isinstance(models, list | tuple) else [models]
    designers: dict[str, Designer] = {}
    taken = shipped_designers()
    for key in models:
        model = models[key] if isinstance(models, Mapping) else key
        if isinstance(model, str | Path):
            model = load_predictor(model)
        if not callable(model) or hasattr(model, "state_dict"):
            raise InputError(
                f"model is a {type(model).__name__}.\nGive a run's folder, a model file, "
                "model.predictor(), or a function from a problem to a design."
            )
        name = str(key) if isinstance(models, Mapping) else _name_of(model)
        while name in designers or name in taken:
            name += "′"
        if not isinstance(model, Predictor):
            designers[name] = partial(_only, Stage(name, model))
        elif dimensions_of(model.details) == 3:
            raise InputError(f"{name} designs in 3D, and the studio is for 2D.\nUse a 2D model.")
        else:
            designers[name] = partial(_checked, model)
            designers[f"{name}, raw"] = partial(_raw, model)
            designers[f"{name}, polished"] = partial(_polished, model)
    return designers


def _name_of(model: Any) -> str:
    if not isinstance(model, Predictor):
        return getattr(model, "__name__", "Your own")
    return Path(model.name.removesuffix(MODEL)).name or model.name


def _only(stage: Stage, problem: Problem) -> list[Stage]:
    return [stage]


def _checked(predictor: Predictor, problem: Problem) -> list[Stage]:
    """The model's own design. At rest it is checked against coarse SIMP, but not changed."""
    checked = Stage("cleaned up, checked", partial(predictor, check=True))
    return [Stage("cleaned up", predictor), *[checked] * (not problem.needs_mma)]


def _raw(predictor: Predictor, problem: Problem) -> list[Stage]:
    """The network's output, whose breaks and loose pieces the clean-up would hide."""

    def draw(problem: Problem) -> Design:
        return Design(problem, np.asarray(predictor(problem).raw))

    return [Stage("cut at 0.5", draw)]


def _polished(predictor: Predictor, problem: Problem) -> list[Stage]:
    polished = Stage(f"polish={POLISH}", partial(predictor, polish=POLISH))
    return [Stage("cleaned up", predictor), polished]


def _refiner(solves: int) -> Stage:
    return Stage(f"refiner, solves={solves}", partial(_shipped("refiner"), solves=solves))


def _simp(problem: Problem) -> list[Stage]:
    if problem.needs_mma:
        return [
            Stage(f"MMA, {coarse} + {n} steps", partial(optimize, coarse_steps=coarse, steps=n))
            for coarse, n in ((10, 5), (40, 30))
        ]
    return [
        Stage(f"coarse to fine, steps={n}", partial(optimize, crisp=True, levels="auto", steps=n))
        for n in (2, 20)
    ]


def _automatic(problem: Problem) -> list[Stage]:
    """The one-shot model and then the refiner, as far as they have learned such a problem."""
    if problem.needs_mma or problem.parameters or problem.outputs is not None:
        return _simp(problem)
    if problem.physics.kind == "elasticity":
        return [Stage("one shot", _shipped("shipped")), _refiner(REFINER_SOLVES)]
    if problem.physics.kind == "conduction":
        return [_refiner(1), _refiner(REFINER_SOLVES)]
    return _simp(problem)
