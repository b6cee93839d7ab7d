"""A job: one run of a verb, as plain data."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topogan.configuration import key_of


@dataclass(frozen=True)
class PlainJob:
    """A resolved configuration and the folder to write in, with nothing of Hydra's left."""

    config: dict[str, Any]
    folder: Path
    number: int | None = None  # within a sweep
    overrides: tuple[str, ...] = ()
    verb: str = "train"
    sweep: Path | None = None  # the folder that holds all of its jobs
    given_keys: tuple[str, ...] = ()  # dotted; those that the user set, and no `${...}` uses
    preflight: bool = False  # whether to rehearse the run before its data are made

    @property
    def name(self) -> str:
        """The job's path within its sweep's folder, or else its folder's name."""
        nested = self.sweep is not None and self.sweep in self.folder.parents
        return self.folder.relative_to(self.sweep or "").as_posix() if nested else self.folder.name

    @property
    def worst_score(self) -> float:
        """What a search is told of a trial without a result. NaN would end the search."""
        return -math.inf if self.config.get("monitor_mode") == "max" else math.inf

    @property
    def typed_keys(self) -> set[str]:
        """The top-level keys that an override gives a value to."""
        return {key_of(o).split(".")[0] for o in self.overrides if not o.startswith("~")}
