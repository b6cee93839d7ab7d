"""The files of a source, in an order that does not depend on the file system."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from topogan.errors import InputError


def files_under(folder: Path) -> Iterator[Path]:
    """Leaves out hidden files, and the folders in which topogan keeps unfinished work."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.\nMake the folder readable.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        skipped = (".parts", ".cache", "__MACOSX")
        inner = (name for name in folders if name[0] != "." and not name.endswith(skipped))
        folders[:] = [] if real in seen else sorted(inner, key=natural_order)
        if real not in seen:
            yield from (Path(parent, n) for n in sorted(names, key=natural_order) if n[0] != ".")
        seen.add(real)


def natural_order(name: object) -> list[str]:
    """A sorting key that puts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(name))]
