from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from topogan.losses.tensor_solver import solve_on_device

import topogan as tg
from topogan.batched import Problems, cholesky
from topogan.configuration import preset
from topogan.data.recipe import Recipe
from topogan.losses import Step
from topogan.losses.compliance import compliance, log_compliance
from topogan.losses.simp_step import simp_step
from topogan.losses.step import Terms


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


@pytest.mark.parametrize("stack", [list, Problems.of])
def test_the_adjoint_passes_gradcheck(stack):
    problems, density = batch()
    problems, density = stack(problems), density.requires_grad_()
    assert torch.autograd.gradcheck(lambda d: compliance(problems, d), density)


@pytest.mark.parametrize("double", [False, True])
def test_the_term_passes_gradcheck(double):
    problems, density = batch()
    assert torch.autograd.gradcheck(
        lambda d: log_compliance(step_of(problems, d), double=double), density.requires_grad_()
    )


def test_the_released_tensor_solver_is_still_there():
    problems, density = batch()
    values, sensitivities = solve_on_device(problems, density)
    expected = tg.solve_many(problems, density.numpy())
    np.testing.assert_allclose(values, [s.compliance for s in expected], rtol=1e-9)
    np.testing.assert_allclose(sensitivities, [s.sensitivity for s in expected], atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "solves"),
    [({}, 1), ({"steps": 3}, 3), ({"void": 1e-4}, 2), ({"void": None}, 2), ({"greying": 0.1}, 2)],
)
def test_the_two_terms_share_a_solve_where_their_settings_allow(changes, solves, monkeypatch):
    specs = preset("loss", "compliance") | preset("loss", "simp_step")
    specs["simp_step"] |= changes
    problems, density = batch()
    counted = Mock(wraps=cholesky.factorise)
    monkeypatch.setattr(cholesky, "factorise", counted)
    together = Terms(specs)(replace(step_of(problems, density), stacked=Problems.of(problems)))
    assert counted.call_count == solves
    for name, spec in specs.items():  # alone, and through the compiled solver
        torch.testing.assert_close(
            Terms({name: spec})(step_of(problems, density))[name], together[name]
        )


def test_a_shared_solve_leads_simp_where_its_own_would():
    problems, density = batch()
    soft = [replace(p, physics=replace(p.physics, void=1e-3)) for p in problems]
    shared = simp_step(step_of(problems, density), void=1e-3)
    torch.testing.assert_close(shared, simp_step(step_of(soft, density)))


def test_other_problems_are_not_taken_for_those_that_were_stacked():
    problems, density = batch()
    step = replace(step_of(problems, density), stacked=Problems.of(problems))
    heavier = replace(step, problems=[replace(p, loads=10 * p.loads) for p in problems])
    assert (log_compliance(heavier) - log_compliance(step)).item() == pytest.approx(np.log(100))


def test_another_prediction_gets_another_solve():
    step = step_of(*batch())
    assert log_compliance(step) < log_compliance(replace(step, prediction=step.prediction / 2))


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


def test_a_ceiling_cuts_only_the_steepest_slopes_and_leaves_the_value():
    problems, density = batch()
    density.requires_grad_()
    plain, high, low = (
        log_compliance(step_of(problems, density), ceiling=own) for own in (None, 1e9, 2)
    )
    assert plain.item() == pytest.approx(low.item())
    exact, uncut, cut = (torch.autograd.grad(own, density)[0] for own in (plain, high, low))
    torch.testing.assert_close(uncut, exact)
    usual = (exact * density).sum(dim=(1, 2), keepdim=True) / density.sum(dim=(1, 2), keepdim=True)
    assert (exact < 2 * usual).any()
    torch.testing.assert_close(cut, exact.maximum(2 * usual))
