"""Putting a designer and its baselines through the same problems."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
from tqdm.auto import tqdm

from topogan.data.store import Dataset, Sample
from topogan.errors import InputError, require_count
from topogan.evaluation.baselines import Attempt, NearestDesign, simp_baselines
from topogan.evaluation.draws import Sampler, affordable, judge_draws, varies
from topogan.evaluation.report import MODEL, Entry, Report
from topogan.evaluation.scoring import (
    compliance_as_delivered,
    delivered_reference,
    judged_compliance,
    score_design,
    soundness,
)
from topogan.evaluation.variety import COMPARED, IDLE_SHARE, idle_share, set_measures
from topogan.formats.designs.design_files import read_density
from topogan.formats.designs.numbered_designs import numbered_designs
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.optimize.simp import REFERENCE
from topogan.mechanics.problem import Problem

Designer = Callable[[Problem], Design]
Attempts = dict[Entry, list[Attempt]]  # at a batch of problems
MOST_TIMED = 64  # problems in a batch; every SIMP step of each is kept until they are judged


def evaluate(
    designer: Designer,
    dataset: Dataset,
    *,
    variants: Mapping[str, Designer] | None = None,
    baselines: bool = True,
    training: Dataset | None = None,
    name: str | None = None,
    variety: bool | int = True,
) -> Report:
    """Judge any function from a problem to a design.

    A predictor that solves in batches, as on a GPU, is timed in batches, and so is SIMP, on the
    same device. The scores are always those of `tg.solve`.

    Args:
        designer: A predictor, or any function that returns a `tg.Design`.
        dataset: Its test split is judged; or, given a split or a slice, just that.
        variants: Further designers, by name, such as the same one with polish.
        baselines: Whether to add the nearest training design, SIMP and coarse SIMP.
        training: Where the nearest design is sought; by default, the same file's training split.
        name: What the report calls the designer; by default its file's or its function's name.
        variety: Whether to judge 8 draws for each problem too, if the designer has `sample` and
            its `varies` is true. Of many or large problems only the first get them; a number
            says how many.
    """
    if not isinstance(variety, bool):
        require_count("variety", variety)
    judged = (
        dataset.split("test") if len(dataset.counts) > 1 and "test" in dataset.counts else dataset
    )
    designers = {"": designer, **(variants or {})}

    engine = getattr(designer, "engine", None)
    engine = engine if isinstance(engine, Engine) else ONE_BY_ONE

    def attempts_at(_: Sequence[int], problems: list[Problem]) -> Attempts:
        attempts = {}
        for effort, draw in designers.items():
            began = time.perf_counter()
            designs = _designed(draw, problems)
            seconds = (time.perf_counter() - began) / len(problems)
            if not all(isinstance(design, Design) for design in designs):
                raise InputError(
                    "the designer returned no Design.\nUse tg.Design(problem, density)."
                )
            attempts[Entry("model", effort)] = [Attempt(d.density, seconds) for d in designs]
            if not effort and (
                raw := [Attempt(d.raw, seconds) for d in designs if d.raw is not None]
            ):
                attempts[Entry("raw generator")] = raw
        return attempts

    own_name = getattr(designer, "name", None) or getattr(designer, "__name__", "a function")
    report = _judge(attempts_at, judged, str(name or own_name), baselines, training, engine)
    if variety and varies(designer):
        first = judged[: affordable(judged) if variety is True else variety]
        best = [row["reference_compliance"] for row in report.rows]
        simp = _simp_of(judged) if baselines else None
        report.draws = judge_draws(cast(Sampler, designer), first, best, simp, engine)
    report.cannot_vary = bool(variety) and not varies(designer)
    return report


def evaluate_folder(
    folder: Path,
    judged: Dataset,
    *,
    baselines: bool = True,
    training: Dataset | None = None,
    engine: Engine = ONE_BY_ONE,
) -> Report:
    """Judge another program's designs, one file for each problem. Their time is not known."""
    files = numbered_designs(folder, judged)

    def attempts_at(indices: Sequence[int], problems: list[Problem]) -> Attempts:
        pairs = zip(indices, problems, strict=True)
        return {MODEL: [Attempt(read_density(files[at], p.shape), math.nan) for at, p in pairs]}

    return _judge(attempts_at, judged, f"the designs in {folder}", baselines, training, engine)


def _designed(draw: Designer, problems: list[Problem]) -> list[Design]:
    """All at once, if it is a predictor or a `partial` of one."""
    designer, options = (draw.func, draw.keywords) if isinstance(draw, partial) else (draw, {})
    if len(problems) > 1 and getattr(designer, "predicts_in_batches", False):
        return cast(Any, designer).predict(problems, **options)
    return list(map(draw, problems))


def _judge(
    own_attempts: Callable[[Sequence[int], list[Problem]], Attempts],
    judged: Dataset,
    name: str,
    baselines: bool,
    training: Dataset | None,
    engine: Engine,
) -> Report:
    if not len(judged):
        raise InputError(f"{judged.path}: the selection is empty.\nChoose a split that it has.")
    training = Dataset(judged.path).split("train") if training is None else training
    if baselines and len(training) and training.dimensions != judged.dimensions:
        raise InputError(
            f"{training.path}: it is {training.dimensions}D, and the judged problems are not.\n"
            "Give other training data, or none."
        )
    nearest = NearestDesign(training) if baselines and len(training) else None
    simp = _simp_of(judged)

    def attempts_at(indices: Sequence[int], problems: list[Problem]) -> Attempts:
        attempts = own_attempts(indices, problems)
        if nearest:
            attempts[Entry("nearest training design")] = list(map(nearest, problems))
        if baselines:
            rivals = simp_baselines(problems, attempts[MODEL][0].seconds, simp, engine)
            attempts |= {Entry(kind, effort): found for kind, effort, found in rivals}
        return attempts

    scored, warm = {}, set()
    compared: dict[int, dict[Entry, np.ndarray]] = {}  # the designs for MMD and DPP
    with tqdm(
        desc="Judging", total=len(judged), unit=" problems", disable=None, leave=False
    ) as bar:
        for batch in _batches(judged, min(engine.batch_size, MOST_TIMED)):
            samples = [judged[index] for index in batch]
            problems = [sample.problem for sample in samples]
            # Untimed, so that nobody pays for loading kernels, or for a device's first of a grid.
            if (novelty := engine.batch_size > 1 and problems[0].shape) not in warm:
                attempts_at(batch, problems)
                warm.add(novelty)
            attempts = attempts_at(batch, problems)
            for at, (index, sample) in enumerate(zip(batch, samples, strict=True)):
                own = {entry: found[at] for entry, found in attempts.items()}
                scored[index] = _scored(judged, int(judged.rows[index]), sample, own)
                if index < COMPARED:
                    compared[index] = {e: a.density.astype(np.float32) for e, a in own.items()}
                bar.update()

    rows, measures, drawn = zip(*(scored[index] for index in range(len(judged))), strict=True)
    outcomes = defaultdict(list)
    for entry, outcome in chain.from_iterable(own.items() for own in measures):
        outcomes[entry].append(outcome)
    report = Report(
        judged, list(rows), dict(outcomes), list(drawn), extras={"timed": engine.name}, name=name
    )
    references = [np.asarray(judged[index].density) for index in compared]
    for entry in outcomes:
        designs = [own[entry] for own in compared.values() if entry in own]
        report.of_sets[entry] = set_measures(designs, references)
    return report


def _simp_of(judged: Dataset) -> dict[str, Any]:
    return {**REFERENCE, **judged.settings.get("simp", {})}


def _batches(judged: Dataset, size: int) -> list[list[int]]:
    """Positions of samples that share a grid, ordered by their first."""
    by_grid = defaultdict(list)
    for index, shape in enumerate(judged.shapes):
        by_grid[tuple(shape)].append(index)
    return sorted(
        own[at : at + size] for own in by_grid.values() for at in range(0, len(own), size)
    )


def _scored(
    judged: Dataset, row: int, sample: Sample, attempts: Mapping[Entry, Attempt]
) -> tuple[dict[str, Any], dict[Entry, dict[str, float]], np.ndarray]:
    """The problem's facts, each attempt's measures, and the model's design as a picture."""
    problem, reference = sample.problem, sample.density
    if reference is None:
        raise InputError(
            f"{judged.path}: sample {row} has no reference design.\nImport it with references."
        )
    best = judged_compliance(problem, reference)
    best_delivered, broken = delivered_reference(problem, reference)
    outcomes = {}
    for entry, (density, seconds) in attempts.items():
        material, energy, error = score_design(problem, density, best)
        idle = idle_share(material, energy, problem.solid)
        ratio = compliance_as_delivered(problem, density) / best_delivered
        measures = {"delivered_ratio": ratio, **soundness(problem, density, reference)}
        timing = {} if math.isnan(seconds) else {"seconds": seconds}
        outcomes[entry] = {"error": error, **timing, **measures, "idle": float(idle >= IDLE_SHARE)}
    facts = {
        "sample": row,
        "family": sample.family,
        "width": problem.width,
        "height": problem.height,
        **({"depth": problem.depth} if problem.depth else {}),
        "volume_fraction": problem.volume_fraction,
        "reference_compliance": best,
        "reference_delivered_compliance": best_delivered,
        "reference_broken": broken,
        "reference_hinges": soundness(problem, reference, reference)["hinges"],
    }
    return facts, outcomes, np.rint(255 * attempts[MODEL].density).astype(np.uint8)
