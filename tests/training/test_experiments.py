"""Every experiment builds, one of each kind runs, and published recipes match their papers."""

import math
from importlib import import_module

import pytest
import yaml

import topogan as tg
from topogan.cli.job import Job
from topogan.cli.objects import callbacks_of
from topogan.cli.verbs.train import TASKS
from topogan.configuration import CONF, flattened
from topogan.runs import building
from topogan.runs.datasets import recipe_of
from topogan.runs.keys import warn_of_unread_keys
from topogan.runs.trainer_arguments import trainer_options

EXPERIMENTS = sorted(path.stem for path in CONF.glob("**/experiment/*.yaml"))
# One for each task's model, network, physics and way to get data. tests/tabular trains the rest.
KINDS = ("first", "heat_sink", "quickto", "topologygan", "solid", "release", "varied", "trial_flow")
KINDS += ("refiner",)


def settings(experiment):
    return flattened(Job.composed("train", [f"experiment={experiment}"]).config)


def changes(before, after):
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


@pytest.fixture(scope="module")
def data_for(tiny_data):
    """The data module for a configuration. The tiny data set stands in for every other."""
    return lambda config: building.build_data(config, tiny_data, tiny_data.path.parent)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_it_composes_and_builds_with_every_key_read(experiment, data_for, tmp_path, capsys):
    job = Job.composed("train", [f"experiment={experiment}", "debug=fast"])
    if job.config["task"] == "design":
        config = building.prepare_config(job.config)
        recipe_of(config["data"])
        model = building.build_model(config, data_for(config), tmp_path)
        trainer_options(config["trainer"], model)
        callbacks_of(job)
        warn_of_unread_keys(job, building.design_keys(config))
    else:
        warn_of_unread_keys(job, import_module(TASKS[job.config["task"]]).KEYS)
    assert capsys.readouterr().err == ""


def test_a_stage_is_found_from_a_users_experiment(cli, tmp_path):
    (tmp_path / "mine" / "experiment").mkdir(parents=True)
    text = "# @package _global_\ndefaults: [release_start, _self_]\nseed: 9\n"
    (tmp_path / "mine" / "experiment" / "mine.yaml").write_text(text)
    found = Job.composed("train", [f"hydra.searchpath=[file://{tmp_path}/mine]", "experiment=mine"])
    assert changes(settings("release_start"), flattened(found.config)) == {"seed": 9}
    printed = cli("train", "--config-dir", "mine", "--cfg", "job", "experiment=mine")[1]
    assert yaml.safe_load(printed)["loader"]["fresh_from"] == 256


def test_help_lists_the_starters_first(cli):
    listed = cli("train", "--help")[1].partition("  experiment: ")[2]
    assert listed.index("topologygan") < listed.index("(stages)") < listed.index("release_start")


@pytest.mark.slow
@pytest.mark.parametrize("experiment", KINDS)
def test_it_runs_under_debug_fast(experiment, cli, tmp_path):
    status, _, errors = cli(
        "train", f"experiment={experiment}", "debug=fast", "logger=csv", "hydra.run.dir=run"
    )
    assert status == 0, errors
    (data,) = (tmp_path / "data").glob("*.h5")
    design = tg.load_predictor("run")(tg.load_dataset(data)[0].problem)
    assert math.isfinite(design.compliance)


def test_topologygan():
    wanted = {
        "generator.name": "u_se_resnet",
        "generator.norm": "batch",
        "critic.norm": "batch",
        "adversarial.name": "bce",
        "adversarial.gradient_penalty": 0,
        "loss.adversarial.weight": 1,
        "loss.mse.weight": 10_000,
        "loss.volume.weight": 1,
        "loss.volume.against": "reference",
        "batch_size": 64,
        "n_critic": 1,
    }
    for network in ("generator", "critic"):
        wanted |= flattened(
            {"name": "adam", "lr": 1e-3, "betas": [0.5, 0.999]}, f"optimizer.{network}."
        )
    found = settings("topologygan")
    assert {key: found[key] for key in wanted} == wanted
    assert changes(found, settings("topologygan_published")) == {
        "generator.width": 128,
        "generator.blocks": 32,
        "critic.width": 32,
        "critic.depth": 4,
        "critic.kernel": 5,
    }


def test_quickto_and_its_variants():
    wanted = {
        "data.suite": "quickto",
        "encoding.name": "classic",
        "generator.name": "convnext",
        "generator.norm": "channel",
        "critic.norm": "channel",
        "adversarial.name": "wasserstein",
        "adversarial.gradient_penalty": 10,
        "loader.reuse_batch": False,
        "batch_size": 64,
        "n_critic": 5,
    }
    for network in ("generator", "critic"):
        wanted |= flattened({"name": "adamw", "lr": 1e-4}, f"optimizer.{network}.")
    laptop, published = settings("quickto"), settings("quickto_published")
    for size, found in (("", laptop), ("_published", published)):
        assert {key: found[key] for key in wanted} == wanted
        assert changes(found, settings(f"quickto_clip{size}")) == {
            "adversarial.gradient_penalty": 0,
            "optimizer.critic.clip_norm": 1,
        }
        lost = changes(found, settings(f"supervised{size}"))
        assert lost == {key: None for key in found if key.startswith("critic.")}
    assert (published["generator.width"], published["generator.depths"]) == (96, [3, 3, 9, 3])
