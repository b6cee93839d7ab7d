"""What the tabular tasks share: shuffled batches of rows, one optimiser, and logging."""

import math
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningDataModule, LightningModule
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import DataLoader

from topogan.errors import Diverged, InputError, require_amount, require_count
from topogan.experiment import fit
from topogan.formats.run_folder import RunFolder
from topogan.inference.checkpoint_file import read_checkpoint
from topogan.runs.inputs import changed_input, known_input, note_input
from topogan.runs.rehearsal import rehearse, rehearsing
from topogan.training.loaders import StepLoader, indexed_loader
from topogan.training.optimizers import Optimisation

# weight_decay=auto. Like a prior, it should count for less as the rows grow in number.
DECAY_TIMES_ROWS, MAX_DECAY = 900.0, 4.5
TYPICAL_ROWS = 1400  # here it is DECAY_TIMES_ROWS / rows; around that it goes as rows^-1.5


class TableTask(LightningModule):
    """The base of the tabular tasks. A subclass adds `draw`, `losses`, `validate`, `save_model`."""

    other_way = ""  # advice for the error that says the run's table has changed

    def __init__(self, network: nn.Module, rows: np.ndarray, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.network, self.rows, self.monitor = network, len(rows), config["monitor"]
        self.checksum = zlib.crc32(np.where(np.isnan(rows), np.inf, rows).tobytes())
        spec = dict(config["optimizer"])
        if spec.get("weight_decay") == "auto":
            decay = DECAY_TIMES_ROWS / len(rows) * (TYPICAL_ROWS / len(rows)) ** 0.5
            spec["weight_decay"] = min(decay, MAX_DECAY)
        self.optimisation = Optimisation.of(spec)
        if self.optimisation.accumulate != 1:
            raise InputError("optimizer.accumulate is not for tables.\nRaise batch_size instead.")
        self.recent_losses: list[float] = []
        self.names: Sequence[str] = ()  # of the columns
        self._loaded_steps = 0

    @property
    def steps_done(self) -> int:
        return self.global_step or self._loaded_steps

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Make the batch for these row indices. It must use no random generator but `random`."""
        raise NotImplementedError

    def losses(self, *batch: Any) -> dict[str, Tensor]:
        """Compute the terms to log from a batch. The one named "loss" is minimised."""
        raise NotImplementedError

    def validate(self) -> dict[str, float]:
        """Compute the validation metrics, on data that the task holds out itself."""
        raise NotImplementedError

    def training_step(self, batch: list[Tensor]) -> Tensor:
        terms = self.losses(*batch)
        self.recent_losses.append(self._finite("train/loss", terms["loss"].item()))
        self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=1)
        return terms["loss"]

    def validation_step(self, _: int) -> None:
        metrics = {f"val/{k}": self._finite(f"val/{k}", v) for k, v in self.validate().items()}
        if self.recent_losses:
            metrics["train/median_loss"] = median(self.recent_losses)
            self.recent_losses = []
        self.log_dict(metrics, batch_size=1, sync_dist=True)
        if not self.trainer.sanity_checking:
            scheduler = self.trainer.lr_scheduler_configs[0].scheduler
            self.optimisation.observe(scheduler, metrics, self.monitor)

    def _finite(self, name: str, value: float) -> float:
        if not math.isfinite(value):
            raise Diverged(
                f"{name} is {value} after {self.global_step} steps.\n"
                "Lower optimizer.lr. The last checkpoint is untouched."
            )
        return value

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if limit := self.optimisation.clip_norm:
            nn.utils.clip_grad_norm_(self.network.parameters(), limit)

    def configure_optimizers(self) -> Any:
        configured = self.optimisation.configure(self.network, self.trainer)
        configured["lr_scheduler"] |= {"monitor": "train/loss"}
        return configured

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not isinstance(scheduler, ReduceLROnPlateau):  # `validation_step` steps that one
            scheduler.step()

    def on_train_start(self) -> None:
        self.optimisation.follow_length(self.trainer.lr_scheduler_configs[0], self.trainer)

    def setup(self, stage: str) -> None:
        # Lightning does this only after loading a checkpoint, which would round float64 away.
        self.trainer.precision_plugin.convert_module(self)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(recent_losses=self.recent_losses, checksum=self.checksum)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.recent_losses = checkpoint["recent_losses"]
        self._loaded_steps = checkpoint["global_step"]


class TableData(LightningDataModule):
    """An endless stream of shuffled epochs, cut into batches of equal size."""

    def __init__(self, task: TableTask, batch_size: int, seed: int) -> None:
        super().__init__()
        self.task, self.batch_size, self.seed = task, batch_size, seed

    def batch(self, number: int) -> list[Tensor]:
        """Batch `number`, which depends on nothing but that number and the seed."""
        count = self.task.rows
        epochs, places = np.divmod(number * self.batch_size + np.arange(self.batch_size), count)
        parts = [_shuffle(count, self.seed, e)[places[epochs == e]] for e in np.unique(epochs)]
        random = np.random.default_rng([self.seed, 1, number])
        return [torch.from_numpy(part) for part in self.task.draw(np.concatenate(parts), random)]

    def train_dataloader(self) -> StepLoader:
        return StepLoader(self.batch, self.trainer, 0, math.ceil(self.task.rows / self.batch_size))

    def val_dataloader(self) -> DataLoader:
        return indexed_loader(int, [0])  # one call of `validate`, which holds its own data


def fit_table(
    task: TableTask, callbacks: Sequence[Callback], config: Mapping[str, Any], folder: Path
) -> dict[str, float]:
    """Train as `fit` does. Step counts that were left null follow from the length of an epoch."""
    config = _with_step_counts(task, config)
    require_same_rows(task, config, folder)
    return fit(
        task, TableData(task, config["batch_size"], config["seed"]), callbacks, config, folder
    )


def rehearse_table(task: TableTask, config: Mapping[str, Any]) -> None:
    """Raise the error that `fit_table` would, without writing a file."""
    config = _with_step_counts(task, config)
    with rehearsing():
        rehearse(task, TableData(task, config["batch_size"], config["seed"]), config)


def _with_step_counts(task: TableTask, config: Mapping[str, Any]) -> dict[str, Any]:
    trainer, batch_size = dict(config["trainer"]), config["batch_size"]
    require_count("batch_size", batch_size, 1)
    if unused := [key for key in ("device", "batched") if config.get(key)]:
        raise InputError(f"{unused[0]} is for designs.\nFor a table, set trainer.accelerator.")
    if str(trainer.get("precision")) == "16-true":
        raise InputError(
            "trainer.precision is 16-true, in which a table's optimiser underflows.\n"
            "Use bf16-true, 16-mixed or 32-true."
        )
    if trainer["max_steps"] is None and not any(map(trainer.get, ("max_epochs", "max_time"))):
        require_count("epochs", config.get("epochs"), 1)
        trainer["max_steps"] = math.ceil(config["epochs"] * task.rows / batch_size)
    if trainer["val_check_interval"] is None:
        trainer["val_check_interval"] = math.ceil(task.rows / batch_size)
    return {**config, "trainer": trainer}


def require_same_rows(task: TableTask, config: Mapping[str, Any], folder: Path) -> None:
    """Raise if the table's values or column names differ from those of the run in `folder`."""
    fingerprint = f"{task.checksum} {zlib.crc32(ascii(list(task.names)).encode())}"
    known = known_input(folder)
    if known is None and RunFolder(folder).holds_work:
        with suppress(InputError):
            known = str(read_checkpoint(folder)["checksum"])
    if known not in (None, fingerprint, str(task.checksum)):
        raise changed_input(f"{config.get('table')}: the table", folder, task.other_way)
    note_input(folder, fingerprint)


def hold_out(candidates: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Draw a share of the candidates for validation: at least one, but never all."""
    require_amount("held_out", share, below=1)
    if share == 0:
        raise InputError("held_out is 0, but the best model is picked by it.\nUse a small share.")
    count = min(math.ceil(share * len(candidates)), len(candidates) - 1)
    return random.permutation(candidates)[:count]


@lru_cache(maxsize=2)
def _shuffle(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 2, epoch]).permutation(count)
