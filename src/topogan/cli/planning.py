"""The jobs that a sweep will start, found before Hydra starts any."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf, open_dict

from topogan.cli.overrides import for_hydra
from topogan.errors import InputError

INSIDE = 0.01  # of an interval, from each end: a search never draws the ends themselves


def is_search(config: DictConfig) -> bool:
    return not config.hydra.sweeper["_target_"].endswith("BasicSweeper")


def planned_overrides(config: DictConfig) -> list[list[str]]:
    """Each job's overrides. For a search, a few trials that hold every choice and range's ends."""
    hydra = config.hydra
    from_yaml = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    typed: Any = OmegaConf.to_container(hydra.overrides.task)  # `${...}` unresolved
    texts = [*(for_hydra(hydra.job.config_name, text) for text in from_yaml), *typed]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    by_key = {override.get_key_element(): override for override in parser.parse_overrides(texts)}
    search = is_search(config)
    choices = [
        [f"{key}={value}" for value in _values(override, search)]
        for key, override in by_key.items()
    ]
    if not search:
        return [list(overrides) for overrides in product(*choices)]
    count = max(map(len, choices), default=1)
    return [[values[index % len(values)] for values in choices] for index in range(count)]


def job_config(sweep: DictConfig, overrides: Sequence[str], number: int) -> DictConfig:
    """Compose one job's configuration as a launcher does, with Hydra's own."""
    config = GlobalHydra.instance().config_loader().load_sweep_config(sweep, list(overrides))
    with open_dict(config):
        config.hydra.job.id = config.hydra.job.num = number
    return config


def _values(override: Override, search: bool) -> Sequence[object]:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    sweep: Any = override.value()
    if override.is_interval_sweep():
        low, high = sweep.start, sweep.end
        if "log" in sweep.tags and low <= 0:
            raise InputError(f"{override.key_or_group}: a log interval has {low}.\nStart above 0.")
        if isinstance(low, int):
            return [low, high]
        return [float(f"{low + share * (high - low):.6g}") for share in (INSIDE, 1 - INSIDE)]
    if search and override.is_range_sweep():  # whose end Optuna draws too
        steps = int(round((sweep.stop - sweep.start) / sweep.step, 9))
        return [sweep.start, round(sweep.start + steps * sweep.step, 12)]
    return list(override.sweep_string_iterator())
