"""A progress bar that counts steps, and a line for each validation."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from tqdm.auto import tqdm

from topogan.training.schedules import length_in_steps


class Progress(Callback):
    """The bar gives way to one of Lightning's, if the trainer has that."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        shown = trainer.is_global_zero and trainer.progress_bar_callback is None
        self._bar = tqdm(
            desc="Training",
            total=length_in_steps(trainer),
            initial=trainer.global_step,
            unit=" steps",
            disable=None if shown else True,  # None: only on a terminal
        )

    def on_train_batch_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.update()

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            metrics = trainer.callback_metrics.items()
            shown = ", ".join(f"{k[4:]} {float(v):.4f}" for k, v in metrics if k.startswith("val/"))
            tqdm.write(f"step {trainer.global_step}: {shown}")

    def teardown(self, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    on_exception = teardown
