"""The data module: a data set, an encoding, and the batches that a step needs."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from topogan.errors import InputError, require_count
from topogan.training.batch import Batch
from topogan.training.loaders import indexed_loader, step_loader
from topogan.training.sampling import StepSampler, batches_of_one_grid, stored_batch


class DesignData(LightningDataModule):
    def __init__(self, sampler: StepSampler, workers: int = 0) -> None:
        super().__init__()
        require_count("loader.workers", workers)
        self.sampler, self.examples, self.workers = sampler, sampler.examples, workers
        dataset = self.examples.dataset
        for split in ("train", "validation"):
            if split not in dataset.counts:
                raise InputError(
                    f"{dataset.path}: it has no {split} split.\nGenerate or import it with one."
                )
        rows = dataset.split("validation").rows
        self._validation = batches_of_one_grid(self.examples, rows, sampler.batch_size)

    def train_dataloader(self) -> DataLoader:
        assert self.trainer is not None
        own = replace(self.sampler, rank=self.trainer.global_rank, ranks=self.trainer.world_size)
        return step_loader(own, self.trainer, self.workers)

    def val_dataloader(self) -> DataLoader:
        assert self.trainer is not None
        numbers, ranks = range(len(self._validation)), self.trainer.world_size
        # With too few batches to go round, each process takes all, which leaves the means alone.
        own = numbers[self.trainer.global_rank :: ranks] if len(numbers) >= ranks else numbers
        return indexed_loader(self.validation_batch, own)

    def validation_batch(self, number: int) -> Batch:
        return self.batch(self._validation[number])

    def batch(self, rows: np.ndarray) -> Batch:
        return stored_batch(self.examples, [(int(row), 0) for row in rows])

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch.to(device)
