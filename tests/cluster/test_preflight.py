"""What is checked before data are made or a job starts, and dry runs. sbatch is a stand-in."""

import os
from pathlib import Path

import pytest
import yaml

import topogan as tg
from topogan import registry
from topogan.cli import preflight

SMALL = ("debug=fast", "logger=csv")
CPU, GPU = "hydra/launcher=slurm_cpu", "hydra/launcher=slurm_gpu"
RECEIVED = Path("received.sh")


@pytest.fixture(autouse=True)
def sbatch(tmp_path_factory, monkeypatch):
    """Puts first on the PATH an sbatch that keeps its script, runs `reply`, and refuses."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def install(reply=""):
        for name in ("sbatch", "srun"):
            (folder / name).write_text(f'#!/bin/sh\ncp "$1" {RECEIVED}\n{reply}\nexit 1\n')
            (folder / name).chmod(0o755)

    install()
    return install


def written():
    return [path for path in Path().rglob("*") if path.is_file()]


def test_an_unknown_loss_never_reaches_sbatch(cli):
    status, _, said = cli("train", "-m", "+loss.bce.weight=1", "critic.norm=layer", "seed=0,1", GPU)
    assert status == 1
    assert said.count("Error:") == 1
    assert "adversarial=bce" in said
    assert written() == []


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        ("critic.norm=layr", "Did you mean 'layer'"),
        ("+loss.gradient_penalty.weight=1", "adversarial.gradient_penalty="),
        ("+loss=bce", "write adversarial=bce"),
        ("loss.volume.against=budgt", "Did you mean 'budget'"),  # only a step shows these two
        ("monitor=val/mes", "Did you mean 'val/mse'"),
        ("callbacks.early_stopping.monitor=val/mes", "Did you mean 'val/mse'"),
        ("trainer.accelerator=gpuu", "Did you mean 'gpu'"),
        ("+data.simp.filter=densty", "Did you mean 'density'"),
        ("+trainer.max_step=3", "unexpected keyword argument 'max_step'"),
    ],
)
def test_a_slip_is_told_before_any_data_is_made(cli, slip, complaint):
    status, _, said = cli("train", *SMALL, slip)
    assert (status, complaint in said) == (1, True), said
    assert not Path("data").exists()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["train", *SMALL, "n_critic=1,0"], "the job with n_critic=0."),
        (["train", *SMALL, "search=optuna", "n_critic=range(0,3)"], "n_critic is 0"),
        (["train", *SMALL, "trainer.devices=1,2", GPU], "needs 1 × 2 devices"),
        (["train", "experiment=penalized_regression", "penalty=0,-1"], "penalty is -1"),
        (["train", *SMALL, "seed=0,1", "hydra.sweep.subdir=same"], "trains there too"),
        (["train", "data.validation=0"], "data=square32: it has no validation split"),
        (["generate", "device=cudaa"], "device is 'cudaa'"),
        (["generate", "data.suite=standard,standrad"], "Did you mean 'standard'"),
        (["optimize", "problem=mbb", "filter=density,densty", CPU], "Did you mean 'density'"),
        (["predict", "problem=mbb", "model=absent", CPU], "absent: no such file"),
    ],
)
def test_one_bad_job_keeps_the_whole_sweep_from_starting(cli, command, complaint):
    status, _, said = cli(*command, "-m")
    assert (status, complaint in said) == (1, True), said
    assert written() == []


def test_what_only_a_node_has_does_not_stop_a_sweep(cli):
    there = ("trainer.accelerator=gpu", "device=cuda", "data.folder=data,${oc.env:NODE_DISK}")
    said = cli("train", "-m", *SMALL, *there, GPU)[2]
    assert "a job that reads NODE_DISK is not checked" in said
    RECEIVED.unlink()
    cli("train", "-m", *SMALL, "data=file", "data.path=/on/the/node.h5", "preflight=false", GPU)
    assert RECEIVED.exists()


def test_a_term_that_fails_only_on_a_cpu_gets_a_warning(cli, monkeypatch):
    def needs_a_gpu(step):
        raise RuntimeError("no kernel for this device")

    monkeypatch.setitem(registry.table("loss"), "needs_a_gpu", needs_a_gpu)
    status, _, said = cli("train", *SMALL, "+loss.needs_a_gpu.weight=1", "dry_run=true")
    assert status == 0
    assert "a trial step on the CPU failed" in said
    assert "no kernel for this device" in said


def test_the_rehearsal_does_not_change_the_run(cli):
    for preflight_is in ("true", "false"):
        place = f"hydra.run.dir={preflight_is}", f"data.folder={preflight_is}_data"
        quick = "evaluate=false", "callbacks=none", "trainer.max_steps=2"
        assert cli("train", *SMALL, *place, *quick, f"preflight={preflight_is}")[0] == 0
    assert Path("true/metrics.csv").read_text() == Path("false/metrics.csv").read_text()
    assert "preflight" not in Path("false/config.yaml").read_text()


@pytest.mark.parametrize("seeds", ["0", "0,1"])
def test_a_dry_run_prints_the_script_that_sbatch_gets(cli, seeds):
    devices = "trainer.devices=4", "trainer.num_nodes=2", "hydra.launcher.setup=['module load x']"
    command = ("train", "-m", *SMALL, f"seed={seeds}", GPU, *devices, "hydra.sweep.dir=the sweep")
    status, printed, _ = cli(*command, "dry_run=true")
    assert (status, written()) == (0, [])
    assert f"#{seeds[-1]}: debug=fast logger=csv seed={seeds[-1]} " in printed
    assert "--gpus-per-node=4\n" in printed
    assert "--nodes=2\n" in printed
    cli(*command, "preflight=false")
    assert printed[printed.index("#!/bin/bash") :] == RECEIVED.read_text()


def test_a_dry_run_needs_no_slurm_and_no_sweep(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "#SBATCH" in cli("optimize", "-m", "problem=mbb", CPU, "dry_run=true")[1]
    assert cli("optimize", "problem=absent.yaml", "dry_run=true")[0] == 1
    stored = "hydra.sweeper.storage=sqlite:///study.db"
    printed = cli("train", *SMALL, "search=optuna", stored, "dry_run=true")[1]
    assert "20 trials, 2 at a time" in printed
    assert "n_critic=5" in printed  # Optuna's range(1, 5) has both ends
    assert tg.train(*SMALL, "dry_run=true").metrics == {}
    assert written() == []


def test_a_check_that_crashes_submits_nothing(cli, monkeypatch):
    monkeypatch.setattr(preflight, "check", lambda job: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cli("optimize", "-m", "problem=mbb", CPU, "dry_run=true")
    assert written() == []


def test_hydras_own_listing_shows_what_the_job_will_ask_for(cli):
    shown = cli(
        "train", GPU, "trainer.devices=4", "trainer.num_nodes=2", "-c", "hydra", "--resolve"
    )
    launcher = yaml.safe_load(shown[1])["launcher"]
    assert (launcher["nodes"], launcher["gpus_per_node"]) == (2, 4)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("echo 'sbatch: error: Invalid account' >&2", "Invalid account."),
        ("echo 'Your project has no hours left.' >&2", "Your project has no hours left."),
        ("echo 'Ask for a time limit'", "Ask for a time limit."),
        ("", "sbatch exited with 1."),
    ],
)
def test_the_reason_for_a_refusal_is_shown(cli, sbatch, reply, reason):
    sbatch(reply)
    status, _, said = cli("optimize", "-m", "problem=mbb", CPU)
    assert status == 1
    assert f"Error: SLURM refused the jobs: {reason}\n" in said


def test_the_working_folders_site_file_is_used(cli):
    for folder in ("conf", "other"):
        Path(folder, "local").mkdir(parents=True)
        Path(folder, "local/default.yaml").write_text(f"partition: {folder}\nacount: lab\n")
    command = ("optimize", "-m", "problem=mbb", CPU, "dry_run=true")
    _, printed, said = cli(*command)
    assert "#SBATCH --partition=conf\n" in printed
    assert "nothing reads the key local.acount" in said
    assert "other/local/default.yaml is not read" in cli(*command, "--config-dir=other")[2]
