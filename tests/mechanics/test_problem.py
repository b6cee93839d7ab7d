import dataclasses

import numpy as np
import pytest

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.mechanics.geometry.resampling import halve_grid, resize
from topogan.mechanics.geometry.symmetry import POSES, canonical_pose


def parts(*held):
    fixed, loads = np.zeros((2, 4, 7), dtype=bool), np.zeros((2, 4, 7))
    loads[1, 1, 6] = -1
    for place in held:
        fixed[place] = True
    return fixed, loads


@pytest.mark.parametrize(
    ("held", "freedom"),
    [
        ([], "slide along x"),
        ([np.s_[1, -1, :]], "slide along x"),
        ([np.s_[0, :, 0]], "slide along y"),
        ([np.s_[:, 0, 0]], "rotate"),
        ([np.s_[0, 0, :], np.s_[1, :, 0]], "rotate"),
    ],
)
def test_a_structure_free_to_move_is_refused(held, freedom):
    with pytest.raises(ValueError, match=f"free to {freedom}"):
        tg.Problem(*parts(*held), 0.4)


def region(index):
    mask = np.zeros((8, 14), dtype=bool)
    mask[index] = True
    return mask


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"loads": np.zeros((2, 9, 15))}, "no load"),
        ({"loads": np.pad(np.ones((2, 9, 1)), [(0, 0), (0, 0), (0, 14)])}, "on a support"),
        ({"loads": np.full((2, 9, 15), np.inf)}, "infinity"),
        ({"loads": np.ones((2, 15, 9))}, "loads has shape"),
        ({"loads": np.ones((1001, 2, 9, 15))}, "limit"),
        ({"fixed": np.ones((9, 15))}, "fixed has shape"),
        ({"fixed": np.full((2, 9, 15), 0.5)}, "other than 0 and 1"),
        ({"fixed": np.broadcast_to(True, (2, 3000, 3000))}, "limit"),
        *[({"volume_fraction": v}, "between 0 and 1") for v in (0, 1, 40, np.nan, "0.4", None)],
        ({"solid": np.ones((14, 8))}, "solid has shape"),
        ({"solid": region(np.s_[:5])}, "solid regions alone"),
        ({"empty": region(np.s_[:6])}, "empty regions leave"),
        ({"solid": region(np.s_[0]), "empty": region(np.s_[:, 3])}, "overlap"),
        ({"empty": region(np.s_[-1, -1])}, "x=14, y=0 lies inside an empty"),
        ({"empty": region(np.s_[:, 0])}, "free to slide"),
    ],
)
def test_bad_problems_name_their_cause(cantilever, change, cause):
    with pytest.raises(ValueError, match=cause):
        dataclasses.replace(cantilever(), **change)


@pytest.mark.parametrize(
    "option", [{"young": 0}, {"poisson": 0.5}, {"void": 0}, {"penalty": 0.5}, {"plane": "x"}]
)
def test_bad_materials_name_their_key(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tg.Elasticity(**option)


def test_a_problem_cannot_change_and_does_not_share_its_arrays():
    fixed, loads = parts(np.s_[:, :, 0])
    problem = tg.Problem(fixed, loads, 0.4)
    loads[:] = 0
    assert problem.loads.shape == (1, 2, 4, 7)
    assert problem.loads.any()
    with pytest.raises(ValueError, match="read-only"):
        problem.fixed[0] = False
    with pytest.raises(dataclasses.FrozenInstanceError):
        problem.volume_fraction = 0.5


@pytest.mark.parametrize("suite", ["general", "heat"])
@pytest.mark.parametrize("pose", POSES, ids=str)
def test_a_turned_problem_has_the_turned_solution(pose, suite):
    problem, _ = Recipe(suite=suite, width=13, height=8).draw("test", 1)
    density = np.random.default_rng(0).uniform(0.2, 1, problem.shape)
    turned = tg.solve(pose.turn_problem(problem), pose.turn(density))
    expected = tg.solve(problem, density).fields["energy"]
    np.testing.assert_allclose(pose.turn_back(turned.fields["energy"]), expected, rtol=1e-6)


@pytest.mark.parametrize("width", [16, 11])
def test_all_poses_of_a_problem_share_one_canonical_pose(width):
    for number in range(10):
        problem, _ = Recipe(suite="general", width=width, height=16).draw("test", number)
        turned = [pose.turn_problem(problem) for pose in POSES]
        first, *others = [canonical_pose(p).turn_problem(p) for p in turned]
        assert all(other == first for other in others)


def test_a_coarser_problem_keeps_its_loads_and_regions():
    coarse = halve_grid(tg.load_problem("l_bracket"))
    assert coarse.shape == (40, 40)
    assert coarse.loads.sum(axis=(0, 2, 3)) == pytest.approx([0, -1])
    assert coarse.empty.mean() == pytest.approx(0.36)


def test_resizing_is_linear_between_centres():
    np.testing.assert_allclose(resize(np.array([[0.0, 1.0]]), (2, 4)), [[0, 0.25, 0.75, 1]] * 2)
