"""One run of a verb: its configuration as plain data, and where it writes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf, read_write

from topogan.cli.overrides import MODEL_PATH, as_typed, explaining_hydra, for_hydra
from topogan.cli.slurm import uses_slurm
from topogan.cli.user_settings import given_keys, without_preset_options
from topogan.configuration import CONF, key_of
from topogan.errors import InputError, require_flag, warn
from topogan.registry import import_plugins
from topogan.runs.job import PlainJob
from topogan.runs.ownership import require_no_run

EXPERIMENT_FOLDERS = ("published", "stages")  # in conf/, each with more options for `experiment`
_LAUNCH_KEYS = ("dry_run", "preflight")  # they say how a job starts, so no run stores them


class _MoreFolders(SearchPathPlugin):
    """Finds the experiments that stand apart, and a conf/ with local/ in the working folder.

    A user's `hydra.searchpath` would replace ours.
    """

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if any(source.path == str(CONF) for source in search_path.get_path()):
            for folder in EXPERIMENT_FOLDERS:
                search_path.append("topogan", str(CONF / folder))
            if Path("conf/local").is_dir() and not Path("conf").samefile(CONF):
                search_path.append("working folder", str(Path("conf").absolute()))


Plugins.instance().register(_MoreFolders)


@dataclass(frozen=True)
class Job(PlainJob):
    dry_run: bool = False

    @classmethod
    def of(cls, config: DictConfig, hydra: Any) -> "Job":
        _undo_chdir(hydra)
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        plain.pop("local", None)  # the site's settings, which only launchers read
        _warn_of_hidden_site(hydra)
        launch = {key: plain.pop(key, False) for key in _LAUNCH_KEYS}
        for key, value in launch.items():
            require_flag(key, value)
        if MODEL_PATH in plain:
            plain["model"] = plain.pop(MODEL_PATH)
        _require_sweep_for_slurm(hydra)
        import_plugins(plain.get("plugins"))
        folder = OmegaConf.select(hydra, "runtime.output_dir", default=None) or hydra.run.dir
        number = OmegaConf.select(hydra, "job.num", default=None)
        sweep = None if number is None else Path(hydra.sweep.dir).absolute()
        overrides = tuple(as_typed(o) for o in hydra.overrides.task if key_of(o) not in launch)
        verb = hydra.job.config_name
        if plain.get("task") == "design":
            plain["critic"] = plain.get("critic") or {"name": None}  # null is critic=none
            for network in ("generator", "critic"):
                if "_target_" in (plain.get(network) or {}):
                    plain[network] = without_preset_options(network, plain[network], hydra)
        given = given_keys(plain, config, hydra)
        preflight = launch["preflight"] and number is None  # a sweep has checked its jobs already
        place = Path(folder).absolute()
        return cls(
            plain, place, number, overrides, verb, sweep, given, preflight, launch["dry_run"]
        )

    @classmethod
    def composed(cls, verb: str, overrides: Sequence[str]) -> "Job":
        """The job that `topogan verb *overrides` would run."""
        config = composition(verb, overrides)
        with explaining_hydra(verb), resolving_hydra(config, config.hydra.run.dir):
            return cls.of(without_hydra(config), config.hydra)

    def out_folder(self, own: Path | None = None) -> Path:
        """The folder that `out` names, or the job's own. Jobs of a sweep never share one.

        It lies in no training run's, but for the report of the run `own`.
        """
        if self.config["out"] is None:
            require_no_run(self.folder, "hydra.run.dir")
            return self.folder
        out = Path(str(self.config["out"])).expanduser()
        out = out if self.number is None else out / str(self.number)
        require_no_run(out, "out", own if out.name == "report" else None)
        return out


def without_hydra(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def composition(verb: str, overrides: Sequence[str]) -> DictConfig:
    """A verb's configuration, unresolved and with Hydra's own."""
    outer = GlobalHydra.instance().hydra  # the caller may be a Hydra application itself
    GlobalHydra.instance().clear()
    try:
        with explaining_hydra(verb), initialize_config_dir(str(CONF), version_base="1.3"):
            return compose(verb, [for_hydra(verb, o) for o in overrides], return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = outer


@contextmanager
def resolving_hydra(config: DictConfig, folder: str | Path) -> Iterator[None]:
    """Let `${hydra:runtime.output_dir}` name the job's folder, as it does on the command line."""
    with read_write(config.hydra.runtime):
        config.hydra.runtime.output_dir = str(Path(folder).absolute())
    outer = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(config)
    try:
        yield
    finally:
        HydraConfig.instance().cfg = outer


def _undo_chdir(hydra: Any) -> None:
    """In the job's folder a relative path would name another file, or none."""
    if hydra.job.chdir:
        os.chdir(hydra.runtime.cwd)
        warn(
            f"hydra.job.chdir has no effect: relative paths start from {hydra.runtime.cwd}. "
            "For the job's folder, write ${hydra:runtime.output_dir}."
        )


def _warn_of_hidden_site(hydra: Any) -> None:
    """Of several files with the site's settings, Hydra reads only the first."""
    name = f"local/{hydra.runtime.choices.get('local')}.yaml"
    sources = [Path(source.path, name) for source in hydra.runtime.config_sources]
    used, *hidden = dict.fromkeys(path.resolve() for path in sources if path.is_file()) or [None]
    for path in hidden:
        warn(f"{path} is not read, for {used} comes first. Remove one of them.")


def _require_sweep_for_slurm(hydra: Any) -> None:
    alone = OmegaConf.select(hydra, "job.num", default=None) is None
    if alone and uses_slurm(hydra):
        raise InputError(
            "hydra/launcher names SLURM, but without -m Hydra would run the job on this machine.\n"
            "Add -m to submit it, even for one job; or leave the launcher out to run it here."
        )
