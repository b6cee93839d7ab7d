import csv
import json

import numpy as np
import pytest
import torch

import topogan as tg
from topogan.batched.engine import engine_for
from topogan.batched.problems import Problems
from topogan.data.store import Sample, write_dataset
from topogan.errors import InputError
from topogan.evaluation import draws as drawing
from topogan.evaluation.baselines import simp_from_random_starts
from topogan.evaluation.metrics import DesignVariety
from topogan.evaluation.scoring import judged_compliance
from topogan.evaluation.variety import DRAWS, dpp, mmd, variety, variety_of_solved
from topogan.mechanics.optimize.engine import ONE_BY_ONE
from topogan.mechanics.optimize.random_starts import random_start
from topogan.mechanics.optimize.simp import REFERENCE


class Starts:
    """A designer that varies: a few SIMP steps from random starts."""

    varies = True

    def __call__(self, problem):
        return self.sample(problem, 1)[0]

    def sample(self, problem, n, *, seed=0):
        rng = np.random.default_rng(seed)
        return [tg.optimize(problem, steps=12, start=random_start(problem, rng)) for _ in range(n)]


def stored(path, problems):
    samples = [Sample(p, tg.optimize(p, steps=4).density, "test") for p in problems]
    write_dataset(path / "own.h5", samples, {})
    return tg.load_dataset(path / "own.h5")


def test_a_whisker_is_idle_unless_the_problem_forces_it(cantilever):
    whisker = np.zeros((10, 16), dtype=bool)
    whisker[:6, 8] = True
    design = whisker | (np.arange(10) >= 6)[:, None]
    free, forced = (cantilever(10, 16, design.mean(), solid=own) for own in (None, whisker))
    best = judged_compliance(free, 1.0 * design)
    found = variety(free, [design], best)
    assert (found["distinct"], found["idle"], found["errors"]) == (0, 1, [0])
    assert 4 / 70 <= found["idle_shares"][0] <= 6 / 70
    found = variety(forced, [design, design], best)
    assert (found["distinct"], found["idle"]) == (1, 0)


def test_good_designs_are_kept_stiffest_first_while_they_overlap_under_four_fifths():
    # Bars of 9 that are shifted by 1 overlap by 8/10, and by 2 by 7/11.
    bars = np.array([np.roll(np.arange(30) < 9, shift) for shift in (0, 1, 2, 20)])

    def kept(*errors):
        return variety_of_solved(bars, 1.0 * bars, np.array(errors), np.zeros(30, bool))["kept"]

    assert kept(0.02, 0.01, 0.03, 0.1) == [1]
    assert kept(0.02, 0.03, 0.01, 0.099) == [2, 0, 3]
    assert kept(np.nan, 0.5, 0.2, -0.1) == [3]


def test_two_percent_of_idle_material_is_too_much():
    energies = np.ones((3, 100))
    energies[0, :1] = energies[1, :2] = 0.019
    energies[2, :9] = 0.02
    found = variety_of_solved(energies > 0, energies, np.zeros(3), np.zeros(100, bool))
    assert (found["idle_shares"], found["idle"]) == ([0.01, 0.02, 0], 1 / 3)


def test_mmd_and_dpp_are_those_of_engiopt():
    # The figures are from engiopt.metrics at commit 16623bc.
    x = np.sin(np.arange(5 * 120) ** 2).reshape(5, 10, 12) ** 2
    y = np.cos(np.arange(3 * 120) ** 2 / 7).reshape(3, 10, 12) ** 2
    assert [mmd(x, y), mmd(x, y, 3)] == pytest.approx([0.06087265882646, 0.39626573382948], 1e-10)
    assert [dpp(x), dpp(x, 3)] == pytest.approx([0.00163927408474950, 0.75605645119726], 1e-10)
    assert dpp(x[[0, 0, 1]]) == pytest.approx(5.426222844e-07)


def test_bad_input_is_explained(cantilever, tmp_path):
    problem, plate = cantilever(), np.ones((8, 14))
    for message, mistake in {
        "no designs": lambda: variety(problem, [], 1),
        "best_compliance": lambda: variety(problem, [plate], 0),
        "differ in grid": lambda: mmd([plate], [plate[1:]]),
        "sigma": lambda: dpp([plate], 0),
        "draws has shape": lambda: DesignVariety().update([problem], torch.ones(1, 8, 14), None),
        "variety is": lambda: tg.evaluate(Starts(), stored(tmp_path, [problem]), variety="all"),
    }.items():
        with pytest.raises(InputError, match=message):
            mistake()


@pytest.mark.parametrize("maker", ["cantilever", "block"])
def test_the_metric_agrees_with_the_rule(maker, request):
    problems = [request.getfixturevalue(maker)(volume_fraction=share) for share in (0.4, 0.5)]
    draws = np.array([[d.density for d in Starts().sample(p, 3)] for p in problems])
    references = draws.mean(axis=1)
    found = [
        variety(problem, own, judged_compliance(problem, reference))
        for problem, own, reference in zip(problems, draws, references, strict=True)
    ]
    distinct = np.mean([own["distinct"] for own in found])
    assert distinct > 0
    metric = DesignVariety()
    metric.update(Problems.of(problems), torch.tensor(draws), torch.tensor(references)[:, None])
    assert {name: value.item() for name, value in metric.compute().items()} == pytest.approx(
        {
            "distinct_designs": distinct,
            "wasted_draws": 1 - distinct / 3,
            "idle_rate": np.mean([own["idle"] for own in found]),
            "mmd": mmd(draws[:, 0], references),
            "dpp": dpp(draws[:, 0]),
        },
        rel=1e-4,
    )


def test_the_metric_is_the_same_however_processes_share_the_batches(cantilever):
    batches = torch.rand(5, 20, 2, 8, 14, generator=torch.Generator().manual_seed(0))

    def computed(*shares):
        first, *others = metrics = [DesignVariety() for _ in shares]
        for metric, share in zip(metrics, shares, strict=True):
            for batch in share:
                metric.update([cantilever()] * 20, batch[:, :1], batch[:, 1:])
        for other in others:  # as gathering does; `merge_state` puts the newcomer first
            for name, own in first.metric_state.items():
                own.extend(other.metric_state[name])
        return pytest.approx({name: value.item() for name, value in first.compute().items()}, abs=0)

    assert computed(batches[::2], batches[1::2]) == computed(batches).expected
    assert computed(batches[:1], batches[:1]) == computed(batches[:1]).expected


def test_several_grids_have_no_mmd_or_dpp(cantilever, tmp_path):
    problems, metric = [cantilever(8, 14), cantilever(14, 8)], DesignVariety()
    for problem in problems:
        metric.update([problem], torch.ones(1, 2, *problem.shape), torch.ones(1, 1, *problem.shape))
    assert set(metric.compute()) == {"distinct_designs", "wasted_draws", "idle_rate"}
    report = tg.evaluate(Starts(), stored(tmp_path, problems), baselines=False)
    assert {"idle", "mmd", "dpp"} & set(report.summary["model"]) == {"idle"}
    assert list(report.variety) == ["model"]


def test_random_starts_get_at_least_the_models_time_and_are_the_same_in_a_batch(cantilever):
    endless = {**REFERENCE, "tolerance": 0, "steps": 10_000}
    alone, together = (
        simp_from_random_starts(cantilever(), 3, np.random.default_rng(0), 0.01, endless, engine)
        for engine in (ONE_BY_ONE, engine_for(batched=True))
    )
    assert min(run.seconds for run in alone["at the model's time"]) >= 0.01
    first, second = ([run.density for run in own["20 steps"]] for own in (alone, together))
    np.testing.assert_allclose(first, second, atol=1e-3)
    assert not np.allclose(first[0], first[1])


def test_the_report_of_a_designer_that_varies(cantilever, tmp_path):
    dataset = stored(tmp_path, [cantilever(), cantilever(volume_fraction=0.5)])
    report = tg.evaluate(Starts(), dataset, variety=1)
    page = report.write(tmp_path).read_text()
    content = json.loads((tmp_path / "report.json").read_text())
    names = ["model", "coarse SIMP, 20 steps", "coarse SIMP, at the model's time"]
    assert list(content["variety"]) == names
    assert all({"idle", "mmd", "dpp"} <= set(row) for row in content["summary"].values())

    problem, own = dataset[0].problem, content["variety"]["model"]
    densities = [design.density for design in Starts().sample(problem, DRAWS)]
    found = variety(problem, densities, report.rows[0]["reference_compliance"])
    assert own["distinct"] == report.metrics["distinct_designs"] == found["distinct"] > 0
    assert own["idle"] == report.metrics["idle_rate"] == found["idle"]
    assert own["median"] == np.median(found["errors"])
    rows = csv.DictReader((tmp_path / "problems.csv").read_text().splitlines())
    assert [row["distinct"] for row in rows] == [str(found["distinct"]), ""]
    assert "kept of 8" in report.table()
    assert "kept of 8" in page
    assert page.count("src=") == 4


def test_no_draws_for_a_designer_that_cannot_vary_or_if_none_are_wanted(cantilever, tmp_path):
    dataset = stored(tmp_path, [cantilever()])
    fixed = tg.evaluate(lambda problem: Starts()(problem), dataset, baselines=False)
    unasked = tg.evaluate(Starts(), dataset, baselines=False, variety=False)
    assert fixed.variety == unasked.variety == {}
    assert "distinct_designs" not in fixed.metrics
    assert "one design for each problem" in fixed.table()
    assert "Variety" not in unasked.table()


def test_only_the_first_of_large_problems_get_draws(cantilever, tmp_path, monkeypatch):
    dataset = stored(tmp_path, [cantilever()] * 6)
    for elements, count in ((5 * 8 * 14, 5), (1, drawing.FEWEST_PROBLEMS)):
        monkeypatch.setattr(drawing, "MOST_ELEMENTS", elements)
        assert drawing.count_affordable(dataset) == count
