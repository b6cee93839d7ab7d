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
from topogan.networks.state import plain_keys, shapes_of

VERSION = 1
_CONTAINERS: dict[str, type] = {"dict": dict, "list": list, "tuple": tuple, "set": set}


def save_model(path: str | Path, kind: str, network: nn.Module, details: Mapping[str, Any]) -> None:
    """Write a network's state and its description, `details`, to a model file."""
    header = {"version": VERSION, "kind": kind, "written_by": topogan.__version__, **details}
    weights: dict[str, Tensor] = {}
    state = plain_keys(network.state_dict().items())
    encoded = {name: _encode(name, value, weights) for name, value in state.items()}
    if others := {name: value for name, value in encoded.items() if value != {"tensor": name}}:
        header["state"] = others
    header["checksum"] = _checksum(json.loads(json.dumps(header)), weights)
    content = save(weights, {"topogan": json.dumps(header)})
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_model(source: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the description and the state dict, from a model file or a run's folder."""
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
    others = {name: _decode(value, weights) for name, value in header.pop("state", {}).items()}
    return path, header, weights | others


def _encode(name: str, value: Any, weights: dict[str, Tensor]) -> Any:
    """Return a state entry as JSON, and put the tensors in it into `weights`."""
    if isinstance(value, Tensor):
        real = torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
        # Cloned, for safetensors refuses weights that share memory.
        weights[name] = real.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"complex" if value.is_complex() else "tensor": name}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    for kind, container in _CONTAINERS.items():
        if isinstance(value, container):
            items = enumerate(value.items() if kind == "dict" else value)  # type: ignore[attr-defined,arg-type]
            return {kind: [_encode(f"{name}.{index}", item, weights) for index, item in items]}
    raise InputError(
        f"the network's state holds a {type(value).__name__} in {name}, which a file cannot.\n"
        "Return tensors, numbers, text, lists and dicts from get_extra_state."
    )


def _decode(value: Any, weights: dict[str, Tensor]) -> Any:
    """Undo `_encode`, and take the tensors that the entry names out of `weights`."""
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](_decode(item, weights) for item in content)
    tensor = weights.pop(content)
    return torch.view_as_complex(tensor) if kind == "complex" else tensor


def _checksum(header: Mapping[str, Any], weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, weight in sorted(weights.items()):
        digest.update(f"{name} {weight.dtype} {list(weight.shape)}".encode())
        digest.update(weight.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def load_weights(network: nn.Module, weights: Mapping[str, Any]) -> None:
    """Load a state dict, or name the first entry that does not fit the network."""
    expected, weights = shapes_of(network), plain_keys(weights.items())
    for name in {**expected, **weights}:
        in_both = name in expected and name in weights
        if not in_both or expected[name] not in (None, getattr(weights[name], "shape", None)):
            raise InputError(
                f"the weights do not fit the network, first at {name}.\n"
                "Use the architecture and the encoding that they were trained with."
            )
    network.load_state_dict(
        dict(zip(network.state_dict(), map(weights.get, expected), strict=True))
    )
