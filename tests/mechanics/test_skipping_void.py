from functools import partial

import numpy as np
import pytest

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.mechanics.fem.solver import RTOL_EXACT, solve_to

solve_skipping_void = partial(solve_to, RTOL_EXACT, skip_void=True)


@pytest.mark.parametrize("number", range(4))
def test_a_clear_design_has_the_same_compliance_and_sensitivities(number):
    problem, _ = Recipe(suite="general", width=37, height=22).draw("test", number)
    density = tg.optimize(problem, filter="sensitivity", steps=40).density
    skipped, whole = solve_skipping_void(problem, density), tg.solve(problem, density)
    assert skipped.compliance == pytest.approx(whole.compliance, rel=1e-4)
    largest = np.abs(whole.sensitivity).max()
    np.testing.assert_allclose(skipped.sensitivity, whole.sensitivity, atol=1e-3 * largest)


def test_the_void_is_held_still(cantilever):
    problem, density = cantilever(12, 20), np.zeros((12, 20))
    density[-5:] = 1
    assert not solve_skipping_void(problem, density).state[..., :7, :].any()
    assert tg.solve(problem, density).state[..., :7, 1:].all()


def test_a_design_that_hangs_on_the_void_is_solved_whole(cantilever):
    problem, density = cantilever(12, 20), np.ones((12, 20))
    density[:, 6:14] = 0
    expected = tg.solve(problem, density).compliance
    assert solve_skipping_void(problem, density).compliance == expected


def test_simp_takes_the_same_course(cantilever):
    whole, skipped = (
        tg.optimize(cantilever(20, 32), filter="sensitivity", steps=30, skip_void=skip)
        for skip in (False, True)
    )
    np.testing.assert_allclose(skipped.history, whole.history, rtol=1e-4)
