"""Converting a source into small finished parts, so that an interruption loses little."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from topogan.data.parts import Parts, progress_bar
from topogan.data.store import Sample
from topogan.data.summary import mark
from topogan.errors import InputError
from topogan.files import write_json
from topogan.formats.importers.reader import Entry, Reader
from topogan.formats.importers.sources import blaming, read_samples
from topogan.mechanics.optimize.simp import run_simp
from topogan.parallel import map_in_order

PART_SIZE = 64


class Converted(NamedTuple):
    sample: Sample
    difference: float | None  # from what the source stored, if that was compared
    mended: bool


@dataclass(frozen=True)
class Conversion:
    """Checks, mends and solves one sample, on any thread. A bad one gives its error message."""

    simp: dict[str, Any] | None
    verify: bool
    mend: bool = field(default=False, repr=False)  # the repr is hashed into each part's number

    def __call__(self, item: tuple[str, Entry | str]) -> Converted | str:
        name, entry = item
        if isinstance(entry, str):
            return entry
        try:
            with blaming(name):
                difference = entry.verify() if self.verify and entry.verify else None
                mended = entry.mend() if self.mend and entry.mend else None
                sample = mended or entry.sample
                if sample.density is None and self.simp:
                    sample = replace(sample, density=run_simp(sample.problem, **self.simp).density)
        except InputError as error:
            return str(error)
        return Converted(sample, difference, mended is not None)


@dataclass(frozen=True)
class Chunk:
    """The samples of one part. `origin` hashes their files, and `number` the options too."""

    reader: Reader
    indices: range
    origin: int
    number: int


class NotedParts(Parts):
    """Parts, each with a JSON file of notes on its samples and on those that were bad."""

    def notes(self, chunk: Chunk) -> dict[str, Any]:
        try:
            return json.loads(self._path(chunk.number).with_suffix(".json").read_text("utf-8"))
        except (OSError, ValueError):
            return {}

    def keep(self, chunk: Chunk, results: list[Converted | str]) -> None:
        good = [result for result in results if not isinstance(result, str)]
        notes = {
            "marks": [mark(result.sample) for result in good],
            "differences": [r.difference for r in good if r.difference is not None],
            "mended": sum(result.mended for result in good),
            "bad": [result for result in results if isinstance(result, str)],
        }
        record = self._path(chunk.number).with_suffix(".json")
        record.unlink(missing_ok=True)  # old notes must never describe a new part
        self.write(chunk.number, (result.sample for result in good))
        write_json(record, notes)


def chunks_of(reader: Reader, source: Path, conversion: Conversion) -> Iterator[Chunk]:
    """Divide a reader's samples into parts, numbered so that a changed file changes the number."""
    for start in range(0, reader.count, PART_SIZE):
        indices = range(start, min(start + PART_SIZE, reader.count))
        files = dict.fromkeys(file for index in indices for file in reader.files(index))
        stamps = [(os.path.relpath(file, source.parent), _stamp(file)) for file in files]
        origin = digest([indices, stamps, *reader.reading])
        options = [conversion, "mended"] if conversion.mend else [conversion]
        yield Chunk(reader, indices, origin, digest([origin, *options]))


def fill(
    parts: NotedParts,
    chunks: list[Chunk],
    conversion: Conversion,
    skip_bad: bool,
    workers: int | None,
    progress: bool,
) -> None:
    """Convert the parts that are missing. Those with bad samples are retried unless `skip_bad`."""

    def done(chunk: Chunk) -> bool:
        notes = parts.notes(chunk)
        return bool(notes) and (skip_bad or not notes["bad"]) and parts.has(chunk.number)

    def entries() -> Iterator[tuple[str, Entry | str]]:
        for reader, run in groupby(missing, key=lambda chunk: chunk.reader):
            yield from read_samples(reader, (index for chunk in run for index in chunk.indices))

    missing = [chunk for chunk in chunks if not done(chunk)]
    total, left = (sum(len(chunk.indices) for chunk in some) for some in (chunks, missing))
    results, bad = map_in_order(conversion, entries(), workers), 0
    examples: dict[int, str] = {}  # a sample's name for each number of dimensions
    with progress_bar("Reading", total, progress, initial=total - left) as bar:
        for chunk in missing:
            made = []
            for index, result in zip(chunk.indices, results, strict=False):
                made.append(result)
                if isinstance(result, str):
                    bar.set_postfix(bad=(bad := bad + 1), refresh=False)
                elif (dimensions := result.sample.problem.dimensions) not in examples:
                    examples[dimensions] = chunk.reader.name(index)
                if len(examples) > 1:
                    raise InputError(
                        f"{examples[2]} is 2D, but {examples[3]} is 3D.\n"
                        "Import 2D and 3D problems from separate folders, as two data sets."
                    )
                bar.update()
            parts.keep(chunk, made)


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except (OSError, ValueError):  # a problem file may name a path that cannot exist
        return None
    return status.st_size, status.st_mtime_ns


def digest(content: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(content).encode(), digest_size=8).digest())
