"""Hydra callbacks and error messages for the process that launches a sweep's jobs."""

import logging
import multiprocessing
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from shlex import quote
from subprocess import CalledProcessError
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, flag_override

from topogan.cli.overrides import MODEL_PATH
from topogan.cli.slurm import uses_slurm
from topogan.configuration import key_of
from topogan.errors import TopoganError
from topogan.formats.run_folder import RESULT, runs_under
from topogan.runs.ownership import require_own_sweep
from topogan.runs.preemption import handling
from topogan.runs.sweeps import sweep_table

GRACE = 5  # seconds in which parallel jobs may save after Ctrl-C, before joblib kills them


class PastHydra(BaseException):
    """Wraps an error, for Hydra ignores a callback's errors and rewrites a job's."""


class OwnFolder(Callback):
    """Keeps a sweep out of another one's folder."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder, verb = Path(config.hydra.sweep.dir), config.hydra.job.config_name
        try:
            require_own_sweep(folder, verb)
        except TopoganError as error:
            raise PastHydra(error) from None


class SweepReport(Callback):
    """Says where a sweep of training runs is, and at its end which run was best."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        argument = quote(f"model={config.hydra.sweep.dir}")
        print(f"Compare the runs at any time with: topogan evaluate {argument}", flush=True)

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        if runs := runs_under(folder):  # resumed runs keep their own folders
            print(f"\n{sweep_table(folder)}")
            if not any((run / RESULT).exists() for run in runs):
                sys.exit(
                    "Error: no run finished.\nNarrow the search, towards lower learning rates."
                )


class SearchDirection(Callback):
    """Makes a search maximise under `monitor_mode=max`, unless its direction was typed."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        sweeper = config.hydra.sweeper
        typed: Any = OmegaConf.to_container(config.hydra.overrides.hydra)  # `${...}` unresolved
        free = "direction" in sweeper and "hydra.sweeper.direction" not in map(key_of, typed)
        if free and config.get("monitor_mode") == "max":
            with flag_override(sweeper, "readonly", False):
                sweeper.direction = "maximize"


class CoresForTasks(Callback):
    """From SLURM 22.05 srun does not inherit --cpus-per-task, and may bind a task to one core.

    In the launcher's YAML, a user's own `setup` would replace this line.
    """

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        launcher = config.hydra.launcher
        if uses_slurm(config.hydra) and launcher.cpus_per_task:
            with flag_override(launcher, "readonly", False):
                cores = f"export SRUN_CPUS_PER_TASK={launcher.cpus_per_task}"
                own: Any = launcher.setup and OmegaConf.to_container(launcher.setup)
                launcher.setup = [cores, *(own or [])]  # with `${...}` unresolved


class ModelPaths(Callback):
    """Renames `model` among a sweep's parameters in YAML, as is done on the command line."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        parameters = config.hydra.sweeper.get("params")
        if parameters and "model" in parameters:
            with flag_override(parameters, ["readonly", "struct"], False):
                parameters[f"++{MODEL_PATH}"] = parameters.pop("model")


@contextmanager
def explaining_launchers() -> Iterator[None]:
    """Turn the failures of submitit and joblib into short errors."""
    logging.getLogger("submitit").addFilter(_is_news)
    try:
        with _patient_ctrl_c():
            yield
    except KeyboardInterrupt:
        if "submitit.slurm.slurm" in sys.modules:
            print("Jobs that SLURM has accepted carry on; scancel ends them.", file=sys.stderr)
        raise
    except Exception as error:
        if message := _launcher_failure(error):
            raise TopoganError(message) from error
        raise


def _is_news(record: logging.LogRecord) -> bool:
    """On a cluster that keeps no accounts, submitit would say so at every poll."""
    return "Bypassing sacct error" not in record.getMessage()


def _launcher_failure(error: Exception) -> str | None:
    kind, text = type(error).__name__, str(error)
    if 'Could not detect "srun"' in text:
        return "this machine has no SLURM.\nLog in to the cluster, or use hydra/launcher=joblib."
    if reason := _refusal(error):
        return (
            f"SLURM refused the jobs: {reason}.\nCheck conf/local/default.yaml and hydra.launcher; "
            "dry_run=true shows what they ask for."
        )
    if kind == "FailedJobError" and (first := re.search(r"(?m)^Error: (the process of .*)", text)):
        return f"{first[1]}\nThe logs are under .submitit in the sweep's folder."
    if kind in ("FailedJobError", "UncompletedJobError"):
        cause = re.search(r"Job not requeued because: .*", text)
        return (
            f"a job did not finish. {cause[0] if cause else 'It was cancelled or killed.'}\n"
            "Its log is under .submitit in the sweep's folder. To carry on, repeat the command "
            "with hydra.sweep.dir=<that folder>."
        )
    if kind == "TerminatedWorkerError":
        return (
            "a job was killed, perhaps for lack of memory.\nLower hydra.launcher.n_jobs, and "
            "repeat the command with hydra.sweep.dir=<the sweep's folder> to carry on."
        )
    return None


def _refusal(error: Exception) -> str | None:
    """What sbatch said, if the error is its refusal. A site's own wrapper may say it anywhere."""
    cause = error.__cause__
    if isinstance(cause, CalledProcessError) and cause.cmd[0] == "sbatch":
        said = f"{cause.stderr}\n{cause.stdout}".strip() or f"sbatch exited with {cause.returncode}"
    elif type(error).__name__ == "FailedSubmissionError":  # sbatch printed no job's number
        said = str(error).partition("\nJob instance")[0]
    else:
        return None
    lines = (re.sub(r"^sbatch: (error: |fatal: )?", "", line) for line in said.splitlines())
    return "; ".join(line.strip().rstrip(".") for line in lines if line.strip())


def _patient_ctrl_c() -> AbstractContextManager[None]:
    """At Ctrl-C, give joblib's workers time to save."""

    def interrupted(*_: Any) -> None:
        signal.signal(signal.SIGINT, before)
        if any("Loky" in child.name for child in multiprocessing.active_children()):
            time.sleep(GRACE)
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    return handling(signal.SIGINT, interrupted) if callable(before) else nullcontext()
