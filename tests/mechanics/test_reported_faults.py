"""Faults that the users of other topology optimisers have reported, each in its whole kind."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import topogan as tg
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.mechanics.optimize.filters import ConeFilter
from topogan.mechanics.postprocess.connectivity import floating, unsupported_loads

both_filters = pytest.mark.parametrize("filter", ["density", "sensitivity"])


def clamped(width, height, *loads):
    supports = {"edge": "left", "fix": "xy"}
    sizes = {"width": width, "height": height, "volume_fraction": 0.5}
    return problem_from_dict({**sizes, "supports": supports, "loads": list(loads)})


def speckled(problem, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 0.8, problem.shape)


def assert_sound(design):
    problem, material = design.problem, design.density >= 0.5
    assert design.density.mean() == pytest.approx(problem.volume_fraction, abs=1e-6)
    assert design.compliance < 0.8 * design.history[0]
    assert not unsupported_loads(problem, material & ~floating(problem, material)).any()


@pytest.fixture(scope="module")
def mbb():
    supports = [{"edge": "left", "fix": "x"}, {"x": 60, "y": 0, "fix": "y"}]
    loads = {"x": 0, "y": 20, "force": [0, -1]}
    sizes = {"width": 60, "height": 20, "volume_fraction": 0.5}
    return tg.optimize(problem_from_dict({**sizes, "supports": supports, "loads": loads}))


@both_filters
@pytest.mark.parametrize(
    "gap", [np.s_[:, 29:32], np.s_[:, 5:8], np.s_[9:12], np.s_[:, 26:35]], ids=str
)
def test_a_gap_of_exact_zeros_closes(mbb, filter, gap):
    start = mbb.density.copy()
    start[gap] = 0
    assert tg.solve(mbb.problem, start).compliance > 1e4 * mbb.compliance
    healed = tg.optimize(mbb.problem, start=start, filter=filter, steps=60)
    assert ndimage.label(healed.density >= 0.5)[1] == 1
    assert healed.compliance < 1.15 * mbb.compliance


@both_filters
@pytest.mark.parametrize("coarse_steps", [0, 2])
def test_warm_starts_are_used_and_left_alone(cantilever, filter, coarse_steps):
    problem = cantilever(16, 24)
    starts = [speckled(problem, 1), speckled(problem, 2), None, speckled(problem, 1)]
    options = {"filter": filter, "coarse_steps": coarse_steps, "steps": 4}
    histories = [tg.optimize(problem, start=start, **options).history for start in starts]
    assert histories[0] == histories[3]
    assert all(len(set(step)) == 3 for step in zip(*histories[:3], strict=True))
    np.testing.assert_array_equal(starts[0], speckled(problem, 1))


@pytest.mark.parametrize("change", ["loads", "fixed", "physics", "grid"])
def test_no_solve_remembers_the_one_before(cantilever, change):
    first = cantilever(6, 9)
    second = {
        "loads": cantilever(6, 9, force=(2, 1)),
        "fixed": replace(first, fixed=first.fixed & (np.arange(7) < 3)[:, None]),
        "physics": replace(first, physics=tg.Elasticity(poisson=0.1, plane="strain")),
        "grid": cantilever(9, 6),
    }[change]
    before, between, after = (tg.solve(p, speckled(p)) for p in (first, second, first))
    np.testing.assert_array_equal(before.state, after.state)
    assert between.compliance != pytest.approx(before.compliance, rel=1e-3)
    np.testing.assert_allclose(between.state[0], fresh_solve(second, speckled(second)), atol=1e-7)
    np.testing.assert_allclose(after.state[0], fresh_solve(first, speckled(first)), atol=1e-7)


def fresh_solve(problem, density):
    """Dense, and sharing no state with the solver."""
    physics, numbers = problem.physics, np.arange(problem.fixed.size).reshape(problem.fixed.shape)
    gauss = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
    strains = [physics.gradient_matrix(x, y) for x in gauss for y in gauss]
    element = np.mean([b.T @ physics.material_matrix() @ b for b in strains], axis=0)
    matrix = np.zeros((numbers.size, numbers.size))
    for (row, column), stiffness in np.ndenumerate(physics.stiffness(density)):
        unknowns = numbers[:, row : row + 2, column : column + 2].transpose(1, 2, 0).ravel()
        matrix[np.ix_(unknowns, unknowns)] += stiffness * element
    free, state = ~problem.fixed, np.zeros(numbers.shape)
    kept = np.ix_(free.ravel(), free.ravel())
    state[free] = np.linalg.solve(matrix[kept], problem.loads[0][free])
    return state


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (1, 6), (6, 1)], ids=str)
@pytest.mark.parametrize("radius", [0.5, 1, 1.5, 2, 2.4, 9])
def test_the_filter_is_a_brute_force_cone(shape, radius):
    centres = np.argwhere(np.ones(shape))
    weights = np.maximum(radius - np.linalg.norm(centres[:, None] - centres, axis=2), 0)
    weights /= weights.sum(axis=1, keepdims=True)
    field, cone = np.random.default_rng(0).random(shape), ConeFilter(shape, radius)
    np.testing.assert_allclose(cone(field).ravel(), weights @ field.ravel())
    np.testing.assert_allclose(cone.adjoint(field).ravel(), weights.T @ field.ravel())


@both_filters
@pytest.mark.parametrize(("young", "force"), [(2.1e11, 1e5), (2.1e11, 1e-3), (1e-6, 1e9)])
def test_units_do_not_change_the_design(cantilever, filter, young, force):
    real = cantilever(10, 40, force=(0, -force), physics=tg.Elasticity(young=young))
    scaled, unit = (tg.optimize(p, filter=filter, steps=40) for p in (real, cantilever(10, 40)))
    np.testing.assert_allclose(scaled.density, unit.density, atol=1e-6)
    assert scaled.compliance == pytest.approx(unit.compliance * force**2 / young, rel=1e-6)


@both_filters
@pytest.mark.parametrize("force", [(0, 1), (1, 0)], ids=str)
def test_opposite_loads_at_the_free_corners_do_not_cancel(filter, force):
    top = {"x": 30, "y": 20, "force": list(force)}
    bottom = {"x": 30, "y": 0, "force": [-part for part in force]}
    design = tg.optimize(clamped(30, 20, top, bottom), filter=filter, steps=30)
    assert design.density.mean() == pytest.approx(0.5, abs=1e-6)
    assert design.compliance < 0.5 * design.history[0]
    assert design.density[[0, -1], -1].min() > 0.9
    np.testing.assert_allclose(design.density, design.density[::-1], atol=1e-5)


@both_filters
@pytest.mark.parametrize(("width", "height"), [(40, 4), (4, 40)])
def test_slender_grids(filter, width, height):
    problem = clamped(width, height, {"x": width, "y": 0, "force": [0, -1]})
    design = tg.optimize(problem, filter=filter, radius=1.2, steps=40)
    assert design.density.mean() == pytest.approx(0.5, abs=1e-6)
    assert design.compliance < 0.8 * design.history[0]
    fresh = (problem.loads[0] * fresh_solve(problem, design.density)).sum()
    assert design.compliance == pytest.approx(fresh, rel=1e-6)


def test_load_cases_add_their_compliances_and_not_their_forces():
    up, down = {"x": 14, "y": 8, "force": [0, 1]}, {"x": 14, "y": 0, "force": [0.3, -1]}
    both = clamped(14, 8, {**up, "case": "up"}, {**down, "case": "down"})
    density = speckled(both)
    together = tg.solve(both, density)
    apart = [tg.solve(clamped(14, 8, load), density) for load in (up, down)]
    assert together.compliance == pytest.approx(sum(s.compliance for s in apart), rel=1e-12)
    np.testing.assert_allclose(together.state, [s.state[0] for s in apart], atol=1e-9)
    np.testing.assert_allclose(together.sensitivity, sum(s.sensitivity for s in apart))
    assert tg.solve(clamped(14, 8, up, down), density).compliance < 0.9 * together.compliance
    assert_sound(tg.optimize(both, steps=30, radius=1.5))
