from dataclasses import replace

import numpy as np
import pytest
import torch

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.losses import Step
from topogan.losses.compliance import compliance, log_compliance
from topogan.losses.simp_step import simp_step
from topogan.losses.tensor_solver import solve_on_device

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))


def batch(suite="general", height=4, width=6):
    recipe = Recipe(suite=suite, width=width, height=height)
    problems = [recipe.draw("test", number)[0] for number in range(3)]
    two_cases = np.concatenate([problems[0].loads, problems[1].loads])
    problems[0] = replace(problems[0], loads=two_cases)
    return problems, torch.tensor(np.random.default_rng(0).uniform(0.1, 0.9, (3, height, width)))


def step_of(problems, density):
    budgets = torch.tensor([problem.volume_fraction for problem in problems])
    prediction = density[:, None]
    return Step(
        problems=problems, inputs=prediction, volume_fraction=budgets, prediction=prediction
    )


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_the_adjoint_passes_gradcheck(device):
    problems, density = batch()
    density = density.to(device).requires_grad_()
    assert torch.autograd.gradcheck(lambda d: compliance(problems, d), density)


@pytest.mark.parametrize("double", [False, True])
def test_the_term_passes_gradcheck(double):
    problems, density = batch()
    assert torch.autograd.gradcheck(
        lambda d: log_compliance(step_of(problems, d), double=double), density.requires_grad_()
    )


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("suite", ["general", "heat"])
@pytest.mark.parametrize("shape", [(4, 4), (5, 9), (21, 4), (23, 38)])
def test_the_tensor_solver_equals_the_cpu_solver(shape, suite, device):
    problems, density = batch(suite, *shape)
    values, sensitivities = solve_on_device(problems, density.to(device))
    expected = tg.solve_many(problems, density.numpy())
    np.testing.assert_allclose(values.cpu(), [s.compliance for s in expected], rtol=1e-9)
    wanted = np.array([s.sensitivity for s in expected])
    np.testing.assert_allclose(sensitivities.cpu(), wanted, rtol=1e-6, atol=1e-12)


def test_the_gradient_does_not_depend_on_units():
    problems, density = batch()
    steel = [replace(p, loads=p.loads * 1e5, physics=tg.Elasticity(young=2e11)) for p in problems]
    density.requires_grad_()
    gradients = [
        torch.autograd.grad(log_compliance(step_of(p, density)), density) for p in (problems, steel)
    ]
    torch.testing.assert_close(*gradients)


def test_the_simp_step_pulls_each_logit_towards_where_simp_goes_next():
    problems, density = batch()
    logits = density.logit().requires_grad_()
    loss = simp_step(step_of(problems, logits.sigmoid()))
    better = [
        tg.optimize(problem, start=start, steps=1, filter="sensitivity").density
        for problem, start in zip(problems, density.numpy(), strict=True)
    ]
    expected = (density - torch.tensor(np.array(better))) / density.numel()
    torch.testing.assert_close(torch.autograd.grad(loss, logits)[0], expected)


def test_the_simp_step_vanishes_where_simp_has_settled(cantilever):
    problem = cantilever()
    designs = [tg.optimize(problem, filter="sensitivity", steps=n).density for n in (0, 100)]
    uniform, settled = (simp_step(step_of([problem], torch.tensor(d[None]))) for d in designs)
    assert 0 <= settled < 0.02 * uniform


def test_a_sharp_compliance_is_that_of_the_cut_design_however_faintly_it_is_drawn(cantilever):
    problem = cantilever(16, 24, volume_fraction=0.5, physics=tg.Elasticity(void=1e-3))
    heights = torch.linspace(-7.5, 7.5, 16, dtype=torch.float64)[:, None].expand(16, 24)
    cut = np.log(tg.solve(problem, heights > 0).compliance)
    faint = (0.2 * heights).requires_grad_()
    step = step_of([problem], faint.sigmoid()[None])
    assert log_compliance(step, sharp=True).item() == pytest.approx(cut, abs=0.15)
    assert log_compliance(step).item() > cut + 0.3
    pull = torch.autograd.grad(log_compliance(step, sharp=True), faint)[0]
    assert pull[7:9, :6].sum() < 0 < pull[7:9, -6:].sum()  # from the tip to the root


def test_greying_lets_the_simp_step_ask_for_a_missing_member(cantilever):
    problem = cantilever(16, 24, volume_fraction=0.25)
    logits = torch.full((1, 16, 24), -9.0, dtype=torch.float64)
    logits[:, 12:] = 9
    step = step_of([problem], logits.requires_grad_().sigmoid())
    plain, greyed = (
        -torch.autograd.grad(simp_step(step, steps=3, greying=share), logits, retain_graph=True)[0]
        for share in (0, 0.3)
    )
    assert greyed[0, :4].max() > 10 * plain[0, :4].abs().max()
