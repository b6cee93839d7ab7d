"""With a member size, a design keeps the supports that it needs, or says which it has lost."""

import re

import pytest

import topogan as tg
from topogan import batched
from topogan.mechanics.fem.grid import nodes_touching

# A long tie to the far corner keeps the part from turning about its short foot.
TIED = """{{width: 50, height: 35, volume_fraction: {},
supports: [{{x: [37, 39], y: 0, fix: xy}}, {{x: 0, y: 35, fix: x}}],
loads: [{{x: 50, y: [19, 22], force: [-0.2, 0.2]}}, {{x: 22, y: 8, force: [1.2, 0.3]}}]}}"""
CRAMPED = """{width: 40, height: 44, element_size: 2, origin: [10, 0], volume_fraction: 0.25,
supports: [{x: 10, y: [10, 16], fix: xy}, {x: 50, y: 44, fix: xy}],
loads: {x: 10, y: 0, force: [1, 0.3]}}"""
DESIGNERS = {
    "plain": tg.optimize,
    "coarse": lambda problem, **options: tg.optimize(problem, coarse_steps=10, **options),
    "batched": lambda problem, **options: batched.optimize([problem], **options)[0],
    "drawn": lambda p, **options: tg.optimize(p, start=tg.load_predictor()(p), **options),
}


def softness(design):
    return design.compliance / tg.optimize(design.problem, crisp=True, steps=30).compliance


def test_a_tie_that_robust_simp_does_not_form_is_restored(typed):
    design = tg.optimize(typed(TIED.format(0.3)), steps=30, member_size=3.8)
    assert design.density[0, 0] == 1
    assert softness(design) < 1.6  # 6.4 without the tie
    assert design.density.mean() < 1.05 * 0.3
    assert design.thinnest_members == pytest.approx(3.8, abs=0.5)


@pytest.mark.parametrize("designer", DESIGNERS)
def test_a_support_that_the_budget_cannot_reach_is_named(typed, designer):
    design = DESIGNERS[designer](typed(CRAMPED), steps=20, member_size=8.4)
    (warning,) = design.warnings
    assert "does not reach the support at x=50, y=44." in warning
    ratio = float(re.search(r"is (\S+) times as soft", warning)[1])
    assert ratio == pytest.approx(softness(design), rel=0.1)


def test_the_budget_that_the_warning_names_is_enough(typed):
    warning = tg.optimize(typed(TIED.format(0.25)), steps=30, member_size=3.8).warnings[0]
    needed = re.search(r"volume_fraction of (\S+)\. ", warning)[1]
    design = tg.optimize(typed(TIED.format(needed)), steps=30, member_size=3.8)
    assert design.density[0, 0] == 1
    assert softness(design) < 1.6


def test_a_support_of_a_mirrored_solid_is_named(typed):
    text = """{width: 14, height: 16, depth: 6, volume_fraction: 0.25, mirror: [y],
    supports: [{face: bottom, x: [0, 1], fix: xyz}, {face: bottom, x: [13, 14], fix: xyz}],
    loads: {x: 12, y: 16, z: 3, force: [-1, 0, 0]}}"""
    design = tg.optimize(typed(text), steps=20, member_size=3.7)
    assert not design.density[:, -1, :2].any()
    assert re.search(r"not reach the support at x=[01], y=0, z=", design.warnings[0])


def test_a_pin_within_an_edge_on_rollers_is_kept_even_over_the_budget(typed):
    problem = typed("""{width: 17, height: 36, domain_fraction: 0.445,
    supports: [{edge: bottom, fix: y}, {x: [10, 12], y: 0, fix: x}],
    loads: [{x: 0, y: 17, force: [-0.05, 0.06]}, {x: [14, 16], y: 36, force: [-0.53, -0.4]}],
    empty: {circle: {x: 2.9, y: 26.8, radius: 3.7}}}""")
    design = tg.optimize(problem, steps=30, member_size=2.9)
    assert design.density.mean() > 1.1 * problem.volume_fraction
    assert (nodes_touching(design.density >= 0.5) & problem.fixed[0]).any()
    assert softness(design) < 1.5


def test_a_support_that_is_of_no_use_is_left_without_a_word(typed):
    text = """{width: 48, height: 20, volume_fraction: 0.25,
    supports: [{edge: bottom, x: [2, 12], fix: xy}, {x: 48, y: 20, fix: xy}],
    loads: {x: 7, y: 20, force: [0, -1]}}"""
    design = tg.optimize(typed(text), steps=20, member_size=3)
    assert not design.density[0, -1]
    assert not design.warnings
