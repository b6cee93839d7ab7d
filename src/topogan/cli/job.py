"""One run of a verb: its configuration as plain data, and where it writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf

from topogan.cli.overrides import explaining_hydra, quoted
from topogan.configuration import CONF
from topogan.registry import import_plugins
from topogan.runs.job import PlainJob


class Job(PlainJob):
    @classmethod
    def of(cls, config: DictConfig, hydra: Any) -> "Job":
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        plain.pop("local", None)  # the site's settings, which only launchers read
        import_plugins(plain.get("plugins"))
        folder = OmegaConf.select(hydra, "runtime.output_dir", default=None) or hydra.run.dir
        number = OmegaConf.select(hydra, "job.num", default=None)
        return cls(plain, Path(folder).absolute(), number, tuple(hydra.overrides.task))

    @classmethod
    def composed(cls, verb: str, overrides: Sequence[str]) -> "Job":
        """The job that `topogan verb *overrides` would run."""
        config = composition(verb, overrides)
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        with explaining_hydra(verb):
            return cls.of(own, config.hydra)

    def out_folder(self) -> Path:
        """The folder that `out` names, or the job's own. Jobs of a sweep never share one."""
        if self.config["out"] is None:
            return self.folder
        out = Path(str(self.config["out"])).expanduser()
        return out if self.number is None else out / str(self.number)


def composition(verb: str, overrides: Sequence[str]) -> DictConfig:
    """A verb's configuration, unresolved and with Hydra's own."""
    outer = GlobalHydra.instance().hydra  # the caller may be a Hydra application itself
    GlobalHydra.instance().clear()
    try:
        with explaining_hydra(verb), initialize_config_dir(str(CONF), version_base="1.3"):
            return compose(verb, list(map(quoted, overrides)), return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra = outer
