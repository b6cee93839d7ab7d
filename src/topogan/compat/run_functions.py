"""Released functions for assembling a run, which `experiment.py` now does in other steps."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from topogan.data.store import Dataset
from topogan.models.base import DesignModel
from topogan.runs.building import build_data, build_model
from topogan.training.data_module import DesignData


def build(
    config: Mapping[str, Any], dataset: Dataset, folder: Path, typed: Collection[str] = ()
) -> tuple[DesignModel, DesignData]:
    data = build_data(config, dataset, folder)
    return build_model(config, data, folder, typed), data
