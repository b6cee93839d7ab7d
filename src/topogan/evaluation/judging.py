"""Evaluation: run a model and its baselines on the same problems, and score every design."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, cast

import numpy as np
from tqdm.auto import tqdm

from topogan.data.store import Dataset, Sample
from topogan.errors import InputError, require_count
from topogan.evaluation import scoring
from topogan.evaluation.baselines import Attempt, NearestDesign, mma_baselines, simp_baselines
from topogan.evaluation.draws import Sampler, count_affordable, judge_draws, varies
from topogan.evaluation.objective_errors import judged_performance, objective_error
from topogan.evaluation.report import MODEL, Entry, Report
from topogan.evaluation.variety import COMPARED, IDLE_SHARE, idle_share, set_measures
from topogan.formats.designs.design_files import read_density
from topogan.formats.designs.numbered_designs import numbered_designs
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine
from topogan.mechanics.optimize.simp import REFERENCE
from topogan.mechanics.problem import Problem

Designer = Callable[[Problem], Design]
Attempts = dict[Entry, list[Attempt]]  # each method's designs for a batch of problems
BatchDesigner = Callable[[Sequence[int], list[Problem]], Attempts]  # of indices and problems
Scores = tuple[dict[str, Any], list[dict[str, float]]]  # of a reference, and of other designs
MAX_BATCH_SIZE = 64  # every SIMP step of a batch stays in memory until the batch is scored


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
    """Evaluate any function from a problem to a design, by finite elements.

    A predictor that solves in batches, as on a GPU, is timed in batches, and so is SIMP on the
    same device. The scores always come from `tg.solve`. A failed solve counts as a failure.
    Problems beyond plain compliance are scored by their own objective, beside short runs of MMA.

    Args:
        designer: A predictor, or any function that returns a `tg.Design`.
        dataset: A data set, whose test split is used; or a split or a slice, used whole.
        variants: More designers by name, such as the same model with polish.
        baselines: Whether to add the nearest training design, SIMP and coarse SIMP.
        training: Where to search for the nearest design; by default the same file's train split.
        name: The designer's name in the report; by default its file's or its function's.
        variety: Whether to also score 8 draws per problem, if the designer has `sample` and its
            `varies` is true. With many or large problems only the first ones get draws; a number
            sets how many.

    Returns:
        The report. Print it, read its `summary`, or `write` it to a folder.
    """
    if not isinstance(variety, bool):
        require_count("variety", variety)
    if len(dataset.counts) > 1 and "test" in dataset.counts:
        dataset = dataset.split("test")
    engine = getattr(designer, "engine", None)
    engine = engine if isinstance(engine, Engine) else ONE_BY_ONE

    fallbacks: set[int] = set()

    def run_designers(indices: Sequence[int], problems: list[Problem]) -> Attempts:
        attempts = {}
        for effort, variant in {"": designer, **(variants or {})}.items():
            designs, seconds = _time_designer(variant, problems)
            attempts[Entry("model", effort)] = [Attempt(d.density, seconds) for d in designs]
            if effort:  # the rest is reported for the model alone, and not for its variants
                continue
            fallbacks.update(compress(indices, (design.fallback for design in designs)))
            if raw := [Attempt(d.raw, seconds) for d in designs if d.raw is not None]:
                attempts[Entry("raw generator")] = raw
        return attempts

    name = name or getattr(designer, "name", None) or getattr(designer, "__name__", "a function")
    report = _judge(run_designers, dataset, str(name), baselines, training, engine)
    report.fallbacks = sorted(fallbacks)
    variety = report.objective is None and variety  # its measures are those of compliance
    if variety and varies(designer):
        first = dataset[: count_affordable(dataset) if variety is True else variety]
        best = [row["reference_compliance"] for row in report.rows]
        simp = _simp_settings(dataset) if baselines else None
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
    """Evaluate another program's designs, one file for each problem of `judged`. None is timed."""
    files = numbered_designs(folder, judged)

    def read_designs(indices: Sequence[int], problems: list[Problem]) -> Attempts:
        pairs = zip(indices, problems, strict=True)
        return {MODEL: [Attempt(read_density(files[i], p.shape), math.nan) for i, p in pairs]}

    return _judge(read_designs, judged, f"the designs in {folder}", baselines, training, engine)


def _time_designer(designer: Designer, problems: list[Problem]) -> tuple[list[Design], float]:
    """The designs and the seconds per problem. A predictor, or its `partial`, runs one batch."""
    function: Any = designer.func if isinstance(designer, partial) else designer
    began = time.perf_counter()
    if len(problems) > 1 and getattr(function, "predicts_in_batches", False):
        designs = function.predict(problems, **getattr(designer, "keywords", {}))
    else:
        designs = list(map(designer, problems))
    seconds = (time.perf_counter() - began) / len(problems)
    if not all(isinstance(design, Design) for design in designs):
        raise InputError("the designer returned no Design.\nUse tg.Design(problem, density).")
    return designs, seconds


def _judge(
    run_model: BatchDesigner,
    dataset: Dataset,
    name: str,
    baselines: bool,
    training: Dataset | None,
    engine: Engine,
) -> Report:
    if not len(dataset):
        raise InputError(f"{dataset.path}: the selection is empty.\nChoose a split that it has.")
    training = Dataset(dataset.path).split("train") if training is None else training
    if baselines and len(training) and training.dimensions != dataset.dimensions:
        raise InputError(
            f"{training.path}: it is {training.dimensions}D, and the judged problems are not.\n"
            "Give other training data, or none."
        )
    nearest = NearestDesign(training) if baselines and len(training) else None
    kinds = dataset.one_of_each_kind()
    names = sorted({problem.objective for problem in kinds})
    objective = " and ".join(names) if any(problem.needs_mma for problem in kinds) else None
    optimizers, score = (
        (mma_baselines, _by_objective) if objective else (simp_baselines, _by_compliance)
    )

    def run_all(indices: Sequence[int], problems: list[Problem]) -> Attempts:
        attempts = run_model(indices, problems)
        if nearest:
            attempts[Entry("nearest training design")] = list(map(nearest, problems))
        if baselines:
            simp = _simp_settings(dataset)
            runs = optimizers(problems, attempts[MODEL][0].seconds, simp, engine)
            attempts |= {Entry(kind, effort): run for kind, effort, run in runs}
        return attempts

    scored, compared = {}, defaultdict(list)
    results = _run_in_batches(run_all, dataset, engine)
    progress = tqdm(results, "Judging", len(dataset), unit=" problems", disable=None, leave=False)
    for index, sample, attempts in progress:
        scored[index] = _score(dataset, index, sample, attempts, score)
        if index < COMPARED:
            for entry, attempt in attempts.items():
                compared[entry].append(attempt.density.astype(np.float32))

    rows, measures, images = zip(*(scored[index] for index in range(len(dataset))), strict=True)
    entries = dict.fromkeys(entry for row in measures for entry in row)
    outcomes = {entry: [row[entry] for row in measures if entry in row] for entry in entries}
    references = [np.asarray(sample.density) for sample in dataset[:COMPARED]]
    report = Report(dataset, list(rows), outcomes, list(images), {"timed": engine.name}, name=name)
    report.objective = objective
    report.of_sets = {entry: set_measures(compared[entry], references) for entry in entries}
    return report


def _simp_settings(dataset: Dataset) -> dict[str, Any]:
    """The settings that made the data set's reference designs."""
    return {**REFERENCE, **dataset.settings.get("simp", {})}


def _run_in_batches(
    run: BatchDesigner, dataset: Dataset, engine: Engine
) -> Iterator[tuple[int, Sample, dict[Entry, Attempt]]]:
    """Run on batches that share a grid. Yield each sample's index, the sample and its designs."""
    by_grid, size = defaultdict(list), min(engine.batch_size, MAX_BATCH_SIZE)
    for index, shape in enumerate(dataset.shapes):
        by_grid[tuple(shape)].append(index)
    batches = [grid[i : i + size] for grid in by_grid.values() for i in range(0, len(grid), size)]
    warmed_up = set()
    for batch in sorted(batches):
        samples = [dataset[index] for index in batch]
        problems = [sample.problem for sample in samples]
        # An untimed warm-up loads the kernels: once, or for a batched engine once per grid.
        if (grid := engine.batch_size > 1 and problems[0].shape) not in warmed_up:
            run(batch, problems)
            warmed_up.add(grid)
        attempts = run(batch, problems)
        for i, index in enumerate(batch):
            yield index, samples[i], {entry: designs[i] for entry, designs in attempts.items()}


def _score(
    dataset: Dataset,
    index: int,
    sample: Sample,
    attempts: Mapping[Entry, Attempt],
    score: Callable[[Problem, np.ndarray, list[np.ndarray]], Scores],
) -> tuple[dict[str, Any], dict[Entry, dict[str, float]], np.ndarray]:
    """The problem's description, each method's measures, and the model's design as 8-bit grey."""
    problem, reference, row = sample.problem, sample.density, int(dataset.rows[index])
    if reference is None:
        raise InputError(
            f"{dataset.path}: sample {row} has no reference design.\nImport it with references."
        )
    of_reference, scores = score(problem, reference, [a.density for a in attempts.values()])
    outcomes = {}
    for (entry, (_, seconds)), measures in zip(attempts.items(), scores, strict=True):
        timing = {} if math.isnan(seconds) else {"seconds": seconds}
        outcomes[entry] = {"error": measures["error"], **timing, **measures}
    description = {
        "sample": row,
        "family": sample.family,
        **dict(zip(("width", "height", "depth"), problem.shape[::-1], strict=False)),
        "volume_fraction": problem.volume_fraction,
        **of_reference,
        "reference_hinges": scoring.soundness(problem, reference, reference)["hinges"],
    }
    return description, outcomes, np.rint(255 * attempts[MODEL].density).astype(np.uint8)


def _by_compliance(problem: Problem, reference: np.ndarray, densities: list[np.ndarray]) -> Scores:
    best = scoring.judged_compliance(problem, reference)
    best_delivered, broken = scoring.delivered_reference(problem, reference)
    scores = []
    for density in densities:
        material, energy, error = scoring.score_design(problem, density, best)
        idle = float(idle_share(material, energy, problem.solid) >= IDLE_SHARE)
        ratio = scoring.compliance_as_delivered(problem, density) / best_delivered
        soundness = scoring.soundness(problem, density, reference)
        scores.append({"error": error, "delivered_ratio": ratio, **soundness, "idle": idle})
    of_reference = {
        "reference_compliance": best,
        "reference_delivered_compliance": best_delivered,
        "reference_broken": broken,
    }
    return of_reference, scores


def _by_objective(problem: Problem, reference: np.ndarray, densities: list[np.ndarray]) -> Scores:
    best = judged_performance(problem, reference)
    scores = [
        {"error": objective_error(judged_performance(problem, density), best)}
        | scoring.soundness(problem, density, reference)
        for density in densities
    ]
    return {"reference_objective": best.objective, "reference_broken": best.violation > 0}, scores
