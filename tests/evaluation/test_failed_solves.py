import json

import numpy as np
import pytest
import torch

import topogan as tg
from topogan import batched
from topogan.batched.problems import Problems
from topogan.errors import InputError
from topogan.evaluation import scoring
from topogan.evaluation.metrics import DesignErrors, DesignVariety
from topogan.evaluation.scoring import FAILED_ERROR
from topogan.evaluation.statistics import summarise
from topogan.evaluation.variety import variety


def computed(metric, *arguments):
    metric.update(*arguments)
    return {name: value.item() for name, value in metric.compute().items()}


@pytest.fixture
def designs(cantilever):
    return torch.tensor(tg.optimize(cantilever(), crisp=True).density).repeat(3, 1, 1, 1)


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_failed_solve_ranks_worst_in_validation(cantilever, designs, one_by_one):
    overflowing = cantilever(force=(0, -1e200))
    problems = Problems.of([cantilever(), cantilever(), overflowing], one_by_one=one_by_one)
    solutions = batched.solve(problems, designs[:, 0], check=False)
    assert solutions.compliance.isnan().tolist() == [False, False, True]
    with pytest.raises(InputError, match="cannot be solved"):
        batched.solve(problems, designs[:, 0])

    errors = computed(DesignErrors(), problems, designs, designs)
    assert errors["failure_rate"] == pytest.approx(1 / 3)
    assert errors["compliance_error"] == pytest.approx(FAILED_ERROR / 3)
    assert errors["median_compliance_error"] == errors["mse"] == 0
    found = computed(DesignVariety(), problems, designs, designs)
    assert [found["wasted_draws"], found["idle_rate"]] == pytest.approx([1 / 3, 1 / 3])


@pytest.mark.filterwarnings("ignore:invalid value")  # in the DPP
def test_a_nan_design_is_a_failure_and_shows_in_the_mse(cantilever, designs):
    drawn = designs.clone()
    drawn[0, 0, 0, 0] = torch.nan
    errors = computed(DesignErrors(), [cantilever()] * 3, drawn, designs)
    assert errors["failure_rate"] == pytest.approx(1 / 3)
    assert np.isnan(errors["mse"])
    found = computed(DesignVariety(), [cantilever()] * 3, drawn, designs)
    assert found["wasted_draws"] == pytest.approx(1 / 3)


def test_a_failed_solve_ranks_worst_in_a_report(tiny_data, monkeypatch, tmp_path):
    dataset, solve = tiny_data.split("test"), scoring.judged_solution
    answers = {sample.problem: sample.density for sample in dataset}
    problem = dataset[1].problem
    answers[problem] = np.zeros(problem.shape)

    def fail_if_empty(problem, density):
        if not density.any():
            raise InputError("the solve did not converge.")
        return solve(problem, density)

    monkeypatch.setattr(scoring, "judged_solution", fail_if_empty)
    report = tg.evaluate(lambda p: tg.Design(p, answers[p]), dataset, baselines=False)
    assert [row["error"] for row in report.rows] == [0, FAILED_ERROR, 0, 0]
    assert "Failed solves, each counted as an error of 100000%: 1" in report.table()
    report.write(tmp_path)
    summary = json.loads((tmp_path / "report.json").read_text())["summary"]["model"]
    assert (summary["failure_rate"], summary["median"]) == (0.25, 0)
    found = variety(problem, [answers[problem]], 1.0)
    assert (found["errors"], found["distinct"], found["idle"]) == ([FAILED_ERROR], 0, 1)


def test_statistics_count_nan_as_a_failure():
    summary = summarise([{"error": error} for error in (0.0, np.nan, 0.1)])
    assert [summary["median"], summary["failure_rate"]] == pytest.approx([0.1, 1 / 3])


def test_training_goes_on_after_a_failed_solve_in_validation(train_tiny, monkeypatch):
    def fail_first(problems, density):
        compliance = batched.judged_compliance(problems, density)
        return compliance.index_fill(0, torch.tensor([0]), torch.nan)

    monkeypatch.setattr("topogan.evaluation.metrics.judged_compliance", fail_first)
    metrics = train_tiny().metrics
    assert metrics["val/failure_rate"] >= 1 / 4
    assert FAILED_ERROR / 4 - 1 < metrics["val/compliance_error"] < FAILED_ERROR
