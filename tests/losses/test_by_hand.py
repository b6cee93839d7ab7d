"""Every loss against a value worked out by hand, on a batch of five 10 × 10 designs."""

from dataclasses import replace
from math import exp, log

import pytest
import torch

from topogan.errors import InputError
from topogan.losses import Step
from topogan.losses.adversarial import CriticTerms
from topogan.losses.step import Terms

LEVELS = torch.tensor([0.1, 0.3, 0.5, 0.7, 0.9])
FAKE = LEVELS.view(5, 1, 1, 1).expand(5, 1, 10, 10)
REAL = torch.zeros(5, 1, 10, 10).index_fill(2, torch.arange(4), 1.0)  # 40 solid elements
STEP = Step(
    problems=[], inputs=FAKE, volume_fraction=torch.full((5,), 0.5), prediction=FAKE, reference=REAL
)


def value(name, step=STEP, **options):
    return Terms({name: {"weight": 1, **options}})(step)[name].item()


def test_mse():
    # 0.4 (1 − p)² + 0.6 p² for each level p.
    assert value("mse") == pytest.approx((0.33 + 0.25 + 0.25 + 0.33 + 0.49) / 5)


def test_volume_errors_of_opposite_sign_do_not_cancel():
    assert value("volume") == pytest.approx((0.4 + 0.2 + 0 + 0.2 + 0.4) / 5)
    assert value("volume", against="reference") == pytest.approx((0.3 + 0.1 + 0.1 + 0.3 + 0.5) / 5)


def test_wasserstein_with_both_penalties():
    def score(design):  # 12 for the real designs and 30 p for the fakes; its slope is 0.3 × √100
        return 0.3 * design.sum(dim=(2, 3))

    terms = CriticTerms({"name": "wasserstein", "gradient_penalty": 10.0, "r1": 2.0})
    found = {name: term.item() for name, term in terms(score, REAL, FAKE).items()}
    assert found == pytest.approx(
        {"adversarial": 15 - 12, "gradient_penalty": (3 - 1) ** 2, "r1": 3**2 / 2}, rel=1e-5
    )
    assert terms.weights == {"adversarial": 1, "gradient_penalty": 10, "r1": 2}
    step = replace(STEP, scores=score(FAKE), objective=terms.objective)
    assert value("adversarial", step) == pytest.approx(-15)


@pytest.mark.parametrize(("critic", "generator"), [(0, 0), (0.15, 0), (0, 0.15)])
def test_cross_entropy_with_smoothing_for_either_network(critic, generator):
    def score(design):  # it takes the mean density for the chance of being real
        return design.mean(dim=(2, 3)).logit()

    def entropy(label, chances):
        return -sum(label * log(p) + (1 - label) * log(1 - p) for p in chances) / len(chances)

    fake, chances = FAKE / 2, [0.05, 0.15, 0.25, 0.35, 0.45]
    terms = CriticTerms(
        {"name": "bce", "critic_smoothing": critic, "generator_smoothing": generator}
    )
    found = {name: term.item() for name, term in terms(score, REAL, fake).items()}
    wanted = entropy(1 - critic, [0.4]) + entropy(critic, chances)
    assert found == pytest.approx({"adversarial": wanted})
    step = replace(STEP, scores=score(fake), objective=terms.objective)
    assert value("adversarial", step) == pytest.approx(entropy(1 - generator, chances))


def test_hinge():
    def score(design):  # 0.6 for the real designs, and from -1.2 to 3.6 for the fakes
        return 6 * design.mean(dim=(2, 3)) - 1.8

    terms = CriticTerms({"name": "hinge"})
    wanted = 0.4 + (0 + 1 + 2.2 + 3.4 + 4.6) / 5
    assert terms(score, REAL, FAKE)["adversarial"].item() == pytest.approx(wanted)
    step = replace(STEP, scores=score(FAKE), objective=terms.objective)
    assert value("adversarial", step) == pytest.approx(-1.2)


def test_the_relativistic_objective_pairs_designs_and_penalises_both_slopes():
    def score(
        design,
    ):  # 20 for real designs and 50 p² for fakes; its gradient is the design
        return design.square().sum(dim=(2, 3)) / 2

    terms = CriticTerms({"name": "relativistic", "r1": 1.0, "r2": 3.0})
    gaps = [50 * p**2 - 20 for p in LEVELS.tolist()]
    found = {name: term.item() for name, term in terms(score, REAL, FAKE).items()}
    critic, generator = (sum(log(1 + exp(sign * gap)) for gap in gaps) / 5 for sign in (1, -1))
    assert found == pytest.approx({"adversarial": critic, "r1": 40 / 2, "r2": 100 * 0.33 / 2})
    step = replace(STEP, scores=score(FAKE), real_scores=score(REAL), objective=terms.objective)
    assert value("adversarial", step) == pytest.approx(generator)


@pytest.mark.parametrize("term", [{"name": "simp_step"}, {"name": "compliance", "double": True}])
def test_the_physics_terms_reach_a_saturated_element(cantilever, term):
    logits = torch.linspace(-1, 0.5, 8 * 14).view(1, 1, 8, 14)
    logits[..., 4, 7] = 20  # its density is 1 to the last digit, and SIMP wants less there
    logits.requires_grad_()
    step = Step(
        problems=[cantilever(volume_fraction=0.1)],
        inputs=logits,
        volume_fraction=torch.tensor([0.1]),
        prediction=logits.sigmoid(),
        logits=logits,
    )
    Terms({"term": {"weight": 1, **term}})(step)["term"].backward()
    assert logits.grad[0, 0, 4, 7] != 0
    if term["name"] == "simp_step":  # (density − target) / elements, after the largest move
        assert logits.grad[0, 0, 4, 7].item() == pytest.approx(0.2 / (8 * 14), rel=1e-3)


def test_terms_without_their_ingredients_are_left_out():
    terms = Terms({name: {"weight": 1} for name in ("adversarial", "mse", "volume")})
    assert list(terms(STEP)) == ["mse", "volume"]
    assert list(terms(replace(STEP, reference=None))) == ["volume"]


@pytest.mark.parametrize(
    ("key", "bad"),
    [("gradient_penalty", -1), ("gradient_penalty", True), ("r1", "a"), ("critic_smoothing", 0.85)],
)
def test_a_bad_setting_is_named(key, bad):
    with pytest.raises(InputError, match=f"{key} is"):
        CriticTerms({"name": "bce", key: bad})
