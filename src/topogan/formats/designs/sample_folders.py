"""Several designs for one problem: a design's folder for each, and one picture of them all."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from topogan.errors import InputError
from topogan.files import remove, together
from topogan.formats.designs.design_files import FILES, sample_folder, write_design
from topogan.mechanics.design import Design

PICTURE = "samples.png"
_SIGNATURE = "topogan samples"  # in the picture's header, to tell it from a user's own


def require_room(folder: Path, count: int) -> None:
    """Refuse to write over anything but the samples of an earlier run."""
    earlier, picture = _earlier(folder), folder / PICTURE
    taken = [picture] if picture.exists() and not _is_signed(picture) else []
    for path in (sample_folder(folder, rank) for rank in range(1, count + 1)):
        if path.is_symlink() or path.is_file() or (path not in earlier and _design_files(path)):
            taken.append(path)
    if taken:
        raise InputError(
            f"{taken[0]}: this is not from an earlier set of samples, and would be overwritten.\n"
            "Move it, or set out to another folder."
        )


def write_samples(
    folder: Path, designs: Sequence[Design], details: Mapping[str, Any]
) -> list[Path]:
    """Write all designs, then replace any earlier set. Returns the earlier set's folders."""
    from topogan.plots.structures import plot, save

    require_room(folder, len(designs))
    try:
        with together():
            earlier = remove_samples(folder)
            for rank, design in enumerate(designs, 1):
                write_design(sample_folder(folder, rank), design, {**details, "rank": rank})
            save(plot(designs), folder / PICTURE, metadata={"Title": _SIGNATURE})
    finally:
        _remove_empty([sample_folder(folder, rank) for rank in range(1, len(designs) + 1)])
    _remove_empty(earlier)
    return earlier


def remove_samples(folder: Path) -> list[Path]:
    """Remove what `write_samples` wrote, and nothing else. Returns the samples' folders."""
    earlier = _earlier(folder)
    with together():
        if _is_signed(folder / PICTURE):
            remove(folder / PICTURE)
        for sample in earlier:
            for file in _design_files(sample):  # the summary last: it marks the others as ours
                remove(file)
    _remove_empty(earlier)
    return earlier


def _remove_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _earlier(folder: Path) -> list[Path]:
    """Find an earlier run's folders. Unlike a user's copy, each is named for its summary's rank."""
    found = {}
    for sample in folder.glob("sample_*"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            rank = json.loads((sample / "summary.json").read_text("utf-8"))["rank"]
            if sample == sample_folder(folder, rank) and not sample.is_symlink():
                found[int(rank)] = sample
    return [found[rank] for rank in sorted(found)]


def _design_files(folder: Path) -> list[Path]:
    return [folder / name for name in FILES if (folder / name).exists()]


def _is_signed(picture: Path) -> bool:
    with suppress(OSError), picture.open("rb") as file:
        return _SIGNATURE.encode() in file.read(512)
    return False
