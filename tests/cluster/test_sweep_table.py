import json

import pytest
import yaml

from topogan.errors import InputError
from topogan.runs.sweeps import is_sweep, sweep_table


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
        ["n_critic", "finished", "val/compliance_error (%)", "test/compliance_error (%)", "runs"],
        ["3", "3/3", "20.00 ± 10.00", "40.00 ± 20.00", "2 3 4"],
        ["1", "2/3", "60.00 ± 14.14", "120.0 ± 28.3", "0 1 5"],
        ["9", "0/1", "-", "-", "6"],
    ]
    assert "Run 5: unfinished" in sweep_table(tmp_path)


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
