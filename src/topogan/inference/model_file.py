"""Model files: safetensors weights, with a JSON description in the header. No pickle."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

import topogan
from topogan.errors import Damaged, InputError, naming
from topogan.files import replacing
from topogan.formats.run_folder import MODEL

VERSION = 1


def save_model(path: str | Path, kind: str, network: nn.Module, details: Mapping[str, Any]) -> None:
    header = {"version": VERSION, "kind": kind, "written_by": topogan.__version__, **details}
    weights = {name: w.detach().cpu().contiguous() for name, w in network.state_dict().items()}
    header["checksum"] = _checksum(json.loads(json.dumps(header)), weights)
    # Cloned, for safetensors refuses weights that share memory.
    content = save(
        {name: w.clone() for name, w in weights.items()}, {"topogan": json.dumps(header)}
    )
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_model(source: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and the weights, from a model file or a run's folder."""
    path, header, weights = _read(source)
    if (found := header["kind"]) != kind:
        raise InputError(f"{path}: this model's kind is {found}.\nGive one whose kind is {kind}.")
    return header, weights


def read_description(source: str | Path) -> dict[str, Any]:
    return _read(source)[1]


def _read(source: str | Path) -> tuple[Path, dict[str, Any], dict[str, Tensor]]:
    path = Path(source).expanduser()
    path = path / MODEL if path.is_dir() else path
    remedy = f"Give a run's {MODEL}. If that is lost, topogan train resume=<the run> remakes it."
    with naming(path):
        if not path.is_file():
            raise InputError("no such file.\nGive a model file, or a run's folder that has one.")
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["topogan"])
                version, _ = int(header["version"]), header["kind"]
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            raise Damaged(
                f"the file is truncated, damaged or not a topogan model file.\n{remedy}"
            ) from None
        if version > VERSION:
            raise InputError("a newer topogan wrote this model file.\nUpgrade topogan.")
        if "checksum" in header and header.pop("checksum") != _checksum(header, weights):
            raise Damaged(f"the file is damaged or was edited: it fails its checksum.\n{remedy}")
    return path, header, weights


def _checksum(header: Mapping[str, Any], weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, weight in sorted(weights.items()):
        digest.update(f"{name} {weight.dtype} {list(weight.shape)}".encode())
        digest.update(weight.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def load_weights(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    expected = {name: w.shape for name, w in network.state_dict().items()}
    found = {name: w.shape for name, w in weights.items()}
    for name in {**expected, **found}:
        if expected.get(name) != found.get(name):
            raise InputError(
                f"the weights do not fit the network, first at {name}.\n"
                "Use the architecture and the encoding that they were trained with."
            )
    network.load_state_dict(weights)
