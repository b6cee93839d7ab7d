"""The trial's intervals, and that its entrants differ only as the manual says."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from topogan.cli.job import Job


@pytest.fixture
def estimate(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module("trial_table").estimate


def test_an_interval_covers_both_seeds_and_problems(estimate):
    problems = np.random.default_rng(0).normal(size=400)
    over_problems = 1.96 * stats.sem(problems)
    assert estimate(np.mean, [problems])[1] == pytest.approx(over_problems, rel=0.1)

    gains = [0.1, 0.2, 0.3]
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    runs, over_seeds = [problems + gain for gain in gains], (high - low) / 2
    assert estimate(np.mean, runs, [problems] * 3) == pytest.approx((0.2, over_seeds))
    both = np.hypot(over_problems, over_seeds)
    assert estimate(np.mean, runs)[1] == pytest.approx(both, rel=0.02)


def test_entrants_share_their_data_network_rate_and_time():
    def shared(name):
        config = Job.composed("train", [f"experiment=trial_{name}"]).config
        network = {
            k: v for k, v in config["generator"].items() if "noise" not in k and k != "styles"
        }
        return config["data"], network, config["optimizer"]["generator"]["lr"], config["trainer"]

    first, *others = map(shared, ("supervised", "gan", "physics", "physics_gan", "flow"))
    assert others == [first] * 4
