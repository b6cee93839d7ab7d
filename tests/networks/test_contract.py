"""What every registered generator, critic and objective must do, with every norm."""

import inspect

import pytest
import torch

import topogan as tg
from topogan import registry
from topogan.errors import InputError
from topogan.inference.model_file import save_model
from topogan.inference.predictor import KIND
from topogan.losses import Step
from topogan.losses.adversarial import CriticTerms, adversarial
from topogan.networks.generator import Generator
from topogan.networks.norms import NORMS

SMALL = {"width": 4, "depth": 2, "depths": [1, 1, 1, 1], "blocks": 1, "stochastic_depth": 0.0}


def ours(kind):
    """Other tests register parts of their own. The refiner, which needs problems, is apart."""
    names = [name for name in registry.names(kind) if name != "refiner"]
    return [n for n in names if registry.lookup(kind, n).__module__.startswith("topogan.")]


def small(kind, name, **options):
    keys = inspect.signature(registry.lookup(kind, name)).parameters
    return {"name": name, **{k: v for k, v in (SMALL | options).items() if k in keys}}


def arguments(count, grid):
    return torch.rand(count, 3, *grid), torch.full((count,), 0.4), torch.zeros(count, 1, *grid)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("objective", ours("adversarial"))
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("critic_name", ours("critic"))
@pytest.mark.parametrize("generator_name", ours("generator"))
def test_contract(generator_name, critic_name, norm, objective, tmp_path):
    spec = small("generator", generator_name, norm=norm)
    generator = Generator(spec, 3)
    critic = registry.build("critic", small("critic", critic_name, norm=norm), 4)
    terms = CriticTerms({"name": objective, "gradient_penalty": 10.0, "r1": 1.0})
    given = arguments(3, (13, 37))

    def score(design):
        return critic(torch.cat([given[0], design], dim=1))

    fake = generator(*given)
    assert fake.shape == (3, 1, 13, 37)
    assert ((fake >= 0) & (fake <= 1)).all()
    scores = {"scores": score(fake), "real_scores": score(torch.rand_like(fake))}
    drawn = {"inputs": given[0], "volume_fraction": given[1], "prediction": fake}
    step = Step(problems=[], **drawn, **scores, objective=terms.objective)
    losses = {
        critic: sum(terms(score, torch.rand_like(fake), fake.detach()).values()),
        generator: adversarial(step),
    }
    for network, loss in losses.items():
        names, parameters = zip(*network.named_parameters(), strict=True)
        for name, gradient in zip(names, torch.autograd.grad(loss, parameters), strict=True):
            assert gradient.isfinite().all(), name
            # A bias can cancel, and under instance norm a new gate has nothing to average.
            assert gradient.any() or "bias" in name or (norm == "instance" and "gate" in name), name

    details = dict.fromkeys(["encoding", "pose", "polish", "trained_on"])
    details |= {"architecture": spec, "channels": ["a", "b", "c"]}
    save_model(tmp_path / "model", KIND, generator, details)
    loaded = tg.load_predictor(tmp_path / "model").generator
    torch.testing.assert_close(loaded(*given), generator.eval()(*given))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("grid", [(1, 1), (7, 2), (51, 141)])
def test_one_sample_of_any_grid_fits(grid, norm):
    for name in ours("generator"):
        design = Generator(small("generator", name, norm=norm), 3)(*arguments(1, grid))
        assert design.shape == (1, 1, *grid)
        assert design.isfinite().all()
    for name in ours("critic"):
        scores = registry.build("critic", small("critic", name, norm=norm), 1)(design)
        assert len(scores) == 1
        assert scores.isfinite().all()


@pytest.mark.parametrize("name", ours("generator"))
def test_noise_varies_the_design_and_a_seed_fixes_it(name):
    generator = Generator({**small("generator", name), "noise": 2}, 3).eval()
    given = arguments(1, (9, 11))
    first, again, other = (generator(*given, generator.seeded_noise(s, (9, 11))) for s in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert not torch.equal(generator(*given), generator(*given))


@pytest.mark.parametrize(
    ("kind", "name", "key", "value"),
    [
        ("generator", "convnext", "width", 0),
        ("generator", "convnext", "depths", 3),
        ("generator", "convnext", "depths", []),
        ("generator", "convnext", "depths", [1, -1]),
        ("generator", "convnext", "stochastic_depth", 1),
        ("generator", "convnext", "layer_scale", "small"),
        ("generator", "convnext", "norm", "layr"),
        ("generator", "u_se_resnet", "width", "wide"),
        ("generator", "u_se_resnet", "blocks", -1),
        ("generator", "u_se_resnet", "ratio", 0),
        ("critic", "conv", "kernel", 0),
        ("critic", "conv", "dropout", 30),
        ("critic", "patch", "depth", 0),
        ("critic", "patch", "norm", "group"),
    ],
)
def test_a_bad_option_is_named(kind, name, key, value):
    with pytest.raises(InputError, match=f"{kind} {name}: .*{key}"):
        registry.build(kind, {**small(kind, name), key: value}, 3)


def test_a_critic_with_no_layer_to_normalise_still_checks_the_name():
    with pytest.raises(InputError, match="unknown norm"):
        registry.build("critic", {"name": "conv", "depth": 1, "norm": "group"}, 3)
