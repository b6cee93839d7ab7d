"""Starting a verb under Hydra, and ending each of its jobs in the way that its launcher needs."""

import math
import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from topogan.cli.help import help_text
from topogan.cli.job import Job
from topogan.cli.overrides import explaining_hydra, for_hydra
from topogan.cli.sweeping import explaining_launchers
from topogan.cli.verbs import VERBS
from topogan.configuration import CONF
from topogan.errors import Diverged, InputError, Stopped, TopoganError
from topogan.runs.records import write_record

_SWEEP = ("-m", "--multirun")


class _PastHydra(BaseException):
    """Carries its cause out of a lone job, which Hydra would announce with all its overrides."""


def launch(verb: str, arguments: list[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        print(help_text(verb, [a for a in arguments if "=" in a and not a.startswith("-")]))
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises, and `main` does the reporting
    # Hydra takes -m before the overrides or after them, but not among them.
    ordered = sorted(
        (for_hydra(verb, a) for a in arguments), key=lambda argument: argument not in _SWEEP
    )
    command, sys.argv = sys.argv, [f"topogan {verb}", *ordered]
    try:
        with explaining_launchers(), explaining_hydra(verb):
            hydra.main(str(CONF), verb, version_base="1.3")(_run)()
    except _PastHydra as carrier:
        raise carrier.args[0] from None
    except OSError as error:  # Hydra makes each job's folder before any code of ours runs
        if error.filename is None:
            raise
        raise TopoganError(f"{error.filename}: {error.strerror}.\nChoose another path.") from error
    finally:
        sys.argv = command


def _run(config: DictConfig) -> Any:
    settings = HydraConfig.get()
    verb, number = str(settings.job.config_name), settings.job.get("num")  # type: ignore[attr-defined]
    searching = number is not None and "optuna" in settings.sweeper._target_
    try:
        with explaining_hydra(verb):
            job = Job.of(config, settings)
        # Training keeps a fuller record itself, against which it checks a used folder.
        if number is not None and "trainer" not in job.config:
            write_record(job)
        score = import_module(f"topogan.cli.verbs.{VERBS[verb].module}").run(job)
        if searching and score is None:
            raise InputError(
                f"topogan {verb} gives a search nothing to minimise.\nSweep it with -m key=a,b."
            )
        return score
    except Stopped as stop:
        _end_stopped(stop)
    except TopoganError as error:
        if number is None:
            raise _PastHydra(error) from None
        print(f"Job {number} failed: {str(error).splitlines()[0]}", file=sys.stderr)
        if searching and isinstance(error, Diverged):
            return math.inf  # NaN would end the search; this steers it away
        raise
    finally:
        with suppress(OSError):
            os.rmdir(settings.runtime.output_dir)  # noqa: PTH106  # only if the job wrote elsewhere


def _end_stopped(stop: Stopped) -> NoReturn:
    from topogan.runs.ranks import rank

    if not rank():
        notes = getattr(stop, "__notes__", [])
        print("\n".join([f"Error: training {stop}", *notes]), file=sys.stderr, flush=True)
    if "wandb" in sys.modules:
        from topogan.runs.wandb_run import end_helper_process

        end_helper_process()  # before a requeue kills it
    requeue = signal.getsignal(stop.cause)
    if stop.cause.name.startswith("SIGUSR") and callable(requeue):
        requeue(stop.cause, None)  # submitit's handler, which exits in the first process
        # Were this one to end sooner, SLURM might take the job for failed.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        time.sleep(180 if rank() else 0)
    sys.exit(128 + stop.cause)
