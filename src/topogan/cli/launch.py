"""Starting a verb under Hydra, and ending each of its jobs in the way that its launcher needs."""

import logging
import os
import signal
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from topogan.cli import stored_search  # noqa: F401  # for its resolver
from topogan.cli.help import help_text
from topogan.cli.job import Job
from topogan.cli.overrides import explaining_hydra, for_hydra
from topogan.cli.preflight import warn_of_unread_verb_keys
from topogan.cli.sweeping import PastHydra, explaining_launchers
from topogan.cli.verbs import load_verb
from topogan.configuration import CONF
from topogan.errors import Diverged, InputError, Stopped, TopoganError
from topogan.runs.ownership import require_own_folder
from topogan.runs.preemption import wait_if_preempted, working_through_grace
from topogan.runs.records import write_record

_SWEEP = ("-m", "--multirun")


def launch(verb: str, arguments: list[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        print(help_text(verb, [a for a in arguments if "=" in a and not a.startswith("-")]))
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises, and `main` does the reporting
    # Hydra takes -m before the overrides or after them, but not among them.
    ordered = sorted(
        (for_hydra(verb, a) for a in arguments), key=lambda argument: argument not in _SWEEP
    )
    command, sys.argv = sys.argv, [f"topogan {verb}", *_resolvable(ordered)]
    try:
        with working_through_grace(), explaining_launchers(), explaining_hydra(verb), _text_help():
            hydra.main(str(CONF), verb, version_base="1.3")(_run)()
    except PastHydra as carrier:
        raise carrier.args[0] from None
    except OSError as error:  # Hydra makes each job's folder before any code of ours runs
        if error.filename is None:
            raise
        raise TopoganError(f"{error.filename}: {error.strerror}.\nChoose another path.") from error
    finally:
        sys.argv = command


def _resolvable(arguments: list[str]) -> list[str]:
    """Show Hydra's settings as a package of the whole, if they are to be resolved.

    `--cfg hydra` first drops the job's keys, and so would show the defaults of a launcher.
    """
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--cfg", "-c", nargs="?")
    parser.add_argument("--package", "-p", nargs="?", default="hydra")
    flags, rest = parser.parse_known_args(arguments)
    if flags.cfg != "hydra" or "--resolve" not in rest:
        return arguments
    return [*rest, "--cfg=all", f"--package={flags.package}"]


@contextmanager
def _text_help() -> Iterator[None]:
    """From Python 3.14 argparse takes only text as an option's help, and Hydra gives an object."""
    original = ArgumentParser.add_argument

    def add_argument(self: ArgumentParser, *names: str, **options: Any) -> Any:
        if not isinstance(options.get("help") or "", str):
            options["help"] = "Install or uninstall shell completion."
        return original(self, *names, **options)

    ArgumentParser.add_argument = add_argument  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        del ArgumentParser.add_argument  # it is inherited


def _run(config: DictConfig) -> Any:
    settings = HydraConfig.get()
    verb, number = str(settings.job.config_name), settings.job.get("num")  # type: ignore[attr-defined]
    searching = number is not None and "optuna" in settings.sweeper._target_
    # Lightning prints its own log, which Hydra's handler would print a second time.
    logging.getLogger("lightning").propagate = False
    try:
        with explaining_hydra(verb):
            job = Job.of(config, settings)
        if job.dry_run:
            raise InputError("dry_run is set for only some jobs.\nGive it once, as dry_run=true.")
        # Training keeps a fuller record itself, against which it checks a used folder.
        if number is not None and "trainer" not in job.config:
            require_own_folder(job)
            write_record(job)
        warn_of_unread_verb_keys(job)
        score = load_verb(verb).run(job)
        if searching and score is None:
            raise InputError(
                f"topogan {verb} gives a search nothing to minimise.\nSweep it with -m key=a,b."
            )
        return score
    except Stopped as stop:
        _end_stopped(stop)
    except TopoganError as error:
        if number is None:
            raise PastHydra(error) from None
        print(f"Job {number} failed: {str(error).splitlines()[0]}", file=sys.stderr)
        if searching and isinstance(error, Diverged):
            return job.worst_score
        raise
    finally:
        logging.getLogger("lightning").propagate = True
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
    wait_if_preempted()
    sys.exit(128 + stop.cause)
