"""Resuming runs that an earlier topogan began, and whose folders lack what is recorded now."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from topogan.configuration import copy_key, flattened, is_under, key_of
from topogan.data.store import Dataset
from topogan.errors import warn
from topogan.formats.run_folder import RunFolder
from topogan.formats.typed_text import typed_number

# What a stored configuration means by leaving the key out.
_UNSTATED = {
    "adversarial.r2": 0,
    "loss.simp_step.greying": 0,
    "loss.compliance.sharp": False,
    "data.optima": 1,
    "draws": 1,
    "generator.styles": 0,
    "monitor_mode": "min",
}
_VOID = "loss.simp_step.void"  # its preset is not what a run without the key trained with
# The tabular presets that have changed since a run without `limits` began.
_TABLE_PRESETS = (
    *("network", "denoising", "held_out", "monitor", "limits", "max_categories"),
    *("trainer.max_steps", "trainer.val_check_interval", "callbacks.early_stopping.monitor"),
)


def migrate_config(job: Any) -> Any:
    """Return the job with its folder's run's settings in place of presets that have changed."""
    run, config = RunFolder(job.folder), deepcopy(job.config)
    if "limits" in config and run.holds_work and not run.config.get("limits"):
        _restore_table_presets(config, run, job.overrides)
    untyped = _VOID in flattened(config) and _VOID not in map(key_of, job.overrides)
    if untyped and run.holds_work and _VOID not in flattened(run.config):
        del config["loss"]["simp_step"]["void"]
    return replace(job, config=config)


def _restore_table_presets(config: dict[str, Any], run: RunFolder, typed: Iterable[str]) -> None:
    stored = {"limits": False, "max_categories": 0, **run.config}
    given = [key_of(override) for override in (*typed, *run.record.get("overrides", ()))]
    for key in flattened(config):
        if is_under(key, _TABLE_PRESETS) and not is_under(key, given):
            copy_key(key.split("."), stored, config)


def comparable_settings(
    stored: Mapping[str, Any], wanted: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Flatten both configurations, leaving out the keys that are newer than the stored one."""
    shared = {key: value for key, value in wanted.items() if key in stored or key in _UNSTATED}
    was, now = _UNSTATED | flattened(stored), _UNSTATED | flattened(shared)
    if _VOID not in was:
        now.pop(_VOID, None)
    return was, now


def same_value(was: Any, now: Any) -> bool:
    """A run may have stored as a number the name that is now kept as it was typed."""
    if isinstance(was, list) and isinstance(now, list):
        return len(was) == len(now) and all(map(same_value, was, now))
    if isinstance(now, str) and isinstance(was, int | float):
        return was == typed_number(now.replace("_", ""))
    return was == now


def differs_in_settings(dataset: Dataset, trained_on: Mapping[str, Any]) -> bool:
    """Whether a data set has changed, for a run that noted only its settings and size."""
    was, now = trained_on["settings"], dataset.settings
    changed = trained_on["samples"] != dataset.counts.get("train")
    changed |= "suite" in was and "suite" in now and was != now
    if was != now and not changed:
        doubt = f"this run is too old to tell whether {dataset.path} still has its samples"
        warn(f"the data set was made anew, and {doubt}.")
    return changed
