"""Under hydra.job.chdir=true, relative paths still start where the command was typed."""

import shutil
import sys
from pathlib import Path

import pytest

from topogan.formats.run_folder import RunFolder

CHDIR = "hydra.job.chdir=true"


@pytest.mark.parametrize(("sweep", "out"), [((), "result"), (("-m",), "result/0")])
def test_inputs_outputs_and_plugins(cli, tmp_path, monkeypatch, sweep, out):
    shutil.copy(Path(__file__).parents[1] / "fixtures/v1/problem.yaml", "mine.yaml")
    Path("beside.py").write_text("open('imported', 'w').close()\n")
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    given = ("problem=mine.yaml", "out=result", "plugins=[beside]", "steps=1")
    status, _, said = cli("optimize", *sweep, *given, CHDIR)
    assert status == 0, said
    assert Path.cwd() == tmp_path
    assert Path(out, "design.npy").exists()
    assert Path("imported").exists()
    assert f"hydra.job.chdir has no effect: relative paths start from {tmp_path}" in said


def test_training_and_resuming_use_the_data_that_were_named(cli, tiny_data):
    shutil.copy(tiny_data.path, "mine.h5")
    quiet = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false", "trainer.max_steps=1")
    assert cli("train", *quiet, "data.path=mine.h5", "hydra.run.dir=run", CHDIR)[0] == 0
    assert cli("train", "resume=run", "trainer.max_steps=2", CHDIR)[0] == 0
    run = RunFolder(Path("run"))
    assert (run.record["input"], max(run.metrics())) == (tiny_data.fingerprint(), 2)
    assert list(Path().rglob("*.h5")) == [Path("mine.h5")]
