"""From problems to designs with a trained generator."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from topogan.data.encodings import encode, stacked
from topogan.errors import InputError, naming, require_count, require_flag
from topogan.inference.checking import checked
from topogan.inference.checkpoint_file import is_checkpoint, read_generator
from topogan.inference.model_file import load_weights, read_model
from topogan.inference.packing import pack_convolutions
from topogan.inference.training_range import SLACK, novelties
from topogan.mechanics.cleanup import FAINT, VOLUME_TOLERANCE, clean_up
from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem
from topogan.mechanics.resampling import at_most, resized
from topogan.mechanics.shortcomings import walled_off
from topogan.mechanics.simp import run_simp, with_regions
from topogan.mechanics.symmetry import POSES, Pose, canonical_pose
from topogan.networks.generator import Generator, regions_of
from topogan.parallel import map_in_order

KIND = "generator"
SHIPPED = Path(__file__).with_name("shipped.safetensors")
BATCH_ELEMENTS = 2**18
GREYING = 0.4  # the uniform plate's share in the start of a polish, so that new members can grow


class Predictor:
    """Draws a design with one solve, one pass through the network, and a clean-up.

    `polish` adds that many crisp SIMP steps, and keeps their design if it is the stiffer one.
    `best_of` draws several designs, with other noise or, for a generator without any, in other
    poses, and keeps the stiffest. `seed` sets the noise. `check` solves the design, and warns if
    a few coarse SIMP steps do far better.
    """

    def __init__(self, generator: Generator, details: Mapping[str, Any], name: str = "") -> None:
        self.generator = generator.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.details, self.name = details, name or generator.spec["name"]  # reports show the name
        pack_convolutions(generator)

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
        if best_of > len(POSES) and not self.generator.noise:
            raise InputError(
                f"best_of is {best_of}, but without noise there are only 8 poses.\nUse 8 or fewer."
            )
        problems = list(problems)
        for problem in problems:
            self._check_physics(problem)
        attempts = [self._logits(problems, attempt, seed) for attempt in range(best_of)]

        def finish(index: int) -> Design:
            designs = [self._design(problems[index], logits[index]) for logits in attempts]
            best = min(designs, key=lambda d: d.compliance) if best_of > 1 else designs[0]
            unfamiliar = novelties(best.problem, self.details["trained_on"], 1 if check else SLACK)
            if polish and _improves(polished := self._polished(best, polish), best):
                best, unfamiliar = polished, []
            elif polish:
                best = best.noting(history=polished.history)
            if check:
                return checked(best, unfamiliar)
            return best.noting(warnings=(*unfamiliar, *best.warnings))

        return list(map_in_order(finish, range(len(problems)), _workers(problems)))

    def view(self, problem: Problem, attempt: int = 0) -> tuple[Problem, Pose]:
        """The problem as the network gets it: no finer than in training, and turned."""
        problem = at_most(problem, self.details["trained_on"]["elements"])
        first = canonical_pose(problem) if self.details["pose"] == "canonical" else Pose()
        pose = [first, *(other for other in POSES if other != first)][attempt]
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
        inputs = inputs.to(next(self.generator.parameters()))
        budgets = inputs.new_tensor([problem.volume_fraction for problem in viewed])
        regions = regions_of(viewed, inputs)
        noise = self.generator.seeded_noise(seed, viewed[0].shape).expand(len(viewed), -1, -1, -1)
        return self.generator.logits(inputs, budgets, regions, noise)[:, 0]

    def _logits(self, problems: list[Problem], attempt: int, seed: int) -> dict[int, np.ndarray]:
        views = [self.view(p, 0 if self.generator.noise else attempt) for p in problems]
        by_grid = defaultdict(list)
        for index, (problem, _) in enumerate(views):
            by_grid[problem.shape].append(index)
        logits = {}
        for shape, indices in by_grid.items():
            size = max(BATCH_ELEMENTS // (shape[0] * shape[1]), 1)
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                viewed = [views[index][0] for index in batch]
                planes = map_in_order(
                    lambda p: stacked(self.inputs(p), p.shape), viewed, _workers(viewed)
                )
                with torch.inference_mode():
                    inputs = torch.from_numpy(np.array(list(planes)))
                    drawn = self.run_generator(viewed, inputs, seed + attempt).double().cpu()
                if not drawn.isfinite().all():
                    raise InputError("the generator drew NaN.\nUse a model that did not diverge.")
                for index, plane in zip(batch, drawn.numpy(), strict=True):
                    logits[index] = resized(views[index][1].turn_back(plane), problems[index].shape)
        return logits

    def _design(self, problem: Problem, logits: np.ndarray) -> Design:
        raw = with_regions(problem, expit(logits))
        density, faults = clean_up(problem, logits, faint=raw > FAINT)
        return Design(problem, density, raw=raw, warnings=(*walled_off(problem), *faults))

    def _polished(self, design: Design, steps: int) -> Design:
        problem = design.problem
        assert design.raw is not None
        start = (1 - GREYING) * design.raw + GREYING * problem.volume_fraction
        polished = run_simp(
            problem, start=start, steps=steps, crisp=True, tolerance=0, **self.details["polish"]
        )
        return polished.noting(raw=design.raw, warnings=(*walled_off(problem), *polished.warnings))

    def _check_physics(self, problem: Problem) -> None:
        known = self.details["trained_on"]["physics"]
        if not isinstance(problem, Problem):
            raise InputError(f"{problem!r:.60} is not a Problem.\nRead one with tg.load_problem.")
        if problem.physics.kind != known:
            raise InputError(
                f"the model was trained on {known}, and this problem is {problem.physics.kind}.\n"
                f"Use a model trained on {problem.physics.kind}, or topogan optimize."
            )

    def __repr__(self) -> str:
        return f"Predictor({self.generator.spec['name']}, {self.details['trained_on']['physics']})"


def load_predictor(source: str | Path | None = None, *, device: str = "cpu") -> Predictor:
    """Open a trained generator.

    Args:
        source: A model file, a `.ckpt` checkpoint or a run's folder; by default the shipped model.
        device: Where the network runs, as torch names it.
    """
    name, source = "the shipped model" if source is None else str(source), source or SHIPPED
    details, weights = read_generator(source) if is_checkpoint(source) else read_model(source, KIND)
    with naming(source), torch.random.fork_rng(devices=[]):
        for key in ("architecture", "channels", "encoding", "pose", "polish", "trained_on"):
            if key not in details:
                raise InputError(f"its description lacks {key}.\nUse a file that topogan wrote.")
        generator = Generator(details["architecture"], len(details["channels"]))
        load_weights(generator, weights)
    return Predictor(generator.to(device), details, name)


def _improves(new: Design, old: Design) -> bool:
    """As stiff by both measures, and not by going further over the budget."""
    allowed = max(old.density.mean(), old.problem.volume_fraction * (1 + VOLUME_TOLERANCE))
    return (
        new.density.mean() <= allowed
        and new.compliance <= old.compliance
        and new.delivered_compliance <= old.delivered_compliance
    )


def _workers(problems: Sequence[Problem]) -> int:
    return max(min(len(problems), torch.get_num_threads()), 1)
