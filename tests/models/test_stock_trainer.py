"""The module and its data, built by hand, under a Trainer that knows nothing of topogan."""

import csv
import io
import math
import shutil
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from omegaconf import OmegaConf

import topogan as tg
from topogan.cli.job import Job
from topogan.errors import InputError
from topogan.mechanics.geometry.symmetry import canonical_pose
from topogan.training.diagnostics import Diagnostics
from topogan.training.previews import Previews
from topogan.training.progress import Progress

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|logging interval)"),
]
SMALL = {"generator": {"width": 4}, "critic": {"width": 4}}
V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(tiny_data):
    """Four steps an epoch."""
    return tg.DesignData(tiny_data.path, batch_size=4)


def trainer(**options):
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return L.Trainer(**{"accelerator": "cpu", **dict.fromkeys(quiet, False), **options})


def fitted(data, model=None, **options):
    """The model, its trainer, and each step's batches and learning rate."""

    def note(trainer, _, batches, index):
        steps.append((batches, trainer.optimizers[0].param_groups[0]["lr"]))

    model, steps = model or tg.DesignGAN(**SMALL), []
    callbacks = [LambdaCallback(on_train_batch_start=note), *options.pop("callbacks", [])]
    (own := trainer(callbacks=callbacks, **options)).fit(model, datamodule=data)
    return model, own, steps


def rows_of(batch):
    return tuple(row for row, _ in batch.problems.keys)


def test_the_first_things_that_a_lightning_user_types(tiny_data):
    problems, densities = zip(*((s.problem, s.density) for s in tiny_data), strict=True)
    tg.save_dataset("own.h5", problems, densities, splits=[s.split for s in tiny_data])
    data, model = tg.DesignData("own.h5", batch_size=16), tg.DesignGAN(n_critic=2)
    stock = L.Trainer(max_epochs=2, callbacks=ModelCheckpoint(".", save_last=True))
    stock.fit(model, datamodule=data)
    assert (stock.current_epoch, stock.global_step) == (2, 2)

    assert torch.load("last.ckpt", weights_only=True)["hyper_parameters"]["n_critic"] == 2
    loaded = tg.DesignGAN.load_from_checkpoint("last.ckpt")
    assert loaded.hparams == model.hparams
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    [validated] = stock.validate(loaded, datamodule=data, verbose=False)
    [tested] = stock.test(loaded, datamodule=data, verbose=False)
    assert validated["val/mse"] != tested["test/mse"]

    predictor, samples = tg.load_predictor("last.ckpt"), tiny_data.split("test")
    raw = np.array([predictor(sample.problem).raw for sample in samples])
    assert any(any(canonical_pose(sample.problem)) for sample in samples)
    [predicted] = stock.predict(loaded, datamodule=data)
    np.testing.assert_allclose(predicted[:, 0], raw, atol=1e-5)
    [same] = stock.predict(loaded, data.test_dataloader())
    assert torch.equal(same, predicted)
    references = np.array([sample.density for sample in samples])
    assert tested["test/mse"] == pytest.approx(((raw - references) ** 2).mean(), rel=1e-4)

    tg.DesignGAN.load_from_checkpoint("last.ckpt").save_model("model.safetensors")
    again = tg.load_predictor("model.safetensors")
    assert again.details["trained_on"]["steps"] == predictor.details["trained_on"]["steps"] == 2
    np.testing.assert_array_equal(again(samples[0].problem).raw, raw[0])
    assert tg.DesignData.load_from_checkpoint("last.ckpt").hparams == data.hparams


def test_the_defaults_are_those_of_the_command(tiny_data):
    config = Job.composed("train", []).config
    by_hand = {**tg.DesignGAN().hparams, **tg.DesignData(tiny_data).hparams}
    del by_hand["data"], by_hand["path"]
    assert by_hand == {key: {**config, **config["loader"]}[key] for key in by_hand}


def test_a_part_is_an_options_name_a_change_or_whole():
    model = tg.DesignGAN(
        generator={"width": 4},
        critic={"name": "patch", "width": 2},
        adversarial="bce",
        loss=["mse", "compliance"],
        optimizer={"critic": {"lr": 0.5}},
    )
    config = Job.composed("train", ["adversarial=bce", "loss=[mse,compliance]"]).config
    assert model.hparams.generator == {**config["generator"], "width": 4}
    assert model.hparams.critic == {"name": "patch", "width": 2}
    assert (model.hparams.adversarial, model.hparams.loss) == (
        config["adversarial"],
        config["loss"],
    )
    assert model.hparams.optimizer["critic"] == {**config["optimizer"]["critic"], "lr": 0.5}
    adamw = Job.composed("train", ["optimizer=adamw"]).config["optimizer"]
    assert tg.DesignGAN(optimizer="adamw").hparams.optimizer == adamw


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"generator": torch.nn.Identity}, "Give an nn.Module"),
        ({"generator": "unett"}, "Did you mean 'unet'"),
        ({"optimizer": {"lr": 0.1}}, "optimizer.generator.lr"),
        ({"optimizer": {"generater": {"lr": 0.1}}}, "generater"),
        ({"optimizer": "sgdd"}, "unknown optimizer"),
        ({"loss": {"mse": {"weight": object()}}}, "loss.mse.weight"),
        ({"n_critic": 0}, "n_critic is 0"),
    ],
)
def test_a_bad_argument_is_named(arguments, complaint, data):
    with pytest.raises(InputError, match=complaint):
        fitted(data, tg.DesignGAN(**arguments), max_steps=1)


def test_omegaconf_and_a_subclass_leave_a_plain_checkpoint(data):
    class Mine(tg.DesignGAN):
        def __init__(self, extra=1, **options):
            super().__init__(**options)

    options = OmegaConf.create({**SMALL, "extra": [7], "loss": ["mse"]})
    _, own, _ = fitted(data, Mine(**options, n_critic=np.int64(3)), max_steps=1)
    own.save_checkpoint("a.ckpt")
    loaded = Mine.load_from_checkpoint(io.BytesIO(Path("a.ckpt").read_bytes()))
    assert (loaded.hparams.extra, loaded.n_critic) == ([7], 3)


def test_forward_takes_a_batch_of_any_loader_before_any_training(data):
    model = tg.DesignGAN(**SMALL)
    for loader in (data.train_dataloader(), data.val_dataloader(), data.predict_dataloader()):
        assert {model(batch).shape for batch in loader} == {(4, 1, 12, 18)}


@pytest.mark.parametrize(
    ("limits", "steps"),
    [
        ({"max_epochs": 2}, 8),
        ({"max_steps": 6}, 6),
        ({"max_epochs": 2, "max_steps": 5}, 5),
        ({"max_epochs": 2, "limit_train_batches": 3, "limit_val_batches": 0}, 6),
        ({"max_epochs": 2, "limit_train_batches": 0.5, "limit_val_batches": 1}, 4),
        ({"max_epochs": 3, "overfit_batches": 1}, 3),
        ({"fast_dev_run": 2}, 2),
    ],
)
def test_the_schedule_follows_the_runs_length(data, limits, steps):
    linear = {"generator": {"name": "sgd", "lr": 0.01, "schedule": "linear"}}
    _, own, seen = fitted(data, tg.DesignGAN(**SMALL, n_critic=3, optimizer=linear), **limits)
    assert own.global_step == steps
    assert [rate for _, rate in seen] == pytest.approx(0.01 * (1 - np.arange(steps) / steps))
    assert {len(batches.critic) for batches, _ in seen} == {3}


def test_with_time_alone_the_schedule_follows_the_clock(data, monkeypatch):
    from lightning.pytorch.callbacks import Timer

    monkeypatch.setattr(Timer, "time_elapsed", lambda *_: 10.0 * model.global_step)
    linear = {"generator": {"name": "sgd", "lr": 0.01, "schedule": "linear"}}
    model = tg.DesignGAN(**SMALL, optimizer=linear)
    _, _, seen = fitted(data, model, max_time={"seconds": 50})
    assert [rate for _, rate in seen] == pytest.approx([0.01, 0.008, 0.006, 0.004, 0.002])


def test_without_a_critic_an_epoch_shows_each_sample_once_in_a_new_order(data):
    _, _, seen = fitted(data, tg.DesignGAN(generator={"width": 4}, critic=None), max_epochs=2)
    first, second = np.reshape([rows_of(batches.generator[0]) for batches, _ in seen], (2, 16))
    assert sorted(first) == sorted(second) == list(range(16))
    assert list(first) != list(second)


@pytest.mark.parametrize("few", [4, 0.5])
def test_overfitting_shows_both_networks_the_same_few_batches(tiny_data, few):
    data = tg.DesignData(tiny_data, batch_size=2)
    _, _, seen = fitted(data, max_epochs=3, overfit_batches=few)
    shown = {
        rows_of(b) for step, _ in seen for part in (step.generator, *step.critic) for b in part
    }
    assert (len(seen), len(shown)) == (12, 4)


@pytest.mark.filterwarnings("ignore:.*16-mixed")
@pytest.mark.parametrize(
    ("precision", "dtype"),
    [
        ("64-true", torch.float64),
        ("16-true", torch.float16),
        ("bf16-true", torch.bfloat16),
        ("bf16-mixed", torch.float32),
        ("16-mixed", torch.float32),
    ],
)
def test_every_precision_trains_as_float32_does(data, precision, dtype):
    def results(precision):
        torch.manual_seed(0)
        model = tg.DesignGAN(
            generator={"width": 4, "volume_layer": True, "norm": "batch"},
            critic={"width": 4},
            loss=["adversarial", "mse", "compliance", "simp_step"],
            optimizer="adam",
            average_generator=0.5,
        )
        model, own, _ = fitted(data, model, max_epochs=1, precision=precision)
        own.save_checkpoint("a.ckpt")
        [drawn] = own.predict(model, datamodule=data)
        return model, own.test(model, datamodule=data, verbose=False)[0]["test/mse"], drawn

    _, expected, _ = results("32-true")
    model, found, drawn = results(precision)
    assert {weight.dtype for weight in model.parameters()} == {dtype}
    assert found == pytest.approx(expected, rel=0.02)
    raw = tg.load_predictor("a.ckpt")(data.dataset.split("test")[0].problem).raw
    np.testing.assert_allclose(drawn[0, 0], raw, atol=0.02)


@pytest.mark.parametrize(("precision", "workers"), [("32-true", 1), ("64-true", 0), ("16-true", 0)])
@pytest.mark.parametrize("name", ["epoch", "step"])
@pytest.mark.filterwarnings("ignore:.*pre-optimization")
def test_a_stock_checkpoint_resumes_exactly(tiny_data, name, precision, workers):
    def run(seed, checkpoint=None, callbacks=()):
        torch.manual_seed(seed)
        model = tg.DesignGAN(generator={"width": 4, "noise": 1}, critic={"width": 4})
        own = trainer(
            max_epochs=2,
            precision=precision,
            enable_checkpointing=True,
            callbacks=list(callbacks),
            num_sanity_val_steps=0,
        )
        data = tg.DesignData(tiny_data, batch_size=4, workers=workers)
        own.fit(model, datamodule=data, ckpt_path=checkpoint)
        assert own.global_step == 8
        return model.state_dict()

    every = {"every_n_train_steps": 3} if name == "step" else {}
    whole = run(0, callbacks=[ModelCheckpoint("saved", "{step}", save_top_k=-1, **every)])
    resumed = run(1, f"saved/step={3 if every else 4}.ckpt")
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_networks_are_made_for_the_first_data_and_refuse_others(tiny_data, data):
    classic = tg.DesignData(tiny_data, batch_size=4, encoding="classic")
    model, own, _ = fitted(classic, max_steps=1)
    assert model.generator.in_channels == 3
    own.save_checkpoint("a.ckpt")
    assert tg.DesignGAN.load_from_checkpoint("a.ckpt").generator.in_channels == 3
    with pytest.raises(InputError, match=r"(?s)differ in encoding.*classic"):
        trainer().test(model, datamodule=data)
    with pytest.raises(InputError, match="differ in pose"):
        trainer().test(model, datamodule=tg.DesignData(tiny_data, encoding="classic", pose="none"))
    with pytest.raises(InputError, match="datamodule=data"):
        trainer(max_steps=1).fit(model, classic.train_dataloader())


def test_new_networks_come_before_any_callback_and_never_undo_a_users_changes(tiny_data):
    classic = tg.DesignData(tiny_data, batch_size=4, encoding="classic")
    fitted(classic, max_epochs=1, callbacks=[L.pytorch.callbacks.WeightAveraging()])
    frozen, replaced = tg.DesignGAN(**SMALL), tg.DesignGAN(**SMALL)
    frozen.generator.network.stem.requires_grad_(False)
    replaced.critic = torch.nn.Conv2d(7, 1, 1)
    for model in (frozen, replaced):
        with pytest.raises(InputError, match="data=data"):
            fitted(classic, model, max_steps=1)


def test_a_subclass_may_make_its_own_optimisers_in_any_order(data):
    class Mine(tg.DesignGAN):
        def configure_optimizers(self):
            return [torch.optim.Adam(net.parameters()) for net in (self.critic, self.generator)]

    model = Mine(**SMALL)
    model.n_critic = 3
    _, own, _ = fitted(data, model, max_steps=2)
    assert [next(iter(o.state.values()))["step"] for o in own.optimizers] == [6, 2]
    assert model.hparams.n_critic == 3


def test_our_callbacks_suit_a_stock_trainer_and_its_logger(data):
    callbacks = [Progress(), Previews(count=1), Diagnostics(interval=2)]
    logger = L.pytorch.loggers.CSVLogger(".")
    fitted(data, max_epochs=1, callbacks=callbacks, logger=logger, log_every_n_steps=1)
    assert [path.name for path in Path("previews").iterdir()] == ["0000004.png"]
    with Path(logger.log_dir, "metrics.csv").open() as file:
        names = set(csv.DictReader(file).fieldnames)
    assert {"critic/gradient_penalty", "gradient/generator", "val/compliance_error"} < names
    assert "n_critic: 2" in Path(logger.log_dir, "hparams.yaml").read_text()


def test_opening_a_checkpoint_imports_no_target(data):
    _, own, _ = fitted(data, max_steps=1)
    own.save_checkpoint("a.ckpt")
    saved = torch.load("a.ckpt", weights_only=True)
    saved["hyper_parameters"]["optimizer"]["critic"]["_target_"] = "absent_module.Optimizer"
    torch.save(saved, "a.ckpt")
    model = tg.DesignGAN.load_from_checkpoint("a.ckpt")
    assert tg.load_predictor("a.ckpt").details["trained_on"]["steps"] == 1
    with pytest.raises(InputError, match=r"optimizer\.critic: _target_ is 'absent_module"):
        fitted(data, model, max_steps=1)


@pytest.mark.parametrize("run", ["run", "default_run"])
def test_a_version_1_checkpoint_opens_inside_its_run(run):
    path, problem = V1 / run / "checkpoints" / "last.ckpt", tg.load_problem(V1 / "problem.yaml")
    model = tg.DesignGAN.load_from_checkpoint(path)
    torch.testing.assert_close(model.state_dict(), torch.load(path)["state_dict"], rtol=0, atol=0)
    data = tg.DesignData(shutil.copy(V1 / "dataset.h5", "."), batch_size=4)
    [found] = trainer().validate(model, datamodule=data, verbose=False)
    assert found["val/mse"] == pytest.approx({"run": 0.166942, "default_run": 0.172978}[run], 1e-4)
    model.save_model("again.safetensors")
    raws = (tg.load_predictor(source)(problem).raw for source in (path, "again.safetensors"))
    np.testing.assert_array_equal(*raws)
    with pytest.raises(InputError, match="Put it back"):
        tg.load_predictor(shutil.copy(path, "alone.ckpt"))


DDP = """
import sys, lightning as L, torch, topogan as tg

class Keep(L.Callback):
    def on_train_batch_end(self, trainer, model, *_):
        self.noise = torch.rand(())

    def on_train_end(self, trainer, model):
        torch.save((model.state_dict(), self.noise), f"rank{trainer.global_rank}.pt")

if __name__ == "__main__":
    path, strategy = sys.argv[1:]
    L.seed_everything(0)
    data = tg.DesignData(path, batch_size=2)
    model = tg.DesignGAN(generator={"width": 4, "norm": "batch"}, critic={"width": 4})
    trainer = L.Trainer(
        accelerator="cpu", devices=2, strategy=strategy, max_epochs=2, callbacks=Keep()
    )
    trainer.fit(model, datamodule=data)
    [tested] = trainer.test(model, datamodule=data)
    if trainer.is_global_zero:
        torch.save(tested["test/mse"], "tested.pt")
"""


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_stock_ddp(python, tiny_data, strategy):
    Path("script.py").write_text(DDP)
    python("script.py", tiny_data.path, strategy, GLOO_SOCKET_IFNAME="lo")
    (first, noise), (second, other_noise) = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert noise != other_noise
    [path] = Path().glob("lightning_logs/version_0/checkpoints/*.ckpt")
    assert path.name == "epoch=1-step=8.ckpt"  # 16 samples, 2 at a time in each of 2 processes
    alone = tg.DesignGAN.load_from_checkpoint(path)
    [tested] = trainer().test(alone, datamodule=tg.DesignData(tiny_data), verbose=False)
    assert math.isclose(tested["test/mse"], torch.load("tested.pt"), rel_tol=1e-5)
