"""What each verb is for. Kept apart so that `topogan --help` imports nothing heavy."""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Verb(NamedTuple):
    module: str
    purpose: str
    example: str


VERBS = {
    "generate": Verb(
        "generate",
        "Draw random problems, solve them by SIMP, and write a data set.",
        "topogan generate data=square64 data.train=500 out=data/mine.h5",
    ),
    "train": Verb(
        "train",
        "Train a model, making its data set if need be, and judge it.",
        "topogan train experiment=quickto n_critic=3",
    ),
    "evaluate": Verb(
        "evaluate",
        "Judge a model or a folder of designs by finite elements, or tabulate a sweep.",
        "topogan evaluate model=runs/train/my_run out=report",
    ),
    "predict": Verb(
        "predict",
        "Draw a design for a problem with a shipped model or your own, or predict a table.",
        "topogan predict problem=cantilever model=refiner out=cantilever",
    ),
    "optimize": Verb(
        "optimize",
        "Find a design for a problem by SIMP.",
        "topogan optimize problem=mbb crisp=true out=mbb",
    ),
    "import": Verb(
        "import_data",
        "Convert a published data set, such as QuickTO or NITO, or your own files.",
        "topogan import source=downloads/topodiff out=data/topodiff.h5",
    ),
    "export": Verb(
        "export",
        "Write a design as SVG, DXF, STL and VTK, or a model as ONNX.",
        "topogan export design=mbb out=mbb",
    ),
    "impute": Verb(
        "impute",
        "Fill the gaps in a table with a denoising autoencoder.",
        "topogan impute table=labs.csv out=filled.csv",
    ),
    "studio": Verb(
        "studio",
        "Draw a 2D problem in the browser, and watch the design follow.",
        "topogan studio problem=bridge",
    ),
}


def load_verb(verb: str) -> ModuleType:
    """Import a verb's module with the garbage collector off, which saves a third of the time."""
    name = f"{__name__}.{VERBS[verb].module}"
    if name not in sys.modules:
        gc.disable()
        try:
            import_module(name)
        finally:
            gc.freeze()  # imports make a million objects that never become garbage
            gc.enable()
    return sys.modules[name]


def overview() -> str:
    lines = "\n".join(f"  {name:<10}{verb.purpose}" for name, verb in VERBS.items())
    return (
        "topogan: learned structural topology optimisation.\n\n"
        f"Usage: topogan VERB [key=value ...] [-m]\n\n{lines}\n\n"
        "`topogan VERB --help` gives an example and the verb's keys. With -m, key=a,b runs a sweep."
    )
