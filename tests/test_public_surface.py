import inspect

import pytest

import topogan as tg
from topogan import losses
from topogan.cli.verbs import VERBS

# What other programs call: the positional arguments in order, then keywords that must stay.
SIGNATURES = {
    "Conduction": ("", "conductivity penalty void"),
    "Design": ("problem density", "history raw warnings check"),
    "DesignData": ("path", "batch_size encoding pose workers reuse_batch fresh_from seed batched"),
    "DesignFlow": ("options", "sampler steps"),
    "DesignGAN": (
        "",
        "n_critic generator critic adversarial loss optimizer average_generator draws data",
    ),
    "Elasticity": ("", "young poisson plane penalty void density yield_stress"),
    "Problem": (
        "fixed loads volume_fraction",
        "solid empty physics element_size thickness origin mirror drawing",
    ),
    "Solution": ("problem density state compliance", ""),
    "animate": ("problem steps options", ""),
    "evaluate": ("designer dataset", "variants baselines training"),
    "load_dataset": ("path", ""),
    "load_predictor": ("source", "device batched"),
    "load_problem": ("source", ""),
    "optimize": (
        "problem",
        "radius filter steps start move tolerance coarse_steps crisp member_size callback",
    ),
    "plot": ("subject", "field ax"),
    "register": ("kind name", ""),
    "save_dataset": ("path problems densities splits", ""),
    "save_problem": ("problem path", ""),
    "solve": ("problem density", ""),
    "solve_many": ("problems densities", "workers"),
    "studio": ("problem model", ""),
    "train": ("overrides", ""),
}


def test_the_public_names():
    assert sorted(tg.__all__) == sorted(SIGNATURES)
    assert losses.__all__ == ["Step", "gradient_penalty", "input_gradient_norm"]
    assert " ".join(VERBS) == "generate train evaluate predict optimize import export impute studio"


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_public_signatures(name):
    positional, keywords = SIGNATURES[name]
    parameters = inspect.signature(getattr(tg, name)).parameters.values()
    assert [p.name for p in parameters if p.kind != p.KEYWORD_ONLY] == positional.split()
    assert {p.name for p in parameters if p.kind == p.KEYWORD_ONLY} >= set(keywords.split())


def test_help_solving_and_plotting_load_no_torch(python):
    script = """
import sys, topogan as tg
from topogan.cli.main import main
main()
print(sorted({"numpy", "hydra"} & set(sys.modules)))
tg.plot(tg.optimize(tg.load_problem("mbb"), steps=1))
print("torch" in sys.modules)
"""
    assert python("-c", script, "--help").splitlines()[-2:] == ["[]", "False"]


def test_things_display_themselves(cantilever):
    design = tg.optimize(cantilever(), steps=1)
    picture = tg.plot(tg.solve(design.problem, design.density), field="energy")
    for subject in (design.problem, design, picture):
        assert subject._repr_png_().startswith(b"\x89PNG")
