"""A data set for a plain `DataLoader`, and the way from its dicts back to a `Batch`."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from topogan.configuration import plain
from topogan.data.examples import Examples, StoredProblems
from topogan.errors import InputError
from topogan.mechanics.geometry.symmetry import Pose
from topogan.mechanics.problem import Problem
from topogan.training.batch import Batch

# A problem cannot be collated, so a sample carries an address: a key of this dict, a row, a pose.
_DATASETS: dict[int, "TorchDataset"] = {}


class TorchDataset(Dataset):
    """Samples as dicts of tensors. `DesignData.torch_dataset` makes one, and lists the keys."""

    def __init__(
        self, examples: Examples, rows: np.ndarray, description: dict[str, Any], *, augment: bool
    ) -> None:
        self.examples, self.rows, self.augment = examples, rows, augment
        self.description = plain(description, "data")  # as a model's `hparams` hold it
        identity = [examples.dataset.identity, str(examples.dataset.path), description]
        self.key = zlib.crc32(json.dumps(identity, sort_keys=True).encode())
        _DATASETS[self.key] = self

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        row, pose = int(self.rows[index]), 0
        if self.augment:  # only by poses that keep the grid, or the batch would not stack
            grids = [self.examples.shape((row, pose)) for pose in range(len(self.examples.poses))]
            poses = [pose for pose, grid in enumerate(grids) if grid == grids[0]]
            pose = poses[int(torch.randint(len(poses), ()))]
        arrays = self.examples[row, pose]._asdict() | {"problem": [self.key, row, pose]}
        return {name: torch.tensor(value) for name, value in arrays.items() if value is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _DATASETS[self.key] = self  # in a spawned process


@dataclass(frozen=True, eq=False)
class _AddressedProblems(Sequence[Problem]):
    """A batch's problems, read only if a loss term, a metric or the generator asks for them."""

    addresses: Tensor | None

    @property
    def poses(self) -> list[Pose]:
        """How each problem was turned from the one in the file."""
        return [self._stored(index).poses[0] for index in range(len(self))]

    def __len__(self) -> int:
        return len(self._rows())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        return self._stored(index)[0]

    def _stored(self, index: int) -> StoredProblems:
        key, row, pose = self._rows()[index]
        return StoredProblems(_DATASETS[key].examples, [(row, pose)])

    def _rows(self) -> list[list[int]]:
        if self.addresses is None:
            raise InputError(
                "the batch has no key 'problem', which a solve needs.\n"
                "Keep that key of DesignData.torch_dataset's samples."
            )
        return self.addresses.tolist()


def batch_from_dict(tensors: Any, dtype: Any) -> Batch:
    """Convert what a plain `DataLoader` yields, for a model of that `dtype`.

    Any further keys become attributes of the batch.
    """
    names = ("inputs", "conditions", "regions", "volume_fraction")
    if not isinstance(tensors, Mapping) or not set(names) <= set(tensors):
        raise InputError(
            f"a batch must be a dict with the keys {', '.join(names)} and reference.\n"
            'Load it from data.torch_dataset("train").'
        )
    parts: Any = {name: tensors[name] for name in names} | {"reference": tensors.get("reference")}
    batch = Batch(_AddressedProblems(tensors.get("problem")), **parts)
    batch = batch.to(torch.promote_types(dtype, torch.float32))  # budgets need the digits
    vars(batch).update({key: tensors[key] for key in tensors.keys() - {"problem", *vars(batch)}})
    return batch


def description_of(tensors: Mapping[str, Tensor]) -> dict[str, Any] | None:
    """Return `DesignData.description` for the data set that a plain loader's batch is from."""
    return _DATASETS[int(tensors["problem"][0, 0])].description if "problem" in tensors else None
