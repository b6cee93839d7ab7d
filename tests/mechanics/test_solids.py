"""Mechanics in three dimensions, against exact solutions, differences and scikit-fem."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import skfem
from scipy import ndimage
from skfem.models.elasticity import lame_parameters, linear_elasticity
from skfem.models.poisson import laplace

import topogan as tg
from topogan import parallel
from topogan.errors import InputError
from topogan.mechanics.fem.grid import spread_evenly
from topogan.mechanics.fem.physics import element_matrix
from topogan.mechanics.geometry.resampling import double_grid, halve_grid, shrink_shape
from topogan.mechanics.geometry.symmetry import canonical_pose, poses
from topogan.mechanics.optimize.filters import ConeFilter, cone
from topogan.mechanics.postprocess.cleanup import clean_up
from topogan.mechanics.postprocess.connectivity import hinges
from topogan.mechanics.solvers import multigrid


def random_density(problem, low=0.1):
    return np.random.default_rng(0).uniform(low, 1, problem.shape)


def by_scikit_fem(problem, density):
    mesh = skfem.MeshHex.init_tensor(*(np.arange(side + 1.0) for side in problem.shape[::-1]))
    element, form = skfem.ElementHex1(), laplace
    if problem.physics.vector_valued:
        element, form = skfem.ElementVector(element), linear_elasticity(*lame_parameters(1, 0.3))
    basis = skfem.Basis(mesh, element, intorder=3)
    modulus = problem.physics.stiffness(density)[::-1, ::-1].T  # by x, y and z
    graded = skfem.BilinearForm(lambda u, v, w: modulus[*w.x.astype(int)] * form.form(u, v, w))
    x, y, z = mesh.p
    unknowns = basis.nodal_dofs[:, np.lexsort((x, -y, -z))].reshape(problem.fixed.shape)
    loads = basis.zeros()
    loads[unknowns] = problem.loads[0]
    system = skfem.condense(graded.assemble(basis), loads, D=unknowns[problem.fixed])
    return skfem.solve(*system)[unknowns]


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 2, 3), (4, 9, 5)])
@pytest.mark.parametrize("heat", [False, True])
def test_states_are_scikit_fems(block, shape, heat):
    problem = block(*shape, **{"force": [1], "physics": tg.Conduction()} if heat else {})
    wanted = by_scikit_fem(problem, density := random_density(problem))
    found = tg.solve(problem, density).state[0]
    np.testing.assert_allclose(found, wanted, atol=1e-6 * np.abs(wanted).max())


@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 2, 300), (27, 30, 33)])
def test_a_bar_in_tension_has_the_textbooks_stress_and_stretch(shape):
    depth, height, width = shape
    fixed = np.zeros((3, *np.add(shape, 1)), dtype=bool)
    fixed[0, :, :, 0] = fixed[1, :, -1] = fixed[2, -1] = True
    loads = np.zeros(fixed.shape)
    loads[0, :, :, -1] = 6 * depth * height * spread_evenly(depth + 1, height + 1)
    problem = tg.Problem(fixed, loads, 0.5, physics=tg.Elasticity(young=2e11, poisson=0.25))
    solution = tg.solve(problem, np.ones(shape))
    corner = 6 / 2e11 * np.array([width, -0.25 * height, -0.25 * depth])
    np.testing.assert_allclose(solution.state[0, :, 0, 0, -1], corner, rtol=1e-5)
    np.testing.assert_allclose(solution.fields["stress"][0].T - [6, 0, 0, 0, 0, 0], 0, atol=1e-4)
    np.testing.assert_allclose(solution.fields["energy"], 36 / 4e11, rtol=1e-4)


def test_shear_stresses_come_as_xy_yz_and_xz(block):
    problem = block()
    z, y, x = np.indices(problem.fixed.shape[1:]) * np.array([-1, -1, 1])[:, None, None, None]
    sheared = tg.Solution(problem, np.ones(problem.shape), 2.6 * np.array([[y, 2 * z, 3 * x]]), 1)
    np.testing.assert_allclose(sheared.fields["stress"][0].T - [0, 0, 0, 1, 2, 3], 0, atol=1e-12)
    np.testing.assert_allclose(sheared.fields["von_mises"], (3 * 14) ** 0.5)
    np.testing.assert_allclose(sheared.fields["energy"], 2.6 * 14 / 2)


@dataclass(frozen=True, kw_only=True)
class Skewed(tg.Elasticity):
    """It differs in a mirror, so the solver cannot take its short cut."""

    def material_matrix(self):
        return super().material_matrix() + 0.2


@pytest.mark.parametrize("physics", [tg.Elasticity(), Skewed()])
def test_sensitivities_match_differences_over_load_cases(block, physics):
    problem = block(physics=physics)
    problem = replace(problem, loads=[problem.loads[0], np.roll(problem.loads[0], 1, axis=(0, 1))])
    density = 0.9 * random_density(problem, low=0.3)
    solution, change = tg.solve(problem, density), np.random.default_rng(1).normal(size=(4, 6, 9))
    above, below = (tg.solve(problem, density + h * change).compliance for h in (1e-5, -1e-5))
    assert (above - below) / 2e-5 == pytest.approx((solution.sensitivity * change).sum(), rel=1e-5)
    np.testing.assert_allclose(replace(solution).sensitivity, solution.sensitivity, rtol=1e-9)


def test_all_48_poses_give_one_compliance_and_one_canonical_problem(block):
    problem = block(3, 5, 5)
    fixed = problem.fixed.copy()
    fixed[2, 0, 1, 3] = True
    density = random_density(problem := replace(problem, fixed=fixed))
    turned = [pose.turn_problem(problem) for pose in poses(3)]
    assert len(set(turned)) == 48
    assert len({canonical_pose(own).turn_problem(own) for own in turned}) == 1
    wanted = tg.solve(problem, density).compliance
    for pose, own in zip(poses(3), turned, strict=True):
        assert tg.solve(own, pose.turn(density)).compliance == pytest.approx(wanted, rel=1e-10)
        np.testing.assert_array_equal(pose.turn_back(pose.turn(density)), density)


def test_a_loose_loaded_piece_is_as_soft_as_the_void_that_holds_it(block):
    density = np.ones((4, 6, 9))
    density[..., 4] = 0
    soft, softer = (tg.solve(block(physics=tg.Elasticity(void=v)), density) for v in (1e-6, 1e-9))
    assert softer.compliance == pytest.approx(1e3 * soft.compliance, rel=1e-3)


def test_a_solve_that_does_not_converge_says_so(block, monkeypatch):
    monkeypatch.setattr(multigrid, "MOST_ITERATIONS", 3)
    with pytest.raises(InputError, match="did not converge in 3 iterations"):
        tg.solve(block(), np.ones((4, 6, 9)))
    with pytest.warns(RuntimeWarning, match="did not converge"):
        bound = tg.Design(block(), np.ones((4, 6, 9))).delivered_compliance
    monkeypatch.undo()
    assert 0.9 < bound / tg.solve(block(), np.ones((4, 6, 9))).compliance < 1


def test_an_interrupted_solve_leaves_no_memory_for_the_next(block, monkeypatch):
    def interrupt(system, *_):
        used.append(system)
        raise KeyboardInterrupt

    used = []
    tg.solve(block(), np.ones((4, 6, 9)))
    monkeypatch.setattr(multigrid, "_run", interrupt)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            tg.solve(block(), np.ones((4, 6, 9)))
    assert used[0] is not used[1]


def test_workers_are_all_the_threads_there_are(monkeypatch):
    monkeypatch.setattr(parallel, "available_cores", lambda: 32)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    for workers in (1, 4):
        assert set(parallel.map_in_order(lambda _: parallel.solver_threads(), "ab", workers)) == {1}
    assert parallel.solver_threads() == 8


def test_a_thin_solid_is_shrunk_as_far_as_any():
    assert shrink_shape((2, 1000, 1000), 4400) == (1, 66, 66)


def test_threads_change_no_digit_and_a_warm_start_saves_iterations(block, monkeypatch):
    problem = block(13, 18, 41)
    stiffness = problem.physics.stiffness(random_density(problem))
    system = (element_matrix(problem.physics), stiffness, problem.fixed, problem.loads)
    alone = multigrid.solve_iteratively(*system, None, 1e-7)
    monkeypatch.setattr(multigrid, "solver_threads", lambda: 3)
    np.testing.assert_array_equal(
        multigrid.solve_iteratively(*system, None, 1e-7).state, alone.state
    )
    assert alone.iterations < 25
    assert multigrid.solve_iteratively(*system, 3 * alone.state, 1e-5).iterations == 1


def test_what_makes_no_sense_in_3d_is_refused(block):
    problem = block()
    hinged = np.zeros_like(problem.fixed)
    hinged[:, :, 0, 0] = True
    with pytest.raises(InputError, match="free to rotate about z"):
        replace(problem, fixed=hinged)
    with pytest.raises(InputError, match="Leave plane out"):
        block(physics=tg.Elasticity(plane="strain"))
    with pytest.raises(InputError, match="x=9, y=0, z=3 lies inside an empty"):
        block(empty=np.broadcast_to(np.arange(9) == 8, problem.shape))
    huge = np.broadcast_to(True, (3, 130, 129, 129))
    with pytest.raises(InputError, match="128 × 128 × 129 is over the limit of 2,097,152"):
        tg.Problem(huge, huge, 0.3)

    class Flat(tg.Elasticity):
        def material_matrix(self):
            return np.eye(3)

    with pytest.raises(InputError, match="no form for 3 dimensions"):
        block(physics=Flat())


def test_the_filter_is_a_cone_in_space(block):
    field = random_density(block())
    summed, weights = (
        ndimage.correlate(f, cone(f.shape, 2.2), mode="constant") for f in (field, field**0)
    )
    np.testing.assert_allclose(ConeFilter(field.shape, 2.2)(field), summed / weights)


@pytest.mark.parametrize(
    "options", [{}, {"filter": "sensitivity"}, {"crisp": True, "coarse_steps": 8}]
)
def test_simp_keeps_to_budget_and_regions(block, options):
    solid, empty = np.zeros((2, 6, 8, 14), dtype=bool)
    solid[0, 0, :3] = empty[:, 3:5, 5:8] = True
    problem = block(6, 8, 14, solid=solid, empty=empty)
    design = tg.optimize(problem, steps=15, radius=1.5, **options)
    assert design.density.mean() == pytest.approx(0.3, rel=1e-3)
    assert (design.density[solid] == 1).all()
    assert not design.density[empty].any()
    assert design.delivered_compliance < tg.solve(problem, 0.3 * ~empty).compliance / 5
    assert halve_grid(double_grid(problem)) == problem


def test_simp_ends_near_the_published_cantilever():
    design = tg.optimize(tg.load_problem("solid_cantilever"), radius=1.6, steps=50)
    assert design.delivered_compliance == pytest.approx(15.0702, rel=0.08)


@pytest.mark.parametrize("seed", range(4))
def test_any_scores_are_cleaned_up_to_one_sound_piece(block, seed):
    problem = block(7, 9, 14, volume_fraction=0.2)
    score = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=problem.shape), 1)
    density, faults = clean_up(problem, score, faint=score > 0 if seed % 2 else None)
    assert faults == []
    assert density.mean() == pytest.approx(0.2, rel=1e-3)
    assert ndimage.label(density >= 0.5)[1] == 1
    assert tg.Design(problem, density).delivered_compliance < 1e5


def test_contacts_along_an_edge_or_at_a_corner_are_hinges():
    for other, wanted in (((0, 0, 1), False), ((0, 1, 1), True), ((1, 1, 1), True)):
        material = np.zeros((2, 2, 2), dtype=bool)
        material[0, 0, 0] = material[other] = True
        assert hinges(material).item() == wanted
