"""The differentiable solve, against central differences of the plain one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import topogan as tg
from topogan import batched
from topogan.errors import InputError

SOLVERS = pytest.mark.parametrize("one_by_one", [True, False], ids=["compiled", "torch"])


def two_problems(shape, physics):
    """One has two load cases. The other has one, a size, and enough supports to be pruned."""
    rng = np.random.default_rng(0)
    components = len(shape) if physics.vector_valued else 1
    fixed = np.zeros((2, components, *np.add(shape, 1)), bool)
    fixed[..., 0] = fixed[1, ..., :3] = True
    loads = rng.normal(size=(3, *fixed.shape[1:]))
    return [
        tg.Problem(fixed[0], loads[:2], 0.5, physics=physics),
        tg.Problem(fixed[1], loads[2], 0.5, physics=replace(physics, penalty=1.5), element_size=2),
    ]


def outputs(solutions):
    return {"state": solutions.state, "compliance": solutions.compliance, **solutions.fields}


@SOLVERS
@pytest.mark.parametrize("physics", [tg.Elasticity(), tg.Conduction()], ids=["elastic", "heat"])
@pytest.mark.parametrize("shape", [(9, 21), (3, 4, 6)], ids=["2D", "3D"])
def test_every_gradient_matches_finite_differences(shape, physics, one_by_one):
    problems = batched.Problems.of(two_problems(shape, physics), one_by_one=one_by_one)
    torch.manual_seed(0)
    density = 0.3 + 0.6 * torch.rand(2, *shape, dtype=torch.float64)
    inputs = [density.requires_grad_(), problems.loads.clone().requires_grad_()]

    def solve(density, loads, **options):
        stack = replace(problems, loads=loads)
        return outputs(batched.solve(stack, density, tolerance=1e-11, **options))

    found, plain = solve(*inputs, differentiable=True), solve(*inputs)
    assert not any(values.requires_grad for values in plain.values())
    torch.testing.assert_close(found, plain)
    for index, start in enumerate(inputs):
        step = 1e-6 * torch.randn_like(start)
        above, below = (
            solve(*inputs[:index], start + sign * step, *inputs[index + 1 :]) for sign in (1, -1)
        )
        for name, values in found.items():
            weights = torch.randn_like(values)
            (gradient,) = torch.autograd.grad((weights * values).sum(), start, retain_graph=True)
            expected = (weights * (above[name] - below[name])).sum() / 2
            assert (gradient * step).sum().item() == pytest.approx(expected.item(), rel=1e-4), name


@SOLVERS
def test_a_factor_outlasts_later_solves_and_void_gives_no_nan(one_by_one):
    problems = batched.Problems.of(two_problems((9, 21), tg.Elasticity()), one_by_one=one_by_one)
    density = torch.ones(2, 1, 9, 21)
    density[..., 4, 5:9] = 0
    density.requires_grad_()

    def peak(density):
        fields = batched.solve(problems, density, differentiable=True).fields
        return fields["von_mises"].norm(8)

    alone, first = torch.autograd.grad(peak(density), density)[0], peak(density)
    batched.solve(problems, density / 2), peak(density / 3)
    assert alone.isfinite().all()
    assert alone.any()
    torch.testing.assert_close(torch.autograd.grad(first, density)[0], alone)


@SOLVERS
def test_a_bad_density_is_refused_or_gives_nan(one_by_one):
    problems = batched.Problems.of(two_problems((4, 6), tg.Elasticity()), one_by_one=one_by_one)
    density = torch.full((2, 4, 6), 0.5)
    density[0, 1, 4] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        batched.solve(problems, density, differentiable=True)
    solutions = batched.solve(problems, density, differentiable=True, check=False)
    assert solutions.compliance.isnan().tolist() == [True, False]
