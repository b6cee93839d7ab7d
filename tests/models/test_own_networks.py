"""A user's own `nn.Module` as the generator or the critic, and a plain DataLoader."""

import sys
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import topogan as tg
from topogan import batched
from topogan.errors import InputError
from topogan.networks.generator import Generator
from topogan.networks.generators.unet import UNet
from topogan.training.optimizers import OPTIMIZERS

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|logging interval|val_dataloader)"),
    pytest.mark.filterwarnings("error:.*(reproduce the model|transfer_batch|instance of `nn)"),
]
SMALL = {"width": 4}


class Net(nn.Module):
    """It uses `view`, which a channels-last input would break."""

    def __init__(self, channels, width=4):
        super().__init__()
        self.first, self.last = nn.Conv2d(channels, width, 3, padding=1), nn.Conv2d(width, 1, 1)

    def forward(self, x):
        x = self.first(x)
        return self.last(x.view(len(x), -1).relu().view(x.shape))


class Feedback(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.first, self.second = Net(in_channels), Net(2)

    def forward(self, inputs, problems):
        density = self.first(inputs).sigmoid()
        energy = batched.solve(problems, density[:, 0]).fields["energy"]
        return self.second(torch.cat([density, energy[:, None].log1p().to(density)], dim=1))


class Noisy(Net):
    def forward(self, inputs, rng):
        return super().forward(inputs + torch.randn(inputs.shape, generator=rng))


class Fourier(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.modes = nn.Parameter(0.1 * torch.randn(10, 10, 3, 3, dtype=torch.cfloat))
        self.lift, self.head = nn.Conv2d(in_channels, 10, 1), nn.Conv2d(10, 1, 1)

    def forward(self, x):
        low = torch.fft.rfft2(self.lift(x))[..., :3, :3]
        mixed = torch.einsum("bixy,ioxy->boxy", low, self.modes.conj())
        return self.head(torch.fft.irfft2(mixed, x.shape[2:]))


class Counting(Net):
    """Its output depends on state that is not a tensor."""

    def __init__(self, channels):
        super().__init__(channels)
        self.seen = {"calls": 0, 3: ("a", [torch.ones(2)], None)}

    def forward(self, x):
        self.seen["calls"] += self.training
        return super().forward(x) + self.seen["calls"] / 10

    def get_extra_state(self):
        return self.seen

    def set_extra_state(self, state):
        self.seen = state


def assert_draws_as_validated(predictor, model, data, trainer):
    [validated] = trainer().predict(model, datamodule=data)
    drawn = [predictor(sample.problem).raw for sample in data.dataset.split("test")]
    np.testing.assert_allclose(drawn, validated[:, 0], atol=1e-5)


def test_modules_a_metric_and_a_plain_loader(data, trainer, register):
    @register("metric", "peak_stress")
    def peak_stress(solutions):
        seen.append(solutions)
        return solutions.fields["von_mises"].flatten(1).amax(1)

    seen, generator, critic = [], Net(data.in_channels), Net(data.critic_channels)
    model = tg.DesignGAN(
        generator=generator,
        critic=critic,
        metrics=["peak_stress", "greyness"],
        loss=["adversarial", "mse", "compliance"],
        optimizer="adam",
        n_critic=3,
        data=data,
    )
    train, validation = (DataLoader(data.torch_dataset(s), 8) for s in ("train", "validation"))
    (fitting := trainer(max_epochs=2)).fit(model, train, validation)
    assert (model.generator.network, model.critic) == (generator, critic)
    assert [next(iter(o.state.values()))["step"] for o in fitting.optimizers] == [4, 12]

    pairs = zip(seen[-1].problems.unstacked(), seen[-1].density.numpy(), strict=True)
    peak = np.mean([tg.solve(*pair).fields["von_mises"].max() for pair in pairs])
    assert fitting.callback_metrics["val/peak_stress"] == pytest.approx(peak, rel=1e-3)
    drawn = model(next(iter(validation))).detach()
    assert fitting.callback_metrics["val/greyness"] == pytest.approx(
        (4 * drawn * (1 - drawn)).mean()
    )

    model.save_model("mine.safetensors")
    fitting.save_checkpoint("mine.ckpt")
    assert_draws_as_validated(model.predictor(), model, data, trainer)
    for file in ("mine.safetensors", "mine.ckpt"):
        loaded = tg.load_predictor(file, generator=Net(data.in_channels))
        assert_draws_as_validated(loaded, model, data, trainer)
        with pytest.raises(InputError, match=r"(?s)mine.*ready .*Net.*generator="):
            tg.load_predictor(file)
    with pytest.raises(InputError, match="critic="):
        tg.DesignGAN.load_from_checkpoint("mine.ckpt", generator=Net(data.in_channels))
    networks = {"generator": Net(data.in_channels), "critic": Net(data.critic_channels)}
    again = tg.DesignGAN.load_from_checkpoint("mine.ckpt", **networks)
    torch.testing.assert_close(again.state_dict(), model.state_dict())


def test_a_plain_loader_gives_the_data_modules_samples(tiny_data, data, trainer):
    model = tg.DesignGAN(generator=SMALL, critic=None)
    loader = DataLoader(data.torch_dataset("test"), batch_size=4, num_workers=1)
    assert all(map(torch.is_tensor, next(iter(loader)).values()))
    assert trainer().test(model, loader, verbose=False) == trainer().test(
        model, datamodule=data, verbose=False
    )
    torch.testing.assert_close(trainer().predict(model, loader), trainer().predict(model, data))

    classic = DataLoader(tg.DesignData(tiny_data, encoding="classic").torch_dataset())
    with pytest.raises(InputError, match="differ in encoding"):
        trainer(max_steps=1).fit(model, classic)
    with pytest.raises(InputError, match="data=data"):
        trainer(max_steps=1).fit(tg.DesignGAN(), classic)
    accumulating = tg.DesignGAN(generator=SMALL, optimizer={"critic": {"accumulate": 2}})
    with pytest.raises(InputError, match="accumulate needs"):
        trainer(max_steps=1).fit(accumulating, DataLoader(data.torch_dataset()))


def test_a_plain_loader_augments_within_the_grid(tiny_data):
    samples = tg.DesignData(tiny_data, pose="augment").torch_dataset()
    torch.manual_seed(0)
    references = torch.stack([samples[0]["reference"] for _ in range(30)])
    assert len(references.unique(dim=0)) == 4


def test_a_ready_network_keeps_the_wrappers_options_in_a_checkpoint(tiny_data, data, trainer):
    classic = tg.DesignData(tiny_data, encoding="classic")
    network = Net(classic.in_channels + 1)
    model = tg.DesignGAN(generator={"network": network, "volume_layer": True, "noise": 1}, draws=2)
    (fitting := trainer(max_steps=1, limit_val_batches=0)).fit(model, datamodule=classic)
    assert model.generator.network is network  # although the critic was rebuilt for these data
    fitting.save_checkpoint("a.ckpt")
    loaded = tg.DesignGAN.load_from_checkpoint("a.ckpt", generator=Net(classic.in_channels + 1))
    batch = classic.batch([0])
    torch.testing.assert_close(loaded(batch), model(batch))
    torch.testing.assert_close(loaded(batch).mean(), batch.volume_fraction[0])


def test_a_target_is_built_but_never_imported_by_a_file(data, trainer, monkeypatch):
    Path("target_nets.py").write_text(
        "from torch import nn\n"
        "class Mine(nn.Sequential):\n"
        "    def __init__(self, channels, activation, hidden=2):\n"
        "        layers = nn.Conv2d(channels, hidden, 1), activation, nn.Conv2d(hidden, 1, 1)\n"
        "        super().__init__(*layers)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    spec = {"_target_": "target_nets.Mine", "activation": {"_target_": "torch.nn.Tanh"}}
    model = tg.DesignGAN(generator={**spec, "hidden": 5}, critic=spec)
    assert model.generator.network[0].weight.shape == (5, data.in_channels, 1, 1)
    (fitting := trainer(max_steps=1)).fit(model, datamodule=data)
    model.save_model("a.safetensors")
    fitting.save_checkpoint("a.ckpt")
    assert_draws_as_validated(tg.load_predictor("a.safetensors"), model, data, trainer)
    assert type(tg.DesignGAN.load_from_checkpoint("a.ckpt").critic[1]) is nn.Tanh

    del sys.modules["target_nets"]
    for opening in (tg.load_predictor, tg.DesignGAN.load_from_checkpoint):
        with pytest.raises(InputError, match=r"never imports.*plugins=\[target_nets\]"):
            opening("a.ckpt")
    assert "target_nets" not in sys.modules
    with pytest.raises(InputError, match="names no Module"):
        tg.DesignGAN(generator={"_target_": "pathlib.Path"})
    with pytest.raises(InputError, match=r"generator: .*width"):
        tg.DesignGAN(
            generator={
                "_target_": "torch.nn.Conv2d",
                "out_channels": 1,
                "kernel_size": 1,
                "width": 2,
            }
        )


@pytest.mark.parametrize("kind", [Feedback, Noisy, Fourier, Counting])
@pytest.mark.parametrize("decay", [None, 0.5])
def test_what_is_validated_is_what_is_saved(data, trainer, register, kind, decay):
    register("generator", "mine")(kind)
    model = tg.DesignGAN(generator="mine", critic=SMALL, average_generator=decay, data=data)
    (fitting := trainer(max_steps=2, limit_val_batches=0)).fit(model, datamodule=data)
    model.save_model("a.safetensors")
    fitting.save_checkpoint("a.ckpt")
    for predictor in (*map(tg.load_predictor, ("a.safetensors", "a.ckpt")), model.predictor()):
        assert_draws_as_validated(predictor, model, data, trainer)
        assert predictor.varies == (kind is Noisy)
        if kind is Counting:
            state = predictor.generator.network.seen
            assert (state["calls"], state[3][0], state[3][1][0].tolist()) == (6, "a", [1, 1])


def test_a_generators_rng_follows_the_seed_in_any_batch(data):
    model = tg.DesignGAN(generator=Noisy(data.in_channels), draws=2, data=data)
    predictor, problem = model.predictor(), data.dataset[0].problem
    few, more = ({design.raw.tobytes() for design in predictor.sample(problem, n)} for n in (2, 3))
    assert len(few) == 2
    assert few < more
    first, second = (model.drawn_step(data.batch([0])).prediction for _ in range(2))
    assert len(torch.cat([first, second]).unique(dim=0)) == 4


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_complex_weights_train_under_every_optimiser(data, trainer, name):
    network = Fourier(data.in_channels)
    before = network.modes.detach().clone()
    settings = {"generator": {"name": name, "lr": 0.01, "clip_norm": 1.0}}
    model = tg.DesignGAN(generator=network, critic=None, optimizer=settings)
    trainer(max_steps=1, limit_val_batches=0, precision="bf16-mixed").fit(model, datamodule=data)
    move, gradient = (
        torch.view_as_real(part.resolve_conj())
        for part in (network.modes - before, network.modes.grad)
    )
    assert ((move * gradient) <= 0).all()
    assert move[..., 0].any()
    assert move[..., 1].any()


@pytest.mark.parametrize("decay", [None, 0.5])
@pytest.mark.parametrize("part", ["wrapper", "generator", "network", "twin", "compiled"])
def test_a_replaced_generator_is_trained_validated_and_saved(data, trainer, part, decay):
    model = tg.DesignGAN(generator=SMALL, critic=None, average_generator=decay, data=data)
    needed = Net(data.in_channels) if part in ("generator", "network") else None
    if part == "wrapper":
        model.generator = Generator(
            {"name": "convnext", "width": 2, "depths": [1]}, data.in_channels
        )
    elif part == "generator":
        model.generator = Net(data.in_channels)
    elif part == "network":
        model.generator.network = Net(data.in_channels)
    elif part == "twin":
        model.generator.network = UNet(data.in_channels, width=4, depth=2)
    else:
        model.generator.network = torch.compile(model.generator.network, backend="eager")
    network = model.generator.network
    with torch.compiler.set_stance("force_eager"):
        trainer(max_steps=1, limit_val_batches=0).fit(model, datamodule=data)
        assert model.generator.network is network
        torch.testing.assert_close(
            list(model.ema_generator.parameters()), list(network.parameters())
        )
        model.save_model("a.safetensors")
        predictor = tg.load_predictor("a.safetensors", generator=needed)
        assert_draws_as_validated(predictor, model, data, trainer)


def test_a_critic_may_be_put_in_or_taken_out(data, trainer):
    model = tg.DesignGAN(generator=SMALL, critic=None, data=data)
    model.critic = Net(data.critic_channels)
    (fitting := trainer(max_steps=1, limit_val_batches=0)).fit(model, datamodule=data)
    assert "critic/gradient_penalty" in fitting.callback_metrics
    model.critic = None
    assert (model.networks, model.network_specs["critic"]) == (["generator"], {"name": None})


def test_a_file_that_does_not_reproduce_the_model_warns_and_is_saved(data):
    class TwoPasses(tg.DesignGAN):
        def draw_seeded(self, batch, seed):
            return super().draw_seeded(batch, seed).square()

    model = TwoPasses(generator=SMALL, data=data)
    with pytest.warns(UserWarning, match="a.safetensors does not reproduce"):
        model.save_model("a.safetensors")
    assert tg.load_predictor("a.safetensors").details["trained_on"]["steps"] == 0
    with pytest.warns(UserWarning, match="predictor does not reproduce"):
        model.predictor()

    edited = tg.DesignGAN(generator=SMALL, data=data)
    edited.generator.network.head = nn.Conv2d(4, 4, 1)
    edited.save_model("b.safetensors")
    with pytest.raises(InputError, match=r"(?s)ready .*UNet.*generator="):
        tg.load_predictor("b.safetensors")

    annealed = tg.DesignGAN(generator=SMALL, data=data)
    annealed.generator.network.head.dilation = annealed.generator.network.head.padding = (2, 2)
    with pytest.warns(UserWarning, match="c.safetensors does not reproduce"):
        annealed.save_model("c.safetensors")


def test_saving_leaves_the_model_and_the_random_state_alone(data):
    model = tg.DesignGAN(generator={"width": 4, "noise": 1, "norm": "batch"}, data=data)
    model.critic.eval()
    before = torch.get_rng_state(), [layer.training for layer in model.modules()]
    model.save_model("a.safetensors")
    model.predictor()
    assert torch.equal(torch.get_rng_state(), before[0])
    assert [layer.training for layer in model.modules()] == before[1]


@pytest.mark.parametrize(
    ("metric", "name", "complaint"),
    [
        (lambda solutions: solutions.compliance.mean(), "mine", "one value for each design"),
        (lambda solutions: solutions.compliance, "mse", "mse is built in"),
    ],
)
def test_a_bad_metric_is_named(data, trainer, register, metric, name, complaint):
    register("metric", name)(metric)
    with pytest.raises(InputError, match=complaint):
        trainer().validate(tg.DesignGAN(generator=SMALL, metrics=[name]), datamodule=data)
    with pytest.raises(InputError, match="unknown metric 'absent'"):
        tg.DesignGAN(generator=SMALL, metrics=["absent"])


class Scaled(Net):
    def __init__(self, channels, gain=1.0):
        super().__init__(channels)
        self.gain = gain

    def forward(self, x):
        return self.gain * super().forward(x)


def test_a_ready_network_made_with_other_arguments_is_noticed(data):
    model = tg.DesignGAN(generator=Scaled(data.in_channels, gain=9.0), data=data)
    model.save_model("a.safetensors")
    with pytest.warns(UserWarning, match="draws other designs"):
        tg.load_predictor("a.safetensors", generator=Scaled(data.in_channels))


def test_the_ema_follows_a_networks_settings(data, trainer):
    model = tg.DesignGAN(generator=Scaled(data.in_channels), critic=None, average_generator=0.9)
    trainer(max_steps=1, limit_val_batches=0).fit(model, datamodule=data)
    model.generator.network.gain, model.generator.volume_layer = 3.0, True
    assert model.ema_generator.network.gain == 3
    model.save_model("a.safetensors")
    predictor = tg.load_predictor("a.safetensors", generator=Scaled(data.in_channels, 3.0))
    problem = data.dataset[0].problem
    assert predictor(problem).raw.mean() == pytest.approx(problem.volume_fraction, abs=1e-4)


def test_a_checkpoint_follows_a_replacement_with_the_same_weights(data, trainer, register):
    register("generator", "scaled")(Scaled)
    model = tg.DesignGAN(generator="scaled", critic=None, data=data)
    model.generator = torch.compile(Scaled(data.in_channels, gain=5.0), backend="eager")
    with torch.compiler.set_stance("force_eager"):
        (fitting := trainer(max_steps=1, limit_val_batches=0)).fit(model, datamodule=data)
    fitting.save_checkpoint("a.ckpt")
    with pytest.raises(InputError, match="generator="):
        tg.DesignGAN.load_from_checkpoint("a.ckpt")
    loaded = tg.DesignGAN.load_from_checkpoint("a.ckpt", generator=Scaled(data.in_channels, 5.0))
    torch.testing.assert_close(list(loaded.parameters()), list(model.parameters()))


def test_a_predictors_generator_is_trained_on_and_saved_by_name(data):
    spec = {"width": 4, "noise": 2, "noise_grid": [1, 2], "styles": 2}
    first = tg.DesignGAN(generator=spec, data=data).predictor()
    model = tg.DesignGAN(generator=first.generator, data=data)
    assert model.generator.training
    model.save_model("a.safetensors")
    again = tg.load_predictor("a.safetensors").generator
    torch.testing.assert_close(again.state_dict(), first.generator.state_dict())


def test_networks_that_share_a_layer_both_train(data, trainer):
    shared = nn.Conv2d(1, 1, 1)
    networks = [nn.Sequential(Net(n), shared) for n in (data.in_channels, data.critic_channels)]
    for network in networks:
        network.register_parameter("first", shared.weight)
    before = [network[0].first.weight.clone() for network in networks]
    model = tg.DesignGAN(generator=networks[0], critic=networks[1])
    trainer(max_steps=1, limit_val_batches=0).fit(model, datamodule=data)
    assert not any(map(torch.equal, before, (network[0].first.weight for network in networks)))


def test_complex_weights_follow_float64_and_refuse_a_half_precision(data, trainer):
    model = tg.DesignGAN(generator=Fourier(data.in_channels), critic=None)
    with pytest.raises(InputError, match="complex weights real"):
        trainer(max_steps=1, precision="bf16-true").fit(model, datamodule=data)
    trainer(max_steps=1, precision="64-true").fit(model, datamodule=data)
    assert model.generator.network.modes.dtype == torch.complex128
    assert model.predictor()(data.dataset[0].problem).compliance > 0


def test_a_training_loader_without_its_trainer_is_refused(data, trainer):
    class Wrapping(L.LightningDataModule):
        def train_dataloader(self):
            return data.train_dataloader()  # it would not know how many batches the critic needs

    with pytest.raises(InputError, match="datamodule=data"):
        trainer(max_steps=1, limit_val_batches=0).fit(tg.DesignGAN(generator=SMALL), Wrapping())
