"""Checking every job before any starts, and `dry_run`, which then stops."""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from hydra.core.utils import env_override
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from topogan.cli import slurm
from topogan.cli.job import Job, resolving_hydra, without_hydra
from topogan.cli.overrides import as_typed, explaining_hydra
from topogan.cli.planning import is_search, job_config, planned_overrides
from topogan.cli.sweeping import PastHydra
from topogan.cli.verbs import load_verb
from topogan.configuration import key_of, verb_keys
from topogan.errors import InputError, TopoganError, warn
from topogan.runs.keys import warn_of_unread_keys

_LONG_VERBS = ("train", "impute", "generate")  # a job of any other meets its mistakes at once


class Preflight(Callback):
    """Checks a sweep's jobs before any starts, and ends a dry run."""

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        with _past_hydra(config):
            if config.get("dry_run"):
                check(_job_of(config, config.hydra.run.dir))
                _end_dry_run(config, planned_overrides(config), alone=True)

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        with _past_hydra(config):
            waits = slurm.uses_slurm(config.hydra) or config.hydra.job.config_name in _LONG_VERBS
            if config.get("preflight") and (waits or config.get("dry_run")):
                _check_sweep(config, planned_overrides(config))
            if config.get("dry_run"):
                _end_dry_run(config, planned_overrides(config), alone=False)


@contextmanager
def _past_hydra(config: DictConfig) -> Iterator[None]:
    """Hydra would only warn of a callback's error, and then start the jobs, even in a dry run."""
    try:
        with explaining_hydra(config.hydra.job.config_name):
            yield
    except Exception as error:
        raise PastHydra(error) from None


def warn_of_unread_verb_keys(job: Job) -> None:
    """A job that trains is left out, for only its task knows its keys."""
    if not _trains(job):
        warn_of_unread_keys(job, verb_keys(job.verb))


def _trains(job: Job) -> bool:
    return "trainer" in job.config and not isinstance(job.config.get("model"), str)


def check(job: Job) -> None:
    """Raise the error that the job would end with, as far as its verb's `check` can tell."""
    warn_of_unread_verb_keys(job)
    if job.config.get("device") not in (None, "cpu"):
        from topogan.batched.devices import require_device_name  # the CPU needs no torch

        require_device_name(job.config["device"])
    if hasattr(verb := load_verb(job.verb), "check"):
        verb.check(job)


def _job_of(config: DictConfig, folder: str | Path) -> Job:
    with resolving_hydra(config, folder), env_override(config.hydra.job.env_set):
        return Job.of(without_hydra(config), config.hydra)


def _check_sweep(sweep: DictConfig, plans: Sequence[list[str]]) -> None:
    """Check every job, and tell of each distinct warning and error once."""
    failures: dict[str, list[int]] = defaultdict(list)
    folders: set[Path] = set()
    if not is_search(sweep):
        print(f"Checking {_count(len(plans))}.", flush=True)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
        for number, overrides in enumerate(plans):
            try:
                with explaining_hydra(sweep.hydra.job.config_name):
                    _check_job(sweep, overrides, number, folders)
            except TopoganError as error:
                unset = re.search(r"Environment variable '(\w+)' not found", str(error))
                if unset and slurm.uses_slurm(sweep.hydra):
                    warn(f"a job that reads {unset[1]} is not checked, for that is not set here.")
                else:
                    failures[str(error)].append(number)
    for warning in dict.fromkeys(re.findall(r"(?m)^Warning: (.*)", said.getvalue())):
        warn(warning)
    if not failures:
        return
    reports = []
    for message, numbers in failures.items():
        if len(numbers) < len(plans):
            swept = _swept(plans)[numbers[0]]
            message += f"\nThis is the job with {swept}" + _and_others(len(numbers) - 1)
        reports.append(message)
    raise InputError(
        "\n\nError: ".join(reports[:3])
        + "\nNothing was started. If the jobs' own machines would accept this, add preflight=false."
    )


def _check_job(
    sweep: DictConfig, overrides: Sequence[str], number: int, folders: set[Path]
) -> None:
    config = job_config(sweep, overrides, number)
    if slurm.uses_slurm(sweep.hydra):
        slurm.warn_of_unread_site_keys(config)
        slurm.require_room(sweep, config)
    with resolving_hydra(config, config.hydra.sweep.dir):
        folder = Path(config.hydra.sweep.dir, str(config.hydra.sweep.subdir))
    job = _job_of(config, folder)
    if is_search(sweep):  # which will draw other trials, so their folders have no bearing on these
        job = replace(job, folder=job.folder / "trial")
    elif folder in folders and _trains(job) and not job.config["resume"]:
        raise InputError(
            f"{folder}: an earlier job of this sweep trains there too.\n"
            "Put ${hydra.job.num} in hydra.sweep.subdir."
        )
    folders.add(folder)
    check(job)


def _end_dry_run(config: DictConfig, plans: Sequence[list[str]], *, alone: bool) -> NoReturn:
    hydra, batch = config.hydra, len(plans)
    folder = (config.get("resume") or hydra.run.dir) if alone else hydra.sweep.dir
    verdict = "the checks have ended"  # any warning stands above
    if not (alone or config.preflight):
        verdict = "nothing was checked"
    elif not hasattr(load_verb(hydra.job.config_name), "check"):
        verdict = "only the keys were checked"
    lines = [f"Dry run: {verdict}, and nothing was started."]
    if not alone and is_search(config):
        trials = hydra.sweeper.get("n_trials", 1)
        batch = min(trials, hydra.sweeper.get("n_jobs", 1))
        lines += [f"A search of {trials} trials, {batch} at a time, would write to {folder}."]
        lines += ["Its trials are drawn as it goes. These stand for its ranges:"]
        lines += [f"  {_typed(overrides)}" for overrides in plans]
    else:
        batch = min(batch, hydra.sweeper.get("max_batch_size") or batch)
        lines += [f"{_count(len(plans))} would write to {folder}:"]
        lines += [f"  #{number}: {_typed(overrides)}" for number, overrides in enumerate(plans)]
    if slurm.uses_slurm(hydra):
        script = slurm.sbatch_script(hydra.launcher, batch)
        lines += ["", "sbatch would get this script:", "", script.removesuffix("\n")]
    print("\n".join(lines))
    sys.exit()


def _typed(overrides: Sequence[str]) -> str:
    shown = [as_typed(override) for override in overrides if key_of(override) != "dry_run"]
    return " ".join(shown) or "the defaults"


def _swept(plans: Sequence[list[str]]) -> list[str]:
    """Each job's overrides, without those that all jobs have."""
    shared = set.intersection(*map(set, plans))
    return [_typed([o for o in overrides if o not in shared]) for overrides in plans]


def _count(jobs: int) -> str:
    return f"{jobs} job{'s' * (jobs != 1)}"


def _and_others(count: int) -> str:
    return f", and {count} more." if count else "."
