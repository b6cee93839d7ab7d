"""From a source to a data set: check, convert part by part, filter, split and join."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topogan.data.parts import progress_bar, require_same_settings
from topogan.data.store import SPLITS, Dataset, default_held_out, write_dataset
from topogan.data.summary import FLAWS, MARK, Summary, has_any_flaw, mark_duplicates, summarise
from topogan.errors import InputError, require_choice, require_count
from topogan.files import write_text
from topogan.formats.importers.conversion import Conversion, NotedParts, chunks_of, digest, fill
from topogan.formats.importers.native_files import Stored
from topogan.formats.importers.sources import FORMATS, Source, open_source
from topogan.formats.importers.spot_check import spot_check
from topogan.mechanics.optimize.simp import REFERENCE

VERSION = 1
CHECKED = 32
SHOWN = 5  # bad samples named in an error; a file lists them all


def import_dataset(
    source: str | Path,
    out: str | Path,
    *,
    format: str | None = None,
    references: bool = False,
    skip_bad: bool = False,
    pair_forces: bool = True,
    check: int | str = CHECKED,
    drop: Sequence[str] | str = (),
    validation: int | None = None,
    test: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> Summary:
    """Convert `source` to the data set `out`, resuming an interrupted call, and summarise it.

    Args:
        source: A file or folder in one of `FORMATS`.
        out: The HDF5 file to write.
        format: The source's format. By default it is detected.
        references: Run SIMP for the problems that have no design.
        skip_bad: Leave out unreadable files and samples, instead of stopping.
        pair_forces: For QuickTO, exchange the forces that it recorded at each other's places.
        check: How many samples to check against the source's own figures, or "all".
        drop: Leave out the samples that have any of these `FLAWS`.
        validation: Samples to take from train if the source lacks this split. By default 5%.
        test: Likewise for the test split.
        seed: Chooses those samples.
        workers: Threads. By default there is one for each core.
        progress: Whether to show progress bars.
    """
    drop = [drop] if isinstance(drop, str) else drop
    held_out = {"validation": validation, "test": test}
    switches = {"references": references, "skip_bad": skip_bad, "pair_forces": pair_forces}
    for key, value in switches.items():
        if not isinstance(value, bool):
            raise InputError(f"{key} is {value!r}.\nUse true or false.")
    require_count("check", 0 if check == "all" else check)
    for flaw in drop if isinstance(drop, Sequence) else [drop]:
        require_choice("flaw to drop", flaw, FLAWS)
    for key, count in held_out.items():
        require_count(key, 0 if count is None else count)
    require_count("seed", seed)

    path, out = (Path(os.path.abspath(Path(p).expanduser())) for p in (source, out))  # noqa: PTH100
    opened = open_source(path, format, out)
    if opened.unreadable and not (skip_bad and opened.readers):
        raise _refusal(opened.unreadable, "file", out)
    has_pairs = opened.format == "quickto"
    if not (pair_forces or has_pairs):
        raise InputError(f"pair_forces is for quickto, and this is {opened.format}.\nLeave it out.")
    simp = _simp_options(opened)
    conversion = Conversion(simp if references else None, check == "all", pair_forces and has_pairs)
    chunks = [chunk for reader in opened.readers for chunk in chunks_of(reader, path, conversion)]
    settings: dict[str, Any] = {
        "imported": VERSION,
        "format": opened.format,
        "source": path.name,
        "references": references,
        "drop": sorted(drop),
        **({"pair_forces": pair_forces} if has_pairs else {}),
        **held_out,
        "seed": seed,
        "source_fingerprint": f"{digest([chunk.origin for chunk in chunks]):016x}",
    }
    if out.exists():
        return summarise(_open_finished(out, settings), progress=progress)

    tried = 0 if opened.format == "topogan" else CHECKED if isinstance(check, str) else check
    differences, suited = spot_check(opened, tried, compare=check != "all", workers=workers)
    parts = NotedParts(out, {"imported": VERSION})
    fill(parts, chunks, conversion, skip_bad, workers, progress)
    marks, bad, mended = [np.empty(0, MARK)], list(opened.unreadable), 0
    for notes in map(parts.notes, chunks):
        marks.append(np.array([tuple(row) for row in notes["marks"]], MARK))
        bad += notes["bad"]
        mended += notes.get("mended", 0)
        differences += notes["differences"]
    found = mark_duplicates(np.concatenate(marks))
    if bad and not (skip_bad and len(found)):
        raise _refusal(bad, "sample", out, among=opened.count)
    kept = ~has_any_flaw(found, drop)
    if not kept.any():
        cause = f"drop leaves none of its {len(found)} samples" if len(found) else "it is empty"
        raise InputError(f"{path}: {cause}.\nDrop fewer kinds, or give another source.")

    final = found[kept]
    settings["simp"] = simp
    settings["outcome"] = {
        "compared": len(differences),
        "largest_difference": max(differences, default=None),
        "beat_their_mirror_images": suited,
        **({"forces_exchanged": mended} if has_pairs else {}),
        "skipped_files": len(opened.unreadable),
        "skipped_samples": len(bad) - len(opened.unreadable),
        "dropped": int((~kept).sum()),
        "carved": _carve_splits(final, held_out, seed),
    }
    _list_bad(bad, out)
    everything = (sample for chunk in chunks for sample in parts.read(chunk.number))
    chosen = (sample for sample, keep in zip(everything, kept, strict=True) if keep)
    samples = (replace(s, split=SPLITS[to]) for s, to in zip(chosen, final["split"], strict=True))
    write_dataset(out, progress_bar(f"Writing {out.name}", len(final), progress, samples), settings)
    shutil.rmtree(parts.folder, ignore_errors=True)
    return Summary(Dataset(out), mark_duplicates(final))


def bad_list(out: Path) -> Path:
    """The text file that lists the files and samples that an import could not use."""
    return out.with_name(f"{out.stem}.bad.txt")


def _carve_splits(marks: np.ndarray, wanted: dict[str, int | None], seed: int) -> dict[str, int]:
    """Move training samples to the splits that the source lacks; solved ones go first."""
    train = np.random.default_rng(seed).permutation(np.flatnonzero(marks["split"] == 0))
    train = train[np.argsort(marks["no_design"][train], kind="stable")]
    usual = default_held_out(len(train))
    carved = {}
    for split, count in wanted.items():
        if count == 0 or SPLITS.index(split) in marks["split"]:
            continue
        if count is not None and count >= len(train):
            raise InputError(
                f"{split} is {count}, but only {len(train)} training samples are left.\nUse fewer."
            )
        if (count := count or usual) < len(train):
            marks["split"][train[:count]] = SPLITS.index(split)
            carved[split], train = count, train[count:]
    return carved


def _simp_options(source: Source) -> dict[str, Any]:
    """SIMP's settings for new references and for polishing. A topogan data set keeps its own."""
    stored = (r.settings.get("simp", {}) for r in source.readers if isinstance(r, Stored))
    radius = FORMATS[source.format].radius or REFERENCE["radius"]
    return {**REFERENCE, "radius": radius, **next(stored, {})}


def _open_finished(out: Path, settings: dict[str, Any]) -> Dataset:
    """Open the result of an earlier import, if that had the same source and options."""
    try:
        dataset = Dataset(out)
    except InputError:
        dataset = None
    if dataset is None or "imported" not in dataset.settings:
        raise InputError(f"{out}: it exists, and no import made it.\nChoose another file as out.")
    options = {key: value for key, value in settings.items() if key != "source_fingerprint"}
    if "pair_forces" not in dataset.settings and options.pop("pair_forces", False):
        advice = "To have them paired, remove it and import again."
        print(f"Warning: {out} has its forces as recorded. {advice}", file=sys.stderr)
    require_same_settings(out, dataset.settings, options)
    if dataset.settings["source_fingerprint"] != settings["source_fingerprint"]:
        raise InputError(
            f"{out}: it was made from other files, or before they changed.\n"
            "Choose another path, or remove this one to make it anew."
        )
    return dataset


def _refusal(messages: list[str], thing: str, out: Path, among: int = 0) -> InputError:
    _list_bad(messages, out)
    count, shown = len(messages), [message.replace("\n", " ") for message in messages[:SHOWN]]
    if count > SHOWN:
        shown.append(f"and {count - SHOWN:,} more, listed in {bad_list(out)}")
    subject = f"{count:,} of {among:,} {thing}s" if among else f"{count} {thing}{'s' * (count > 1)}"
    return InputError(
        "\n  ".join([f"{subject} cannot be used:", *shown])
        + "\nMend what is named and run the same command, which carries on; or add skip_bad=true."
    )


def _list_bad(messages: list[str], out: Path) -> None:
    if messages:
        text = "".join(message.replace("\n", " ") + "\n" for message in messages)
        write_text(bad_list(out), text.encode(errors="replace").decode())
    else:
        bad_list(out).unlink(missing_ok=True)
