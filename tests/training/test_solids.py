"""The same data, networks, LightningModule and predictor, on 3D problems."""

import lightning as L
import numpy as np
import pytest
import torch

import topogan as tg
from topogan.data.encodings import encode, stacked
from topogan.data.generation import generate, generate_shard
from topogan.data.recipe import Recipe
from topogan.errors import InputError
from topogan.losses.penalties import gradient_penalty
from topogan.mechanics.problem import replace_unchecked
from topogan.networks.generator import build_network
from topogan.networks.norms import NORMS

RECIPE = Recipe(
    suite="solid", width=9, height=6, depth=5, train=4, validation=2, test=2, simp={"steps": 6}
)


@pytest.fixture(scope="module")
def solids(tmp_path_factory):
    return generate(RECIPE, tmp_path_factory.mktemp("data") / "solids.h5", progress=False)


def test_shards_make_the_same_data(solids, tmp_path, monkeypatch):
    monkeypatch.setattr("topogan.data.generation.PART_SIZE", 4)
    assert generate_shard(RECIPE, tmp_path / "s.h5", 1, 2) is None
    assert generate_shard(RECIPE, tmp_path / "s.h5", 0, 2).fingerprint() == solids.fingerprint()


def test_a_grid_must_suit_its_suite():
    with pytest.raises(InputError, match="suite standard is 2D"):
        Recipe(width=8, height=8, depth=8)
    with pytest.raises(InputError, match="depth is None"):
        Recipe(suite="solid", width=8, height=8)
    sizes = [Recipe(suite="solid").draw("test", number)[0].solid.size for number in range(4)]
    assert all(25_000 < size < 36_000 for size in sizes)


@pytest.mark.parametrize("force", [(0.3, -1, 0.2), (0, 0, 1)])
def test_the_encoding_ignores_units_and_a_reversed_load(block, force):
    problem = block(force=force)
    own, other = (
        stacked(encode({"name": "rich"}, p).inputs, p.shape)
        for p in (problem, replace_unchecked(problem, loads=-1e4 * problem.loads))
    )
    assert len(own) == 43
    np.testing.assert_allclose(own, other, atol=1e-4)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("critic", ["conv", "patch"])
def test_the_penalty_trains_every_critic(critic, norm):
    network = build_network("critic", {"name": critic, "width": 4, "norm": norm}, 1, 3)
    gradient_penalty(network, *torch.rand(2, 2, 1, 5, 6, 9)).backward()
    assert all(w.grad.abs().sum() > 0 for w in network.parameters() if w.ndim == 5)


def test_a_network_for_2d_alone_says_so():
    with pytest.raises(InputError, match=r"convnext is 2D.*\nUse generator=unet"):
        build_network("generator", {"name": "convnext"}, 3, 3)
    with pytest.raises(InputError, match="follows from the data"):
        build_network("generator", {"name": "unet", "dimensions": 3}, 3, 2)


def test_a_stock_trainer_fits_the_gan_and_its_checkpoint_predicts(solids, cantilever, tmp_path):
    loss = {name: {"weight": 0.1} for name in ("adversarial", "mse", "volume", "simp_step")}
    loss["compliance"] = {"weight": 0.1, "sharp": True, "double": True}
    model = tg.DesignGAN(generator={"width": 4, "noise": 1}, critic={"width": 4}, loss=loss)
    data = tg.DesignData(solids, batch_size=2, pose="augment")
    trainer = L.Trainer(max_steps=2, logger=False, default_root_dir=tmp_path, accelerator="cpu")
    trainer.fit(model, datamodule=data)
    assert trainer.predict(model, datamodule=data)[0].shape == (2, 1, 5, 6, 9)

    path = trainer.checkpoint_callback.best_model_path
    stored = tg.DesignGAN.load_from_checkpoint(path)
    torch.testing.assert_close(stored.state_dict(), model.state_dict())
    predictor, problem = tg.load_predictor(path), solids[0].problem
    assert predictor(problem).density.mean() == pytest.approx(problem.volume_fraction, rel=0.01)
    with pytest.raises(InputError, match="trained on 3D problems, and this one is 2D"):
        predictor(cantilever())


def test_the_default_predictor_takes_plates_and_solids(cantilever):
    solid = tg.load_problem("solid_cantilever")
    predictor = tg.load_predictor()
    drawn, plate = predictor.predict([solid, cantilever()], check=True)
    assert plate.density.shape == (8, 14)
    assert drawn.warnings == ()
    assert drawn.compliance < 1.25 * 15.0702  # the published design's
    assert predictor(solid, polish=5).compliance < 1.12 * 15.0702


@pytest.mark.slow
def test_the_experiment_trains_and_reports(cli, tmp_path):
    overrides = ("experiment=solid", "debug=fast", "logger=csv", "hydra.run.dir=run")
    status, printed, errors = cli("train", *overrides)
    assert status == 0, errors
    assert "nearest training design" in printed
    assert "<canvas" in (tmp_path / "run/report/report.html").read_text()
    assert list((tmp_path / "run/previews").glob("*.png"))
