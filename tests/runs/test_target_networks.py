"""A `_target_` network gets the options that its user gave, and none of the preset's."""

import pytest

from topogan.cli.job import Job

TARGET = "+generator._target_=my_nets.MyNet"
WRAPPER = {"noise": 0, "noise_grid": None, "styles": 0, "volume_layer": False}
GLOBAL = "# @package _global_\n"


@pytest.mark.parametrize(
    ("overrides", "files", "options"),
    [
        ([TARGET], {}, WRAPPER),
        ([TARGET, "experiment=first"], {}, WRAPPER),
        ([TARGET, "experiment=release"], {}, WRAPPER | {"volume_layer": True}),
        ([TARGET, "generator=convnext"], {}, WRAPPER),
        ([TARGET, "generator.width=32", "+generator.n=8"], {}, WRAPPER | {"width": 32, "n": 8}),
        (["+generator={_target_:my_nets.MyNet,depth:2}"], {}, WRAPPER | {"depth": 2}),
        (
            ["experiment=mine"],
            {"experiment/mine": GLOBAL + "generator: {_target_: my_nets.MyNet, width: 32}"},
            WRAPPER | {"width": 32},
        ),
        (
            [TARGET, "experiment=child"],
            {
                "experiment/parent": GLOBAL + "defaults: [solid, _self_]\ngenerator: {depth: 2}",
                "experiment/child": GLOBAL + "defaults: [parent]",
            },
            WRAPPER | {"depth": 2, "volume_layer": True},
        ),
        (["generator=mine"], {"generator/mine": "_target_: my_nets.MyNet\nwidth: 4"}, {"width": 4}),
        (
            ["generator=mine"],
            {"generator/mine": "defaults: [unet, _self_]\n_target_: my_nets.MyNet\npatch: 2"},
            WRAPPER | {"patch": 2},
        ),
    ],
)
def test_the_generators_options(tmp_path, overrides, files, options):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    job = Job.composed("train", [f"hydra.searchpath=[file://{tmp_path}]", *overrides])
    assert job.config["generator"] == {"_target_": "my_nets.MyNet", **options}


@pytest.mark.parametrize("option", ["conv", "none"])
def test_the_critics_options(option):
    overrides = [f"critic={option}", "+critic._target_=my_nets.MyCritic", "++critic.depth=3"]
    expected = {"_target_": "my_nets.MyCritic", "depth": 3}
    assert Job.composed("train", overrides).config["critic"] == expected
