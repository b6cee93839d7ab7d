"""A wall or a rod that falls between the elements' centres is warned of, with its place."""

import re

import numpy as np
import pytest

import topogan as tg
from topogan.formats.problems.problem_file import problem_from_dict
from topogan.mechanics.postprocess.shortcomings import problem_warnings

trimesh = pytest.importorskip("trimesh", reason="the extra `cad` is not installed")

SIZES = {"width": 48, "height": 24, "element_size": 2, "domain_fraction": 0.4}
PLATE = SIZES | {
    "supports": {"edge": "left", "fix": "xy"},
    "loads": {"edge": "right", "force": [0, -1]},
}
BLOCK = SIZES | {
    "depth": 16,
    "supports": {"face": "left", "fix": "xyz"},
    "loads": {"face": "right", "force": [0, -1, 0]},
}


def box(*spans):
    return dict(zip("xyz", spans, strict=False))


def circle(x, y, radius):
    return {"circle": {"x": x, "y": y, "radius": radius}}


WEB = PLATE | {"empty": [box([12, 36], [4, 11.4]), box([12, 36], [12.6, 20])]}
FRAME = [box([0, 12], [0, 24]), box([36, 48], [0, 24]), box([0, 48], [0, 4])]
SLANTING = {"polygon": [[10, 11.4], [38, 13.8], [38, 14.4], [10, 12]]}
POCKETS = [box([20, 28], [8, 16], z) for z in ([0, 7.2], [8.8, 16])]
# Each problem, and the box in which its lost material lies.
LOST = {
    "web": (WEB, [[12, 36], [11, 13]]),
    "ligament": (
        PLATE | {"empty": [circle(17.7, 12, 6), circle(30.3, 12, 6)]},
        [[23, 25], [9, 15]],
    ),
    "rim": (PLATE | {"empty": circle(24, 15.4, 8)}, [[21, 27], [23, 24]]),
    "slanting": (PLATE | {"domain": [*FRAME, SLANTING]}, [[12, 36], [11, 15]]),
    "membrane": (BLOCK | {"empty": POCKETS}, [[20, 28], [8, 16], [7, 9]]),
}


def named_places(warnings):
    (warning,) = (warning for warning in warnings if "thin wall" in warning)
    assert "Lower element_size from 2 to" in warning
    return [
        [float(value) for value in re.findall(r"=([\d.]+)", place)]
        for place in warning.split(" and at ")
    ]


@pytest.mark.parametrize("kind", LOST)
def test_a_lost_wall_is_named_until_the_elements_are_small_enough(kind):
    document, spans = LOST[kind]
    places = named_places(problem_warnings(problem_from_dict(document)))
    low, high = np.transpose(spans)
    assert ((low <= places) & (places <= high)).all()
    finer = 1 if "depth" in document else 0.4
    assert not problem_warnings(problem_from_dict(document | {"element_size": finer}))


def test_a_slanting_rod_that_leaves_a_dotted_line_is_named(tmp_path):
    ends = np.array([[10, 9, 3], [38, 20, 12]])
    trimesh.creation.cylinder(0.8, segment=ends).export(tmp_path / "rod.stl")
    frame = [part | {"z": [0, 16]} for part in FRAME]
    problem = problem_from_dict(BLOCK | {"domain": [*frame, {"mesh": str(tmp_path / "rod.stl")}]})
    assert not problem.empty[:, :10, 6:18].all()
    for place in named_places(problem_warnings(problem)):
        on_rod = [np.interp(place[0], ends[:, 0], along) for along in ends.T]
        assert place == pytest.approx(on_rod, abs=2)


@pytest.mark.parametrize(
    "designer",
    [
        lambda problem: tg.optimize(problem, steps=3),
        lambda problem: tg.optimize(problem, steps=3, crisp=True, coarse_steps=3),
        lambda problem: tg.optimize(problem, steps=3, member_size=3),
        lambda problem: tg.load_predictor()(problem),
        lambda problem: tg.load_predictor()(problem, polish=5, check=True),
    ],
    ids=["grey", "crisp", "sized", "drawn", "polished"],
)
def test_every_designer_names_it(designer):
    ((x, y),) = named_places(designer(problem_from_dict(WEB)).warnings)
    assert (x, y) == pytest.approx((24, 12), abs=1)


@pytest.mark.parametrize(
    "keys",
    [
        {"domain": [box([0, 48], [0, 8]), {"polygon": [[10, 6], [17, 6], [31, 23]]}]},
        {"empty": [circle(20, 12, 6), circle(31, 12, 6), circle(40, 19, 5.5)]},
        {"empty": {"polygon": [[10, 24], [40, 17], [40, 24]]}},
        {"empty": [box([12, 36], [4, 10.4]), box([12, 36], [12.6, 20])]},
        {"empty": [box([12, 36], [4, 11.3]), box([12, 36], [11.3, 20])]},
    ],
    ids=["tip", "cusps", "wedge", "kept web", "seam"],
)
def test_corners_and_walls_that_the_grid_keeps_are_no_loss(keys):
    assert not problem_warnings(problem_from_dict(PLATE | keys))


@pytest.mark.parametrize("name", ["bridge", "l_bracket", "bolted_bracket", "solid_table"])
def test_a_classic_loses_nothing(name):
    assert not problem_warnings(tg.load_problem(name))
