"""Module paths of earlier releases. Programs import them, and stored configurations name them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_FORMATS = ("density_files", "design_files", "exporters", "importers", "problem_file", "typed_text")
_VERBS = ("evaluate", "export", "generate", "import_data", "impute", "optimize", "predict", "train")
_RUNS = ("checkpoints", "design_task", "fitting", "loggers", "ranks", "resuming")
MOVED = {
    **{f"cli.{name}": f"cli.verbs.{name}" for name in _VERBS},
    **{f"cli.train_{name}": f"cli.tasks.{name}" for name in ("design", "imputer", "regressor")},
    "cli.datasets": "runs.datasets",
    "cli.records": "runs.records",
    "cli.run_folder": "runs.restarts",
    **{f"data.{name}": f"formats.{name}" for name in _FORMATS},
    "data.extras": "extras",
    "evaluation.sweep": "runs.sweeps",
    **{f"inference.{name}": f"mechanics.{name}" for name in ("bridging", "cleanup")},
    "inference.experience": "inference.training_range",
    "losses.tensor_solver": "batched.solver",
    **{f"mechanics.{n}": f"mechanics.solvers.{n}" for n in ("cholesky", "dissection", "tiles")},
    **{f"training.{name}": f"runs.{name}" for name in _RUNS},
    "training.endings": "errors",
    "training.gan": "models.gan",
    "training.interruptions": "runs.signals",
    "training.steps": "training.loaders",
    "training.tracking": "runs.wandb_run",
}


class MovedModules:
    """An import hook that answers an old path with the very module that is now elsewhere."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.startswith("topogan."):
            parts = name.split(".")[1:]
            if home := MOVED.get(".".join(parts[:2])):
                new = ".".join(["topogan", home, *parts[2:]])
                return ModuleSpec(name, self, loader_state=new)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)
