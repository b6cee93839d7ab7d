"""Putting a designer and its baselines through the same problems."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from topogan.data.store import Dataset
from topogan.errors import InputError
from topogan.evaluation.baselines import Attempt, NearestDesign, simp_attempts
from topogan.evaluation.report import MODEL, Entry, Report
from topogan.evaluation.scoring import (
    compliance_as_delivered,
    delivered_reference,
    judged_compliance,
    soundness,
)
from topogan.formats.design_files import read_density
from topogan.formats.numbered_designs import numbered_designs
from topogan.mechanics.design import Design
from topogan.mechanics.problem import Problem
from topogan.mechanics.simp import REFERENCE

Designer = Callable[[Problem], Design]


def evaluate(
    designer: Designer,
    dataset: Dataset,
    *,
    variants: Mapping[str, Designer] | None = None,
    baselines: bool = True,
    training: Dataset | None = None,
    name: str | None = None,
) -> Report:
    """Judge any function from a problem to a design.

    Args:
        designer: A predictor, or any function that returns a `tg.Design`.
        dataset: Its test split is judged; or, given a split or a slice, just that.
        variants: Further designers, by name, such as the same one with polish.
        baselines: Whether to add the nearest training design, SIMP and coarse SIMP.
        training: Where the nearest design is sought; by default, the same file's training split.
        name: What the report calls the designer; by default its file's or its function's name.
    """
    judged = (
        dataset.split("test") if len(dataset.counts) > 1 and "test" in dataset.counts else dataset
    )
    designers = {"": designer, **(variants or {})}

    def attempts_at(_: int, problem: Problem) -> dict[Entry, Attempt]:
        attempts = {}
        for effort, draw in designers.items():
            began = time.perf_counter()
            design = draw(problem)
            seconds = time.perf_counter() - began
            if not isinstance(design, Design):
                raise InputError(
                    "the designer returned no Design.\nUse tg.Design(problem, density)."
                )
            attempts[Entry("model", effort)] = Attempt(design.density, seconds)
            if not effort and design.raw is not None:
                attempts[Entry("raw generator")] = Attempt(design.raw, seconds)
        return attempts

    own_name = getattr(designer, "name", None) or getattr(designer, "__name__", "a function")
    return _judge(attempts_at, judged, str(name or own_name), baselines, training)


def evaluate_folder(
    folder: Path, judged: Dataset, *, baselines: bool = True, training: Dataset | None = None
) -> Report:
    """Judge another program's designs, one file for each problem. Their time is not known."""
    files = numbered_designs(folder, judged)

    def attempts_at(index: int, _: Problem) -> dict[Entry, Attempt]:
        return {MODEL: Attempt(read_density(files[index]), math.nan)}

    return _judge(attempts_at, judged, f"the designs in {folder}", baselines, training)


def _judge(
    own_attempts: Callable[[int, Problem], dict[Entry, Attempt]],
    judged: Dataset,
    name: str,
    baselines: bool,
    training: Dataset | None,
) -> Report:
    if not len(judged):
        raise InputError(f"{judged.path}: the selection is empty.\nChoose a split that it has.")
    training = Dataset(judged.path).split("train") if training is None else training
    nearest = NearestDesign(training) if baselines and len(training) else None
    simp = {**REFERENCE, **judged.settings.get("simp", {})}

    def attempts_at(index: int, problem: Problem) -> dict[Entry, Attempt]:
        attempts = own_attempts(index, problem)
        if nearest:
            attempts[Entry("nearest training design")] = nearest(problem)
        if baselines:
            for kind, efforts in simp_attempts(problem, attempts[MODEL].seconds, simp).items():
                attempts |= {Entry(kind, effort): attempt for effort, attempt in efforts.items()}
        return attempts

    attempts_at(0, judged[0].problem)  # untimed, so that nobody pays for loading kernels
    outcomes, rows, drawn = defaultdict(list), [], []
    samples = tqdm(judged, desc="Judging", unit=" problems", disable=None, leave=False)
    for index, (row, sample) in enumerate(zip(judged.rows, samples, strict=True)):
        problem, reference = sample.problem, sample.density
        if reference is None:
            raise InputError(
                f"{judged.path}: sample {row} has no reference design.\nImport it with references."
            )
        best = judged_compliance(problem, reference)
        best_delivered, broken = delivered_reference(problem, reference)
        attempts = attempts_at(index, problem)
        for entry, (density, seconds) in attempts.items():
            error = judged_compliance(problem, density) / best - 1
            ratio = compliance_as_delivered(problem, density) / best_delivered
            measures = {"delivered_ratio": ratio, **soundness(problem, density, reference)}
            timing = {} if math.isnan(seconds) else {"seconds": seconds}
            outcomes[entry].append({"error": error, **timing, **measures})
        drawn.append(np.rint(255 * attempts[MODEL].density).astype(np.uint8))
        rows.append(
            {
                "sample": int(row),
                "family": sample.family,
                "width": problem.width,
                "height": problem.height,
                "volume_fraction": problem.volume_fraction,
                "reference_compliance": best,
                "reference_delivered_compliance": best_delivered,
                "reference_broken": broken,
                "reference_hinges": soundness(problem, reference, reference)["hinges"],
            }
        )
    return Report(judged, rows, dict(outcomes), drawn, name=name)
