"""Lightning's own callbacks and profilers, in a run of `topogan train`."""

import logging
from copy import deepcopy

import pytest
import torch
from lightning import Callback
from lightning.pytorch.callbacks import EMAWeightAveraging, WeightAveraging
from safetensors.torch import load_file

import topogan as tg
from topogan.cli.verbs import train
from topogan.inference.checkpoint_file import read_checkpoint

pytestmark = pytest.mark.slow

CALLBACKS = "lightning.pytorch.callbacks"
EMA = f"+callbacks.ema={{_target_:{CALLBACKS}.EMAWeightAveraging,decay:0.9}}"


class HalvedInValidation(Callback):
    """Swaps weights as an EMA does, but leaves checkpoints alone."""

    def on_validation_start(self, trainer, model):
        for weight in model.generator.parameters():
            weight.data /= 2

    def on_validation_epoch_end(self, trainer, model):
        for weight in model.generator.parameters():
            weight.data *= 2


@pytest.fixture
def validated(monkeypatch):
    """The generator's weights in each validation, by step."""

    def note(model, *_):
        weights[model.global_step] = deepcopy(model.generator.state_dict())

    weights = {}
    monkeypatch.setattr(tg.DesignGAN, "on_validation_batch_start", note)
    return weights


@pytest.fixture
def lightning_log(caplog, monkeypatch):
    logger = logging.getLogger("lightning.pytorch")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    return caplog


@pytest.mark.parametrize("swap", [EMAWeightAveraging, WeightAveraging, HalvedInValidation])
def test_the_model_file_holds_the_validated_weights(train_tiny, validated, monkeypatch, swap):
    monkeypatch.setattr(train, "callbacks_of", lambda _: [swap()])
    run = train_tiny()
    path, expected = run.folder / "model.safetensors", validated[run.metrics["step"]]
    torch.testing.assert_close(load_file(path), expected, rtol=0, atol=0)
    path.unlink()
    tg.train(f"resume={run.folder}")
    torch.testing.assert_close(load_file(path), expected, rtol=0, atol=0)


def test_saving_the_validated_weights_leaves_training_as_it_was(train_tiny):
    averaged, plain = (read_checkpoint(train_tiny(*more).folder) for more in ([EMA], []))
    torch.testing.assert_close(averaged["current_model_state"], plain["state_dict"], rtol=0, atol=0)


def test_without_validation_the_model_file_holds_the_average(train_tiny):
    folder = train_tiny(EMA, "+trainer.limit_val_batches=0").folder
    average = read_checkpoint(folder)["state_dict"]
    for name, weight in load_file(folder / "model.safetensors").items():
        assert weight.equal(average[f"generator.{name}"])


def test_pruning_between_validation_and_saving_is_not_silent(train_tiny, capsys):
    options = "pruning_fn:l1_unstructured,prune_on_train_epoch_end:false"
    pruning = f"+callbacks.prune={{_target_:{CALLBACKS}.ModelPruning,{options}}}"
    train_tiny(pruning, "trainer.max_steps=1")
    assert "after validation, so the saved model differs" in capsys.readouterr().err


def test_lightnings_tools_report_and_its_routine_messages_do_not(train_tiny, lightning_log):
    folder = train_tiny("trainer.max_steps=1", "trainer.precision=bf16-mixed").folder
    tg.train(f"resume={folder}", "trainer.max_steps=2")
    assert lightning_log.messages == []
    train_tiny(
        "+trainer.profiler=simple",
        f"+callbacks.summary._target_={CALLBACKS}.ModelSummary",
        f"+callbacks.early={{_target_:{CALLBACKS}.EarlyStopping,monitor:val/mse,verbose:true}}",
        f"+callbacks.keep={{_target_:{CALLBACKS}.ModelCheckpoint,monitor:val/mse,verbose:true}}",
    )
    for report in ("Profiler Report", "Trainable params", "val/mse improved", "'val/mse' reached"):
        assert report in lightning_log.text
