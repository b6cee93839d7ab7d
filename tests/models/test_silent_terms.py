"""Loss terms that teach nothing: an error, unless their weight is 0."""

import pytest
import torch
from torch import nn

import topogan as tg
from topogan.errors import InputError
from topogan.losses.sharpening import sharpened

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|logging interval)")


class OwnWeightOnly(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.ones(()))

    def forward(self, step):
        return self.level * step.prediction.detach().mean()


def stress(step):
    return step.solutions().fields["von_mises"].mean()


@pytest.fixture
def fit(data, trainer, register):
    def run(term, weight, others=None, **options):
        register("loss", "mine")(term)
        torch.manual_seed(0)
        loss = {"mine": {"weight": weight}, **(others or {"mse": {"weight": 1}})}
        model = tg.DesignGAN(generator={"width": 4, "noise": 1}, critic=None, loss=loss)
        trainer(**{"max_steps": 4, "limit_val_batches": 0} | options).fit(model, datamodule=data)
        return model

    return run


@pytest.mark.parametrize(
    ("term", "complaint"),
    [
        (stress, "no gradient"),
        (OwnWeightOnly, "no gradient"),
        (lambda step: (step.prediction > 0.5).float().mean() + 1, "no gradient"),
        (lambda step: step.prediction.detach().requires_grad_().mean(), "no gradient"),
        (lambda step: step.prediction.mean().item(), "returned float"),
        (lambda step: step.prediction.flatten(1).mean(1), r"returned shape \(4,\)"),
    ],
)
def test_a_term_that_cannot_teach_is_named(fit, term, complaint):
    with pytest.raises(InputError, match=f"mine .*{complaint}"):
        fit(term, 1)


def test_a_term_on_a_differentiable_solve_trains_the_generator(fit):
    def peak(step):
        return step.solutions(differentiable=True, void=1e-3).fields["von_mises"].norm(8).log()

    trained, untouched = (fit(peak, weight, {"mse": {"weight": 1e-9}}) for weight in (1, 0))
    pairs = zip(trained.generator.parameters(), untouched.generator.parameters(), strict=True)
    assert all(first.isfinite().all() for first in trained.generator.parameters())
    assert any(not torch.allclose(first, second, atol=1e-5) for first, second in pairs)


def test_a_constant_zero_skips_a_batch_but_does_not_excuse_a_later_one(fit):
    values = iter([0.0, 0.0, 1.0])
    with pytest.raises(InputError, match="mine has no gradient"):
        fit(lambda step: torch.tensor(next(values)), 1)
    assert not list(values)


def test_a_term_of_weight_0_is_computed_when_logged_and_changes_nothing(fit):
    def monitored(step):
        calls.append(torch.is_grad_enabled())
        return stress(step.changed(sharpened)) * torch.rand(()) * torch.nan

    calls, sharp = [], {"compliance": {"weight": 1, "sharp": True}}
    model = fit(monitored, 0, sharp, log_every_n_steps=2)
    assert calls == [False, False]
    logged = model.trainer.callback_metrics
    assert logged["generator/loss"] == logged["generator/compliance"]
    assert logged["generator/mine"].isnan()
    without = fit(lambda step: None, 1, sharp)
    torch.testing.assert_close(model.state_dict(), without.state_dict(), rtol=0, atol=0)


def test_a_run_needs_a_term_with_a_weight(fit):
    with pytest.raises(InputError, match="weight 0"):
        fit(stress, 0, {"mse": {"weight": 0}})


def test_weights_without_an_optimiser_and_an_unfinished_step_are_named(data, trainer):
    class Mine(tg.DesignGAN):
        def __init__(self):
            super().__init__(generator={"width": 4}, critic=None)
            self.gain = nn.Parameter(torch.ones(()))

        def generator_losses(self, batch):
            return {"mine": self.gain * self.drawn_step(batch).prediction.mean()}

    class Automatic(Mine):
        def training_step(self, batches):
            return self.generator_losses(batches.generator[0])["mine"]

    for model, complaint in ((Mine(), "No optimiser holds gain"), (Automatic(), "finish_step")):
        with pytest.warns(UserWarning, match=complaint):
            trainer(max_epochs=1, limit_val_batches=0).fit(model, datamodule=data)
