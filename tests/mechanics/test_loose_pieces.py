"""Every designer names the pieces that are not joined to the part."""

import json

import numpy as np
import pytest

import topogan as tg
from topogan import batched
from topogan.mechanics.postprocess.pieces import loose_pieces

# The far bolt is of no use to a load that stands above the near one.
SPARE_BOLT = """{width: 96, height: 40, element_size: 2, origin: [100, -20], units: mm,
volume_fraction: 0.15, supports: {edge: bottom, x: [104, 120], fix: xy},
holes: {x: 180, y: 4, diameter: 6, boss: 16, fix: xy}, loads: {x: 112, y: 20, force: [0, -1]}}"""
DESIGNERS = {
    "grey": lambda problem: tg.optimize(problem, steps=15),
    "crisp": lambda problem: tg.optimize(problem, steps=15, crisp=True),
    "sized": lambda problem: tg.optimize(problem, steps=15, member_size=4),
    "batched": lambda problem: batched.optimize([problem], steps=15)[0],
    "drawn": lambda problem: tg.load_predictor()(problem),
    "polished": lambda problem: tg.load_predictor()(problem, polish=5, check=True),
    "sampled": lambda problem: tg.load_predictor("varied").sample(problem, 2)[0],
}


@pytest.mark.parametrize("designer", DESIGNERS)
def test_a_boss_that_nothing_joins_is_named(typed, designer):
    warnings = DESIGNERS[designer](typed(SPARE_BOLT)).warnings
    (warning,) = (warning for warning in warnings if "pieces" in warning)
    assert "2 separate pieces. Loose: a solid region of 16 × 16 mm around x=180, y=4." in warning


def test_the_command_prints_and_stores_the_warning(cli, tmp_path):
    (tmp_path / "part.yaml").write_text(SPARE_BOLT)
    status, _, printed = cli("optimize", "problem=part.yaml", "steps=15", "out=part")
    (stored,) = json.loads((tmp_path / "part/summary.json").read_text("utf-8"))["warnings"]
    assert status == 0
    assert "x=180, y=4" in stored
    assert stored in printed


def test_each_piece_of_a_solid_has_its_place_and_size(block):
    problem = block(4, 6, 9, element_size=0.5, origin=(10, 20, 30))
    density = np.zeros(problem.shape)
    density[:2, -1] = density[3, :3, :7] = density[0, 1, 2:4] = 1
    (warning,) = loose_pieces(problem, density)
    assert "3 separate pieces" in warning  # the loaded bar is the part, though not the largest
    assert "a piece of 3.5 × 1.5 × 0.5 around x=11.75, y=22.25, z=30.25; " in warning
    assert "a piece of 1 × 0.5 × 0.5 around x=11.5, y=22.25, z=31.75. " in warning


def test_corner_contact_and_specks_of_grey_make_no_pieces(cantilever):
    problem, density = cantilever(), np.zeros((8, 14))
    density[7, 7:] = density[6, :7] = 1
    density[2, 3:6] = 0.55
    assert not loose_pieces(problem, density)
    density[2, 4], density[3:6, 4] = 1, 0.3
    assert "Only grey joins them" in loose_pieces(problem, density)[0]


def test_in_conduction_the_base_material_joins_the_pieces():
    problem = tg.load_problem("heat_sink")
    assert not loose_pieces(problem, np.indices(problem.shape)[0] % 4 // 2)


@pytest.mark.parametrize("name", ["bolted_bracket", "mbb", "solid_table"])
def test_a_classic_is_in_one_piece(name):
    assert tg.optimize(tg.load_problem(name), steps=40).warnings == ()
