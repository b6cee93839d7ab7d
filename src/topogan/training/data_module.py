"""The data module: a data set, an encoding, and the batches that a step needs."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from topogan.batched.devices import CPU, float64_device
from topogan.batched.encodings import can_encode
from topogan.batched.problems import Problems
from topogan.configuration import Choice, plain, resolve_config
from topogan.data.examples import CACHE_GB, Examples
from topogan.data.recipe import Recipe
from topogan.data.store import Dataset
from topogan.errors import InputError, require_count, require_flag
from topogan.inference.training_range import extras_learned, ranges_of
from topogan.mechanics.optimize.simp import REFERENCE
from topogan.training.batch import Batch
from topogan.training.hardware import automatic_workers
from topogan.training.loaders import StepLoader, indexed_loader
from topogan.training.sampling import StepSampler, batches_of_one_grid, stored_batch
from topogan.training.torch_dataset import TorchDataset

SURVEYED = 1000  # training problems from which the model file's ranges are taken


class DesignData(LightningDataModule):
    """A data set, encoded and cut into batches for any Trainer.

    An epoch has one step for each batch of the training split; several processes, and
    accumulation, share those out. The critic's updates draw further batches.

    Args:
        path: A data set's file, or a data set or a selection from `tg.load_dataset`. A checkpoint
            names only the file.
        batch_size: Problems in a batch, in each process. A batch holds one grid.
        encoding: What the networks see of a problem: a name, or a dict as in the YAML.
        pose: `canonical` turns every problem to one pose, `augment` to a random one (data
            augmentation), and `none` leaves it as it is.
        workers: Processes that prepare training batches; by default none on a CPU, and for a GPU
            one for each spare core, up to 8.
        reuse_batch: Use one batch for all of a step's updates.
        fresh_from: From this step on the generator gets endless new problems, without references.
        seed: Decides the order of the batches; by default that of `seed_everything`, or else 0.
        cache_gb: The most disk space, in GB, for this data set's encoded samples. Those that do
            not fit are encoded each time that they are used.
        spare_folder: Where encoded samples are cached if the data set's folder is read-only.
        batched: Solve and encode in batches on a CPU too, as is done on a GPU.
    """

    encodes_on_device = True  # whether fresh problems may wait for the device to encode them

    def __init__(
        self,
        path: str | Path | Dataset,
        *,
        batch_size: int = 16,
        encoding: Choice = "rich",
        pose: str = "canonical",
        workers: int | None = None,
        reuse_batch: bool = False,
        fresh_from: int | None = None,
        seed: int | None = None,
        cache_gb: float = CACHE_GB,
        spare_folder: str | Path = ".",
        batched: bool = False,
    ) -> None:
        super().__init__()
        require_count("batch_size", batch_size, 1)
        require_count("loader.workers", 0 if workers is None else workers)
        require_flag("batched", batched)
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        require_count("seed", seed)
        self.dataset = path if isinstance(path, Dataset) else Dataset(path)
        if fresh_from is not None:
            require_count("loader.fresh_from", fresh_from)
            if "suite" not in self.dataset.settings:
                raise InputError("loader.fresh_from needs a generated data set.\nSet it to null.")
        encoding = resolve_config("encoding", encoding, "rich")
        self.examples = Examples(self.dataset.path, encoding, pose, Path(spare_folder), cache_gb)
        settings = {
            "path": self.dataset.path,
            "batch_size": batch_size,
            "encoding": encoding,
            "pose": pose,
            "workers": workers,
            "reuse_batch": reuse_batch,
            "fresh_from": fresh_from,
            "seed": seed,
            "cache_gb": cache_gb,
            "batched": batched,
        }
        self.save_hyperparameters(plain(settings, "DesignData"))
        self._loader: StepLoader | None = None

    def setup(self, stage: str) -> None:
        # Lightning sets up callbacks before the model, and some of them copy it.
        if self.trainer and hasattr(model := self.trainer.lightning_module, "build_for_data"):
            model.build_for_data(self.description, training=stage == "fit")  # type: ignore[operator]

    @property
    def in_channels(self) -> int:
        """The number of channels that a generator gets, apart from any latent noise."""
        return len(self.examples.inputs)

    @property
    def critic_channels(self) -> int:
        """The number of channels that a critic gets: the inputs, its conditions and a design."""
        return self.in_channels + len(self.examples.conditions) + 1

    def torch_dataset(self, split: str = "train") -> TorchDataset:
        """Return one split as a torch `Dataset`, for a `DataLoader` of your own.

        A sample is a dict of tensors: `inputs`, `conditions`, `regions` and `reference`, each
        `(channels, *grid)`; `volume_fraction`; and `problem`, by which a solve finds the problem.
        The samples of a batch must share a grid.
        """
        if self.hparams["fresh_from"] is not None:
            raise InputError("a plain DataLoader has no fresh problems.\nLeave fresh_from out.")
        rows = self._rows(split, f"Use one of: {', '.join(self.dataset.counts)}.")
        augment = split == "train" and self.examples.pose == "augment"
        return TorchDataset(self.examples, rows, self.description, augment=augment)

    def train_dataloader(self) -> StepLoader:
        trainer, settings = self.trainer, self.hparams
        model: Any = trainer and trainer.lightning_module
        sampler = StepSampler(
            examples=self.examples,
            rows=self._rows("train", "Generate or import it with one."),
            batch_size=settings["batch_size"],
            seed=settings["seed"],
            n_critic=getattr(model, "critic_updates", 0),
            accumulate=getattr(model, "batches_per_update", {"generator": 1}),
            reuse_batch=settings["reuse_batch"],
            recipe=None if settings["fresh_from"] is None else Recipe(**self.dataset.settings),
            fresh_from=settings["fresh_from"],
            stack=self._batched and getattr(model, "reads_problems", True),
            encode_later=self._encodes_on_device,
            rank=trainer.global_rank if trainer else 0,
            ranks=trainer.world_size if trainer else 1,
        )
        steps = sampler.steps_per_epoch
        if trainer and (few := trainer.overfit_batches):  # type: ignore[attr-defined]
            sampler.repeat = min(few, steps) if isinstance(few, int) else int(few * steps)
            sampler.reuse_batch = True  # or the critic would see other batches
        workers = settings["workers"]
        if workers is None:
            workers = automatic_workers(self._device, trainer.num_devices if trainer else 1)
        self._loader = StepLoader(sampler, trainer, workers, steps, self._device.type == "cuda")
        return self._loader

    def val_dataloader(self) -> DataLoader:
        rows = self._rows("validation", "Make it with one, or set limit_val_batches=0.")
        return self._shared(self._by_grid(rows))

    def test_dataloader(self) -> DataLoader:
        return self._shared(self._by_grid(self._rows("test", "Make it with one.")))

    def predict_dataloader(self) -> DataLoader:
        """The test split in its stored order, or the whole data set if it has none."""
        samples = self.dataset.split("test") or self.dataset
        runs = groupby(samples.rows, key=lambda row: tuple(self.examples.shapes[row]))
        batches = [batch for _, run in runs for batch in self._by_grid(np.array(list(run)))]
        return self._shared(batches)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        # A half precision is for the networks alone; budgets and losses need more digits.
        double = self.trainer and self.trainer.lightning_module.dtype == torch.float64
        return batch.to(torch.float64) if double else batch

    def batch(self, rows: Sequence[int] | np.ndarray) -> Batch:
        """The samples at these positions in the file, which must share a grid."""
        batch = stored_batch(self.examples, [(int(row), 0) for row in rows])
        batch.stacked = Problems.of(batch.problems) if self._batched else None
        return batch

    @cached_property
    def description(self) -> dict[str, Any]:
        """What a model file says of its inputs and of the data that it was trained on."""
        train = self.dataset.split("train") or self.dataset
        simp = {**REFERENCE, **train.settings.get("simp", {})}
        short, long = train.shapes.min(axis=1), train.shapes.max(axis=1)
        extremes = [train[int(short.argmin())], train[int((long / short).argmax())]]
        surveyed = [
            s.problem for part in (train[:: -(-len(train) // SURVEYED)], extremes) for s in part
        ]
        if self.hparams["fresh_from"] is not None:  # then the stored ones may be a small part
            recipe = Recipe(**self.dataset.settings)
            count = min(len(train), SURVEYED)
            surveyed += [recipe.draw("fresh", number, run=1)[0] for number in range(count)]
        return {
            "encoding": self.examples.encoding,
            "channels": self.examples.inputs,
            "conditions": self.examples.conditions,
            "pose": self.examples.pose,
            "polish": {key: simp[key] for key in ("filter", "radius", "move")},
            "trained_on": {
                "data": train.path.name,
                "settings": train.settings,
                "samples": len(train),
                "physics": train[0].problem.physics.kind,
                **({"dimensions": 3} if train.dimensions == 3 else {}),
                **extras_learned(train.one_of_each_kind()),
                "elements": int(train.shapes.prod(axis=1, dtype=np.int64).max()),
                "grid": list(self.examples.shape((int(train.rows[0]), 0))),
                "ranges": ranges_of(surveyed),
            },
        }

    def teardown(self, *_: Any, **__: Any) -> None:
        if self._loader is not None:
            self._loader.close()

    on_exception = teardown

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else CPU

    @property
    def _batched(self) -> bool:
        return self.hparams["batched"] or float64_device(self._device) != CPU

    @property
    def _encodes_on_device(self) -> bool:
        if not (self.trainer and self._batched) or self.hparams["fresh_from"] is None:
            return False
        parts = (self, self.trainer.lightning_module)
        if not all(getattr(part, "encodes_on_device", True) for part in parts):
            return False
        physics = self.dataset[0].problem.physics
        return can_encode(self.examples.encoding, physics, float64_device(self._device))

    def _rows(self, split: str, remedy: str) -> np.ndarray:
        if split not in self.dataset.counts:
            raise InputError(f"{self.dataset.path}: it has no {split} split.\n{remedy}")
        return self.dataset.split(split).rows

    def _by_grid(self, rows: np.ndarray) -> list[np.ndarray]:
        return batches_of_one_grid(self.examples, rows, self.hparams["batch_size"])

    def _shared(self, batches: list[np.ndarray]) -> DataLoader:
        # With too few batches to go round, each process takes all, which leaves the means alone.
        if self.trainer and len(batches) >= self.trainer.world_size:
            batches = batches[self.trainer.global_rank :: self.trainer.world_size]
        return indexed_loader(self.batch, batches, pin_memory=self._device.type == "cuda")
