"""Reading Lightning's checkpoints without Lightning. Nothing but plain data is unpickled."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from topogan.errors import Damaged, InputError, naming
from topogan.formats.run_folder import LAST, MODEL
from topogan.inference.model_file import read_description

VERSION = 1


def is_checkpoint(source: str | Path) -> bool:
    return Path(source).suffix == ".ckpt" and not Path(source).expanduser().is_dir()


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """A checkpoint file, or a run folder's last one."""
    path = Path(source).expanduser()
    path = path / LAST if path.is_dir() else path
    with naming(path):
        if not path.is_file():
            raise InputError("no such file.\nGive a checkpoint, or a run's folder that has one.")
        require_whole(path)
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            version = checkpoint["topogan"]["version"]
        except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError, TypeError):
            raise InputError("this is not a topogan checkpoint.\nUse another one.") from None
        if version > VERSION:
            raise InputError("a newer topogan wrote this checkpoint.\nUpgrade topogan.")
    return checkpoint


def require_whole(path: str | Path) -> None:
    """A checkpoint is a zip archive, whose checksums torch writes but never compares."""
    try:
        with zipfile.ZipFile(path) as archive:
            # torch reads nothing from an entry that is marked as a folder, and says nothing.
            whole = not (archive.testzip() or any(e.external_attr & 16 for e in archive.infolist()))
    except Exception:  # a damaged archive can raise anything
        whole = False
    if not whole:
        raise Damaged(
            "the file is truncated, damaged or not a topogan checkpoint.\n"
            "Copy it again, or use another one."
        )


def read_generator(path: str | Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """What a model file of this checkpoint would hold: the generator's EMA, if there is one."""
    checkpoint = read_checkpoint(path)
    weights = weights_of(checkpoint, "averaged.module") or weights_of(checkpoint, "generator")
    if not weights:
        raise InputError(f"{path}: it holds no generator.\nGive the checkpoint of a design run.")
    description = checkpoint.get("description") or read_description(run_of(path) / MODEL)
    description["trained_on"]["steps"] = checkpoint["global_step"]
    return description, weights


def weights_of(checkpoint: dict[str, Any], network: str) -> dict[str, Tensor]:
    state, prefix = checkpoint["state_dict"], f"{network}."
    return {key.removeprefix(prefix): w for key, w in state.items() if key.startswith(prefix)}


def run_of(path: str | Path) -> Path:
    """The run's folder around a checkpoint that does not describe its own networks."""
    folder = Path(path).expanduser().absolute().parent.parent
    if not (folder / MODEL).is_file():
        raise InputError(
            f"{path}: it does not describe its networks, as its run's {MODEL} does.\n"
            "Put it back in that run's checkpoints folder, or use the model file."
        )
    return folder
