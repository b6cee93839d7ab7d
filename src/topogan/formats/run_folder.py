"""Reading a run's folder, which `runs/` writes."""

import csv
import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from topogan.errors import InputError
from topogan.files import failing_as

VERSION = 1
CONFIG, RECORD, RESULT, METRICS = "config.yaml", "run.json", "result.json", "metrics.csv"
MODEL = "model.safetensors"
LAST, BEST = Path("checkpoints", "last.ckpt"), Path("checkpoints", "best.ckpt")
PARTS = ("checkpoints", "previews", "report", "wandb")  # a run's subfolders
SWEEP = "multirun.yaml"  # Hydra's record, in the folder above the runs
Rows = dict[int, dict[str, float]]  # by step


@dataclass(frozen=True)
class RunFolder:
    """A run's files. Each is read when it is asked for, and a missing one reads as empty."""

    path: Path

    @property
    def config(self) -> dict[str, Any]:
        config = self._read(CONFIG, yaml.safe_load)
        if config.get("task") == "design":
            config.setdefault("model", {"name": "gan"})  # a run need not have named it
        return config

    @property
    def record(self) -> dict[str, Any]:
        record = self._read(RECORD, json.loads)
        if record.get("version", VERSION) > VERSION:
            raise InputError(f"{self.path / RECORD}: a newer topogan wrote it.\nUpgrade topogan.")
        return record

    @property
    def result(self) -> dict[str, float]:
        """The best model's metrics, once the run has finished."""
        return self._read(RESULT, json.loads)

    @property
    def holds_work(self) -> bool:
        return any((self.path / name).exists() for name in (LAST, BEST, MODEL, RESULT))

    @property
    def is_training(self) -> bool:
        """Whether this is a training run's folder, and not another verb's or a user's."""
        if not all((self.path / name).is_file() for name in (CONFIG, RECORD)):
            return False
        with suppress(InputError):
            return self.holds_work or "id" in self.record
        return False

    def metrics(self, up_to: float = math.inf) -> Rows:
        """Read the logged values of each step, through step `up_to`."""
        path = self.path / METRICS
        if not up_to or not path.exists():
            return {}
        damaged = f"{path}: it is damaged.\nMove it away to carry on without it."
        with path.open(encoding="utf-8", newline="") as file, failing_as(damaged):
            return {
                step: {name: float(value) for name, value in row.items() if value}
                for row in csv.DictReader(file)
                if (step := int(row.pop("step"))) <= up_to
            }

    def _read(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        path = self.path / name
        if not path.exists():
            return {}
        with suppress(OSError, ValueError, yaml.YAMLError):
            if isinstance(content := parse(path.read_text("utf-8")), dict):
                return content
        raise InputError(f"{path}: it is damaged.\nRestore it, or move that run away.")


def runs_under(sweep: Path) -> list[Path]:
    """The folders of a sweep's jobs, however `hydra.sweep.subdir` nests them."""
    found, seen = [], set()
    for parent, folders, names in os.walk(sweep, followlinks=True):
        place = Path(parent)
        is_job = CONFIG in names and (RECORD in names or place.parent == sweep)
        if place.resolve() in seen:
            folders.clear()
        elif is_job and place != sweep:
            found.append(place)
            folders[:] = [name for name in folders if name not in PARTS]
        seen.add(place.resolve())
    return sorted(found, key=lambda path: (len(str(path)), path))
