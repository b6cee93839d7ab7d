"""Model files: safetensors weights, with a JSON description in the header. No pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

import topogan
from topogan.errors import InputError, naming
from topogan.files import replacing
from topogan.formats.run_folder import MODEL

VERSION = 1


def save_model(path: str | Path, kind: str, network: nn.Module, details: Mapping[str, Any]) -> None:
    header = {"version": VERSION, "kind": kind, "written_by": topogan.__version__, **details}
    weights = {name: w.detach().cpu().contiguous() for name, w in network.state_dict().items()}
    # Cloned, for safetensors refuses weights that share memory.
    content = save(
        {name: w.clone() for name, w in weights.items()}, {"topogan": json.dumps(header)}
    )
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_model(source: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and the weights, from a model file or a run's folder."""
    with _opened(source) as (header, file):
        if (found := header["kind"]) != kind:
            raise InputError(f"this model's kind is {found}.\nGive one whose kind is {kind}.")
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def read_description(source: str | Path) -> dict[str, Any]:
    with _opened(source) as (header, _):
        return header


@contextmanager
def _opened(source: str | Path) -> Iterator[tuple[dict[str, Any], Any]]:
    path = Path(source).expanduser()
    path = path / MODEL if path.is_dir() else path
    with naming(path):
        if not path.is_file():
            raise InputError("no such file.\nGive a model file, or a run's folder that has one.")
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["topogan"])
                if int(header["version"]) > VERSION:
                    raise InputError("a newer topogan wrote this model file.\nUpgrade topogan.")
                yield header, file
        except InputError:
            raise
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            raise InputError(
                "the file is truncated, or is not a topogan model file.\n"
                f"Copy it again, or use the {MODEL} in a run's folder."
            ) from None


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
