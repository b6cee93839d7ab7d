"""No verb spoils another's work, and no run carries on with other input."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import topogan as tg
from topogan.errors import InputError

pytestmark = pytest.mark.slow
V1 = Path(__file__).parents[1] / "fixtures" / "v1"
QUIET = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false", "trainer.max_steps=1")
IMPUTE = ("impute", "table=t.csv", "trainer.max_steps=2")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_table(names="a,b,c", label="x", shift=0):
    rows = np.random.default_rng(0).normal(size=(20, 3)).round(2) + shift
    lines = [f"{label}{n},{a},{b},{'' if n % 5 else c}" for n, (a, b, c) in enumerate(rows)]
    Path("t.csv").write_text("\n".join([f"who,{names}", *lines]) + "\n")


@pytest.fixture
def sweep(cli):
    """A stored run as the one job of the sweep `s`, and a table beside it."""
    shutil.copytree(V1 / "run", "s/0")
    shutil.copy(V1 / "dataset.h5", "dataset.h5")
    Path("s/multirun.yaml").write_text("hydra: {job: {config_name: train}}\n")
    write_table()
    return contents("s")


@pytest.mark.parametrize(
    "command",
    [
        "evaluate -m model=s/0 hydra.sweep.dir=s",
        "evaluate -m model=s/0 out=s",
        "evaluate model=s/0 hydra.run.dir=s/0",
        "evaluate out=s/0/report",
        "evaluate model=s out=s/0/metrics.csv",
        "optimize -m problem=mbb hydra.sweep.dir=s/0",
        "optimize -m problem=mbb hydra.sweep.dir=. hydra.sweep.subdir=s/0",
        "predict problem=mbb out=s/0",
        "generate -m hydra.sweep.dir=s",
        "generate out=s/0/checkpoints/data.h5",
        "import source=dataset.h5 out=s/0/data.h5",
        "train debug=fast hydra.run.dir=s",
        "train debug=fast hydra.run.dir=s/0/checkpoints",
        "impute table=t.csv out=s/0/metrics.csv",
        "impute table=t.csv out=s/0/model.safetensors",
    ],
)
def test_no_verb_writes_into_a_training_run(cli, sweep, command):
    status, _, said = cli(*command.split())
    assert status == 1
    assert "Choose another place with" in said
    assert contents("s") == sweep


def test_a_search_has_no_record_of_hydras_and_is_safe_too(cli, sweep):
    Path("s/multirun.yaml").unlink()
    record = json.loads(Path("s/0/run.json").read_text())
    Path("s/0/run.json").write_text(json.dumps(record | {"sweep": "s"}))
    assert "a sweep of topogan train" in cli("evaluate", "-m", "hydra.sweep.dir=s")[2]
    assert set(contents("s")) < set(sweep)


def test_a_run_may_be_given_its_report_and_new_folders(cli, sweep):
    for out in ("s/0/report", "s/0/again"):
        assert cli("evaluate", "model=s/0", f"out={out}", "baselines=false", "polish=[]")[0] == 0
    assert contents("s").items() > sweep.items()


def test_training_leaves_other_jobs_and_other_peoples_configurations_alone(cli):
    optimize = ("optimize", "-m", "problem=cantilever", "steps=1", "hydra.sweep.dir=s")
    assert cli(*optimize)[0] == cli(*optimize)[0] == 0
    Path("s/config.yaml").write_text("mine: true\n")
    before = contents("s")
    for folder in ("s", "s/0"):
        assert "would be lost" in cli("train", *QUIET, f"hydra.run.dir={folder}")[2]
    assert contents("s") == before


@pytest.mark.parametrize("name", ["imputer.safetensors", "dataset.h5", "problem.yaml"])
def test_a_filled_table_replaces_nothing_but_a_table(cli, name):
    write_table()
    shutil.copy(V1 / name, name)
    assert f"out is {name}, which is no table" in cli(*IMPUTE, f"out={name}")[2]
    assert Path(name).read_bytes() == (V1 / name).read_bytes()


def test_a_filled_table_takes_no_name_of_its_own_run(cli):
    write_table()
    assert "keeps for itself" in cli(*IMPUTE, "hydra.run.dir=r", "out=r/model.safetensors")[2]


def test_a_designs_folder_keeps_nothing_of_an_earlier_design_unsaid(cli):
    assert cli("predict", "problem=cantilever", "out=d")[0] == 0
    assert cli("export", "design=d", "out=d", "formats=[svg]")[0] == 0
    said = cli("optimize", "problem=mbb", "steps=1", "out=d")[2]
    assert not Path("d/raw.npy").exists()
    assert "left from an earlier design: design.svg" in said


@pytest.mark.parametrize("noted", [True, False], ids=["noted in run.json", "an older run"])
def test_a_finished_run_knows_its_table(cli, noted):
    command = (*IMPUTE, "out=f.csv", "hydra.run.dir=r")
    write_table()
    assert cli(*command)[0] == 0
    if noted:
        shutil.rmtree("r/checkpoints")
    else:
        record = json.loads(Path("r/run.json").read_text())
        Path("r/run.json").write_text(json.dumps({k: record[k] for k in record.keys() - {"input"}}))
    Path("f.csv").write_text(edited := Path("f.csv").read_text() + "mine,1,2,3\n")
    assert (cli(*command)[0], Path("f.csv").read_text()) == (0, edited)
    write_table(label="y")  # the numbers are the same, so the model still stands
    assert cli(*command)[0] == 0
    assert "y19," in Path("f.csv").read_text()
    for change in ({"shift": 1}, {"names": "c,b,a"}):
        write_table(**change)
        status, _, said = cli(*command)
        assert (status, "t.csv: the table has changed" in said) == (1, True)


def test_a_lost_imputer_is_made_again(cli):
    write_table()
    assert cli(*IMPUTE, "hydra.run.dir=r")[0] == 0
    model = Path("r/model.safetensors").read_bytes()
    Path("r/model.safetensors").write_bytes(bytes(len(model)))
    assert "made again from best.ckpt" in cli("impute", "resume=r")[2]
    assert Path("r/model.safetensors").read_bytes() == model


def test_a_run_knows_its_data_set_by_content(train_tiny, tiny_data, tmp_path):
    def save(scale):
        designs = [scale * sample.density for sample in tiny_data]
        tg.save_dataset(tmp_path / "own.h5", [sample.problem for sample in tiny_data], designs)

    save(1)
    folder = train_tiny(f"data.path={tmp_path / 'own.h5'}", "trainer.max_steps=1").folder
    before = contents(folder)
    save(0.99)
    for more in ([], ["trainer.max_steps=2"]):
        with pytest.raises(InputError, match=r"own\.h5: the data set has changed"):
            tg.train(f"resume={folder}", *more)
    assert contents(folder) == before
    save(1)  # another file with the same samples
    tg.train(f"resume={folder}", "trainer.max_steps=2")


def test_an_older_run_knows_its_data_set_by_its_settings(cli, sweep, tiny_data):
    assert cli("import", "source=dataset.h5", "out=new.h5")[0] == 0
    Path("new.h5").replace("dataset.h5")
    shutil.copytree("s/0", "copy")
    status, _, said = cli("train", "resume=copy")
    assert (status, "too old to tell" in said) == (0, True)
    shutil.copy(tiny_data.path, "dataset.h5")
    assert "the data set has changed" in cli("train", "resume=s/0", "trainer.max_steps=6")[2]
