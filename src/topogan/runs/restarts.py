"""Training in a used folder: resume if the configuration is the same, otherwise refuse."""

import os
import shlex
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from topogan.compat.old_runs import comparable_settings, same_value
from topogan.configuration import copy_key, flattened, is_under, key_of
from topogan.errors import Diverged, InputError, Stopped, TopoganError
from topogan.files import remove, together, write_json, write_text
from topogan.formats.run_folder import BEST, CONFIG, LAST, RECORD, RESULT, RunFolder
from topogan.registry import import_plugins
from topogan.runs.checkpoints import has_model, remove_drafts, stopping_rules
from topogan.runs.job import PlainJob
from topogan.runs.keys import RUN_KEYS
from topogan.runs.records import write_record
from topogan.training.lifeline import PeerFailed

AnyJob = TypeVar("AnyJob", bound=PlainJob)

# These say how long, where and how visibly a run trains, and not what it trains.
ADJUSTABLE = (
    "trainer",
    "callbacks",
    "logger",
    "metrics",
    "evaluate",
    "compile",
    "device",
    "batched",
    "checkpoints",
    "checkpoint_minutes",
    "plugins",
    "loader.workers",
    "loader.cache_gb",
    "data.folder",
)


def resumed(job: AnyJob) -> AnyJob:
    """The job that `resume=` names: its stored configuration, with the keys that were given now."""
    folder = Path(str(job.config["resume"])).expanduser().absolute()
    stored = RunFolder(folder).config
    if "trainer" not in stored:
        raise InputError(
            f"resume: {folder} is not a training run's folder.\nGive one that has a {CONFIG}; for "
            "a whole sweep, repeat its command with hydra.sweep.dir=<its folder>."
        )
    earlier = RunFolder(folder).record.get("overrides", [])
    given = [o for o in job.overrides if key_of(o) != "resume" and o not in earlier]
    # A key that is newer than the run has its default, unless it is a key of another task.
    same_task = stored.get("task") == job.config.get("task")
    defaults = {key: job.config[key] for key in job.config if same_task or key in RUN_KEYS}
    config = deepcopy(defaults | stored)
    for override in given:
        if key_of(override).split(".")[0] not in config:  # an experiment, which may set anything
            config = dict(job.config)
            break
        copy_key(key_of(override).split("."), job.config, config)
    import_plugins(config.get("plugins"))
    kept = [o for o in earlier if key_of(o) not in map(key_of, given)]
    config["resume"] = None
    # The job's own keys may be of presets that the run never had, such as the default critic.
    keys = tuple(key for key in job.given_keys if key in flattened(config))
    job = replace(job, config=config, folder=folder, number=None)
    return replace(job, overrides=(*kept, *given), given_keys=keys)


def finished_metrics(job: PlainJob) -> dict[str, float] | None:
    """The result, if this very job has finished here. Refuses a folder with another run's work."""
    earlier = RunFolder(job.folder)
    if not earlier.holds_work:
        return None
    stored, result = earlier.config, earlier.result
    same_end = _same_end(stored, job.config)
    resumable = any((job.folder / name).exists() for name in (LAST, BEST))
    if not stored or (result and not same_end and not resumable):
        raise InputError(
            f"{job.folder}: its model cannot be resumed, and would be lost.\nChoose another folder."
        )
    if difference := _difference(stored, job.config):
        raise InputError(
            f"{job.folder}: its run has {difference}.\nTo resume it, change only: "
            f"{', '.join(ADJUSTABLE)}. For a new run choose another folder; "
            "start_from.generator=<folder> starts one from these weights."
        )
    return result if result and same_end and (has_model(job.folder) or not resumable) else None


@contextmanager
def recorded(job: PlainJob) -> Iterator[dict[str, Any]]:
    """Write and yield the run's record. If the block fails, add the reason to the record."""
    folder = job.folder
    run = RunFolder(folder)
    earlier, stored = run.record, run.config
    same = "id" in earlier and not _difference(stored, job.config)
    identity = {"id": earlier["id"] if same else _new_id()}
    identity |= {"sweep": job.sweep and job.sweep.name, "name": job.name}
    kept = ("sweep", "name", *(["input", "filled_from"] if run.holds_work else []))
    identity |= {key: earlier[key] for key in kept if key in earlier}
    files = [folder / name for name in (CONFIG, RECORD, RESULT)] if run.holds_work else []
    before = {path: path.read_text("utf-8") for path in files if path.exists()}
    remove_drafts(folder)
    with together():
        remove(folder / RESULT)
        record = write_record(job, **identity)
    try:
        yield record
    except BaseException as raised:
        error = raised.error if isinstance(raised, PeerFailed) else raised
        with suppress(TopoganError), together():  # the disk may be full
            if isinstance(error, InputError) and before:  # a mistyped key must not spoil the run
                for path, text in before.items():
                    write_text(path, text)
            else:
                write_json(folder / RECORD, {**run.record, "problem": _problem(error)})
        if isinstance(error, Stopped):
            error.add_note(f"Carry on with: topogan train {shlex.quote(f'resume={folder}')}")
        raise


def _new_id() -> str:
    """W&B's id for the run. An agent of a W&B sweep has chosen it already."""
    from_agent = os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")
    return from_agent or uuid.uuid4().hex[:12]


def _problem(error: BaseException) -> str:
    if isinstance(error, Stopped | KeyboardInterrupt):
        return str(error) or "interrupted."
    cause = (str(error).splitlines() or [type(error).__name__])[0]
    return f"{'diverged' if isinstance(error, Diverged) else 'failed'}: {cause}"


def _same_end(stored: dict[str, Any], wanted: dict[str, Any]) -> bool:
    was, now = ((stopping_rules(config), config.get("evaluate")) for config in (stored, wanted))
    return was == now


def _difference(stored: dict[str, Any], wanted: dict[str, Any]) -> str | None:
    """The first setting that a resumed run may not change, but that differs."""
    was, now = comparable_settings(stored, wanted)
    for key in was | now:
        if not is_under(key, ADJUSTABLE) and not same_value(was.get(key), now.get(key)):
            return f"{key} = {was.get(key)!r}, not {now.get(key)!r}"
    return None
