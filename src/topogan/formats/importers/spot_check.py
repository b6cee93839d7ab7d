"""Checking a few samples of a source before the long conversion begins."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from topogan.data.summary import pick_evenly
from topogan.errors import InputError
from topogan.formats.importers.checks import STIFFER, misreading
from topogan.formats.importers.reader import Entry
from topogan.formats.importers.sources import Source, read_samples
from topogan.parallel import map_in_order


@dataclass
class _Finding:
    name: str
    difference: float | None = None
    disagreement: str | None = None
    tried_mirrors: bool = False
    misreading: str | None = None


def spot_check(
    source: Source, count: int, *, compare: bool, workers: int | None
) -> tuple[list[float], int]:
    """Check about `count` samples against the source's figures, or against their mirror images.

    Returns the relative differences from those figures, and the number of designs that beat their
    mirror images. A disagreement stops the import even if bad samples may be skipped, because it
    casts doubt on the samples that were not checked.
    """

    def examine(item: tuple[str, Entry]) -> _Finding:
        finding, entry = _Finding(item[0]), item[1]
        try:
            if compare and entry.verify:
                finding.difference = entry.verify()
            # A stored compliance already vouches for the design; nothing else does.
            vouched = entry.verify and source.readers[0].evidence == "compliance"
            if not vouched and entry.sample.density is not None:
                finding.tried_mirrors, finding.misreading = True, misreading(entry.sample)
        except InputError as error:
            finding.disagreement = str(error)
        return finding

    findings = list(map_in_order(examine, _spread(source, count), workers))
    if wrong := [finding for finding in findings if finding.disagreement]:
        remedy = "To keep those that agree, add check=all skip_bad=true; to trust all, check=0."
        if 2 * len(wrong) > len(findings):  # the few that agree may do so by chance
            remedy = "With most of them wrong, see that the files are whole and belong together."
        raise InputError(
            f"{len(wrong)} of {len(findings)} samples that were checked disagree with the source. "
            f"The first is\n{wrong[0].name}: {wrong[0].disagreement}\n{remedy}"
        )
    tried = sum(finding.tried_mirrors for finding in findings)
    if 2 * len(beaten := [finding for finding in findings if finding.misreading]) > tried:
        way = Counter(finding.misreading for finding in beaten).most_common(1)[0][0]
        example = next(finding.name for finding in beaten if finding.misreading == way)
        raise InputError(
            f"{len(beaten)} of {tried} designs that were checked do not suit their problems. "
            f"For example,\n{example}: the design is over {STIFFER} times as stiff {way}.\n"
            "Save designs with row 0 on top, in 3D layer 0 in front, and 1, or black, for solid; "
            "to trust them, add check=0."
        )
    return [f.difference for f in findings if f.difference is not None], tried - len(beaten)


def _spread(source: Source, count: int) -> Iterator[tuple[str, Entry]]:
    """Read evenly spaced samples, and at least one of every file. Bad ones are reported later."""
    chosen, start = pick_evenly(np.arange(source.count), count), 0
    for reader in source.readers if count else ():
        indices = chosen[(start <= chosen) & (chosen < start + reader.count)] - start
        entries = read_samples(reader, indices.tolist() or range(min(reader.count, 1)))
        yield from ((name, entry) for name, entry in entries if isinstance(entry, Entry))
        start += reader.count
