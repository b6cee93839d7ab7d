"""Checks that no job writes into another job's folder."""

from contextlib import suppress
from pathlib import Path

import yaml

from topogan.errors import InputError
from topogan.formats.run_folder import CONFIG, PARTS, RECORD, SWEEP, RunFolder, runs_under
from topogan.runs.job import PlainJob


def require_no_run(folder: Path, key: str, own: Path | None = None) -> None:
    """Refuse a training run's folder, or one of its parts, unless that run is `own`."""
    place = folder.resolve()
    for run in (place, *place.parents):
        inside = place.relative_to(run).parts[:1]
        taken = (not inside or inside[0] in PARTS) and RunFolder(run).is_training
        if taken and (own is None or run != own.resolve()):
            whose = f"a part of the training run {run}" if inside else "a training run's folder"
            raise InputError(f"{folder}: it is {whose}.\nChoose another place with {key}=.")


def require_own_folder(job: PlainJob) -> None:
    """Refuse a folder in which the job's config.yaml would replace another job's."""
    folder, trains = job.folder, "trainer" in job.config
    key = "hydra.run.dir" if job.number is None else "hydra.sweep.dir"
    require_no_run(folder, key, own=folder if trains else None)
    if not (folder / CONFIG).exists():
        if folder != job.sweep and _verb_of_sweep(folder):
            raise InputError(
                f"{folder}: it is a sweep's folder.\nChoose another place with {key}=."
            )
        return
    run = RunFolder(folder)
    if trains:
        same_kind = "trainer" in run.config
    else:
        same_kind = (folder / RECORD).exists() and run.record.get("verb", job.verb) == job.verb
    if not same_kind:
        raise InputError(
            f"{folder}: its {CONFIG} is another job's, and would be lost.\n"
            f"Choose another place with {key}=."
        )


def require_own_sweep(folder: Path, verb: str) -> None:
    """Refuse another verb's sweep folder, before Hydra writes multirun.yaml into it."""
    require_no_run(folder, "hydra.sweep.dir")
    if (earlier := _verb_of_sweep(folder)) not in (None, verb):
        raise InputError(
            f"{folder}: it holds a sweep of topogan {earlier}.\n"
            "Choose another place with hydra.sweep.dir=."
        )


def _verb_of_sweep(folder: Path) -> str | None:
    """None unless the folder holds the jobs of a sweep."""
    for path in runs_under(folder):
        with suppress(OSError, LookupError, TypeError, yaml.YAMLError):
            return yaml.safe_load((folder / SWEEP).read_bytes())["hydra"]["job"]["config_name"]
        with suppress(InputError):  # a search leaves no such file
            run = RunFolder(path)
            if run.record.get("sweep") and folder / run.record.get("name", path.name) == path:
                imputes = {"model", "table"} <= run.config.keys()
                return run.record.get("verb", "impute" if imputes else "train")
    return None
