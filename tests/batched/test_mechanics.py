"""The batched solver, SIMP, encodings and rule against those for one problem."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import topogan as tg
from topogan import batched, registry
from topogan.batched import Problems, encodings
from topogan.data import encodings as on_host
from topogan.data.recipe import Recipe
from topogan.errors import InputError
from topogan.evaluation.scoring import judged_compliance
from topogan.mechanics.geometry.resampling import double_grid
from topogan.mechanics.postprocess import connectivity
from topogan.mechanics.problem import with_physics

CPU = torch.device("cpu")


def drawn(suite="general", height=14, width=22, count=5):
    """One has two load cases, and one another material."""
    recipe = Recipe(suite=suite, width=width, height=height)
    problems = [recipe.draw("test", number)[0] for number in range(count)]
    loads = problems[0].loads
    problems[0] = replace(problems[0], loads=np.concatenate([loads, -np.roll(loads, 1, 1) / 2]))
    other = {"conductivity": 7.0} if suite == "heat" else {"poisson": 0.1, "plane": "strain"}
    problems[1] = with_physics(problems[1], **other)
    return problems


def random_densities(problems):
    return np.random.default_rng(0).uniform(0.1, 0.9, (len(problems), *problems[0].shape))


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("suite", ["general", "heat"])
@pytest.mark.parametrize("shape", [(4, 4), (5, 9), (21, 4), (23, 38)])
def test_a_solve_is_that_of_each_problem(shape, suite, one_by_one):
    density = random_densities(problems := drawn(suite, *shape))
    found = batched.solve(Problems.of(problems, one_by_one=one_by_one), torch.tensor(density))
    for at, wanted in enumerate(tg.solve_many(problems, density)):
        assert found.compliance[at].item() == pytest.approx(wanted.compliance, rel=1e-9)
        np.testing.assert_allclose(found.sensitivity[at], wanted.sensitivity, rtol=1e-6, atol=1e-10)
        for name, field in wanted.fields.items():
            own = found.fields[name][at]
            np.testing.assert_allclose(own[: len(field)], field, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (2, 17)])
def test_a_grid_may_be_as_thin_as_a_problems(cantilever, shape):
    problem = cantilever(*shape)
    found = batched.solve(Problems.of([problem]), torch.ones(1, *shape)).compliance
    assert found.item() == pytest.approx(tg.solve(problem, np.ones(shape)).compliance, rel=1e-9)


@pytest.mark.parametrize("void", [1e-3, 1e-9])
def test_black_and_white_designs_are_solved_to_six_digits(void):
    problems = [with_physics(problem, void=void) for problem in drawn("wide", 24, 40, 8)]
    designs = [tg.optimize(problem, crisp=True, steps=25) for problem in problems]
    found = batched.solve(
        Problems.of(problems), torch.tensor(np.array([d.density for d in designs]))
    )
    np.testing.assert_allclose(found.compliance, [d.compliance for d in designs], rtol=1e-6)


def test_a_solve_that_fails_says_so_and_spoils_no_other(cantilever):
    problems = Problems.of([cantilever(physics=tg.Elasticity(void=v)) for v in (1e-9, 1e-300)])
    cut = torch.ones(2, 8, 14)
    cut[..., 6] = 0
    with pytest.raises(InputError, match=r"cannot be solved.*\n.*1e-300"):
        batched.solve(problems, cut)
    unchecked = batched.solve(problems, cut, check=False)
    assert unchecked.compliance.isnan().tolist() == [False, True]
    assert unchecked.sensitivity[1].isnan().all()
    hopeless = cantilever(physics=tg.Elasticity(void=1e-300, penalty=19))
    with pytest.raises(InputError, match="cannot be solved"):
        batched.optimize([hopeless], start=cut[0].numpy(), filter="sensitivity", steps=2)


def test_what_does_not_make_a_batch_is_refused(cantilever):
    with pytest.raises(InputError, match="one grid"):
        Problems.of([cantilever(), cantilever(6)])
    for density, cause in ((torch.ones(8, 14), "shape"), (torch.full((1, 8, 14), 2.0), "outside")):
        with pytest.raises(InputError, match=cause):
            batched.solve(Problems.of([cantilever()]), density)


@pytest.mark.parametrize("shape", [(1, 2, 3), (5, 6, 13), (3, 26, 27)])
def test_solids_are_solved_as_by_the_compiled_solver(block, shape):
    heat = block(*shape, force=[1], physics=tg.Conduction())
    soft = block(*shape, physics=tg.Elasticity(young=0.1, poisson=0.1))
    twice = replace(soft, loads=np.concatenate([soft.loads, np.roll(soft.loads, 1, 1)]))
    for problems in ([heat], [block(*shape), twice])[: 1 if shape[1] > 20 else 2]:
        density = random_densities(problems)
        found = batched.solve(Problems.of(problems), torch.tensor(density))
        for at, wanted in enumerate(tg.solve_many(problems, density)):
            assert found.compliance[at].item() == pytest.approx(wanted.compliance, rel=1e-10)
            np.testing.assert_allclose(found.sensitivity[at], wanted.sensitivity, 1e-4, 1e-6)


def test_solids_are_encoded_optimised_and_doubled_as_one_by_one(block):
    problem = block()
    assert all(encodings.can_encode({"name": n}, problem.physics, CPU) for n in encodings.BATCHED)
    [found] = batched.optimize([problem], steps=5)
    np.testing.assert_allclose(found.history, tg.optimize(problem, steps=5).history, rtol=1e-3)
    assert Problems.of([problem]).doubled().unstacked() == [double_grid(problem)]


def test_a_solid_that_does_not_converge_says_so(block, monkeypatch):
    monkeypatch.setattr("topogan.batched.multigrid.MOST_ITERATIONS", 2)
    with pytest.raises(InputError, match="cannot be solved"):
        batched.solve(Problems.of([block()]), torch.ones(1, 4, 6, 9))


@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("general", {"steps": 40}),
        ("general", {"filter": "sensitivity", "radius": 1.5, "tolerance": 0.03}),
        ("wide", {"crisp": True, "coarse_steps": 8, "steps": 8}),
        ("heat", {"steps": 10, "start": np.full((14, 22), 0.3)}),
    ],
)
def test_simp_ends_where_it_does_for_each_problem(suite, options):
    problems = drawn(suite)
    problems += [] if "start" in options else drawn(suite, 16, 12, 2)
    for problem, found in zip(problems, batched.optimize(problems, **options), strict=True):
        wanted = tg.optimize(problem, **options)
        assert found.compliance == pytest.approx(wanted.compliance, rel=1e-4)
        np.testing.assert_allclose(found.history, wanted.history, rtol=1e-4)
        assert len(found.warnings) == len(wanted.warnings)


@pytest.mark.parametrize("suite", ["standard", "general", "wide", "heat"])
@pytest.mark.parametrize(
    "spec", [{"name": "rich"}, {"name": "classic"}, {"name": "classic", "logarithm": False}]
)
def test_the_encodings_are_numpys(suite, spec):
    stack = Problems.of(problems := drawn(suite, count=12))
    assert encodings.can_encode(spec, problems[0].physics, CPU)
    for part, planes in enumerate(batched.encode(spec, stack)):
        for problem, found in zip(problems, encodings.stacked(planes, stack), strict=True):
            wanted = on_host.encode(spec, problem)[part]
            assert list(planes) == list(wanted)
            np.testing.assert_allclose(
                found, on_host.stacked(wanted, problem.shape), atol=1e-5, rtol=1e-6
            )


@pytest.mark.parametrize("name", ["mine", "rich"])
def test_an_encoding_in_numpy_alone_is_left_to_the_host(monkeypatch, name):
    def in_numpy(problem):
        return {"free": (~problem.empty).astype(float)}, {"budget": problem.volume_fraction}

    registry.names("encoding")
    monkeypatch.setitem(registry.table("encoding"), name, in_numpy)
    assert not encodings.can_encode({"name": name}, tg.Elasticity(), CPU)
    inputs, conditions = batched.encode({"name": name}, stack := Problems.of(drawn("wide")))
    np.testing.assert_array_equal(inputs["free"], stack.regions >= 0)
    np.testing.assert_allclose(conditions["budget"][:, 0, 0], stack.volume_fraction, rtol=1e-6)


def test_a_density_may_have_the_channel_axis_of_a_network():
    density = torch.tensor(random_densities(problems := drawn()))
    plain, found = (batched.solve(Problems.of(problems), d) for d in (density, density[:, None]))
    assert torch.equal(found.fields["energy"], plain.fields["energy"])


def test_a_physics_may_have_a_stiffness_law_of_its_own(cantilever):
    @dataclass(frozen=True, kw_only=True)
    class Rational(tg.Elasticity):
        kind = "rational"

        def stiffness(self, density):  # for arrays alone
            return self.void + density.astype(float) / (1 + 8 * (1 - density))

    problems = [cantilever(physics=Rational()), cantilever()]
    density = random_densities(problems)
    found = batched.solve(Problems.of(problems), torch.tensor(density)).compliance
    np.testing.assert_allclose(found, [s.compliance for s in tg.solve_many(problems, density)])


def test_the_rule_is_the_same_down_to_its_ties():
    stack = Problems.of(problems := drawn("wide", count=8))
    tied = random_densities(problems).round(1)
    wanted = [connectivity.densest(*pair) for pair in zip(problems, tied, strict=True)]
    for problem, score, material in zip(problems, tied, wanted, strict=True):
        order = np.argsort(-(score + 10 * problem.regions), axis=None, kind="stable")
        count = round(problem.volume_fraction * score.size)
        assert np.flatnonzero(material).tolist() == sorted(order[:count])
    np.testing.assert_array_equal(connectivity.densest(stack, torch.tensor(tied)), wanted)
    found = batched.judged_compliance(stack, torch.tensor(tied))
    np.testing.assert_allclose(found, list(map(judged_compliance, problems, tied)), rtol=1e-8)


def test_a_batch_is_doubled_as_its_problems_are():
    problems = drawn("wide")
    assert Problems.of(problems).doubled().unstacked() == list(map(double_grid, problems))
