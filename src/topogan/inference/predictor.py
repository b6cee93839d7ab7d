"""From problems to designs with a trained generator."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from topogan.batched import encodings as on_device
from topogan.batched.devices import device_named
from topogan.batched.engine import BatchedEngine, engine_for
from topogan.batched.problems import Problems
from topogan.data.encodings import encode, stacked
from topogan.errors import InputError, naming, require_count, require_flag
from topogan.inference.checking import checks
from topogan.inference.checkpoint_file import is_checkpoint, read_generator
from topogan.inference.finishing import Choice, chosen, cleaned, enlarged, solved, with_warnings
from topogan.inference.model_file import load_weights, read_model
from topogan.inference.packing import pack_convolutions
from topogan.inference.sampling import Samples, cannot_vary, ranked, seeds_of
from topogan.inference.shipped import FILES, model_path, shipped_name
from topogan.inference.training_range import dimensions_of
from topogan.mechanics.design import Design
from topogan.mechanics.geometry.resampling import at_most
from topogan.mechanics.geometry.symmetry import Pose, canonical_pose, poses
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.problem import Problem
from topogan.networks.blocks import channels_last
from topogan.networks.generator import Generator, regions_of

KIND = "generator"
SHIPPED, SHIPPED_SOLID = FILES["shipped"], FILES["solid"]
BATCH_ELEMENTS = 2**18


class Predictor:
    """Draws a design with one solve, one pass through the network, and a clean-up.

    `polish` adds that many crisp SIMP steps, and keeps their design if it is the stiffer one.
    `best_of` draws several designs, with other noise or, for a generator without any, in other
    poses, and keeps the stiffest. `seed` sets the noise. `check` solves the design, and warns if
    a few coarse SIMP steps do far better. `engine` does the solves. `sample` gives several designs
    for one problem.
    """

    predicts_in_batches = True  # `predict(problems)` gives what calling it on each problem would

    def __init__(
        self,
        generator: Generator,
        details: Mapping[str, Any],
        name: str = "",
        engine: Engine = ONE_BY_ONE,
    ) -> None:
        layout = channels_last(dimensions_of(details))
        self.generator = generator.eval().to(memory_format=layout)  # type: ignore[call-overload]
        self.details, self.name = details, name or generator.spec["name"]  # reports show the name
        self.engine = engine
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
    ) -> Design:
        return self.predict([problem], polish=polish, best_of=best_of, seed=seed, check=check)[0]

    def predict(
        self,
        problems: Iterable[Problem],
        *,
        polish: int = 0,
        best_of: int = 1,
        seed: int = 0,
        check: bool = False,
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
        engine = self._engine_for(len(problems))
        attempts = [self._logits(problems, attempt, seed, engine) for attempt in range(best_of)]

        def clean(logits: dict[int, np.ndarray], batch: list[int]) -> list[Design]:
            designs = engine.each(lambda at: cleaned(problems[at], logits[at]), batch)
            return solved(designs, engine) if best_of > 1 or polish else designs

        def finish(batch: list[int]) -> list[Design]:
            draws = [clean(logits, batch) for logits in attempts]
            drawn = [_stiffest(rivals) for rivals in zip(*draws, strict=True)]
            return self._annotated(chosen(drawn, polish, self.details, engine), check, engine)

        if len(problems) == 1:  # whose solves may then have every core
            return finish([0])
        return list(engine.in_batches(finish, range(len(problems))))

    def sample(
        self, problem: Problem, n: int, *, seed: int = 0, polish: int = 0, check: bool = False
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
        engine = self._engine_for(n)

        def finish(draws: list[np.ndarray]) -> list[Choice]:
            drawn = solved(engine.each(partial(cleaned, problem), draws), engine)
            return chosen(drawn, polish, self.details, engine)

        draws = self._draws(problem, seeds_of(seed, n), engine)
        choices = finish(draws) if n == 1 else list(engine.in_batches(finish, draws))
        return ranked(self._annotated(choices, check, engine))

    def for_dimensions(self, dimensions: int) -> "Predictor":
        """The predictor whose `generator` and `details` serve such problems."""
        return self

    def view(self, problem: Problem, attempt: int = 0) -> tuple[Problem, Pose]:
        """The problem as the network gets it: no finer than in training, and turned."""
        problem = at_most(problem, self.details["trained_on"]["elements"])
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

    def run_generator(
        self, viewed: Sequence[Problem], inputs: torch.Tensor, seed: int = 0
    ) -> torch.Tensor:
        """Logits for problems of one grid, on whichever device the generator is."""
        return self._pass(viewed, inputs, self.generator.seeded_noise(seed, viewed[0].shape))

    def _pass(
        self, viewed: Sequence[Problem], inputs: torch.Tensor, noise: torch.Tensor
    ) -> torch.Tensor:
        inputs = inputs.to(next(self.generator.parameters()))
        budgets = inputs.new_tensor([problem.volume_fraction for problem in viewed])
        noise = noise.expand(len(viewed), *noise.shape[1:])
        return self.generator.logits(inputs, budgets, regions_of(viewed, inputs), noise)[:, 0]

    def _logits(
        self, problems: list[Problem], attempt: int, seed: int, engine: Engine
    ) -> dict[int, np.ndarray]:
        views = [self.view(p, 0 if self.varies else attempt) for p in problems]
        by_grid = defaultdict(list)
        for index, (problem, _) in enumerate(views):
            by_grid[problem.shape].append(index)
        logits = {}
        for shape, indices in by_grid.items():
            for batch in _batches(indices, shape):
                viewed = [views[index][0] for index in batch]
                with torch.inference_mode():
                    drawn = self.run_generator(
                        viewed, self._encoded(viewed, engine), seed + attempt
                    )
                for index, plane in zip(batch, _on_host(drawn), strict=True):
                    turned_back = views[index][1].turn_back(plane)
                    logits[index] = enlarged(turned_back, problems[index].shape)
        return logits

    @torch.inference_mode()
    def _draws(self, problem: Problem, seeds: list[int], engine: Engine) -> list[np.ndarray]:
        """Logits for each seed, from one encoding."""
        viewed, pose = self.view(problem)
        inputs = self._encoded([viewed], engine)

        def together(batch: list[int]) -> torch.Tensor:
            noise = torch.cat([self.generator.seeded_noise(seed, viewed.shape) for seed in batch])
            return self._pass(
                [viewed] * len(batch), inputs.expand(len(batch), *inputs.shape[1:]), noise
            )

        if type(self).run_generator is Predictor.run_generator:
            passes = (together(batch) for batch in _batches(seeds, viewed.shape))
        else:  # an override takes one seed for a whole batch
            passes = (self.run_generator([viewed], inputs.clone(), seed) for seed in seeds)
        planes = (plane for drawn in passes for plane in _on_host(drawn))
        return [enlarged(pose.turn_back(plane), problem.shape) for plane in planes]

    def _encoded(self, viewed: Sequence[Problem], engine: Engine) -> torch.Tensor:
        encoding, names = self.details["encoding"], self.details["channels"]
        as_usual = type(self).inputs is Predictor.inputs
        if (
            as_usual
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
        if not check:
            return [with_warnings(choice, self.details) for choice in choices]
        found = zip(choices, checks([choice.design for choice in choices], engine), strict=True)
        return [with_warnings(choice, self.details, own) for choice, own in found]

    def _engine_for(self, designs: int) -> Engine:
        return replace(self.engine, workers=max(min(designs, torch.get_num_threads()), 1))

    def _require_known(self, problem: Problem) -> None:
        known = self.details["trained_on"]["physics"]
        if not isinstance(problem, Problem):
            raise InputError(f"{problem!r:.60} is not a Problem.\nRead one with tg.load_problem.")
        if problem.dimensions != (own := dimensions_of(self.details)):
            raise InputError(
                f"the model was trained on {own}D problems, and this one is {problem.dimensions}D."
                "\nUse a model trained on such problems, the default one, or topogan optimize."
            )
        if problem.physics.kind != known:
            raise InputError(
                f"the model was trained on {known}, and this problem is {problem.physics.kind}.\n"
                f"Use a model trained on {problem.physics.kind}, or topogan optimize."
            )

    def __repr__(self) -> str:
        return f"Predictor({self.generator.spec['name']}, {self.details['trained_on']['physics']})"


class ShippedPredictor(Predictor):
    """The shipped 2D model, which hands 3D problems to the shipped 3D one."""

    def predict(self, problems: Iterable[Problem], **options: Any) -> list[Design]:
        problems = list(problems)
        solid = [isinstance(problem, Problem) and problem.dimensions == 3 for problem in problems]
        if not any(solid):
            return super().predict(problems, **options)
        plates = [problem for problem, own in zip(problems, solid, strict=True) if not own]
        flat = iter(super().predict(plates, **options) if plates else ())
        deep = iter(self.for_dimensions(3).predict(compress(problems, solid), **options))
        return [next(deep if own else flat) for own in solid]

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
        return Predictor(*_read(SHIPPED_SOLID), self.name)


def load_predictor(
    source: str | Path | None = None, *, device: str = "cpu", batched: bool = False
) -> Predictor:
    """Open a trained generator.

    Args:
        source: A model file, a `.ckpt` checkpoint or a run's folder, or the name of a shipped
            model: "varied", whose designs differ from draw to draw, "shipped" (2D) or "solid"
            (3D). By default it is the last two together. Your own model or run of such a name
            in the working directory comes first.
        device: Where the network runs and the solves are done: a name of torch's, or "auto".
        batched: Solve in batches on a CPU too, as is done on a GPU.
    """
    engine = engine_for(device, batched)
    path = model_path(source or SHIPPED)
    generator, details = _read(path)
    name = f"the {own} model" if (own := shipped_name(path)) else str(source)
    kind = Predictor if source else ShippedPredictor
    return kind(generator.to(device_named(device)), details, name, engine)


def _read(source: str | Path) -> tuple[Generator, dict[str, Any]]:
    details, weights = read_generator(source) if is_checkpoint(source) else read_model(source, KIND)
    with naming(source), torch.random.fork_rng(devices=[]):
        for key in ("architecture", "channels", "encoding", "pose", "polish", "trained_on"):
            if key not in details:
                raise InputError(f"its description lacks {key}.\nUse a file that topogan wrote.")
        generator = Generator(
            details["architecture"], len(details["channels"]), dimensions_of(details)
        )
        load_weights(generator, weights)
    return generator, details


def _batches(items: list[int], shape: tuple[int, ...]) -> list[list[int]]:
    size = max(BATCH_ELEMENTS // math.prod(shape), 1)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _on_host(logits: torch.Tensor) -> np.ndarray:
    logits = logits.cpu().double()
    if not logits.isfinite().all():
        raise InputError("the generator drew NaN.\nUse a model that did not diverge.")
    return logits.numpy()


def _stiffest(designs: Sequence[Design]) -> Design:
    return min(designs, key=lambda design: design.compliance) if designs[1:] else designs[0]
