"""From the `data` configuration to a data set."""

import hashlib
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from topogan.compat.old_runs import differs_in_settings
from topogan.configuration import preset
from topogan.data.generation import generate, is_outdated
from topogan.data.recipe import Recipe
from topogan.data.store import Dataset
from topogan.data.suites import suite_named
from topogan.errors import InputError, naming
from topogan.formats.run_folder import MODEL
from topogan.registry import check_options

_NOT_THE_RECIPE = ("name", "folder", "path")


def recipe_of(data: Mapping[str, Any]) -> Recipe:
    options = {key: value for key, value in data.items() if key not in _NOT_THE_RECIPE}
    if "suite" not in options:
        raise InputError("data.path is missing.\nGive data.path=my.h5, or a recipe: data=square32.")
    with naming("data"):
        check_options(Recipe, options)
        return Recipe(**options)


def path_of(data: Mapping[str, Any]) -> Path:
    """`data.path`, or `<folder>/<name>.h5`, with fingerprints of overrides and of edits."""
    if data["path"] is not None:
        return Path(str(data["path"])).expanduser()
    recipe, name = recipe_of(data), data["name"]
    usual = preset("data", name, dict.fromkeys(_NOT_THE_RECIPE))
    if usual is None or recipe != recipe_of(usual):
        settings = json.dumps(recipe.settings, sort_keys=True)
        name += "-" + hashlib.sha256(settings.encode()).hexdigest()[:8]
    path = Path(data["folder"], f"{name}.h5").expanduser()
    if is_outdated(recipe, path):
        print(f"Suite {recipe.suite} has changed since {path} was made.", file=sys.stderr)
        return path.with_stem(f"{name}-{recipe.fingerprint()}")
    return path


def data_of_run(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """A training run's `data`, which `tiny` shrinks to a few small problems."""
    data = config["data"]
    if not (config["tiny"] and data["path"] is None and "suite" in data):
        return data
    sizes = {"width": 18, "height": 12, "train": 8, "validation": 4, "test": 4}
    if data.get("depth") or len(suite_named(data["suite"]).grid(np.random.default_rng(0))) == 3:
        sizes |= {"width": 10, "height": 6, "depth": 4}
    if isinstance(optima := data.get("optima"), int) and optima > 2:
        sizes["optima"] = 2
    return {**data, **sizes, "unseen": min(data["unseen"], 4)}


def open_or_generate(data: Mapping[str, Any], run: Path | None = None) -> Dataset:
    """A file named by `data.path` is taken as it is; a missing one is made from the recipe.

    `run` is a folder that was trained on this recipe. It keeps its file, edited suite or not.
    """
    path = _path_for(data, run)
    if path.exists() or "suite" not in data:  # any file that was chosen has been compared
        return Dataset(path)
    return generate(recipe_of(data), path)


def must_generate(data: Mapping[str, Any], run: Path) -> bool:
    return "suite" in data and not _path_for(data, run).exists()


def open_if_there(data: Mapping[str, Any], run: Path) -> Dataset | None:
    path = _path_for(data, run)
    return Dataset(path) if path.exists() else None


def _path_for(data: Mapping[str, Any], run: Path | None) -> Path:
    if run is not None and data["path"] is None and "suite" in data:
        name = _trained_on(run).get("data")
        if name and (path := Path(data["folder"], name).expanduser()).is_file():
            recipe_of(data).require_made(Dataset(path))
            return path
    return path_of(data)


def require_same_data(dataset: Dataset, run: Path) -> None:
    """Refuse a data set other than the one that the folder's run has trained on."""
    from topogan.runs.inputs import changed_input, known_input, note_input

    fingerprint, known = dataset.fingerprint(), known_input(run)
    changed = known not in (None, fingerprint)
    if known is None and (trained_on := _trained_on(run)):
        changed = differs_in_settings(dataset, trained_on)
    if changed:
        other_way = "start_from.generator=<this folder> starts one from these weights"
        raise changed_input(f"{dataset.path}: the data set", run, other_way)
    note_input(run, fingerprint)


def _trained_on(run: Path) -> dict[str, Any]:
    from topogan.inference.model_file import read_description  # generating needs no torch

    with suppress(InputError):  # there is no model yet, or none that can be read
        return read_description(run / MODEL).get("trained_on", {})
    return {}
