"""A `_target_` network gets the options that its user gave, and none of the preset's."""

import sys

import pytest

import topogan as tg
from topogan import registry
from topogan.cli.job import Job
from topogan.formats.run_folder import RunFolder

pytestmark = pytest.mark.slow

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


MY_NETS = """
import topogan as tg
from torch import nn


class MyNet(nn.Conv2d):
    def __init__(self, in_channels, width=3):
        super().__init__(in_channels, 1, width, padding="same")


@tg.register("metric", "peak_stress")
def peak_stress(solutions):
    return solutions.fields["von_mises"].flatten(1).amax(1)
"""


@pytest.fixture
def my_nets(tmp_path, monkeypatch):
    """The user's module, in the working folder."""
    (tmp_path / "my_nets.py").write_text(MY_NETS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield "plugins=[my_nets]"
    sys.modules.pop("my_nets", None)
    registry.table("metric").pop("peak_stress", None)


def test_a_target_trains_by_a_users_metric_and_resumes(cli, my_nets, tiny_data):
    metric = ("metrics=[peak_stress]", "monitor=val/peak_stress", "monitor_mode=min")
    quiet = ("debug=fast", "logger=csv", "callbacks=table", "evaluate=false", "hydra.run.dir=run")
    networks = (TARGET, "generator.width=5", "+critic._target_=my_nets.MyNet", "experiment=first")
    status, _, said = cli(
        "train", my_nets, *networks, *metric, *quiet, f"data.path={tiny_data.path}"
    )
    assert (status, said) == (0, "")
    run = tg.train("resume=run", "trainer.max_steps=6")
    scores = [row.get("val/peak_stress") for row in RunFolder(run.folder).metrics().values()]
    assert run.metrics["val/peak_stress"] == pytest.approx(min(scores[1::2]))
    assert run.predictor.generator.network.kernel_size == (5, 5)


def test_a_resumed_run_may_add_a_metric(train_tiny, my_nets):
    folder = train_tiny("trainer.max_steps=1").folder
    tg.train(f"resume={folder}", "trainer.max_steps=2", my_nets, "metrics=[peak_stress]")
    assert ["val/peak_stress" in row for row in RunFolder(folder).metrics().values()] == [
        False,
        True,
    ]


def test_every_rank_builds_the_target(train_tiny, my_nets, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    run = train_tiny(TARGET, "trainer.devices=2", "trainer.accelerator=cpu")
    assert run.predictor.generator.network.kernel_size == (3, 3)
