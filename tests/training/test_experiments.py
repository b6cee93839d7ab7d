"""Every experiment runs, and the published recipes say what their papers say."""

import math

import pytest
import yaml

import topogan as tg
from topogan.cli.job import Job
from topogan.configuration import CONF, flattened

FILES = {path.stem: path for path in sorted((CONF / "experiment").glob("*.yaml"))}


def designs(experiment):
    """Whether its task, and that of any experiment it builds on, is the default one."""
    config = yaml.safe_load(FILES[experiment].read_text("utf-8"))
    parents = [name for name in config.get("defaults", []) if str(name) in FILES]
    return config.get("task", "design") == "design" and all(map(designs, parents))


def settings(experiment):
    return flattened(Job.composed("train", [f"experiment={experiment}"]).config)


def changes(before, after):
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


@pytest.mark.slow
@pytest.mark.parametrize("experiment", [name for name in FILES if designs(name)])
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
