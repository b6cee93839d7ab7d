"""Carrying on an Optuna search that keeps its study, in the folder where it began.

Hydra's sweeper would number the new trials from 0 again, and so into the folders of the old.
"""

import re
import warnings
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, flag_override
from omegaconf.errors import OmegaConfBaseException

from topogan.cli.job import Job, without_hydra
from topogan.cli.sweeping import PastHydra
from topogan.configuration import copy_key, key_of
from topogan.errors import InputError
from topogan.formats.run_folder import RunFolder, runs_under
from topogan.registry import import_plugins

_NUMBER = "${hydra.job.num}"


# Registered on import, which also happens in the process that runs a job.
OmegaConf.register_new_resolver("topogan.item", lambda items, index: items[index], replace=True)


class StoredSearch(Callback):
    """Makes `n_trials` the number of trials in the sweep's folder, of which some may be done."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        sweeper = config.hydra.sweeper
        if not sweeper.get("storage"):
            return  # a new study with the same seed draws the same trials, which then resume
        import optuna

        try:
            names = [study.study_name for study in optuna.get_all_study_summaries(sweeper.storage)]
        except Exception as error:  # each kind of database has errors of its own
            cause = f"hydra.sweeper.storage cannot be opened: {str(error).splitlines()[0]}."
            raise PastHydra(InputError(f"{cause}\nGive one like sqlite:///study.db.")) from None
        if sweeper.study_name in names:
            study = optuna.load_study(study_name=sweeper.study_name, storage=sweeper.storage)
            if study.trials:
                with flag_override(config, ["readonly", "struct"], False):
                    _carry_on(config, study)


def _carry_on(config: DictConfig, study: Any) -> None:
    hydra = config.hydra
    sweeper, sweep = hydra.sweeper, Path(hydra.sweep.dir)
    if sweeper.sampler.get("seed") is not None:  # or it would draw its first trials again
        sweeper.sampler.seed += len(study.trials)
    layout = OmegaConf.to_container(hydra.sweep)["subdir"]  # type: ignore[index,call-overload]
    runs = _numbered_runs(sweep, layout)
    if not runs:
        return
    trials = study.trials
    open_runs = {
        number: run
        for number, run in runs.items()
        if any(_ran(run, trial) for trial in trials) and not _is_settled(run, trials, config)
    }
    for run in open_runs.values():
        same = [trial for trial in trials if _ran(run, trial)]
        if not any(trial.state.name == "WAITING" for trial in same):
            with warnings.catch_warnings(action="ignore"):  # that this is experimental
                study.enqueue_trial(_parameters(same[0]))
    sweeper.n_trials = max(sweeper.n_trials - len(runs), 0) + len(open_runs)

    # Trials that wait are asked for first, in their order.
    fresh, numbers = count(max(runs) + 1), []
    for trial in (trial for trial in study.trials if trial.state.name == "WAITING"):
        number = next((number for number, run in open_runs.items() if _ran(run, trial)), None)
        numbers.append(next(fresh) if number is None else number)
        open_runs.pop(numbers[-1], None)
    numbers += [next(fresh) for _ in range(sweeper.n_trials - len(numbers))]
    hydra.sweep.subdir = layout = layout.replace(_NUMBER, f"${{topogan.item:{numbers},{_NUMBER}}}")
    hydra.overrides.hydra.append(f"hydra.sweep.subdir='{layout}'")


def _numbered_runs(sweep: Path, layout: str) -> dict[int, RunFolder]:
    """By the number in their folders' names; if those have none, any numbers will do."""
    folders = runs_under(sweep)
    if _NUMBER not in layout:
        return dict(enumerate(map(RunFolder, folders)))
    before, _, after = (re.split(r"\$\{.*?\}", part) for part in layout.partition(_NUMBER))
    pattern = r"(\d+)".join(".*?".join(map(re.escape, words)) for words in (before, after))
    found = ((re.fullmatch(pattern, path.relative_to(sweep).as_posix()), path) for path in folders)
    return {int(match[1]): RunFolder(path) for match, path in found if match}


def _is_settled(run: RunFolder, trials: list[Any], config: DictConfig) -> bool:
    """Whether this command would leave the run as it is, and the study knows its score.

    Any other run is started again, and then carries on or says why it cannot.
    """
    from topogan.cli.verbs.train import revisited

    told = [trial for trial in trials if trial.state.name == "COMPLETE" and _ran(run, trial)]
    if not told:  # the study hears only when a whole batch is over
        return False
    with suppress(InputError, OmegaConfBaseException):
        wanted: Any = OmegaConf.to_container(without_hydra(config), resolve=True)
        wanted.pop("local", None)
        for key in _parameters(told[0]):
            copy_key(key_of(key).split("."), run.config, wanted)
        import_plugins(wanted.get("plugins"))
        finished = revisited(Job(wanted, run.path.absolute()))
        return bool(finished) or run.record.get("problem", "").startswith("diverged")
    return False


def _ran(run: RunFolder, trial: Any) -> bool:
    typed = {f"{key}={value}" for key, value in _parameters(trial).items()}
    return bool(typed) and typed <= set(run.record.get("overrides", ()))


def _parameters(trial: Any) -> dict[str, Any]:
    return trial.params or trial.system_attrs.get("fixed_params", {})
