"""Checkpoints that survive a kill, and the model file of the best one."""

import math
import pickle
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from topogan.errors import Diverged, InputError, naming
from topogan.files import replacing
from topogan.formats.run_folder import BEST, LAST, MODEL

VERSION = 1


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """A checkpoint file, or a run folder's last one. Nothing but plain data is unpickled."""
    path = Path(source).expanduser()
    path = path / LAST if path.is_dir() else path
    with naming(path):
        if not path.is_file():
            raise InputError("no such file.\nGive a checkpoint, or a run's folder that has one.")
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            version = checkpoint["topogan"]["version"]
        except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError, TypeError):
            raise InputError(
                "the file is truncated, or is not a topogan checkpoint.\nUse another one."
            ) from None
        if version > VERSION:
            raise InputError("a newer topogan wrote this checkpoint.\nUpgrade topogan.")
    return checkpoint


class SafeCheckpointIO(TorchCheckpointIO):
    """Lightning stages its file in TMPDIR, from where a move to another disk is not atomic."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        content = BytesIO()
        torch.save({**checkpoint, "topogan": {"version": VERSION}}, content)
        with replacing(path) as draft:
            draft.write_bytes(content.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(path)


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    """Every process must call this; the first one writes."""
    _require_finite_weights(trainer)
    trainer.save_checkpoint(path, weights_only=False)  # that is, with the optimisers


def remove_drafts(folder: Path) -> None:
    """Clear away what a kill in mid-write left behind."""
    for place in (folder, folder / LAST.parent):
        for draft in place.glob(".*.draft.*"):
            draft.unlink(missing_ok=True)


class Checkpoints(Callback):
    """After each validation: `last.ckpt`, and if `monitor` is lowest, `best.ckpt` and the model.

    The module must have a `save_model(path)`. Goes last, to save what other callbacks decided.
    """

    def __init__(self, folder: Path, monitor: str) -> None:
        self.folder, self.monitor = folder, monitor
        self.best: dict[str, float] = {}  # the validation metrics of the saved model
        self.ended_under: int | None = None  # `max_steps`, once training is over, even early

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.ended_under = None
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # which validates the last step, whatever the interval

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        metrics = {k: float(v) for k, v in trainer.callback_metrics.items() if k.startswith("val/")}
        metrics = trainer.strategy.broadcast(metrics)  # all processes must agree on what is best
        if self.monitor not in metrics:
            raise InputError(f"monitor is {self.monitor!r}.\nUse one of: {', '.join(metrics)}.")
        if not math.isfinite(metrics[self.monitor]):
            raise _diverged(f"{self.monitor} is {metrics[self.monitor]}", trainer)
        self.ended_under = trainer.max_steps if trainer.should_stop else None
        if metrics[self.monitor] < self.best.get(self.monitor, math.inf):
            self.best = {**metrics, "step": trainer.global_step}
            save_checkpoint(trainer, self.folder / BEST)
            if trainer.is_global_zero:
                module.save_model(self.folder / MODEL)  # type: ignore[operator]
        save_checkpoint(trainer, self.folder / LAST)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "ended_under": self.ended_under}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.ended_under = state_dict["best"], state_dict.get("ended_under")


def _require_finite_weights(trainer: Trainer) -> None:
    for name, weight in trainer.lightning_module.named_parameters():
        if not weight.isfinite().all():
            raise _diverged(f"{name} is not finite", trainer)


def _diverged(symptom: str, trainer: Trainer) -> Diverged:
    return Diverged(
        f"{symptom} at step {trainer.global_step}.\n"
        "Lower the learning rate. The last checkpoint is untouched."
    )
