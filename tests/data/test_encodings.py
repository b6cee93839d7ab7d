from dataclasses import replace

import numpy as np
import pytest

import topogan as tg
from topogan.data import examples as module
from topogan.data.encodings import encode, stacked
from topogan.data.examples import Examples, make_example
from topogan.data.recipe import Recipe
from topogan.mechanics.geometry.symmetry import POSES

RICH = {"name": "rich"}


def planes(name, problem):
    channels = encode({"name": name}, problem)
    return stacked({**channels.inputs, **channels.conditions}, problem.shape)


@pytest.mark.parametrize("name", ["classic", "rich"])
@pytest.mark.parametrize("classic", ["l_bracket", "bridge", "heat_sink"])
def test_encodings_are_finite_and_free_of_units(name, classic):
    problem = tg.load_problem(classic)
    modulus = "young" if problem.physics.vector_valued else "conductivity"
    physics = replace(problem.physics, **{modulus: 2.1e11})
    encoded = planes(name, problem)
    assert np.abs(encoded).max() < 30
    scaled = planes(name, replace(problem, loads=problem.loads * 1e5, physics=physics))
    np.testing.assert_allclose(scaled, encoded, atol=0.01)


def test_the_rich_encoding_ignores_a_reversed_load():
    problem, _ = Recipe(suite="general", width=20, height=12).draw("test", 0)
    reversed_ = replace(problem, loads=-problem.loads)
    np.testing.assert_allclose(planes("rich", reversed_), planes("rich", problem), atol=1e-5)


def test_the_classic_encoding_shows_supports_and_loads_to_the_critic_alone(cantilever):
    inputs, conditions = encode({"name": "classic"}, cantilever())
    assert list(inputs) == ["volume_fraction", "von_mises", "energy"]
    assert list(conditions) == ["supports", "load_x", "load_y"]
    assert conditions["load_y"][-1, -1] == conditions["load_y"].sum() == -1
    assert conditions["supports"][:, 0].sum() == conditions["supports"].sum() == 8


def test_augmentation_turns_the_problem_and_not_only_the_picture(tiny_data, tmp_path):
    examples, sample = Examples(tiny_data.path, RICH, "augment", tmp_path), tiny_data[3]
    for turn, pose in enumerate(POSES):
        expected = make_example(RICH, pose.turn_problem(sample.problem), pose.turn(sample.density))
        for found, wanted in zip(examples[3, turn], expected, strict=True):
            np.testing.assert_array_equal(found, wanted)


def test_inputs_are_computed_once_and_again_if_damaged(tiny_data, tmp_path, monkeypatch):
    path, made = tmp_path / "set.h5", []
    path.write_bytes(tiny_data.path.read_bytes())
    monkeypatch.setattr(module, "make_example", lambda *a: made.append(1) or make_example(*a))
    first = Examples(path, RICH, "canonical", tmp_path)[0, 0]
    Examples(path, RICH, "canonical", tmp_path)[0, 0]
    assert len(made) == 1
    [cache] = tmp_path.glob("set.h5.cache/*")
    cache.write_bytes(cache.read_bytes()[:-8] + bytes(range(8)))
    again = Examples(path, RICH, "canonical", tmp_path)[0, 0]
    assert len(made) == 2
    np.testing.assert_array_equal(again.reference, first.reference)
    assert len(Examples(path, {"name": "classic"}, "canonical", tmp_path)[0, 0].inputs) == 3


def test_a_data_sets_cache_stays_within_its_bound(tiny_data, tmp_path, capsys):
    path, bound = tmp_path / "set.h5", 300_000  # of the 540,000 bytes that one pose needs
    path.write_bytes(tiny_data.path.read_bytes())
    uncached = Examples(path, RICH, "none", tmp_path, cache_gb=0)
    expected = [uncached[row, 0].inputs for row in range(len(tiny_data))]
    assert list(tmp_path.iterdir()) == [path]
    earlier = None
    for pose in ("none", "augment"):
        examples = Examples(path, RICH, pose, tmp_path, cache_gb=bound / 1e9)
        for reader in filter(None, (examples, examples, earlier)):  # which has been evicted
            for row, inputs in enumerate(expected):
                np.testing.assert_array_equal(reader[row, 0].inputs, inputs)
        assert 0.9 * bound < sum(f.stat().st_size for f in tmp_path.glob("*.cache/*")) <= bound
        earlier = examples
    assert "raise loader.cache_gb" in capsys.readouterr().err
