"""From the `data` configuration to a data set."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from topogan.configuration import CONF
from topogan.data.generation import generate
from topogan.data.recipe import Recipe
from topogan.data.store import Dataset
from topogan.errors import InputError, naming
from topogan.registry import check_options

_NOT_THE_RECIPE = ("defaults", "name", "folder", "path")


def recipe_of(data: Mapping[str, Any]) -> Recipe:
    options = {key: value for key, value in data.items() if key not in _NOT_THE_RECIPE}
    if "suite" not in options:
        raise InputError("data.path is missing.\nGive data.path=my.h5, or a recipe: data=square32.")
    with naming("data"):
        check_options(Recipe, options)
        return Recipe(**options)


def path_of(data: Mapping[str, Any]) -> Path:
    """`data.path`, or `<folder>/<name>.h5`, with a fingerprint if the recipe was overridden."""
    if data["path"] is not None:
        return Path(str(data["path"])).expanduser()
    recipe, name = recipe_of(data), data["name"]
    preset = CONF / "data" / f"{name}.yaml"
    if not preset.is_file() or recipe != recipe_of(yaml.safe_load(preset.read_text("utf-8"))):
        settings = json.dumps(recipe.settings, sort_keys=True)
        name += "-" + hashlib.sha256(settings.encode()).hexdigest()[:8]
    return Path(data["folder"], f"{name}.h5").expanduser()


def data_of_run(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """A training run's `data`, which `tiny` shrinks to a few small problems."""
    data = config["data"]
    if not (config["tiny"] and data["path"] is None and "suite" in data):
        return data
    sizes = {"width": 18, "height": 12, "train": 8, "validation": 4, "test": 4}
    return {**data, **sizes, "unseen": min(data["unseen"], 4)}


def open_or_generate(data: Mapping[str, Any]) -> Dataset:
    """A file named by `data.path` is taken as it is; a missing one is made from the recipe."""
    path = path_of(data)
    if data["path"] is not None and (path.exists() or "suite" not in data):
        return Dataset(path)
    return generate(recipe_of(data), path)
