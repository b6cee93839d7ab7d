"""Checkpoints that survive a kill, and the model file of the best one."""

import json
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins import TorchCheckpointIO
from torch import Tensor

from topogan.errors import Damaged, Diverged, InputError, warn
from topogan.files import replacing
from topogan.formats.run_folder import BEST, LAST, MODEL, RunFolder
from topogan.inference.checkpoint_file import VERSION, read_checkpoint
from topogan.inference.model_file import read_description
from topogan.runs.ranks import rank
from topogan.training.schedules import length_in_steps

_LIMITS = (
    "max_steps",
    "max_epochs",
    "max_time",
    "min_steps",
    "min_epochs",
    "limit_train_batches",
    "overfit_batches",
    "fast_dev_run",
)


class SafeCheckpointIO(TorchCheckpointIO):
    """Lightning stages its file in TMPDIR, from where a move to another disk is not atomic."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        content = BytesIO()
        torch.save(checkpoint, content)
        with replacing(path) as draft:
            draft.write_bytes(content.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(path)


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    """Every process must call this; the first one writes."""
    trainer.save_checkpoint(path, weights_only=False)  # that is, with the optimisers


def resume_point(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """The checkpoint to resume from, and its content; None if the run has not begun."""
    last, best = folder / LAST, folder / BEST
    if not RunFolder(folder).holds_work:
        return None
    state = "missing"
    if last.exists():
        with suppress(Damaged):
            return last, read_checkpoint(last)
        state = "damaged"
    saved: dict[str, Any] = {}
    with suppress(InputError):
        saved = read_checkpoint(best)
    if "optimizer_states" not in saved:  # which a ModelCheckpoint may leave out
        raise InputError(
            f"{last}: it is {state}, and no {BEST.name} can take its place.\nRestore it. "
            "To start again, which would replace the run's model, first move its folder away."
        )
    if not rank():
        if state == "damaged":
            last.replace(last.with_suffix(".damaged"))
        warn(f"{last} is {state}, so the run goes on from {BEST.name}.")
    return best, saved


def has_model(folder: Path) -> bool:
    with suppress(InputError):
        return bool(read_description(folder))
    return False


def stopping_rules(config: Mapping[str, Any]) -> str:
    """The settings that can end a run: the trainer's limits, and any callbacks but our own."""
    trainer, callbacks = config.get("trainer") or {}, config.get("callbacks") or {}
    rules = {key: trainer.get(key) for key in _LIMITS}
    for name, spec in callbacks.items():
        if isinstance(spec, Mapping) and not str(spec.get("_target_")).startswith("topogan."):
            rules[f"callbacks.{name}"] = spec
    return json.dumps(rules, sort_keys=True, default=str)


def remove_drafts(folder: Path) -> None:
    """Delete the temporary files that a kill in mid-write left behind."""
    for place in (folder, folder / LAST.parent):
        for draft in place.glob(".*.draft.*"):
            draft.unlink(missing_ok=True)


class Checkpoints(Callback):
    """After each validation: `last.ckpt`, and if `monitor` is best, `best.ckpt` and the model file.

    The module must have a `save_model(path)`. Goes last, to save what other callbacks decided.
    `rules` are the settings that can end the run. Validation writes only the checkpoints in `kept`.
    """

    def __init__(
        self,
        folder: Path,
        monitor: str,
        rules: str = "",
        kept: Iterable[Path] = (LAST, BEST),
        mode: str = "min",
    ) -> None:
        if mode == "min" and monitor in ("val/distinct_designs", "val/dpp"):
            raise InputError(
                f"monitor is minimised, but more of {monitor} is better.\n"
                "Set monitor_mode=max, or use monitor=val/wasted_draws."
            )
        if mode == "max" and monitor == "val/compliance_error":  # the default, so perhaps forgotten
            warn(f"monitor_mode is max, but less of {monitor} is better. Set monitor too.")
        self.folder, self.monitor, self.rules = folder, monitor, rules
        self.kept, self.is_better = set(kept), operator.lt if mode == "min" else operator.gt
        self.best: dict[str, float] = {}  # the validation metrics of the saved model
        # `max_steps` and the rules, once training is over, even early.
        self.ended_under: int | None = None
        self.ended_by: str | None = None
        self.lost_best = False  # then any model is better than the one in `best`
        # The weights during validation. An EMA callback swaps them back before it ends.
        self._validated: dict[str, Tensor] = {}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], folder: Path) -> Self:
        enabled = config["trainer"].get("enable_checkpointing", True)
        kept = (LAST, BEST) if enabled and config.get("checkpoints", True) else ()
        mode = config.get("monitor_mode", "min")
        return cls(folder, config["monitor"], stopping_rules(config), kept, mode)

    def resume(
        self, module: LightningModule, callbacks: Sequence[Callback], max_steps: int
    ) -> tuple[Path | None, bool]:
        """Return the checkpoint to resume from, if any, and whether training has finished."""
        if (found := resume_point(self.folder)) is None:
            return None, False
        path, saved = found
        done, states = saved["global_step"], saved["callbacks"]
        self.load_state_dict(states[self.state_key])
        out_of_patience = any(
            states.get(c.state_key, {}).get("wait_count", 0) >= max(c.patience, 1)
            for c in callbacks
            if isinstance(c, EarlyStopping)
        )
        if self.ended_under != max_steps and 0 < max_steps <= done:
            raise InputError(
                f"trainer.max_steps is {max_steps}, but {self.folder} has done {done} already.\n"
                "Set it higher to carry on."
            )
        at_limit = done == max_steps or self.ended_by == self.rules or out_of_patience
        finished = self.ended_under == max_steps and at_limit
        if self.best and not has_model(self.folder) and not rank():
            self._restore_model(module, finished)
        if done and not finished and not rank():
            print(f"Resuming {self.folder} after step {done}.")
        return path if done else None, finished

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Avoid clashing with a `ModelCheckpoint` that writes into the same folder."""
        for other in trainer.checkpoint_callbacks:
            if not isinstance(other, ModelCheckpoint):
                continue
            if Path(other.dirpath or "").resolve() == (self.folder / LAST.parent).resolve():
                self.kept -= {BEST} if other.filename == BEST.stem else set()
                if other.save_weights_only:  # no run could resume from that
                    other.CHECKPOINT_NAME_LAST = "last-weights"

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.ended_under = self.ended_by = None
        if trainer.global_step == length_in_steps(trainer):
            trainer.should_stop = True  # which validates the last step, whatever the interval

    def on_validation_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if not self._validated and trainer.state.fn == "fit" and not trainer.sanity_checking:
            state = module.state_dict().items()
            self._validated = {name: t.clone() for name, t in state if isinstance(t, Tensor)}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        metrics = {k: float(v) for k, v in trainer.callback_metrics.items() if k.startswith("val/")}
        # All processes must agree on what is best.
        metrics, lost = trainer.strategy.broadcast((metrics, self.lost_best))
        if self.monitor not in metrics:
            raise InputError(f"monitor is {self.monitor!r}.\nUse one of: {', '.join(metrics)}.")
        if not math.isfinite(metrics[self.monitor]):
            raise _diverged(f"{self.monitor} is {metrics[self.monitor]}", trainer)
        if trainer.should_stop:
            self.ended_under, self.ended_by = trainer.max_steps, self.rules
        first = lost or self.monitor not in self.best
        if first or self.is_better(metrics[self.monitor], self.best[self.monitor]):
            self.best, self.lost_best = {**metrics, "step": trainer.global_step}, False
            self._save(trainer, BEST)
            self._save_model(trainer)
        self._save(trainer, LAST)
        self._validated = {}

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Save the end, if validation has not. Without validation, the last model is the best."""
        if self.ended_by == self.rules and LAST in self.kept:
            return
        self.ended_under, self.ended_by = trainer.max_steps, self.rules
        if not trainer.enable_validation or self.monitor not in self.best:
            self.best = {"step": trainer.global_step}
            self._save_model(trainer)
        save_checkpoint(trainer, self.folder / LAST)

    def on_save_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        _require_finite_weights(trainer)
        checkpoint["topogan"] = {"version": VERSION}
        if swapped := self._swapped_weights(checkpoint["state_dict"]):
            checkpoint["validated_weights"] = swapped

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "ended_under": self.ended_under, "ended_by": self.ended_by}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.ended_under = state_dict["best"], state_dict.get("ended_under")
        self.ended_by = state_dict.get("ended_by")

    def _save(self, trainer: Trainer, name: Path) -> None:
        if name in self.kept:
            save_checkpoint(trainer, self.folder / name)

    def _save_model(self, trainer: Trainer) -> None:
        _require_finite_weights(trainer)
        if not trainer.is_global_zero:
            return
        module: Any = trainer.lightning_module
        state = module.state_dict()
        if lost := self._validated.keys() - state.keys():  # as when pruning follows validation
            warn(f"a callback replaced {min(lost)} after validation, so the saved model differs.")
        swapped = self._swapped_weights(state)
        current = {name: state[name].clone() for name in swapped}
        for name in swapped:
            state[name].copy_(swapped[name])
        module.save_model(self.folder / MODEL)
        for name in swapped:
            state[name].copy_(current[name])

    def _swapped_weights(self, state: Mapping[str, Any]) -> dict[str, Tensor]:
        """The validated weights that differ from those in `state`."""
        validated = self._validated.items()
        return {name: t for name, t in validated if not t.equal(state.get(name, t).to(t.device))}

    def _restore_model(self, module: Any, finished: bool) -> None:
        """Write a lost model file again, from the checkpoint of the best step."""
        path = self.folder / MODEL
        for name in (BEST, LAST):
            with suppress(InputError):
                saved = read_checkpoint(self.folder / name)
                if saved["global_step"] == self.best["step"]:
                    module.on_load_checkpoint(saved)
                    module.load_state_dict(saved["state_dict"] | saved.get("validated_weights", {}))
                    module.save_model(path)
                    warn(f"{path} was made again from {name.name}.")
                    return
        lost = f"{path} is missing or damaged, and no checkpoint has its weights"
        if finished:
            raise InputError(f"{lost}.\nRestore it, or train on with a higher trainer.max_steps.")
        warn(f"{lost}. The next validation makes a new one.")
        self.lost_best = True


def _require_finite_weights(trainer: Trainer) -> None:
    if check := getattr(trainer.lightning_module, "require_finite_losses", None):
        check()  # first, for it can name the loss term at fault
    for name, weight in trainer.lightning_module.named_parameters():
        if not weight.isfinite().all():
            raise _diverged(f"{name} is not finite", trainer)


def _diverged(symptom: str, trainer: Trainer) -> Diverged:
    return Diverged(
        f"{symptom} at step {trainer.global_step}.\n"
        "Lower the learning rate. The last checkpoint is untouched."
    )
