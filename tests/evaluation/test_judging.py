import csv
import json

import numpy as np
import pytest

import topogan as tg
from topogan.data.store import Sample, write_dataset
from topogan.evaluation.baselines import NearestDesign
from topogan.evaluation.explaining import shuffling_costs
from topogan.evaluation.scoring import compliance_as_delivered, judged_compliance, soundness
from topogan.evaluation.statistics import seconds_to_reach, summarise
from topogan.mechanics.geometry.symmetry import POSES


def early(problem):
    return tg.optimize(problem, filter="sensitivity", steps=3)


def test_the_rule_keeps_the_densest_elements_and_uses_a_stiff_void(cantilever):
    problem = cantilever(2, 5, volume_fraction=0.52)
    density = np.array([[0.1, 0.2, 0.1, 0.2, 0.1], [0.3, 0.4, 0.3, 0.4, 0.3]])
    lenient = cantilever(2, 5, physics=tg.Elasticity(void=1e-3))
    assert judged_compliance(problem, density) == tg.solve(lenient, [[0] * 5, [1] * 5]).compliance


def test_soundness_of_a_design_worked_out_by_eye(cantilever):
    problem = cantilever(3, 5)
    density = np.array([[1, 0, 0, 0, 0.6], [0, 1, 0, 0, 0], [0, 1, 1, 0, 0.4]])
    assert soundness(problem, density, np.zeros((3, 5))) == pytest.approx(
        {
            "volume_error": 1 / 6,
            "floating_material": 1,
            "load_violation": 1,
            "hinges": 1,
            "greyness": 2 * 0.96 / 15,
            "mse": 4.52 / 15,
        }
    )
    density[0, 4], density[2] = 0, [0, 1, 1, 1, 1]
    measures = soundness(problem, density, density)
    assert (measures["floating_material"], measures["load_violation"]) == (0, 0)


def test_statistics_drop_nothing():
    summary = summarise([{"error": error} for error in (-0.1, 0.0, 0.1, 0.2, 9.8)])
    assert [summary[key] for key in ("median", "mean", "failure_rate")] == pytest.approx(
        [0.1, 2, 0.2]
    )
    assert summary["mean_interval"][0] < 0.1 < 2 < summary["mean_interval"][1]


def test_the_time_to_an_error_is_interpolated():
    curve = [{"seconds": 1, "mean": 0.04}, {"seconds": 4, "mean": 0.0025}]
    assert seconds_to_reach(curve) == pytest.approx(2)
    assert seconds_to_reach(curve[:1]) is None


def test_the_reference_scores_zero_and_any_callable_scores_like_its_baseline(tiny_data):
    answers = {sample.problem: sample.density for sample in tiny_data}
    report = tg.evaluate(lambda p: tg.Design(p, answers[p]), tiny_data, variants={"early": early})
    assert [row["sample"] for row in report.rows] == [20, 21, 22, 23]
    assert [row["error"] for row in report.rows] == [0] * 4
    assert report.summary["model, early"]["mean"] == report.summary["SIMP, 3 steps"]["mean"] != 0
    kinds = {"SIMP", "coarse SIMP", "coarse-to-fine SIMP"}
    assert set(report.curves) == {"model", "nearest training design", *kinds}


def test_simp_gets_at_least_the_models_time(tiny_data, tmp_path):
    endless = {"simp": {"tolerance": 0, "steps": 10_000}}  # or it might settle sooner
    write_dataset(tmp_path / "endless.h5", list(tiny_data.split("test")), endless)
    summary = tg.evaluate(early, tg.load_dataset(tmp_path / "endless.h5")).summary
    assert summary["SIMP, at the model's time"]["seconds"] >= summary["model"]["seconds"]


def test_the_nearest_design_of_a_turned_training_problem_is_its_own(tiny_data):
    nearest, sample = NearestDesign(tiny_data.split("train")), tiny_data[5]
    for pose in POSES:
        found = nearest(pose.turn_problem(sample.problem)).density
        np.testing.assert_array_equal(found, pose.turn(sample.density))


def test_the_files_are_whole_and_keep_names_as_text(tiny_data, tmp_path):
    samples = [Sample(s.problem, s.density, "test", "=1+1") for s in tiny_data[:2]]
    write_dataset(tmp_path / "<b>.h5", samples, {})
    page = tg.evaluate(early, tg.load_dataset(tmp_path / "<b>.h5")).write(tmp_path).read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 3
    assert "&lt;b&gt;.h5" in page
    assert "<b>" not in page
    rows = list(csv.DictReader((tmp_path / "problems.csv").read_text().splitlines()))
    assert [row["family"] for row in rows] == ["'=1+1"] * 2
    summary = json.loads((tmp_path / "report.json").read_text())["summary"]
    assert summary["model"]["mean"] == pytest.approx(np.mean([float(r["error"]) for r in rows]))


def test_shuffling_costs_nothing_for_a_channel_that_is_ignored(train_tiny, tiny_data):
    predictor = train_tiny("encoding=classic").predictor
    predictor.generator.network.stem.weight.data[:, 1] = 0
    costs = shuffling_costs(predictor, tiny_data.split("test"))
    assert costs["von_mises"] == 0
    assert costs["energy"] != 0


def test_the_best_of_several_is_reported_but_is_no_point_of_the_models_curve(tiny_data):
    variants = {"polish 1": early, "best of 2": early}
    report = tg.evaluate(early, tiny_data, variants=variants, baselines=False)
    assert [point["effort"] for point in report.curves["model"]] == ["", "polish 1"]
    assert "model, best of 2" in report.summary


def test_a_design_that_hangs_on_the_void_is_found_out_and_its_reference_mended(deck, tmp_path):
    grey = tg.optimize(deck, filter="sensitivity")
    write_dataset(tmp_path / "deck.h5", [Sample(deck, grey.density, "test")], {})
    crisp = {"crisp": lambda problem: tg.optimize(problem, crisp=True)}
    dataset = tg.load_dataset(tmp_path / "deck.h5")
    report = tg.evaluate(lambda _: grey, dataset, variants=crisp, baselines=False)
    assert report.summary["model"]["median"] == 0
    assert report.summary["model"]["delivered_median"] > 1000
    assert report.summary["model"]["delivered_over_twice"] == report.broken_references == 1
    assert report.summary["model, crisp"]["delivered_median"] == pytest.approx(1, abs=0.15)
    assert "Broken references" in report.table()


def test_material_beyond_the_budget_is_not_delivered(cantilever):
    problem = cantilever(2, 5, volume_fraction=0.5)
    greedy = np.repeat([[0.6], [0.7]], 5, axis=1)
    assert compliance_as_delivered(problem, greedy) == tg.solve(problem, greedy > 0.65).compliance


def test_material_in_an_empty_region_is_not_delivered(cantilever):
    empty = np.repeat([[True], [False], [False], [False]], 5, axis=1)
    problem, density = (
        cantilever(4, 5, 0.5, empty=empty),
        np.repeat([[1], [0], [0], [1]], 5, axis=1),
    )
    density[:, -1] = 1
    expected = tg.solve(problem, density * ~empty).compliance
    assert compliance_as_delivered(problem, density) == expected
