import lightning as L
import pytest

import topogan as tg
from topogan import registry

QUIET = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")


@pytest.fixture
def data(tiny_data, tmp_path, monkeypatch):
    """Four steps an epoch, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tg.DesignData(tiny_data.path, batch_size=4)


@pytest.fixture
def trainer():
    """Makes a stock Trainer that prints and writes nothing."""

    def make(**options):
        usual = {"accelerator": "cpu", "num_sanity_val_steps": 0, **dict.fromkeys(QUIET, False)}
        return L.Trainer(**usual | options)

    return make


@pytest.fixture
def register():
    """`tg.register`, undone after the test."""
    added = []

    def record(kind, name):
        added.append((kind, name))
        return tg.register(kind, name)

    yield record
    for kind, name in added:
        registry.table(kind).pop(name, None)
