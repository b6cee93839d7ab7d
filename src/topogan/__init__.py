"""Learned structural topology optimisation, judged by finite elements."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from topogan.compat.old_names import OldNames

if TYPE_CHECKING:
    from topogan.cli.verbs.train import train as train
    from topogan.data.from_arrays import save_dataset as save_dataset
    from topogan.data.store import load_dataset as load_dataset
    from topogan.editor.notebook import studio as studio
    from topogan.evaluation.judging import evaluate as evaluate
    from topogan.formats.problems.problem_file import load_problem as load_problem
    from topogan.formats.problems.problem_writer import save_problem as save_problem
    from topogan.inference.loading import load_predictor as load_predictor
    from topogan.mechanics.design import Design as Design
    from topogan.mechanics.fem.physics import Conduction as Conduction
    from topogan.mechanics.fem.physics import Elasticity as Elasticity
    from topogan.mechanics.fem.solver import Solution as Solution
    from topogan.mechanics.fem.solver import solve as solve
    from topogan.mechanics.fem.solver import solve_many as solve_many
    from topogan.mechanics.optimize.simp import optimize as optimize
    from topogan.mechanics.problem import Problem as Problem
    from topogan.models.flow import DesignFlow as DesignFlow
    from topogan.models.gan import DesignGAN as DesignGAN
    from topogan.plots.animation import animate as animate
    from topogan.plots.structures import plot as plot
    from topogan.registry import register as register
    from topogan.training.data_module import DesignData as DesignData

__version__ = "0.1.0"

sys.meta_path.insert(0, OldNames())

# Imported on first use, so that solving a problem never pays for loading torch.
_HOMES = {
    "Conduction": "mechanics.fem.physics",
    "Design": "mechanics.design",
    "DesignData": "training.data_module",
    "DesignFlow": "models.flow",
    "DesignGAN": "models.gan",
    "Elasticity": "mechanics.fem.physics",
    "Problem": "mechanics.problem",
    "Solution": "mechanics.fem.solver",
    "animate": "plots.animation",
    "evaluate": "evaluation.judging",
    "load_dataset": "data.store",
    "load_predictor": "inference.loading",
    "load_problem": "formats.problems.problem_file",
    "optimize": "mechanics.optimize.simp",
    "plot": "plots.structures",
    "register": "registry",
    "save_dataset": "data.from_arrays",
    "save_problem": "formats.problems.problem_writer",
    "solve": "mechanics.fem.solver",
    "solve_many": "mechanics.fem.solver",
    "studio": "editor.notebook",
    "train": "cli.verbs.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'topogan' has no attribute {name!r}")
    return getattr(import_module(f"topogan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
