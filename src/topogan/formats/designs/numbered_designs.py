"""Pairing a folder of another program's designs with the problems of a data set."""

import re
from collections import defaultdict
from pathlib import Path

from topogan.data.store import Dataset
from topogan.errors import InputError, naming
from topogan.formats.designs.density_files import READERS, are_archives
from topogan.formats.designs.design_files import read_density, read_problem_of, require_fit

_NAMING = "Give one for each problem, numbered in order: 0.npy, 1.npy, ... (or .npz, .csv, .png)."


def numbered_designs(folder: Path, problems: Dataset) -> list[Path]:
    """Find and check a design file, or a design's folder, for each problem in order.

    The names are numbered without gaps from any start, or by the problems' rows in their file.
    """
    with naming(folder):
        designs = _by_number(folder, len(problems))
        numbers, count = sorted(designs), len(problems)
        unbroken = list(range(numbers[0], numbers[0] + count))
        if numbers not in (unbroken, problems.rows.tolist()):
            absent = [n for n in unbroken if n not in designs and n < numbers[-1]]
            gap = f", without {absent[0]}" if absent else ""
            raise InputError(
                f"it holds {len(numbers)} designs, numbered {numbers[0]} to {numbers[-1]}{gap}, "
                f"for {count} problems of {problems.path.name}.\n{_NAMING}"
            )
    paths = [designs[number] for number in numbers]
    for path, sample in zip(paths, problems, strict=True):
        density, stored = read_density(path, sample.problem.shape), read_problem_of(path)
        with naming(path):
            require_fit(sample.problem, density)
            if stored is not None and stored != sample.problem:
                raise InputError(f"it answers another problem than the one in its turn.\n{_NAMING}")
    return paths


def _by_number(folder: Path, count: int) -> dict[int, Path]:
    if not folder.is_dir():
        raise InputError(f"no such folder.\n{_NAMING}")
    # One design may have been saved in several formats.
    versions: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        stem = path.name if path.is_dir() else path.stem
        readable = (path / "design.npy").is_file() or path.suffix.lower() in READERS
        if readable and re.search("[0-9]", stem) and not stem.startswith((".", "~$")):
            versions[stem].append(path)
    # Beside enough designs of other kinds, an archive is more likely a log.
    others = {stem: paths for stem, paths in versions.items() if not are_archives(paths)}
    versions = others if len(others) >= count else versions
    if not versions:
        raise InputError(f"it holds no numbered designs.\n{_NAMING}")
    numbers = {stem: list(map(int, re.findall("[0-9]+", stem))) for stem in versions}
    # The number that counts is the first that differs between the names.
    varying = [len(set(column)) > 1 for column in zip(*numbers.values(), strict=False)]
    place, preferred = varying.index(True) if True in varying else 0, ["", *READERS]
    designs: dict[int, Path] = {}
    for stem, paths in versions.items():
        best = min(paths, key=lambda p: preferred.index("" if p.is_dir() else p.suffix.lower()))
        if (number := numbers[stem][place]) in designs:
            raise InputError(
                f"{designs[number].name} and {best.name} both have the number {number}.\n"
                "Move one of them out of the folder."
            )
        designs[number] = best
    return designs
