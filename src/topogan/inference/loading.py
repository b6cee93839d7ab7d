"""Opening a model file, a checkpoint or a shipped model as a predictor."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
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
from topogan.inference.shipped import FILES, model_path, shipped_name
from topogan.inference.training_range import dimensions_of
from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem
from topogan.networks.building import with_network
from topogan.networks.generator import Generator, is_generator
from topogan.targets import without_imports

SHIPPED, SHIPPED_SOLID = FILES["shipped"], FILES["solid"]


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
            model: "varied", whose designs differ from draw to draw, "shipped" (2D) or "solid"
            (3D). By default it is the last two together. Your own model or run of such a name
            in the working directory comes first.
        device: Where the network runs and the solves are done: a name of torch's, or "auto".
        batched: Solve in batches on a CPU too, as is done on a GPU.
        generator: The network to load the weights into. It is needed if the model was given a
            ready `nn.Module`, which a file cannot build.
    """
    engine = engine_for(device, batched)
    path = model_path(source or SHIPPED)
    loaded, details = load_generator(path, generator)
    name = f"the {shipped} model" if (shipped := shipped_name(path)) else str(source)
    kind = Predictor if source else ShippedPredictor
    return kind(loaded.to(device_named(device)), details, name, engine)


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
    """The shipped 2D model, which hands 3D problems to the shipped 3D one."""

    def predict(self, problems: Iterable[Problem], **options: Any) -> list[Design]:
        problems = list(problems)
        solid = [isinstance(problem, Problem) and problem.dimensions == 3 for problem in problems]
        if not any(solid):
            return super().predict(problems, **options)
        plates = [problem for problem, is_3d in zip(problems, solid, strict=True) if not is_3d]
        flat = iter(super().predict(plates, **options) if plates else ())
        deep = iter(self.for_dimensions(3).predict(compress(problems, solid), **options))
        return [next(deep if is_3d else flat) for is_3d in solid]

    def sample(self, problem: Problem, n: int, **options: Any) -> Samples:
        if isinstance(problem, Problem) and problem.dimensions == 3:
            return self.for_dimensions(3).sample(problem, n, **options)
        return super().sample(problem, n, **options)

    def for_dimensions(self, dimensions: int) -> Predictor:
        if dimensions == 2:
            return self
        self._solid.generator.to(next(self.generator.parameters()))
        self._solid.engine = self.engine
        return self._solid

    @cached_property
    def _solid(self) -> Predictor:
        return Predictor(*load_generator(SHIPPED_SOLID), self.name)
