import csv
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from topogan.errors import InputError
from topogan.runs.sweep_curves import plot_sweep
from topogan.runs.sweeps import compare_runs, is_sweep, read_sweep, sweep_table

T_1, T_2 = 12.7062, 4.30265  # Student's 97.5% quantiles, by degrees of freedom


def leave_run(folder, error, record=True, problem=None, **settings):
    folder.mkdir()
    config = {"monitor": "val/compliance_error", "batch_size": 4, **settings}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    if record:
        overrides = ["debug=fast", *(f"{key}={value}" for key, value in settings.items())]
        (folder / "run.json").write_text(json.dumps({"overrides": overrides, "problem": problem}))
    if error is not None:
        metrics = {"val/compliance_error": error, "val/mse": 1, "test/compliance_error": 2 * error}
        (folder / "result.json").write_text(json.dumps(metrics))


def cells(table):
    lines = [line for line in table.splitlines() if line.startswith("| ") and "---" not in line]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


@pytest.mark.parametrize("record", [True, False])
def test_seeds_are_pooled_and_the_best_comes_first(tmp_path, record):
    runs = [
        (1, 0, 0.5),
        (1, 1, 0.7),
        (3, 0, 0.1),
        (3, 1, 0.2),
        (3, 2, 0.3),
        (1, 2, None),
        (9, 0, None),
    ]
    for number, (n_critic, seed, error) in enumerate(runs):
        leave_run(tmp_path / str(number), error, record, n_critic=n_critic, seed=seed)
    assert cells(sweep_table(tmp_path)) == [
        ["n_critic", "finished", "val/compliance_error (%)", "runs"],
        ["3", "3/3", "20.00 ± 10.00 (-4.84 to 44.84)", "2 3 4"],
        ["1", "2/3", "60.00 ± 14.14 (-67.06 to 187.06)", "0 1 5"],
        ["9", "0/1", "-", "6"],
    ]
    assert "Run 5: unfinished" in sweep_table(tmp_path)
    assert "Validation split, raw generator" in sweep_table(tmp_path)

    tested = compare_runs(tmp_path, measure="test")
    assert cells(str(tested))[0][2:] == ["test/compliance_error (%)", "runs"]
    assert r"3 & 3/3 & 40.00 $\pm$ 20.00 (-9.68 to 89.68) & 2 3 4" in tested.latex()
    assert r"\multicolumn{4}{l}{Test split, cleaned-up designs" in tested.latex()
    headings, best, *_ = csv.reader(tested.csv().splitlines())
    released = [f"{s}/compliance_error (%){sd}" for s in ("val", "test") for sd in ("", " sd")]
    ends = [f"test/compliance_error (%) ci95 {end}" for end in ("low", "high")]
    assert headings == ["n_critic", "finished", *released, "runs", "measure", *ends]
    reach = T_2 * 20 / 3**0.5
    figures = list(map(float, best[2:6] + best[8:]))
    assert figures == pytest.approx([20, 10, 40, 20, 40 - reach, 40 + reach], rel=1e-5)


def test_objective_errors_are_in_percent_and_one_seed_has_no_interval(tmp_path):
    leave_run(tmp_path / "0", None, monitor="val/objective_error")
    result = {"val/compliance_error": 9, "val/objective_error": 0.25, "test/objective_error": 0.5}
    (tmp_path / "0/result.json").write_text(json.dumps(result))
    table = compare_runs(tmp_path)
    assert cells(str(table)) == [
        ["finished", "val/objective_error (%)", "runs"],
        ["1/1", "25.00", "0"],
    ]
    assert "rounded designs" in table.caption[0]
    assert "one finished seed has no standard deviation and no interval" in table.latex()
    [row] = csv.DictReader(table.csv().splitlines())
    assert (row["val/objective_error"], row["val/objective_error (%)"]) == ("0.25", "25.0")
    assert (row["test/objective_error"], row["val/objective_error (%) ci95 low"]) == ("0.5", "")


def test_a_tabular_task_keeps_its_unit_and_has_no_test_split(tmp_path):
    for name in "01":
        leave_run(tmp_path / name, None, monitor="val/rmse", task="imputation", seed=0)
        (tmp_path / name / "result.json").write_text('{"val/rmse": 0.5, "step": 3}')
    assert cells(text := sweep_table(tmp_path))[1][1].startswith("0.5000 ± 0.0000")
    assert "Held-out data" in text
    assert "Runs 0, 1 share a seed" in text
    with pytest.raises(InputError, match="no run has results on a test split"):
        compare_runs(tmp_path, measure="test")


def test_curves_pool_the_steps_that_every_seed_reached(cli):
    Path("s").mkdir()
    logs = {"0": "1,\n2,0.5\n4,0.3\n6,0.1", "1": "2,0.7\n4,0.4", "2": "2,0.9\n4,0.8"}
    for name, log in logs.items():
        leave_run(Path("s", name), 0.1 + int(name), _tag="$x^$" if name < "2" else "b", seed=name)
        Path("s", name, "metrics.csv").write_text(f"step,val/compliance_error\n{log}\n")
    figure = plot_sweep(read_sweep("s"))
    [axes], labels = figure.axes, [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["_tag=$x^$ (2 seeds)", "_tag=b (1 seed, so no band)"]
    assert axes.get_title() == "Validation split, raw generator"
    assert axes.get_ylabel() == "val/compliance_error (%)"
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[2, 60], [4, 35]])
    band, none = (collection.get_paths() for collection in axes.collections)
    ends = sorted([60 - 10 * T_1, 35 - 5 * T_1, 35 + 5 * T_1, 60 + 10 * T_1])
    np.testing.assert_allclose(np.unique(band[0].vertices[:, 1]), ends, rtol=1e-5)
    assert not none

    assert cli("evaluate", "model=s", "out=c.png")[0] == 0
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    Path("s/0/metrics.csv").write_text("damaged\n1\n")
    status, printed, warned = cli("evaluate", "model=s", "out=tables")
    assert (status, "no learning curves" in warned) == (0, True)
    assert printed.endswith("Wrote sweep.md, sweep.csv, sweep.tex to tables\n")
    assert "Leave one out" in cli("evaluate", "model=s", "measure=validation", "split=test")[2]
    assert "names no sweep" in cli("evaluate", "model=s/0", "measure=test")[2]


def test_a_run_that_did_not_finish_says_why(tmp_path):
    leave_run(tmp_path / "0", None, problem="diverged: the term is nan.", lr=0.123456789012345)
    leave_run(tmp_path / "1", None, lr=0.5)
    assert "Run 0: diverged: the term is nan." in sweep_table(tmp_path)
    assert cells(sweep_table(tmp_path))[1][0] == "0.1235"


def test_only_a_folder_of_runs_is_a_sweep(tmp_path):
    assert not is_sweep(tmp_path)
    with pytest.raises(InputError, match="no training runs"):
        sweep_table(tmp_path)
    leave_run(tmp_path / "0", 0.1)
    assert is_sweep(tmp_path)
    assert not is_sweep(tmp_path / "0")
    assert not is_sweep(tmp_path / "0" / "result.json")
    (tmp_path / "0" / "result.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        sweep_table(tmp_path)
