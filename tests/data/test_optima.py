"""Random starts, and data sets with several optima for each training problem."""

from dataclasses import replace

import numpy as np
import pytest

import topogan as tg
from topogan.configuration import preset
from topogan.data import generation
from topogan.data.generation import generate, generate_shard
from topogan.data.recipe import Recipe
from topogan.errors import InputError
from topogan.mechanics.geometry.resampling import double_grid, resize
from topogan.mechanics.optimize import references
from topogan.mechanics.optimize.random_starts import random_start
from topogan.runs.datasets import data_of_run, recipe_of

ONE = Recipe(width=14, height=10, train=3, validation=1, test=1, simp={"steps": 12})
THREE = replace(ONE, optima=3)


def made(recipe, path, **options):
    return generate(recipe, path, progress=False, **{"workers": 1, **options})


def densities(dataset):
    return np.array([sample.density for sample in dataset])


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return made(THREE, tmp_path_factory.mktemp("optima") / "three.h5")


@pytest.mark.parametrize("shape", [(12, 30), (1, 40), (5, 8, 13)])
def test_a_start_keeps_to_the_regions_and_the_budget(shape):
    fixed = np.zeros((len(shape), *(side + 1 for side in shape)), dtype=bool)
    loads, solid, empty = np.zeros(fixed.shape), np.zeros(shape, bool), np.zeros(shape, bool)
    fixed[..., 0], loads[1, ..., -1], solid[..., -1], empty[..., 3] = True, 1, True, True
    problem = tg.Problem(fixed, loads, 0.3, solid=solid, empty=empty)
    start, other = (random_start(problem, np.random.default_rng(seed)) for seed in (0, 1))
    assert start.min() >= 0
    assert start.max() <= 1
    assert (start[solid] == 1).all()
    assert (start[empty] == 0).all()
    assert start.mean() == pytest.approx(0.3, abs=1e-4)
    assert np.abs(start - other).mean() > 0.1


def test_a_finer_grid_gets_the_same_start():
    problem = Recipe(width=36, height=24).draw("test", 0)[0]
    coarse, fine = (
        random_start(p, np.random.default_rng(0)) for p in (problem, double_grid(problem))
    )
    assert np.abs(resize(fine, coarse.shape) - coarse).max() < 0.05


def test_each_training_problem_has_its_usual_design_and_then_others(three, tmp_path):
    one = made(ONE, tmp_path / "one.h5")
    assert three.counts == {"train": 9, "validation": 1, "test": 1}
    assert [s.problem for s in three] == [one[at].problem for at in [*np.repeat(range(3), 3), 3, 4]]
    np.testing.assert_array_equal(densities(three)[[0, 3, 6, 9, 10]], densities(one))
    assert np.abs(densities(three)[1:9:3] - densities(one)[:3]).mean() > 0.02
    stiffness = [tg.Design(s.problem, s.density).delivered_compliance for s in three[:9]]
    assert (references.SOFTER * np.array(stiffness[::3]) >= np.reshape(stiffness, (3, 3)).T).all()


def test_shards_and_workers_change_nothing(three, tmp_path, monkeypatch):
    monkeypatch.setattr(generation, "PART_SIZE", 2)
    assert generate_shard(THREE, tmp_path / "a.h5", 1, 2, workers=2) is None
    whole = made(THREE, tmp_path / "a.h5", workers=2)
    np.testing.assert_array_equal(densities(whole), densities(three))


def test_the_batched_engine_finds_the_same_optima(three, tmp_path):
    from topogan.batched.engine import BatchedEngine

    batched = made(THREE, tmp_path / "a.h5", engine=BatchedEngine())
    np.testing.assert_allclose(densities(batched), densities(three), atol=0.02)


def test_the_usual_design_stands_in_for_soft_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(references, "SOFTER", 0.01)
    first, second = densities(made(replace(ONE, train=1, optima=2), tmp_path / "a.h5"))[:2]
    np.testing.assert_array_equal(first, second)


def test_a_subclass_still_solves_the_usual_designs(tmp_path):
    class Solid(Recipe):
        def solve(self, problem, split="test"):
            return tg.Design(problem, np.ones(problem.shape))

    assert densities(made(Solid(**THREE.settings), tmp_path / "a.h5"))[0].all()


def test_settings_name_optima_only_where_there_are_several(three):
    assert "optima" not in ONE.settings
    assert Recipe(**three.settings).settings == THREE.settings
    with pytest.raises(InputError, match="made with optima = 3, not 1"):
        made(ONE, three.path)


@pytest.mark.parametrize("optima", [0, -1, 2.5, "four", True, None])
def test_a_bad_number_of_optima_is_refused(optima):
    with pytest.raises(InputError, match="optima is"):
        Recipe(optima=optima)


@pytest.mark.parametrize("key", ["simp", "train_simp"])
def test_a_given_start_is_refused(key):
    with pytest.raises(InputError, match="Leave out start"):
        replace(THREE, **{key: {"start": np.full((10, 14), 0.4).tolist()}})


def test_tiny_shrinks_the_preset():
    recipe = recipe_of(data_of_run({"data": preset("data", "optima32"), "tiny": True}))
    assert (recipe.train, recipe.optima) == (8, 2)
