import csv
import warnings

import pytest
import torch
from torch import nn

import topogan as tg
from topogan.errors import InputError
from topogan.inference.checkpoint_file import read_checkpoint
from topogan.training.diagnostics import Diagnostics, gradient_norms

TARGET = "_target_:topogan.training.diagnostics.Diagnostics"


def measurements(run):
    with (run.folder / "metrics.csv").open() as file:
        rows = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]
    return [row for row in rows if "gradient/generator" in row]


def test_norms_by_hand_where_some_gradients_are_absent():
    network = nn.ModuleDict({name: nn.Linear(1, 1) for name in ("used", "unused", "frozen")})
    network.frozen.requires_grad_(False)
    weight, bias = network.used.weight.sum(), network.used.bias.sum()
    terms = {"both": 3 * weight + 4 * bias, "against": -3 * weight, "constant": torch.tensor(1.0)}
    by_term, by_layer = gradient_norms(network, terms)
    assert by_term == {"both": 5, "against": 3, "constant": 0}
    assert by_layer == {"used": 4, "unused": 0, "frozen": 0}
    assert network.used.weight.grad is None
    terms["both"].backward()  # the graph is still there


@pytest.mark.parametrize(
    "networks",
    [
        ("generator=u_se_resnet", "generator.noise=1", "critic.norm=spectral"),
        ("experiment=topologygan", "generator.norm=spectral", "critic.dropout=0.3"),
    ],
)
def test_measuring_changes_no_weight_or_buffer(train_tiny, networks):
    plain = train_tiny(*networks)
    measured = train_tiny(*networks, f"+callbacks.diagnostics={{{TARGET},interval:1}}")
    assert len(measurements(measured)) == 4
    states = (read_checkpoint(run.folder)["state_dict"] for run in (plain, measured))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_the_default_callbacks_log_at_their_own_interval(train_tiny):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*absent or zero")
        run = train_tiny(
            "callbacks=default",
            "~callbacks.previews",
            "callbacks.diagnostics={interval:3,patience:1}",
            "trainer={max_steps:7,val_check_interval:7,log_every_n_steps:5}",
            "loss.volume.weight=0",  # switched off on purpose, so not worth a warning
        )
    rows = measurements(run)
    assert [row["step"] for row in rows] == [1, 3, 6]
    for network, terms, layer in (
        ("generator", ["adversarial", "mse"], "stem"),
        ("critic", ["adversarial", "gradient_penalty"], "head"),
    ):
        prefix = f"gradient/{network}"
        assert all(rows[-1][f"{prefix}/term/{term}"] > 0 for term in terms)
        assert 0 < rows[-1][f"{prefix}/layer/{layer}"] < rows[-1][prefix]


def test_the_readings_of_a_known_critic(train_tiny):
    @tg.register("critic", "sum_of_densities")
    class Sum(nn.Module):
        def __init__(self, in_channels, **_):
            super().__init__()
            self.slope = nn.Parameter(torch.tensor(0.5))

        def forward(self, x):
            return self.slope * x[:, -1].sum(dim=(1, 2))

    run = train_tiny(
        "critic.name=sum_of_densities",
        "n_critic=1",
        "adversarial.gradient_penalty=0",
        f"+callbacks.diagnostics={{{TARGET}}}",
    )
    (first,) = measurements(run)
    with (run.folder / "metrics.csv").open() as file:
        loss = float(next(filter(None, (r["critic/adversarial"] for r in csv.DictReader(file)))))
    assert first["critic/input_gradient_norm"] == pytest.approx(0.5 * (18 * 12) ** 0.5)
    assert first["critic/wasserstein_estimate"] == pytest.approx(-loss)
    assert first["gradient/critic"] == pytest.approx(abs(loss) / 0.5, rel=1e-3)


def test_one_warning_names_the_layers_and_terms_without_a_gradient(train_tiny):
    @tg.register("generator", "partly_dead")
    class PartlyDead(nn.Module):
        def __init__(self, in_channels, **_):
            super().__init__()
            self.sound, self.muted, self.unused = (nn.Conv2d(in_channels, 1, 1) for _ in range(3))

        def forward(self, x):
            return self.sound(x) + 0 * self.muted(x)

    tg.register("loss", "flat")(lambda step: 0 * step.prediction.mean())
    with pytest.warns(UserWarning, match="absent or zero") as caught:
        train_tiny(
            "generator.name=partly_dead",
            "critic=none",
            "+loss.flat.weight=1",
            f"+callbacks.diagnostics={{{TARGET},interval:1}}",
        )
    (message,) = [str(w.message) for w in caught if "absent or zero" in str(w.message)]
    assert "step 3, for: term flat, layer muted, layer unused." in message


def test_a_bad_interval_is_named():
    with pytest.raises(InputError, match=r"callbacks\.diagnostics: interval is 0"):
        Diagnostics(interval=0)
