"""Subclasses that were written for an earlier release keep working."""

from copy import deepcopy

import pytest
import torch
from torch import nn

import topogan as tg
from topogan.inference.predictor import Predictor

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|logging interval)")
SMALL = {"generator": {"width": 4}, "critic": {"width": 4}}


def test_renamed_methods_are_called_and_overridden_by_their_old_names(data, trainer):
    class Mine(tg.DesignGAN):
        def meet(self, description, *, training):
            super().meet(description, training=training)
            self.remember(met=training)

        @property
        def best_generator(self):
            seen.append(super().best_generator)
            return seen[-1]

    seen, model = [], Mine(**SMALL)
    trainer(max_epochs=1).fit(model, datamodule=data)
    assert (model.hparams.met, seen) == (True, [model.generator])


def test_an_override_of_update_counts_even_below_its_own_step(data, trainer):
    class Mine(tg.DesignGAN):
        def training_step(self, batches):
            super().training_step(batches)

        def update(self, network, losses, batches):
            updated.append(network)
            super().update(network, losses, batches)

    updated = []
    trainer(max_steps=1, limit_val_batches=0).fit(Mine(**SMALL), datamodule=data)
    assert updated == ["critic", "critic", "generator"]


def test_attributes_keep_names_that_the_model_has_taken_since(data, trainer):
    class Mine(tg.DesignGAN):
        def __init__(self):
            super().__init__(**SMALL)
            self.ema_generator, self.predictor = deepcopy(self.generator), nn.Identity()
            self.lr = 0.5

    model = Mine()
    assert model.ema_generator is not model.generator is model.best_generator
    assert (type(model.predictor), model.lr) == (nn.Identity, 0.5)
    trainer(max_epochs=1).fit(model, datamodule=data)
    assert model.hparams.optimizer["generator"]["lr"] == 0.005
    torch.testing.assert_close(model.generator.state_dict(), model._validated.state_dict())


class Doubled(nn.Module):
    """A wrapper of the whole generator."""

    varies = False

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *given, sigmoid=True):
        logits = 2 * self.inner(*given, sigmoid=False)
        return logits.sigmoid() if sigmoid else logits


def test_networks_that_a_subclass_wraps_train_and_open_again(data, trainer):
    class Mine(tg.DesignGAN):
        def __init__(self, **options):
            super().__init__(**options)
            self.generator = Doubled(self.generator)
            self.critic = nn.Sequential(self.critic, nn.Tanh())

    model, batch = Mine(**SMALL, data=data), data.batch([0])
    (fitting := trainer(max_epochs=1)).fit(model, datamodule=data)
    fitting.save_checkpoint("a.ckpt")
    model.save_model("a.safetensors")
    torch.testing.assert_close(Mine.load_from_checkpoint("a.ckpt")(batch), model(batch))
    predictor = tg.load_predictor("a.safetensors", generator=Mine(**SMALL).generator)
    drawn = predictor.run_generator(batch.problems, batch.inputs).sigmoid()
    torch.testing.assert_close(drawn, model(batch)[:, 0])


def test_overrides_get_the_slower_ways_that_call_them():
    class Mine(Predictor):
        def __call__(self, problem): ...

        def inputs(self, viewed): ...

    class Hooked(tg.DesignData):
        def on_before_batch_transfer(self, batch, dataloader_idx): ...

    assert not any((Mine.predicts_in_batches, Mine.encodes_in_batches, Hooked.encodes_on_device))
    assert Predictor.predicts_in_batches
