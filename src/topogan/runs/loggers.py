"""metrics.csv, which every run writes, and what the run's other loggers need."""

import csv
import io
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger, WandbLogger

from topogan.errors import TopoganError, warn
from topogan.files import write_text
from topogan.formats.run_folder import METRICS, Rows, RunFolder


class StepLogger(Logger, Callback):
    """A logger that logs at the number of generator steps done, where Lightning counts from 0.

    Only the first process logs.
    """

    name = version = ""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._trainer: Trainer | None = None

    @property
    def step(self) -> int:
        return self._trainer.global_step if self._trainer else 0

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._trainer = trainer
            self.begin()

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        values = {name: float(value) for name, value in metrics.items() if name != "epoch"}
        if self._trainer and values:
            self.add(values)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The whole configuration is recorded already."""

    def begin(self) -> None:
        """Called before the first step, be it of a new run or of a resumed one."""
        raise NotImplementedError

    def add(self, values: dict[str, float]) -> None:
        raise NotImplementedError


class MetricsFile(StepLogger):
    """A row for each logged step. The file is replaced whole, so a kill cannot tear it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._rows: Rows = {}
        self._due, self._warned = 0.0, False

    def begin(self) -> None:
        # Rows after the checkpoint will be made again.
        self._rows = RunFolder(self.folder).metrics(up_to=self.step)
        self._write()

    def add(self, values: dict[str, float]) -> None:
        self._rows.setdefault(self.step, {}).update(values)
        if time.monotonic() >= self._due:
            self._write()

    def on_save_checkpoint(self, *_: Any) -> None:
        self._write()  # first, so that the file never lags behind a checkpoint

    def finalize(self, status: str) -> None:
        self._write()

    def _write(self) -> None:
        if self._trainer is None:
            return
        began, text = time.monotonic(), io.StringIO()
        names = dict.fromkeys(name for row in self._rows.values() for name in row)
        writer = csv.DictWriter(text, ["step", *names], lineterminator="\n")
        writer.writeheader()
        writer.writerows({**row, "step": step} for step, row in self._rows.items())
        try:
            write_text(self.folder / METRICS, text.getvalue())
        except TopoganError as error:
            if not self._warned:
                warn(f"{str(error).splitlines()[0]} Training goes on.")
            self._warned = True
        # However long the file grows, writing it takes about a hundredth of the time.
        self._due = began + max(5, 100 * (time.monotonic() - began))


@contextmanager
def logging_to(loggers: Sequence[Logger], config: Mapping[str, Any]) -> Iterator[dict[str, float]]:
    """Give Lightning's own loggers the configuration, and at the end any results put here."""
    results: dict[str, float] = {}
    for logger in loggers:
        logger.log_hyperparams(dict(config))
    try:
        yield results
    finally:
        tested = {name: value for name, value in results.items() if name.startswith("test/")}
        for logger in loggers:
            if tested:
                logger.log_metrics(tested, step=int(results["step"]))
            logger.finalize("success" if results else "failed")
            if isinstance(logger, WandbLogger):  # or the sweep's next job would share its run
                logger.experiment.finish(exit_code=int(not results))


class StepCount(Callback):
    """Has Lightning's own loggers count steps as `metrics.csv` does, from 1 and not from 0."""

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        counts = {"step": trainer.global_step, "epoch": trainer.current_epoch}
        # Made there, for Lightning would wait for the device as it sent a number over.
        made = {
            name: torch.full((), float(n), device=pl_module.device) for name, n in counts.items()
        }
        pl_module.log_dict(made, batch_size=1)

    on_validation_epoch_end = on_train_batch_end
