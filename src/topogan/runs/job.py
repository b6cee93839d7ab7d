"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class PlainJob:
    """A resolved configuration and the folder to write in, with nothing of Hydra's left."""

    config: dict[str, Any]
    folder: Path
    number: int | None = None  # within a sweep
    overrides: tuple[str, ...] = ()
