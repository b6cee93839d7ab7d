"""Optimisers, schedules, clipping, accumulation, the averaged generator and `start_from`."""

from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch import nn

from topogan.errors import InputError
from topogan.models.gan import DesignGAN
from topogan.training.muon import Muon, orthogonalised
from topogan.training.optimizers import OPTIMIZERS, Optimisation

SGD = ("optimizer=adam", "optimizer={generator:{name:sgd,lr:1},critic:{name:sgd,lr:1}}")
ONE_EXACT_STEP = ("n_critic=1", "trainer={max_steps:1,val_check_interval:1,precision:32-true}")


def flat(network):
    return torch.cat([weight.detach().flatten() for weight in network.parameters()])


@pytest.fixture
def history(train_tiny, monkeypatch):
    """Trains; gives the run, and both networks' weights at the start and after each step."""

    def run(*overrides):
        weights = {"generator": [], "critic": []}

        def record(trainer, gan, *_):
            for name in gan.networks:
                weights[name].append(flat(getattr(gan, name)))

        callback = LambdaCallback(on_train_start=record, on_train_batch_end=record)
        monkeypatch.setattr(DesignGAN, "configure_callbacks", lambda _: callback)
        return train_tiny(*overrides), weights

    return run


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"schedule": "constant"}, [1, 1, 1, 1]),
        ({"schedule": "linear"}, [1, 0.75, 0.5, 0.25]),
        ({"schedule": "cosine"}, [1, 0.8536, 0.5, 0.1464]),
        ({"schedule": "cooldown"}, [1, 1, 1, 0.5]),
        ({"warmup": 2}, [1 / 3, 2 / 3, 1, 1]),
    ],
)
def test_schedules(settings, rates):
    four_steps = SimpleNamespace(estimated_stepping_batches=4)
    configured = Optimisation.of({"lr": 1.0, **settings}).configure(nn.Linear(1, 1), four_steps)
    for rate in rates:
        assert configured["optimizer"].param_groups[0]["lr"] == pytest.approx(rate, abs=1e-4)
        configured["optimizer"].step()
        configured["lr_scheduler"]["scheduler"].step()


def test_each_network_is_clipped_and_scheduled_on_its_own(history):
    _, weights = history(
        *SGD,
        "n_critic=1",
        "optimizer={generator:{clip_norm:0.001,schedule:linear},critic:{clip_norm:0.02,warmup:1}}",
    )
    moves = {name: torch.stack(steps).diff(dim=0).norm(dim=1) for name, steps in weights.items()}
    assert moves["generator"].tolist() == pytest.approx([1e-3, 7.5e-4, 5e-4, 2.5e-4], rel=0.01)
    assert moves["critic"].tolist() == pytest.approx([0.01, 0.02, 0.02, 0.02], rel=0.01)


def test_accumulating_four_batches_equals_one_of_four_times_the_size(history):
    common = (*SGD, *ONE_EXACT_STEP, "adversarial.gradient_penalty=0", "adversarial.r1=1")
    _, one = history(*common)
    _, four = history(*common, "optimizer={generator:{accumulate:4},critic:{accumulate:4}}")
    _, everything = history(*common, "batch_size=16")
    torch.testing.assert_close(four, everything, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(four["critic"][1], one["critic"][1], atol=1e-3)


def test_the_model_file_holds_the_averaged_generator(history):
    run, weights = history(
        "average_generator=0.2", "optimizer=adam", "trainer.val_check_interval=4"
    )
    _, average, *later = weights["generator"]
    for share, latest in zip([9 / 11, 0.8, 0.8], later, strict=True):  # it forgets faster at first
        average = average.lerp(latest, share)
    torch.testing.assert_close(flat(run.predictor.generator), average, atol=1e-6, rtol=0)
    assert not torch.allclose(average, later[-1], atol=1e-5)


def test_either_network_starts_from_another_runs_weights(history):
    earlier, trained = history(*ONE_EXACT_STEP)
    for name, other in (("generator", "critic"), ("critic", "generator")):
        _, weights = history(*ONE_EXACT_STEP, f"start_from.{name}={earlier.folder}")
        assert torch.equal(weights[name][0], trained[name][-1])
        assert torch.equal(weights[other][0], trained[other][0])
        with pytest.raises(InputError, match=f"start_from.{name}: the weights do not fit"):
            history(f"start_from.{name}={earlier.folder}", f"{name}.width=2")
    checkpoint = earlier.folder / "checkpoints" / "last.ckpt"
    _, weights = history(*ONE_EXACT_STEP, f"start_from.generator={checkpoint}")
    assert torch.equal(weights["generator"][0], trained["generator"][-1])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimiser_descends_with_the_presets_keys(name):
    torch.manual_seed(0)
    settings = Optimisation.of({"name": name, "lr": 0.01, "betas": [0.5, 0.9], "weight_decay": 0})
    layer, x = nn.Conv2d(2, 12, 3).to(memory_format=torch.channels_last), torch.randn(4, 2, 5, 5)
    optimizer, losses = settings.optimizer(layer.parameters()), []
    for _ in range(30):
        optimizer.zero_grad()
        losses.append(layer(x).square().sum() / 20)
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("name", "adamm"),
        ("lr", -1),
        ("lr", "fast"),
        ("lr", float("nan")),
        ("betas", 0.5),
        ("betas", [0.5, 1]),
        ("clip_norm", -1),
        ("clip_norm", True),
        ("accumulate", 0),
        ("schedule", "step"),
        ("momentum", 0.9),
    ],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(InputError, match=f"optimizer.critic: .*{key}"):
        Optimisation.of({"name": "muon", key: value}, "optimizer.critic")


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrix = 50 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    assert ((values.diag() > 0.6) & (values.diag() < 1.25)).all()
    assert (values - values.diag().diag()).abs().max() < 0.05


def test_muon_moves_weights_of_one_shape_as_it_would_each_alone():
    torch.manual_seed(0)
    layers = nn.Sequential(*(nn.Conv2d(10, 12, 3, bias=False) for _ in range(3)))
    layers[1].to(memory_format=torch.channels_last)
    before = deepcopy(layers)
    for scale, weight in enumerate(layers.parameters(), start=1):
        weight.grad = scale**3 * torch.randn_like(weight)
    Muon(layers.parameters(), lr=1).step()
    for old, new in zip(before.parameters(), layers.parameters(), strict=True):
        wanted = 0.2 * 90**0.5 * orthogonalised(new.grad.flatten(1))
        torch.testing.assert_close((old - new).flatten(1), wanted, atol=1e-4, rtol=0)


def test_muon_rounds_to_bfloat16_only_under_a_mixed_precision(monkeypatch):
    monkeypatch.setattr("topogan.training.muon.has_bfloat16", lambda _: True)
    plain = orthogonalised(matrix := torch.randn(12, 40))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = orthogonalised(matrix)
    assert [torch.equal(x, x.bfloat16().float()) for x in (plain, mixed)] == [False, True]


def test_muon_is_adamw_for_narrow_layers_and_steps_as_far_in_wide_ones():
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Linear(3, 2), nn.Linear(40, 12), nn.Linear(1, 1)])
    theirs, start = deepcopy(ours), ours[1].weight.detach().clone()
    settings = {"lr": 0.01, "betas": (0.9, 0.99), "weight_decay": 0.1}
    optimizers = (
        Muon(ours.parameters(), **settings),
        torch.optim.AdamW(theirs.parameters(), **settings),
    )
    for step in range(3):
        for a, b in zip(ours[:2].parameters(), theirs[:2].parameters(), strict=True):
            a.grad = b.grad = torch.randn_like(a)
        for optimizer in optimizers:
            optimizer.step()
        if step == 0:
            assert (ours[1].weight - start).std().item() == pytest.approx(0.2 * 0.01, rel=0.3)
    for index in (0, 2):  # the last has no gradient, and so must not even decay
        torch.testing.assert_close(flat(ours[index]), flat(theirs[index]))
