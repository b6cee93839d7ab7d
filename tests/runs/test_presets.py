"""The presets that Python arguments name are read as the command line reads them."""

import shutil

import pytest

from topogan import configuration
from topogan.configuration import preset, resolve_config
from topogan.errors import InputError


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes an option into a copy of conf/, as a fork would."""
    conf = shutil.copytree(configuration.CONF, tmp_path / "conf")
    monkeypatch.setattr(configuration, "CONF", conf)
    return lambda name, text: (conf / f"{name}.yaml").write_text(text)


def test_numbers_and_interpolations_are_resolved(write):
    write(
        "loss/mine",
        "mine:\n  weight: 1e-2\n  same: ${.weight}\n  whole: ${loss.mine.weight}\n"
        "  batch: ${batch_size}\n  steps: ['${trainer.max_steps}']\n",
    )
    expected = {"weight": 0.01, "same": 0.01, "whole": 0.01, "batch": 16, "steps": [800]}
    assert preset("loss", "mine") == {"mine": expected}


def test_an_interpolation_sees_inherited_keys_and_changes(write):
    write("generator/mine", "defaults: [unet, _self_]\nmax_width: ${generator.width}\n")
    assert preset("generator", "mine")["max_width"] == 32
    assert resolve_config("generator", {"width": 8}, "mine")["max_width"] == 8


def test_an_interpolation_that_names_nothing_is_explained(write):
    write("critic/mine", "name: conv\nwidth: ${absent}\n")
    with pytest.raises(InputError, match=r"critic=mine: .*'absent' not found"):
        preset("critic", "mine")


def test_a_target_takes_nothing_from_the_default_preset():
    spec = {"_target_": "my_nets.MyNet", "hidden": 8}
    assert resolve_config("generator", spec, "unet") == spec
