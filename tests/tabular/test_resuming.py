from pathlib import Path

import numpy as np
import pytest

from topogan.tabular.task import TableTask

pytestmark = pytest.mark.slow
STEPS = "trainer.max_steps=12", "trainer.val_check_interval=4", "logger=csv", "table=t.csv"


@pytest.fixture(autouse=True)
def table(related, tmp_path):
    np.savetxt(tmp_path / "t.csv", related(60)[1], "%.4f", ",", header="a,b,c,d,e", comments="")


@pytest.fixture
def killed(cli, monkeypatch):
    """Runs a command that dies in its seventh step, having saved after each."""

    def run(*arguments):
        def dying(task, *_):
            if task.global_step == 6:
                raise MemoryError

        with monkeypatch.context() as patch:
            patch.setattr(TableTask, "on_train_batch_start", dying, raising=False)
            with pytest.raises(MemoryError):
                cli(*arguments, "checkpoint_minutes=0")

    return run


@pytest.mark.parametrize(
    ("command", "resumer"),
    [
        (["impute"], "impute"),
        (["impute", "experiment=denoising_autoencoder"], "train"),
        (["train", "experiment=penalized_regression", "target=c"], "train"),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(cli, killed, command, resumer):
    assert cli(*command, *STEPS, "hydra.run.dir=whole")[0] == 0
    killed(*command, *STEPS, "hydra.run.dir=broken")
    status, out, _ = cli(resumer, "resume=broken")
    assert status == 0
    assert "after step 6" in out
    files = ["model.safetensors", "metrics.csv", *["filled.csv"] * (command[0] == "impute")]
    for name in files:
        assert Path("broken", name).read_bytes() == Path("whole", name).read_bytes(), name


def test_a_run_is_not_resumed_on_a_changed_table(cli, killed):
    killed("impute", *STEPS, "hydra.run.dir=run")
    Path("t.csv").write_text(Path("t.csv").read_text().replace("nan", "1", 1))
    status, _, err = cli("impute", "resume=run")
    assert status == 1
    assert "the table has changed" in err


def test_a_resumed_job_of_a_sweep_keeps_its_own_file(cli, killed):
    killed("impute", "-m", *STEPS, "out=f.csv", "hydra.sweep.dir=sweep")
    assert cli("impute", "resume=sweep/0")[0] == 0
    assert [path.name for path in Path().glob("f*.csv")] == ["f_0.csv"]


@pytest.mark.parametrize(
    "task", [["experiment=imputer"], ["experiment=penalized_regression", "target=c"]]
)
def test_two_processes_train_together(python, tmp_path, task):
    options = "trainer.devices=2", "trainer.accelerator=cpu", "hydra.run.dir=run"
    out = python("-m", "topogan", "train", *task, *STEPS, *options)
    assert out.count("step 12:") == 1
    assert (tmp_path / "run" / "model.safetensors").is_file()
