"""A user's callback for the optimiser's steps."""

from collections.abc import Callable

import numpy as np

from topogan.errors import InputError
from topogan.mechanics.design import Design
from topogan.mechanics.geometry.resampling import resize
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.problem import Problem

Callback = Callable[[int, Design], object]


def watching_engine(problem: Problem, callback: Callback | None) -> Engine:
    """Return an engine that shows `callback` each step, from any grid, as a design of `problem`."""
    check_callback(callback)
    if callback is None:
        return ONE_BY_ONE
    history: list[float] = []

    def on_step(objective: float, density: np.ndarray) -> None:
        history.append(objective)
        density = problem.with_regions(resize(density, problem.shape).clip(0, 1))
        callback(len(history), Design(problem, density, history=tuple(history)))

    return Engine(on_step=on_step)


def check_callback(callback: object) -> None:
    """Raise an `InputError` unless `callback` is a function or None."""
    if callback is not None and not callable(callback):
        raise InputError(
            f"callback is {callback!r:.60}.\nGive a function, like lambda step, design: None."
        )
