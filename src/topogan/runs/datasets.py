"""From the `data` configuration to a data set."""

import hashlib
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from topogan.configuration import preset
from topogan.data.generation import generate, is_outdated
from topogan.data.parts import require_same_settings
from topogan.data.recipe import Recipe
from topogan.data.store import Dataset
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
    usual = preset("data", name)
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
    return {**data, **sizes, "unseen": min(data["unseen"], 4)}


def open_or_generate(data: Mapping[str, Any], run: Path | None = None) -> Dataset:
    """A file named by `data.path` is taken as it is; a missing one is made from the recipe.

    `run` is a folder that was trained on this recipe. It keeps its file, edited suite or not.
    """
    if run is not None and data["path"] is None and "suite" in data and (run / MODEL).is_file():
        from topogan.inference.model_file import read_description  # generating needs no torch

        name = read_description(run / MODEL).get("trained_on", {}).get("data")
        if name and (own := Path(data["folder"], name).expanduser()).is_file():
            dataset = Dataset(own)
            require_same_settings(own, dataset.settings, recipe_of(data).settings)
            return dataset
    path = path_of(data)
    if path.exists() or "suite" not in data:  # `path_of` has compared any file that it chose
        return Dataset(path)
    return generate(recipe_of(data), path)
