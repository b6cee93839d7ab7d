import numpy as np
import pytest

import topogan as tg
from topogan.mechanics.geometry.resampling import coarsen_to_size, double_grid, halve_grid


def test_a_shrunk_problem_keeps_its_proportions_loads_supports_and_regions():
    problem = tg.load_problem("l_bracket")
    small = coarsen_to_size(problem, 400)
    assert small.shape == (20, 20)
    np.testing.assert_allclose(small.loads.sum(axis=(0, 2, 3)), [0, -1])
    assert np.argwhere(small.supported_nodes).tolist() == [[0, column] for column in range(9)]
    assert small.empty.mean() == pytest.approx(problem.empty.mean())


def test_doubling_fills_in_a_clamped_edge_and_halving_undoes_it(cantilever):
    assert double_grid(cantilever(3, 5)) == cantilever(6, 10)
    bracket = tg.load_problem("l_bracket")
    assert halve_grid(double_grid(bracket)) == bracket


def test_a_small_problem_is_left_alone(cantilever):
    problem = cantilever(8, 14)
    assert coarsen_to_size(problem, 8 * 14) is problem


def test_it_stays_fine_enough_to_keep_neighbouring_pins_apart():
    fixed = np.zeros((2, 65, 65), dtype=bool)
    fixed[:, 31:34:2, 0] = True
    loads = np.zeros(fixed.shape)
    loads[1, 32, -1] = -1
    small = coarsen_to_size(tg.Problem(fixed, loads, 0.4), 64)
    assert small.supported_nodes.sum() == 2
    assert 8 < small.width < 64
