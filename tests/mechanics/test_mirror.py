from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import topogan as tg
from topogan import batched
from topogan.data.encodings import encode
from topogan.errors import InputError
from topogan.mechanics.geometry.resampling import halve_grid
from topogan.mechanics.geometry.symmetry import poses, with_mirrored_loads
from topogan.mechanics.postprocess.cleanup import clean_up
from topogan.mechanics.postprocess.connectivity import hinges


def assert_symmetric(problem, field):
    assert problem.mirror
    for axis in problem.mirror:
        np.testing.assert_array_equal(field, np.flip(field, -1 - "xyz".index(axis)))


@pytest.mark.parametrize(
    "options",
    [
        {"steps": 6},
        {"steps": 6, "filter": "sensitivity"},
        {"steps": 8, "coarse_steps": 4, "crisp": True},
        {"steps": 0, "start": np.random.default_rng(0).random((15, 26))},
        {"steps": 15, "member_size": 2.5},
    ],
    ids=["density", "sensitivity", "crisp", "start", "member_size"],
)
def test_simp_is_symmetric_under_a_load_at_a_corner(cantilever, options):
    problem = cantilever(15, 26, 0.5, force=(0.4, -1), mirror="y")
    design, (twin,) = tg.optimize(problem, **options), batched.optimize([problem], **options)
    assert_symmetric(problem, design.density)
    assert_symmetric(problem, twin.density)
    assert twin.history == pytest.approx(design.history, rel=1e-5)
    if options["steps"]:
        assert design.density.mean() == pytest.approx(0.5, rel=1e-3)


def test_it_is_the_optimum_for_the_loads_and_their_images(cantilever):
    problem = cantilever(12, 24, mirror="y")
    both = replace(with_mirrored_loads(problem), mirror=())
    assert both.loads.sum(axis=(2, 3)).tolist() == [[0, -1], [0, 1]]
    first, second = (tg.optimize(own, steps=10).density for own in (problem, both))
    np.testing.assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize("mirror", ["x", "y", "xy"])
@pytest.mark.parametrize("seed", range(6))
def test_the_clean_up_of_noise_is_sound_and_symmetric(cantilever, mirror, seed):
    rng = np.random.default_rng(seed)
    problem = cantilever(*rng.integers(14, 24, 2), 0.5, mirror=mirror)
    score = ndimage.gaussian_filter(rng.normal(size=problem.shape), 2)
    density, faults = clean_up(problem, score, faint=score > 0 if seed % 2 else None)
    assert_symmetric(problem, density)
    assert not faults
    assert not hinges(density >= 0.5).any()


@pytest.mark.parametrize("polish", [0, 3])
def test_prediction_and_polish(cantilever, block, polish):
    for problem in (cantilever(21, 40, mirror="y"), block(5, 6, 12, 0.4, mirror="yz")):
        design = tg.load_predictor()(problem, polish=polish)
        assert_symmetric(problem, design.density)
        assert_symmetric(problem, design.raw)
        assert not [warning for warning in design.warnings if "The design" in warning]


def test_both_encoders_see_the_mirrored_loads(cantilever):
    problem, spec = cantilever(mirror="y"), {"name": "rich"}
    energy = encode(spec, problem).inputs["energy"]
    np.testing.assert_allclose(energy, energy[::-1], atol=1e-8)
    found = batched.encode(spec, batched.Problems.of([problem]))[0]["energy"]
    np.testing.assert_allclose(found[0], energy, atol=1e-6)


def test_the_mirror_turns_and_coarsens_with_its_problem(block):
    empty = np.zeros((4, 6, 9), bool)
    empty[1, 0, 2] = True
    problem = block(empty=empty, mirror="y")
    assert np.argwhere(problem.empty).tolist() == [[1, 0, 2], [1, 5, 2]]
    for other in (halve_grid(problem), *(pose.turn_problem(problem) for pose in poses(3))):
        assert other.empty.any()
        assert_symmetric(other, other.empty)


def test_a_solid_region_cannot_face_an_empty_one(cantilever):
    solid = np.zeros((8, 14), bool)
    solid[0, 3] = True
    with pytest.raises(InputError, match=r"mirror .* at x=3.5, y=7.5"):
        cantilever(solid=solid, empty=solid[::-1], mirror="y")
