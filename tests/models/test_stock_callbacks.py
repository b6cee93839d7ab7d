"""Each of Lightning's own callbacks and tuners either works, or says why it cannot."""

from copy import deepcopy
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import callbacks
from lightning.pytorch.callbacks.spike import SpikeDetection
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner
from torch import nn

import topogan as tg

pytestmark = [
    pytest.mark.filterwarnings(
        "ignore:.*(many workers|LeafSpec|logging interval|SWA is|FLOPs|batch indices)"
    ),
    pytest.mark.filterwarnings("error:.*reproduce the model"),
]
SMALL = {"generator": {"width": 4}, "critic": {"width": 4}}


def supervised(**options):
    return tg.DesignGAN(**{"generator": {"width": 4}, "critic": None} | options)


def flat(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach()


def saved(model):
    model.save_model("a.safetensors")
    return tg.load_predictor("a.safetensors").generator


def rates_into(rates):
    def note(trainer, *_):
        rates.append(trainer.optimizers[0].param_groups[0]["lr"])

    return callbacks.LambdaCallback(on_train_batch_start=note)


def test_the_tuner_finds_a_rate_which_training_then_uses(data, trainer):
    model, rates = supervised(optimizer="adam"), []
    before = flat(model)
    tuned = trainer(max_steps=2, limit_val_batches=0, callbacks=rates_into(rates))
    found = Tuner(tuned).lr_find(model, datamodule=data, num_training=14, max_lr=0.01)
    assert np.isfinite(found.results["loss"]).sum() == 14
    assert torch.equal(flat(model), before)
    tuned.fit(model, datamodule=data)
    assert rates == 2 * [found.suggestion()] == 2 * [model.hparams.optimizer["generator"]["lr"]]


def test_the_finder_as_a_callback_sets_the_schedules_rate(data, trainer):
    finder, rates = callbacks.LearningRateFinder(max_lr=0.01, num_training_steps=14), []
    both = [finder, rates_into(rates)]
    model = supervised(optimizer="adam")
    trainer(max_steps=3, limit_val_batches=0, callbacks=both).fit(model, datamodule=data)
    assert rates == 3 * [finder.optimal_lr.suggestion()]


def test_the_batch_size_finder_sets_the_datas(data, trainer):
    tuner = Tuner(trainer(max_steps=1, limit_val_batches=0))
    found = tuner.scale_batch_size(
        tg.DesignGAN(**SMALL), datamodule=data, steps_per_trial=1, init_val=2, max_trials=3
    )
    assert len(next(iter(data.train_dataloader())).generator[0].inputs) == found == 8


@pytest.mark.parametrize("permanent", [True, False])
def test_pruning_reaches_the_model_file(data, trainer, permanent):
    model = tg.DesignGAN(**SMALL, data=data)
    pruning = callbacks.ModelPruning(
        "l1_unstructured",
        [(model.generator.network.head, "weight")],
        amount=0.5,
        make_pruning_permanent=permanent,
    )
    trainer(max_epochs=2, callbacks=pruning).fit(model, datamodule=data)
    assert (saved(model).network.head.weight == 0).float().mean() == 0.75


@pytest.mark.parametrize(
    "averaging",
    [
        lambda: callbacks.EMAWeightAveraging(decay=0.9),
        callbacks.WeightAveraging,
        lambda: callbacks.StochasticWeightAveraging(0.01, swa_epoch_start=1),
    ],
)
def test_averaged_weights_reach_the_model_file(data, trainer, averaging):
    def note(trainer, model, *_):
        history.append(flat(model.generator))

    model, history = supervised(), []
    both = [callbacks.LambdaCallback(on_train_batch_end=note), averaging()]
    trainer(max_epochs=2, callbacks=both).fit(model, datamodule=data)
    assert not torch.equal(flat(model.generator), history[-1])
    torch.testing.assert_close(saved(model).state_dict(), model.generator.state_dict())


@pytest.mark.filterwarnings("ignore:The provided params to be frozen")
def test_finetuning_freezes_and_thaws(data, trainer):
    class Thaw(callbacks.BaseFinetuning):
        def freeze_before_training(self, model):
            self.freeze(model.generator.network.stem)

        def finetune_function(self, model, epoch, optimizer):
            if epoch == 1 and optimizer is model.trainer.optimizers[0]:
                stems.append(flat(model.generator.network.stem))
                self.unfreeze_and_add_param_group(model.generator.network.stem, optimizer)

    model = tg.DesignGAN(**SMALL, data=data)
    stems = [flat(model.generator.network.stem)]
    trainer(max_epochs=2, limit_val_batches=0, callbacks=Thaw()).fit(model, datamodule=data)
    assert torch.equal(*stems)
    assert not torch.equal(flat(model.generator.network.stem), stems[0])


def test_monitors_and_writers(data, trainer, capsys):
    class Writer(callbacks.BasePredictionWriter):
        def write_on_batch_end(self, trainer, model, prediction, *_):
            written.append(prediction.shape)

    written, model = [], tg.DesignGAN(**SMALL)
    monitors = [
        callbacks.LearningRateMonitor(),
        callbacks.DeviceStatsMonitor(cpu_stats=True),
        callbacks.ThroughputMonitor(lambda batch: 4, window_size=2),
        callbacks.ModelSummary(),
        callbacks.TQDMProgressBar(),
        callbacks.Timer(),
        SpikeDetection(warmup=100),
        Writer(),
    ]
    options = {"enable_progress_bar": True, "log_every_n_steps": 1, "logger": CSVLogger(".")}
    (fitting := trainer(max_epochs=1, callbacks=monitors, **options)).fit(model, datamodule=data)
    fitting.predict(model, datamodule=data)
    header = Path(fitting.logger.log_dir, "metrics.csv").read_text().splitlines()[0]
    assert all(name in header for name in ("lr-Muon", "lr-Adam", "cpu_percent", "samples_per_sec"))
    assert written == [(4, 1, 12, 18)]


def test_spike_detection_sees_the_generators_loss(data, trainer, register):
    factors = iter([1, 1, 1, 100])
    register("loss", "spike")(lambda step: next(factors) + 0 * step.prediction.mean())
    fitting = trainer(max_epochs=1, callbacks=SpikeDetection(warmup=1, window=2))
    with pytest.raises(RuntimeError, match="spike detected"):
        fitting.fit(supervised(loss=["spike"]), datamodule=data)


@pytest.mark.parametrize(
    ("options", "callback", "reason"),
    [
        (SMALL, callbacks.LearningRateFinder(), "single optimizer"),
        (SMALL, callbacks.StochasticWeightAveraging(0.01), "1 `optimizer`"),
        (SMALL, callbacks.BackboneFinetuning(), "attribute 'backbone'"),
        (SMALL, callbacks.GradientAccumulationScheduler({0: 2}), "manual optimization"),
        (
            {"generator": {"width": 4, "norm": "batch"}},
            callbacks.StochasticWeightAveraging(0.01),
            "batch norm",
        ),
    ],
)
def test_what_cannot_work_says_why(data, trainer, options, callback, reason):
    fitting = trainer(max_epochs=2, limit_val_batches=0, callbacks=deepcopy(callback))
    with pytest.raises(Exception, match=reason):
        fitting.fit(supervised(**options), datamodule=data)


def test_a_checkpoint_by_time_says_that_it_saves_nothing(data, trainer):
    saver = callbacks.ModelCheckpoint("timed", train_time_interval=timedelta(microseconds=1))
    fitting = trainer(max_steps=3, callbacks=saver, enable_checkpointing=True)
    with pytest.warns(UserWarning, match="every_n_train_steps"):
        fitting.fit(supervised(), datamodule=data)
    assert not list(Path().glob("timed/*"))


def test_an_ema_says_that_it_cannot_follow_pruning(data, trainer):
    model = supervised(average_generator=0.9)
    pruning = callbacks.ModelPruning("l1_unstructured", [(model.generator.network.head, "weight")])
    with pytest.raises(ValueError, match="average_generator=null"):
        trainer(max_epochs=2, limit_val_batches=0, callbacks=pruning).fit(model, datamodule=data)
