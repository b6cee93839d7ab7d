"""Generating the data set that a recipe describes, in resumable parts."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from topogan.data.parts import Parts, progress_bar
from topogan.data.recipe import Place, Recipe
from topogan.data.store import Dataset, Sample
from topogan.errors import InputError, TopoganError, require_count
from topogan.locks import holding
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine

PART_SIZE = 32  # problems, each with all its designs


def generate(
    recipe: Recipe,
    path: str | Path,
    *,
    workers: int | None = None,
    progress: bool = True,
    engine: Engine = ONE_BY_ONE,
) -> Dataset:
    """Open the data set at `path`, after generating whatever of it is missing.

    Processes that ask for the same path take turns, so it is generated once.

    Args:
        recipe: The problems to draw, and SIMP's settings.
        path: The HDF5 file.
        workers: Threads for the work on the CPU. By default there is one for each core.
        progress: Whether to show a progress bar.
        engine: Runs SIMP, one problem at a time or in batches on a device.
    """
    path, engine = Path(path).expanduser(), replace(engine, workers=workers)
    if not path.exists():
        with _locked(path):
            if not path.exists():  # another process may have made it meanwhile
                parts = Parts(path, recipe.settings)
                _fill(parts, recipe, _part_numbers(recipe), engine, progress)
                parts.join(len(_part_numbers(recipe)))
    return _open_finished(recipe, path)


def require_shard(shard: int, shards: int) -> None:
    require_count("shards", shards, 1)
    require_count("shard", shard)
    if shard >= shards:
        raise InputError(f"shard is {shard}, but shards is {shards}.\nCount from 0 to shards - 1.")


def generate_shard(
    recipe: Recipe,
    path: str | Path,
    shard: int,
    shards: int,
    *,
    workers: int | None = None,
    engine: Engine = ONE_BY_ONE,
) -> Dataset | None:
    """Generate share number `shard` of `shards`. The other arguments are those of `generate`.

    The shard that finishes last joins all parts and returns the data set. The others return None.
    """
    require_shard(shard, shards)
    path, numbers = Path(path).expanduser(), _part_numbers(recipe)
    engine = replace(engine, workers=workers)
    with _locked(path):
        if path.exists():
            return _open_finished(recipe, path)
        parts = Parts(path, recipe.settings)
    try:
        _fill(parts, recipe, numbers[shard::shards], engine, progress=True)
    except TopoganError:
        if not path.exists():  # otherwise another job has finished it, and removed the parts
            raise
    with _locked(path):
        if path.exists():
            shutil.rmtree(parts.folder, ignore_errors=True)
        elif all(map(parts.was_written, numbers)):
            if damaged := [number for number in numbers if not parts.has(number)]:
                _fill(parts, recipe, damaged, engine, progress=True)
            parts.join(len(numbers))
    return _open_finished(recipe, path) if path.exists() else None


def _part_numbers(recipe: Recipe) -> range:
    return range(-(-len(recipe.places()) // PART_SIZE))


def _fill(
    parts: Parts, recipe: Recipe, numbers: Iterable[int], engine: Engine, progress: bool
) -> None:
    """Write those of the numbered parts that are missing, damaged or outdated."""

    def solve(places: list[Place]) -> Iterator[list[Sample]]:
        for split, run in groupby(places, key=lambda place: place[0]):
            drawn = [number for _, number in run]
            problems, families = zip(*(recipe.draw(split, number) for number in drawn), strict=True)
            references = recipe.solve_many(problems, split, engine)
            optima = recipe.with_other_optima(references, split, drawn, engine)
            for designs, family in zip(optima, families, strict=True):
                yield [Sample(d.problem, d.density.astype("f4"), split, family) for d in designs]

    places, missing, total, done = recipe.places(), {}, 0, 0
    for number in numbers:
        share = places[number * PART_SIZE : (number + 1) * PART_SIZE]
        count = sum(recipe.designs_each(split) for split, _ in share)
        total += count
        if parts.has(number) and recipe.still_draws(parts.read(number), share):
            done += count
        else:
            missing[number] = share
    results = engine.in_batches(solve, [place for share in missing.values() for place in share])
    label = f"Solving {parts.target.name}"
    with progress_bar(label, total, progress, initial=done, unit=" designs") as bar:
        for number, share in missing.items():
            made = []
            for samples in islice(results, len(share)):
                made += samples
                bar.update(len(samples))
            parts.write(number, made, engine.name)


def _open_finished(recipe: Recipe, path: Path) -> Dataset:
    if is_outdated(recipe, path):
        raise InputError(
            f"{path}: suite {recipe.suite} no longer draws the problems in it.\n"
            "Choose another path, or remove this one to make it anew. If the suite was not "
            "edited, make it take all its chance from the `rng` that it is given."
        )
    return Dataset(path)


def is_outdated(recipe: Recipe, path: Path) -> bool:
    """Whether the file at `path` was made by this recipe before its suite was edited."""
    if not path.exists():
        return False
    dataset = Dataset(path)
    recipe.require_made(dataset)
    return not recipe.still_draws(dataset, recipe.places())


def _locked(path: Path) -> AbstractContextManager[None]:
    waiting = f"Waiting for another job, which is making {path}."
    return holding(path.with_name(f".{path.name}.lock"), waiting=waiting)
