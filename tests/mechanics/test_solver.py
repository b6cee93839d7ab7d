import json
from dataclasses import replace

import numpy as np
import pytest
import skfem
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse
from scipy.sparse.linalg import spsolve
from skfem.models.elasticity import lame_parameters, linear_elasticity
from skfem.models.poisson import laplace

import topogan as tg
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.mechanics.fem.grid import corners
from topogan.mechanics.fem.physics import element_matrix
from topogan.mechanics.solvers import cholesky


def scipy_state(problem, density):
    numbers = np.arange(problem.fixed.size).reshape(problem.fixed.shape)
    unknowns = np.concatenate(corners(numbers)).reshape(-1, density.size).T
    size = unknowns.shape[1]
    values = problem.physics.stiffness(density).reshape(-1, 1, 1) * element_matrix(problem.physics)
    rows, columns = np.repeat(unknowns, size, axis=1), np.tile(unknowns, size)
    matrix = sparse.csc_array((values.ravel(), (rows.ravel(), columns.ravel())))
    free = np.flatnonzero(~problem.fixed)
    loads = problem.loads.reshape(len(problem.loads), -1)
    state = np.zeros_like(loads)
    state[:, free] = spsolve(matrix[free][:, free], loads[:, free].T).T
    return state.reshape(problem.loads.shape)


def random_problem(height, width, cases, physics, seed):
    rng = np.random.default_rng(seed)
    fixed = rng.random((len(physics.components), height + 1, width + 1)) < 0.05
    fixed[:, :2, 0], fixed[:, -1, -1] = True, False
    problem = tg.Problem(fixed, rng.normal(size=(cases, *fixed.shape)), 0.5, physics=physics)
    return problem, rng.uniform(0.1, 1, (height, width))


PHYSICS = [tg.Elasticity(), tg.Elasticity(plane="strain", young=7, poisson=0.4), tg.Conduction()]


@given(*[st.integers(1, 45)] * 2, st.integers(1, 11), st.sampled_from(PHYSICS), st.integers(0, 99))
def test_any_grid_supports_and_load_cases_match_scipy(height, width, cases, physics, seed):
    problem, density = random_problem(height, width, cases, physics, seed)
    expected = scipy_state(problem, density)
    state = tg.solve(problem, density).state
    np.testing.assert_allclose(state, expected, atol=1e-8 * np.abs(expected).max())
    assert not state[:, problem.fixed].any()


@pytest.mark.parametrize("shape", [(97, 131), (1, 300), (300, 2)])
def test_fronts_of_several_panels_and_thin_grids_match_scipy(shape):
    problem, density = random_problem(*shape, 2, tg.Elasticity(), 0)
    expected = (scipy_state(problem, density) * problem.loads).sum()
    assert tg.solve(problem, density).compliance == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_a_bar_in_tension_is_exact(plane):
    physics = tg.Elasticity(young=5, poisson=0.25, plane=plane)
    bar = problem_from_dict(
        {
            "width": 9,
            "height": 4,
            "volume_fraction": 0.5,
            "physics": physics.to_dict(),
            "supports": [{"edge": "left", "fix": "x"}, {"x": 0, "y": 0, "fix": "y"}],
            "loads": [{"edge": "right", "force": [8, 0]}],
        }
    )
    solution = tg.solve(bar, np.ones((4, 9)))
    strain = 2 / 5 * (1 if plane == "stress" else 1 - 0.25**2)
    assert solution.compliance == pytest.approx(8 * 9 * strain)
    assert solution.state[0, 1, 0, -1] < 0  # y is up, and the top edge draws in
    np.testing.assert_allclose(solution.fields["stress"][0, :, 2, 3], [2, 0, 0], atol=1e-10)
    np.testing.assert_allclose(solution.fields["energy"], strain)
    von_mises = 2 if plane == "stress" else 2 * np.sqrt(1 - 0.25 + 0.25**2)
    np.testing.assert_allclose(solution.fields["von_mises"], von_mises)


def test_an_evenly_heated_wall_has_the_exact_parabola():
    wall = problem_from_dict(
        {
            "width": 10,
            "height": 3,
            "volume_fraction": 0.5,
            "physics": {"kind": "conduction", "conductivity": 4},
            "sinks": [{"edge": "left"}],
            "sources": [{"x": [0, 10], "y": [0, 3], "heat": 30}],
        }
    )
    solution = tg.solve(wall, np.ones((3, 10)))
    x = np.arange(11)
    np.testing.assert_allclose(solution.state[0, 0], np.tile(x * (20 - x) / 8, (4, 1)), atol=1e-10)
    np.testing.assert_allclose(solution.fields["heat_flux"][0, 0, 1], x[:-1] - 9.5)


@pytest.mark.parametrize("physics", PHYSICS[1:], ids=lambda physics: physics.kind)
def test_graded_material_matches_scikit_fem(physics):
    problem, density = random_problem(5, 8, 1, physics, 3)
    mesh = skfem.MeshQuad.init_tensor(np.arange(9.0), np.arange(6.0))
    element, law = skfem.ElementQuad1(), laplace
    if physics.vector_valued:
        element, law = skfem.ElementVector(element), linear_elasticity(*lame_parameters(7, 0.4))
    basis = skfem.Basis(mesh, element)

    @skfem.BilinearForm
    def graded(u, v, w):
        x, y = w.x.astype(int)
        return physics.stiffness(density[4 - y, x]) * law.form(u, v, w)

    x, y = mesh.p.astype(int)
    loads = np.zeros(basis.N)
    loads[basis.nodal_dofs] = problem.loads[0][:, 5 - y, x]
    held = basis.nodal_dofs[problem.fixed[:, 5 - y, x]]
    state = skfem.solve(*skfem.condense(graded.assemble(basis), loads, D=held))
    ours = tg.solve(problem, density).state[0][:, 5 - y, x]
    np.testing.assert_allclose(ours, state[basis.nodal_dofs], rtol=1e-8, atol=1e-10)


def test_reference_solves(reference_data):
    for case in json.loads((reference_data / "solves.json").read_text()):
        keys = ("width", "height", "supports", "loads")
        physics = {"plane": case["plane"], "poisson": case["poisson"]}
        problem = problem_from_dict(
            {**{key: case[key] for key in keys}, "volume_fraction": 0.5, "physics": physics}
        )
        y, x = np.arange(case["height"])[::-1, None] + 0.5, np.arange(case["width"]) + 0.5
        waves = 0.55 + 0.45 * np.sin(0.9 * x) * np.cos(0.5 * y + 0.2 * x)
        solution = tg.solve(problem, waves if case["density"] == "waves" else np.ones_like(waves))
        load = case["loads"][0]
        displacement = solution.state[0, :, case["height"] - load["y"], load["x"]]
        assert solution.compliance == pytest.approx(case["compliance"], rel=1e-8)
        assert displacement == pytest.approx(case["displacement_at_first_load"], rel=1e-8)


@pytest.mark.parametrize(("void", "expected"), [(1e-3, 5.657187826558), (1e-9, 5.659861947224)])
def test_a_real_black_and_white_design(reference_data, void, expected):
    problem = tg.load_problem(reference_data / "topodiff" / "problem_0.yaml")
    problem = replace(problem, physics=tg.Elasticity(void=void))
    design = np.array(Image.open(reference_data / "topodiff" / "gt_topo_0.png").convert("L")) < 127
    assert tg.solve(problem, design).compliance == pytest.approx(expected, rel=1e-8)
    assert tg.solve(problem, np.ones((64, 64))).compliance == pytest.approx(4.993176926624, 1e-8)


@pytest.mark.parametrize("physics", PHYSICS, ids=str)
def test_sensitivities_match_finite_differences(physics):
    problem, density = random_problem(3, 5, 2, physics, 1)
    steps = 1e-6 * np.eye(15).reshape(15, 3, 5)
    ups, downs = ([tg.solve(problem, density + s * d).compliance for d in steps] for s in (1, -1))
    expected = np.subtract(ups, downs).reshape(3, 5) / 2e-6
    np.testing.assert_allclose(tg.solve(problem, density).sensitivity, expected, rtol=1e-4)


def test_many_solves_equal_single_ones_to_the_bit():
    cases = [random_problem(9 + n % 3, 12, 1 + n % 2, PHYSICS[n % 3], n) for n in range(12)]
    together = tg.solve_many(*zip(*cases, strict=True), workers=3)
    for solution, case in zip(together, cases, strict=True):
        np.testing.assert_array_equal(solution.state, tg.solve(*case).state)


def test_a_failed_solve_leaves_nothing_behind(cantilever):
    before = tg.solve(cantilever(), np.ones((8, 14))).state
    with pytest.raises(ValueError, match="double precision"):
        tg.solve(
            cantilever(force=(0, 1e150), physics=tg.Elasticity(young=1e-300)), np.ones((8, 14))
        )
    np.testing.assert_array_equal(tg.solve(cantilever(), np.ones((8, 14))).state, before)


@pytest.mark.parametrize(
    ("density", "cause"),
    [
        (np.ones((14, 8)), "shape"),
        (np.full((8, 14), np.nan), "NaN"),
        (np.full((8, 14), 1.01), "from 0"),
        (np.full((8, 14), -0.01), "from 0"),
        ("solid", "not an array"),
    ],
)
def test_bad_densities_are_refused(cantilever, density, cause):
    with pytest.raises(ValueError, match=cause):
        tg.solve(cantilever(), density)


def test_what_a_fresh_buffer_holds_never_reaches_the_result(monkeypatch):
    problem, density = random_problem(37, 45, 3, tg.Elasticity(), 0)
    system = (problem.element, problem.physics.stiffness(density), problem.fixed, problem.loads)
    monkeypatch.setattr(cholesky, "_new_buffer", lambda size: np.full(size + 64, np.nan))
    state, factor = cholesky.factorise(*system, keep=True)
    for found in (state, factor.solve(problem.loads)):
        np.testing.assert_allclose(found, scipy_state(problem, density), atol=1e-8)
