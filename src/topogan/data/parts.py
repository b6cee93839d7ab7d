"""Building a data set from small finished files, so that an interruption loses little."""

import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from topogan.data.store import Dataset, Sample, write_dataset
from topogan.errors import InputError
from topogan.files import write_json


class Parts:
    """The folder `<target>.parts`, holding numbered data sets that share their settings."""

    def __init__(self, target: Path, settings: Mapping[str, Any]) -> None:
        self.target, self.settings = target, settings
        self.folder = target.with_name(f"{target.name}.parts")
        record = self.folder / "settings.json"
        found = None
        with suppress(OSError, ValueError):  # if it is damaged, `has` checks each part
            found = json.loads(record.read_text("utf-8"))
        if isinstance(found, dict):
            require_same_settings(self.folder, found, settings)
        else:
            write_json(record, settings)

    def was_written(self, number: int) -> bool:
        return self._path(number).exists()

    def has(self, number: int) -> bool:
        """Whether that part exists, is undamaged, and has these settings."""
        try:
            part = self.read(number)
            require_same_settings(part.path, part.settings, self.settings)
            list(part)
        except InputError:
            return False
        return True

    def read(self, number: int) -> Dataset:
        return Dataset(self._path(number))

    def write(self, number: int, samples: Iterable[Sample], made_by: str = "") -> None:
        write_dataset(self._path(number), samples, self.settings, made_by)

    def join(self, count: int) -> Dataset:
        """Turn parts 0 to `count - 1` into the target, and remove them."""
        samples = (sample for number in range(count) for sample in self.read(number))
        makers = {self.read(number).made_by for number in range(count)} - {""}
        write_dataset(self.target, samples, self.settings, ", ".join(sorted(makers)))
        shutil.rmtree(self.folder, ignore_errors=True)
        return Dataset(self.target)

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:06d}.h5"


def require_same_settings(path: Path, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse the file at `path` if any `wanted` setting differs from the one `found` in it."""
    for key, value in json.loads(json.dumps(wanted)).items():
        if found.get(key) != value:
            raise InputError(
                f"{path}: it was made with {key} = {found.get(key)!r}, not {value!r}.\n"
                "Choose another path, or remove this one to make it anew."
            )


def progress_bar(label: str, total: int, shown: bool, items: Any = None, **options: Any) -> tqdm:
    """A bar that counts samples. `options` go to tqdm."""
    options.setdefault("unit", " samples")
    return tqdm(items, label, total, mininterval=1, disable=not shown, **options)
