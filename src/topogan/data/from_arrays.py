"""A data set from problems and designs that are already in memory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from topogan.data.store import SPLITS, Dataset, Sample, default_held_out, write_dataset
from topogan.errors import InputError, naming, require_choice
from topogan.mechanics.problem import Problem, checked_density


def save_dataset(
    path: str | Path,
    problems: Iterable[Problem],
    densities: Iterable[ArrayLike | None],
    splits: Iterable[str] | None = None,
) -> Dataset:
    """Write your own problems and designs as a data set, and open it.

    Args:
        path: The HDF5 file. One that exists is replaced, once the new one is whole.
        problems: Their grids may differ, but all are 2D or all 3D. They are stored in this order.
        densities: For each problem an array of `problem.shape` from 0 to 1, with row 0 on top
            and in 3D layer 0 in front, or None if it has no design.
        splits: For each problem `train`, `validation`, `test` or `unseen`. By default 5% go to
            validation and 5% to test: at least 1 and at most 256 each, always the same ones.
    """
    problems, densities = list(problems), list(densities)
    if not problems:
        raise InputError("problems is empty.\nGive at least one tg.Problem.")
    splits = _default_splits(densities) if splits is None else list(splits)
    for name, given in (("densities", densities), ("splits", splits)):
        if len(given) != len(problems):
            raise InputError(
                f"there are {len(problems)} problems, but {len(given)} {name}.\n"
                "Give one for each problem."
            )
    path = Path(path).expanduser()
    write_dataset(path, map(_sample, range(len(problems)), problems, densities, splits), {})
    return Dataset(path)


def _sample(number: int, problem: Problem, density: ArrayLike | None, split: str) -> Sample:
    with naming(f"sample {number}"):
        if not isinstance(problem, Problem):
            raise InputError(f"{problem!r:.60} is not a Problem.\nMake one with tg.Problem.")
        require_choice("split", split, SPLITS)
        checked = None if density is None else checked_density(problem, density)
        return Sample(problem, checked, split)


def _default_splits(densities: list[ArrayLike | None]) -> list[str]:
    solved = [index for index, density in enumerate(densities) if density is not None]
    count = default_held_out(len(solved))
    drawn = np.random.default_rng(0).permutation(solved)[1:]  # one at least is left to train on
    held_out = dict(zip(drawn, ["validation"] * count + ["test"] * count, strict=False))
    return [held_out.get(index, "train") for index in range(len(densities))]
