"""The training step: who is updated, how often, by what and on which data."""

import warnings
from copy import deepcopy
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch.optim.optimizer import register_optimizer_step_post_hook

import topogan as tg
from topogan.errors import Diverged
from topogan.inference.checkpoint_file import read_checkpoint
from topogan.inference.model_file import read_model
from topogan.models.gan import DesignGAN


@pytest.fixture
def watch(train_tiny, monkeypatch):
    """Trains for two steps; `start(gan)` may attach hooks. Gives the run, module and batches."""

    def run(*overrides, start=lambda gan: None):
        seen = SimpleNamespace(steps=[])

        def callback(gan):
            seen.gan = gan
            return LambdaCallback(
                on_train_start=lambda *_: start(gan),
                on_train_batch_start=lambda _, __, batches, ___: seen.steps.append(batches),
            )

        monkeypatch.setattr(DesignGAN, "configure_callbacks", callback)
        seen.run = train_tiny("trainer.max_steps=2", *overrides)
        return seen

    return run


def flat(network):
    return torch.cat([weight.detach().flatten() for weight in network.parameters()])


@pytest.mark.parametrize("n_critic", [1, 3])
def test_a_step_is_n_critic_updates_and_one_and_each_moves_its_own_network(watch, n_critic):
    moved, weights, hooks = [], {}, []

    def start(gan):
        def compare(*_):
            now = {name: flat(getattr(gan, name)) for name in gan.networks}
            moved.append([name for name in weights if not torch.equal(now[name], weights[name])])
            weights.update(now)

        compare()
        hooks.append(register_optimizer_step_post_hook(compare))

    try:
        seen = watch(f"n_critic={n_critic}", "optimizer=adamw", start=start)
    finally:
        hooks[0].remove()
    assert moved[1:] == 2 * (n_critic * [["critic"]] + [["generator"]])
    assert seen.run.metrics["step"] == 2


def test_each_term_reaches_its_own_network_alone(watch):
    reached = {}

    def start(gan):
        def listen(network, terms):
            for label, term in terms.items():
                found = reached.setdefault(f"{network}/{label}", set())
                for name in gan.networks:
                    if live := [w for w in getattr(gan, name).parameters() if w.requires_grad]:
                        slopes = torch.autograd.grad(
                            term, live, retain_graph=True, allow_unused=True
                        )
                        found |= {name for slope in slopes if slope is not None and slope.any()}

        gan.listeners.append(listen)

    watch("+loss=compliance", "adversarial.r1=1", start=start)
    assert reached == {
        **{f"critic/{t}": {"critic"} for t in ("adversarial", "gradient_penalty", "r1")},
        **{f"generator/{t}": {"generator"} for t in ("adversarial", "mse", "volume", "compliance")},
    }


def test_an_update_follows_the_weighted_sum_of_its_own_terms(watch):
    """With plain SGD, so that any gradient left over from another update would show."""
    before = {}
    seen = watch(
        "trainer.max_steps=1",
        "trainer.precision=32-true",
        "optimizer=adam",
        "optimizer.generator={name:sgd,lr:0.1}",
        "loss={adversarial:{weight:2},mse:{weight:3},volume:{weight:5}}",
        start=lambda gan: before.update(generator=deepcopy(gan.generator)),
    )
    generator, (batch,) = before["generator"], seen.steps[0].generator
    design = generator(batch.inputs, batch.volume_fraction, batch.regions)
    loss = (
        -2 * seen.gan.score(batch, design).mean()
        + 3 * (design - batch.reference).square().mean()
        + 5 * (design.mean(dim=(1, 2, 3)) - batch.volume_fraction).abs().mean()
    )
    loss.backward()
    torch.optim.SGD(generator.parameters(), lr=0.1).step()
    torch.testing.assert_close(flat(seen.gan.generator), flat(generator))


def test_the_penalty_mixes_and_differentiates_the_design_alone(watch):
    seen = watch("encoding=classic")
    gan, (batch,) = seen.gan, seen.steps[0].generator
    shown = []

    class Linear(torch.nn.Module):
        def forward(self, x):
            shown.append(x.detach())
            return 100 * x[:, :6].sum(dim=(1, 2, 3)) + x[:, 6].sum(dim=(1, 2))

    gan.critic = Linear()
    penalty = gan.critic_losses(batch)["gradient_penalty"]
    assert penalty.item() == pytest.approx(((18 * 12) ** 0.5 - 1) ** 2)
    real, fake, mix = shown
    for x in shown:
        assert torch.equal(x[:, :6], torch.cat([batch.inputs, batch.conditions], dim=1))
    assert torch.equal(real[:, 6:], batch.reference)
    assert ((mix - real) * (mix - fake))[:, 6].sum(dim=(1, 2)).lt(0).all()


def test_the_generator_builds_no_graph_while_the_critic_trains(watch):
    graphs = []

    def record(generator, _, design):
        if generator.training:
            graphs.append(design.requires_grad or torch.is_grad_enabled())

    watch("n_critic=2", start=lambda gan: gan.generator.register_forward_hook(record))
    assert graphs == 2 * [False, False, True]


@pytest.mark.parametrize(("reuse", "different"), [(False, 4), (True, 1)])
def test_each_update_gets_a_fresh_batch_unless_told_to_reuse(watch, reuse, different):
    def record(generator, arguments):
        if generator.training:
            inputs.append(arguments[0].numpy().tobytes())

    inputs = []
    watch(
        "n_critic=3",
        f"loader.reuse_batch={reuse}",
        start=lambda gan: gan.generator.register_forward_pre_hook(record),
    )
    assert len(set(inputs[:4])) == len(set(inputs[4:])) == different
    assert inputs[0] != inputs[4]


def test_the_seed_alone_decides_the_weights(watch):
    random = ("generator.noise=1", "critic.dropout=0.3", "pose=augment")
    first, again, other = (flat(watch(*random, f"seed={seed}").gan) for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_nan_stops_the_run_names_the_term_and_spares_the_checkpoint(watch, tmp_path):
    calls = count(1)

    @tg.register("loss", "spoiled")
    def spoiled(step):
        return step.prediction.mean() * (torch.nan if next(calls) == 4 else 1)

    with pytest.raises(Diverged, match="generator/spoiled is nan at step 4"):
        watch("+loss.spoiled.weight=1", "trainer.max_steps=6", f"hydra.run.dir={tmp_path}")
    checkpoint = read_checkpoint(tmp_path)
    assert checkpoint["global_step"] == 2
    assert all(weight.isfinite().all() for weight in checkpoint["state_dict"].values())
    assert flat(tg.load_predictor(tmp_path).generator).isfinite().all()


@pytest.mark.parametrize(("penalty", "warned"), [(10, 1), (0, 0)])
def test_batch_norm_under_the_penalty_runs_and_warns_once(watch, penalty, warned):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        watch("critic.norm=batch", f"adversarial.gradient_penalty={penalty}")
    assert sum("batch norm" in str(warning.message) for warning in caught) == warned


@pytest.mark.slow
def test_compiling_keeps_the_weights_names_and_suits_the_diagnostics(watch, monkeypatch):
    # This backend traces both passes as the default one does, but needs no C++ compiler.
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    diagnostics = "+callbacks.diagnostics={_target_:topogan.training.diagnostics.Diagnostics}"
    plain, compiled = (watch(diagnostics, f"compile={choice}") for choice in (False, True))
    assert compiled.gan.generator.network._compiled_call_impl is not None
    for read in (
        lambda folder: read_model(folder, "generator")[1],
        lambda folder: read_checkpoint(folder)["state_dict"],
    ):
        assert list(read(compiled.run.folder)) == list(read(plain.run.folder))
    assert "gradient/generator/layer/stem" in (compiled.run.folder / "metrics.csv").read_text()
