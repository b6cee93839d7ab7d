"""Opening a model file, a checkpoint or a shipped model as a predictor."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from topogan.batched.devices import device_named
from topogan.batched.engine import engine_for
from topogan.errors import InputError, naming
from topogan.inference.checkpoint_file import is_checkpoint, read_generator
from topogan.inference.model_file import load_weights, read_model
from topogan.inference.predictor import KIND, Predictor
from topogan.inference.probing import probe
from topogan.inference.sampling import Samples
from topogan.inference.shipped import DEFAULTS, FILES, ONE_SHOT, REFINERS, model_path, shipped_name
from topogan.inference.training_range import dimensions_of
from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem
from topogan.networks.building import with_network
from topogan.networks.generator import Generator, is_generator
from topogan.targets import without_imports

SHIPPED, SHIPPED_SOLID = FILES["shipped"], FILES["solid"]
PLATE = (2, "elasticity")


def load_predictor(
    source: str | Path | None = None,
    *,
    device: str = "cpu",
    batched: bool = False,
    generator: nn.Module | None = None,
) -> Predictor:
    """Open a trained generator. This never imports a module that the file names.

    Args:
        source: A model file, a `.ckpt` checkpoint or a run's folder, or the name of a shipped
            model: "refiner", which serves every kind of problem; or the one-shot models "shipped"
            (2D), "solid" (3D) and "varied", whose designs differ from draw to draw. By default
            elasticity gets "shipped" or "solid", and heat the refiner. Your own model or run of
            such a name in the working directory comes first. An address, "https://..." or
            "hf://user/repo/model.safetensors", is downloaded once and then read from a cache.
        device: Where the network runs and the solves are done: a name of torch's, or "auto".
        batched: Solve in batches on a CPU too, as is done on a GPU.
        generator: The network to load the weights into. It is needed if the model was given a
            ready `nn.Module`, which a file cannot build.
    """
    engine = engine_for(device, batched)
    path = model_path(source or FILES[DEFAULTS[PLATE]])
    loaded, details = load_generator(path, generator)
    name = f"the {shipped} model" if (shipped := shipped_name(path)) else str(source)
    given = loaded.to(device_named(device)), details, name, engine
    if source and shipped != REFINERS[PLATE]:
        return Predictor(*given)
    predictor = ShippedPredictor(*given)
    predictor.models = REFINERS if source else DEFAULTS
    return predictor


def load_generator(
    source: str | Path, network: nn.Module | None = None
) -> tuple[Generator, dict[str, Any]]:
    """Return a file's generator, built around `network` if that is given, and its description."""
    details, weights = read_generator(source) if is_checkpoint(source) else read_model(source, KIND)
    with naming(source), without_imports(), torch.random.fork_rng(devices=[]):
        for key in ("architecture", "channels", "encoding", "pose", "polish", "trained_on"):
            if key not in details:
                raise InputError(f"its description lacks {key}.\nUse a file that topogan wrote.")
        spec = details["architecture"]
        generator: Any = network
        if not is_generator(network):
            spec = spec if network is None else with_network(spec, network)
            generator = Generator(spec, len(details["channels"]), dimensions_of(details))
        load_weights(generator, weights)
    if details.get("probe") and not np.allclose(
        probe(generator, details), details["probe"], atol=0.01
    ):
        warnings.warn(
            f"{source}: this network draws other designs than the one that was saved. Make it with "
            "the same arguments, and keep its tensors in parameters or buffers.",
            stacklevel=3,
        )
    return generator, details


class ShippedPredictor(Predictor):
    """A shipped model for 2D elasticity, which hands every other kind of problem to its own.

    `models` has their names, by dimensions and physics.
    """

    models = ONE_SHOT

    def predict(self, problems: Iterable[Problem], **options: Any) -> list[Design]:
        problems = list(problems)
        chosen = [self.for_problem(p) if isinstance(p, Problem) else self for p in problems]
        designs = {}
        for predictor in dict.fromkeys(chosen or [self]):
            own = [problem for problem, by in zip(problems, chosen, strict=True) if by is predictor]
            predict = super().predict if predictor is self else predictor.predict
            designs[predictor] = iter(predict(own, **options))
        return [next(designs[predictor]) for predictor in chosen]

    def sample(self, problem: Problem, n: int, **options: Any) -> Samples:
        if isinstance(problem, Problem) and (other := self.for_problem(problem)) is not self:
            return other.sample(problem, n, **options)
        return super().sample(problem, n, **options)

    def for_dimensions(self, dimensions: int) -> Predictor:
        return self._for_kind(dimensions, "elasticity")

    def for_problem(self, problem: Problem) -> Predictor:
        kind = problem.dimensions, problem.physics.kind
        return self._for_kind(*kind) if kind in self.models else self.for_dimensions(kind[0])

    def _for_kind(self, dimensions: int, physics: str) -> Predictor:
        if (dimensions, physics) == PLATE:
            return self
        if (name := self.models[dimensions, physics]) not in self._others:
            self._others[name] = Predictor(*load_generator(FILES[name]), self.name)
        other = self._others[name]
        other.generator.to(next(self.generator.parameters()))
        other.engine = self.engine
        return other

    @cached_property
    def _others(self) -> dict[str, Predictor]:
        return {}
