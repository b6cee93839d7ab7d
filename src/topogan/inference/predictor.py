"""From problems to designs with a trained generator."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from topogan.batched import encodings as on_device
from topogan.batched.engine import BatchedEngine
from topogan.batched.problems import Problems
from topogan.data.encodings import encode, stacked
from topogan.errors import InputError, require_count, require_flag
from topogan.inference.checking import checks
from topogan.inference.fallback import with_fallback
from topogan.inference.finishing import (
    Choice,
    Drawn,
    polish_designs,
    solved,
    with_warnings,
)
from topogan.inference.onnx_file import export_onnx
from topogan.inference.packing import pack_convolutions
from topogan.inference.sampling import Samples, cannot_vary, ranked, seeds_of
from topogan.inference.training_range import dimensions_of, require_learned
from topogan.mechanics.design import Design
from topogan.mechanics.geometry.resampling import coarsen_to_size
from topogan.mechanics.geometry.symmetry import Pose, canonical_pose, poses, with_own_mirrors
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.problem import Problem
from topogan.networks.blocks import channels_last, first_real_weight
from topogan.networks.building import network_name
from topogan.networks.constraints import regions_of
from topogan.networks.generator import Generator

KIND = "generator"
BATCH_ELEMENTS = 2**18
# What the network gets beside its inputs. A subclass's `run_generator` need not pass it on.
_network_options: ContextVar[Mapping[str, Any]] = ContextVar("network_options")


class Predictor:
    """Draws a design with one solve, one pass through the network, and a clean-up.

    `polish` adds that many crisp SIMP steps, and keeps their design if it is the stiffer one.
    `best_of` draws several designs, with other noise or, for a generator without any, in other
    poses, and keeps the stiffest. `seed` sets the noise. `check` solves the design, and warns if
    a few coarse SIMP steps do far better. `engine` does the solves. `sample` gives several designs
    for one problem. Any other option, such as the refiner's `solves`, is for the network's
    `forward`.
    """

    predicts_in_batches = True  # `predict(problems)` gives what calling it on each problem would
    encodes_in_batches = True  # a device may encode the problems, in place of `inputs`

    def __init__(
        self,
        generator: Generator,
        details: Mapping[str, Any],
        name: str = "",
        engine: Engine = ONE_BY_ONE,
    ) -> None:
        self.generator, self.details, self.engine = generator.eval(), details, engine
        self.name = name or str(network_name(generator.spec))  # reports show it
        if getattr(generator.network, "channels_last", False):
            generator.to(memory_format=channels_last(dimensions_of(details)))  # type: ignore[call-overload]
            pack_convolutions(generator)

    @property
    def varies(self) -> bool:
        """Whether another seed draws another design: the model has noise, or is a flow model."""
        return self.generator.varies

    def __call__(
        self,
        problem: Problem,
        *,
        polish: int = 0,
        best_of: int = 1,
        seed: int = 0,
        check: bool = False,
        **options: Any,
    ) -> Design:
        options |= {"polish": polish, "best_of": best_of, "seed": seed, "check": check}
        return self.predict([problem], **options)[0]

    def predict(
        self,
        problems: Iterable[Problem],
        *,
        polish: int = 0,
        best_of: int = 1,
        seed: int = 0,
        check: bool = False,
        **options: Any,
    ) -> list[Design]:
        """Design many problems, in batches and on as many cores as torch uses."""
        require_flag("check", check)
        require_count("polish", polish)
        require_count("best_of", best_of, 1)
        require_count("seed", seed)
        problems, count = list(problems), len(poses(dimensions_of(self.details)))
        if best_of > count and not self.varies:
            raise InputError(
                f"best_of is {best_of}, but without noise there are only {count} poses.\n"
                f"Use {count} or fewer."
            )
        for problem in problems:
            self._require_known(problem)
        engine, mirrored = self._engine_for(len(problems)), list(map(self._mirrored, problems))
        attempts = [self._logits(mirrored, i, seed, engine, options) for i in range(best_of)]

        def clean(drawn: dict[int, Drawn], batch: list[int]) -> list[Design]:
            designs = engine.each(lambda index: drawn[index].cleaned(mirrored[index]), batch)
            return solved(designs, engine) if best_of > 1 or polish else designs

        def finish(batch: list[int]) -> list[Design]:
            draws = [clean(drawn, batch) for drawn in attempts]
            best = with_fallback([_stiffest(rivals) for rivals in zip(*draws, strict=True)], engine)
            choices = polish_designs(best, polish, self.details, engine)
            pairs = zip(self._annotated(choices, check, engine), batch, strict=True)
            return [design.noting(problem=problems[index]) for design, index in pairs]

        if len(problems) == 1:  # whose solves may then have every core
            return finish([0])
        return list(engine.in_batches(finish, range(len(problems))))

    def sample(
        self,
        problem: Problem,
        n: int,
        *,
        seed: int = 0,
        polish: int = 0,
        check: bool = False,
        **options: Any,
    ) -> Samples:
        """Draw `n` designs for one problem: a list, solved and with the stiffest first.

        A larger `n` adds to the draws of a smaller one, and another `seed` gives other draws.
        A generator with `styles` takes them in turn, so beyond their number it draws variations.
        """
        require_flag("check", check)
        require_count("polish", polish)
        require_count("n", n, 1)
        require_count("seed", seed)
        self._require_known(problem)
        if n > 1 and not self.varies:
            raise cannot_vary(self.name, problem, n)
        engine, mirrored = self._engine_for(n), self._mirrored(problem)

        def finish(draws: list[Drawn]) -> list[Choice]:
            drawn = solved(engine.each(lambda draw: draw.cleaned(mirrored), draws), engine)
            return polish_designs(with_fallback(drawn, engine), polish, self.details, engine)

        draws = self._draws(mirrored, seeds_of(seed, n), engine, options)
        choices = finish(draws) if n == 1 else list(engine.in_batches(finish, draws))
        return ranked([d.noting(problem=problem) for d in self._annotated(choices, check, engine)])

    def for_dimensions(self, dimensions: int) -> "Predictor":
        """The predictor whose `generator` and `details` serve such problems."""
        return self

    def for_problem(self, problem: Problem) -> "Predictor":
        """The predictor whose `generator` and `details` serve this problem."""
        return self.for_dimensions(problem.dimensions)

    def view(self, problem: Problem, attempt: int = 0) -> tuple[Problem, Pose]:
        """The problem as the network gets it: turned, and if need be as coarse as in training."""
        if not getattr(self.generator.network, "any_size", False):
            problem = coarsen_to_size(problem, self.details["trained_on"]["elements"])
        first = canonical_pose(problem) if self.details["pose"] == "canonical" else Pose()
        pose = [first, *(other for other in poses(problem.dimensions) if other != first)][attempt]
        return pose.turn_problem(problem), pose

    def inputs(self, viewed: Problem) -> dict[str, Any]:
        """The channels that the model was trained on, by name, should its encoding have grown."""
        encoding, names = self.details["encoding"], self.details["channels"]
        channels = encode(encoding, viewed).inputs
        if missing := [name for name in names if name not in channels]:
            raise InputError(
                f"encoding {encoding['name']} gives no {missing[0]}, which the model needs.\n"
                "Use the encoding as it was in training."
            )
        return {name: channels[name] for name in names}

    def export_onnx(self, path: str | Path) -> float:
        """Write a one-shot generator as an ONNX graph, for any batch and any grid.

        The graph maps `onnx_inputs` to densities before clean-up, `(batch, 1, *grid)`. It is
        written only if onnxruntime agrees with torch on two grids. Returns their largest gap.
        """
        return export_onnx(self.generator, self.details, path)

    def onnx_inputs(self, viewed: Problem, seed: int = 0) -> dict[str, np.ndarray]:
        """The ONNX graph's inputs, as a batch of one, for a problem that `view` returned."""
        self._require_known(viewed)
        require_count("seed", seed)
        inputs = self._encoded([viewed], ONE_BY_ONE).float()
        tensors = {
            "inputs": inputs,
            "volume_fraction": inputs.new_tensor([viewed.volume_fraction]),
            "regions": regions_of([viewed], inputs),
        }
        if self.generator.noise:
            tensors["noise"] = self.generator.seeded_noise(seed, viewed.shape).float()
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def run_generator(
        self, viewed: Sequence[Problem], inputs: torch.Tensor, seed: int = 0
    ) -> torch.Tensor:
        """Return logits, `(batch, *grid)`, for problems of one grid, all with the same seed."""
        return self._run(viewed, inputs, [seed] * len(viewed))

    def run_seeds(self, viewed: Problem, inputs: torch.Tensor, seeds: list[int]) -> torch.Tensor:
        """Return logits, `(seeds, *grid)`, for one problem, whose inputs are a batch of one."""
        return self._run([viewed] * len(seeds), inputs.expand(len(seeds), *inputs.shape[1:]), seeds)

    def _run(
        self, viewed: Sequence[Problem], inputs: torch.Tensor, seeds: list[int]
    ) -> torch.Tensor:
        inputs = inputs.to(first_real_weight(self.generator, inputs))
        budgets = inputs.new_tensor([problem.volume_fraction for problem in viewed])
        given = inputs, budgets, regions_of(viewed, inputs), viewed, seeds
        return self.generator.draw(*given, **_network_options.get({}))[:, 0]

    def _drawn(self, run: Callable[[], torch.Tensor], options: Mapping[str, Any]) -> list[Drawn]:
        """Call `run`, which runs the generator, with the user's options for the network."""
        for key in options:
            if key in ("problems", "rng", "history") or not self.generator.asks_for(key):
                raise InputError(f"{self.name} has no option {key}.\nLeave it out.")
        history: list[list[float]] = []
        asked = {"history": history} if self.generator.asks_for("history") else {}
        token = _network_options.set({**options, **asked})
        try:
            planes = _on_host(run())
        finally:
            _network_options.reset(token)
        return list(map(Drawn, planes, map(tuple, history or [[]] * len(planes))))

    def _mirrored(self, problem: Problem) -> Problem:
        """A network that keeps to `mirror` is also told of the symmetries that a problem has."""
        keeps_mirrors = getattr(self.generator.network, "keeps_mirrors", False)
        return with_own_mirrors(problem) if keeps_mirrors else problem

    @torch.no_grad()
    def _logits(
        self, problems: list[Problem], attempt: int, seed: int, engine: Engine, options: dict
    ) -> dict[int, Drawn]:
        views = [self.view(p, 0 if self.varies else attempt) for p in problems]
        by_grid = defaultdict(list)
        for index, (problem, _) in enumerate(views):
            by_grid[problem.shape].append(index)
        logits = {}
        for shape, indices in by_grid.items():
            for batch in _batches(indices, shape):
                viewed = [views[index][0] for index in batch]
                inputs = self._encoded(viewed, engine)
                run = partial(self.run_generator, viewed, inputs, seed + attempt)
                for index, drawn in zip(batch, self._drawn(run, options), strict=True):
                    logits[index] = drawn.turned_back(views[index][1], problems[index].shape)
        return logits

    @torch.no_grad()
    def _draws(
        self, problem: Problem, seeds: list[int], engine: Engine, options: dict
    ) -> list[Drawn]:
        """Logits for each seed, from one encoding."""
        viewed, pose = self.view(problem)
        inputs = self._encoded([viewed], engine)
        runs = (partial(self.run_seeds, viewed, inputs, b) for b in _batches(seeds, viewed.shape))
        draws = (drawn for run in runs for drawn in self._drawn(run, options))
        return [drawn.turned_back(pose, problem.shape) for drawn in draws]

    def _encoded(self, viewed: Sequence[Problem], engine: Engine) -> torch.Tensor:
        encoding, names = self.details["encoding"], self.details["channels"]
        if (
            self.encodes_in_batches
            and isinstance(engine, BatchedEngine)
            and on_device.can_encode(encoding, viewed[0].physics, engine.device)
        ):
            problems = Problems.of(viewed, engine.device)
            channels = on_device.encode(encoding, problems)[0]
            if set(names) <= set(channels):  # otherwise `inputs` says which is missing
                return on_device.stacked({name: channels[name] for name in names}, problems)
        planes = engine.each(lambda problem: stacked(self.inputs(problem), problem.shape), viewed)
        return torch.from_numpy(np.array(planes))

    def _annotated(self, choices: Sequence[Choice], check: bool, engine: Engine) -> list[Design]:
        if self.generator.asks_for("history"):  # its solves tell more than its training's range
            choices = [Choice(choice.design, as_drawn=False) for choice in choices]
        if not check:
            return [with_warnings(choice, self.details) for choice in choices]
        found = zip(choices, checks([choice.design for choice in choices], engine), strict=True)
        return [with_warnings(choice, self.details, result) for choice, result in found]

    def _engine_for(self, designs: int) -> Engine:
        return replace(self.engine, workers=max(min(designs, torch.get_num_threads()), 1))

    def _require_known(self, problem: Problem) -> None:
        known = self.details["trained_on"]["physics"]
        if not isinstance(problem, Problem):
            raise InputError(f"{problem!r:.60} is not a Problem.\nRead one with tg.load_problem.")
        if problem.dimensions != (trained := dimensions_of(self.details)):
            raise InputError(
                f"the model was trained on {trained}D problems, "
                f"and this one is {problem.dimensions}D.\n"
                "Use a model trained on such problems, the default one, or topogan optimize."
            )
        if problem.physics.kind != known:
            raise InputError(
                f"the model was trained on {known}, and this problem is {problem.physics.kind}.\n"
                f"Use a model trained on {problem.physics.kind}, or topogan optimize."
            )
        require_learned(problem, self.details["trained_on"])

    def __repr__(self) -> str:
        physics = self.details["trained_on"]["physics"]
        return f"Predictor({network_name(self.generator.spec)}, {physics})"


def _batches(items: list[int], shape: tuple[int, ...]) -> list[list[int]]:
    size = max(BATCH_ELEMENTS // math.prod(shape), 1)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _on_host(logits: torch.Tensor) -> np.ndarray:
    logits = logits.cpu().double()
    if not logits.isfinite().all():
        raise InputError("the generator drew NaN.\nUse a model that did not diverge.")
    return logits.numpy()


def _stiffest(designs: Sequence[Design]) -> Design:
    return min(designs, key=lambda design: design.rank) if designs[1:] else designs[0]
