"""Against a real SLURM, which scripts/slurm starts in a network namespace of its own."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

import topogan as tg
from topogan.data.generation import generate
from topogan.data.recipe import Recipe
from topogan.parallel import available_cores

pytestmark = pytest.mark.slow
SCRIPT = Path(__file__).parents[2] / "scripts" / "slurm"
SMALL = ("hydra/launcher=slurm_cpu", "hydra.launcher.cpus_per_task=1", "hydra.launcher.mem_gb=2")
TWO_NODES = ("trainer.num_nodes=2", "trainer.accelerator=cpu")


@pytest.fixture(scope="module")
def slurm():
    """The command through which another one reaches the cluster."""
    folder = tempfile.mkdtemp(prefix="slurm")  # short, for the sockets in it
    script = ["env", f"TOPOGAN_SLURM={folder}", str(SCRIPT)]
    start = subprocess.run([*script, "start"], capture_output=True, text=True)
    if start.returncode:
        (pytest.fail if os.environ.get("TOPOGAN_REQUIRE_SLURM") else pytest.skip)(start.stderr)
    yield [*script, "run"]
    subprocess.run([*script, "stop"], check=True)
    shutil.rmtree(folder, ignore_errors=True)


def ask(slurm, *command):
    return subprocess.check_output([*slurm, *command], text=True).strip()


def job_of(slurm, name, number=None):
    ids = ask(slurm, "squeue", "--noheader", "--array", f"--name={name}", "--format=%i").split()
    return next(found for found in ids if number is None or found.endswith(f"_{number}"))


def restart_at_once(slurm, job, until, launcher):
    """A requeued job would wait two minutes."""

    def pending():
        return ask(slurm, "squeue", "--noheader", "--format=%T", f"--job={job}") == "PENDING"

    until(pending, launcher)
    time.sleep(2)  # or the node may refuse the job as the one that it has just ended
    for _ in range(30):  # SLURM may still put the start off, or hold the job
        subprocess.run([*slurm, "scontrol", "release", job], capture_output=True)
        sooner = ("update", f"JobId={job}", "TimeLimit=10", "StartTime=now")
        subprocess.run([*slurm, "scontrol", *sooner], capture_output=True)
        time.sleep(2)
        if not pending():
            return
    pytest.fail(ask(slurm, "scontrol", "show", "job", job))


def run_out_of_time(slurm, job):
    """Brings the limit within `signal_delay_s`. SLURM looks every 30 s, and sends its warning."""
    ask(slurm, "scontrol", "update", f"JobId={job}", "TimeLimit=5")


def timed(name):
    options = {"name": name, "timeout_min": 10, "signal_delay_s": 300}
    return [*SMALL, *(f"hydra.launcher.{key}={value}" for key, value in options.items())]


def test_a_requeued_job_and_one_out_of_time_both_finish_as_one_wandb_run(
    slurm, started, until, tiny, probes, train_tiny, tmp_path
):
    same = ("trainer.max_steps=6", "loader.workers=1", *probes.STATEFUL)
    watched = ("logger=wandb", probes.probe("Wait", step=3), probes.probe("Witness"))
    sweep = ("-m", "seed=0,1", *timed("pair"), "hydra.sweep.dir=the sweep")
    launcher = started("train", *tiny, *same, *watched, *sweep, through=slurm)
    folders = [tmp_path / "the sweep" / number for number in "01"]
    until(lambda: all((folder / "Wait").exists() for folder in folders), launcher)
    requeued, late = (job_of(slurm, "pair", number) for number in (0, 1))
    run_out_of_time(slurm, late)
    ask(slurm, "scontrol", "requeue", requeued)
    for job, folder, cause in zip((requeued, late), folders, ("SIGTERM", "SIGUSR2"), strict=True):
        until(lambda f=folder: "problem" in json.loads((f / "run.json").read_text()), launcher)
        assert f"{cause} after step 3" in (folder / "run.json").read_text()
        restart_at_once(slurm, job, until, launcher)
    assert launcher.wait(600) == 0, launcher.output()

    assert "2/2" in launcher.output()
    assert "sacct" not in launcher.output()
    for seed, folder in enumerate(folders):
        assert probes.steps_run(folder) == [1, 2, 3, 4, 5, 6]
        found = probes.wandb_run(folder)
        assert probes.wandb_ids(folder) == [found["id"]] * 2
        assert [row["_step"] for row in found["history"]] == [1, 2, 3, 4, 5, 6]
        assert (found["group"], found["config"]["seed"]) == ("the sweep", seed)
        whole = train_tiny(*same, f"seed={seed}").folder
        probes.assert_identical(probes.weights(folder), probes.weights(whole))
        assert probes.metrics_rows(folder) == probes.metrics_rows(whole)
    for log in tmp_path.glob("the sweep/.submitit/*/*.err"):
        assert "Traceback" not in log.read_text(), log.read_text()


def test_a_preempted_job_is_requeued_and_finishes(slurm, started, until, tiny, probes, tmp_path):
    watched = (probes.probe("Wait", step=3), probes.probe("Witness"))
    sweep = ("-m", *timed("low"), "hydra.launcher.partition=spare", "hydra.sweep.dir=s")
    launcher = started("train", *tiny, *watched, *sweep, through=slurm)
    folder = tmp_path / "s" / "0"
    until((folder / "Wait").exists, launcher)
    job = job_of(slurm, "low")
    ask(slurm, "sbatch", "--cpus-per-task=8", "--output=/dev/null", "--wrap=true")
    restart_at_once(slurm, job, until, launcher)
    assert "SIGTERM after step 3" in (folder / "run.json").read_text()
    assert launcher.wait(600) == 0, launcher.output()
    assert probes.steps_run(folder) == [1, 2, 3, 4]


def test_two_nodes_train_together_through_a_requeue(slurm, started, until, tiny, probes, tmp_path):
    watched = (probes.probe("Wait", step=3), probes.probe("Witness"), *probes.STATEFUL)
    site = ("hydra.launcher.cpus_per_task=2", "hydra.launcher.setup=['touch own']")
    sweep = ("-m", *TWO_NODES, *timed("ddp"), *site, "loader.workers=1", "hydra.sweep.dir=s")
    launcher = started("train", *tiny, *watched, *sweep, through=slurm)
    folder = tmp_path / "s" / "0"
    until((folder / "Wait").exists, launcher)
    job = job_of(slurm, "ddp")
    ask(slurm, "scancel", "--signal=USR2", job)  # the time limit's warning, without the wait
    until(lambda: "SIGUSR2 after step 3" in (folder / "run.json").read_text(), launcher)
    restart_at_once(slurm, job, until, launcher)
    assert launcher.wait(600) == 0, launcher.output()

    assert probes.steps_run(folder, 0) == probes.steps_run(folder, 1) == [1, 2, 3, 4]
    first, second = (probes.witnessed(folder, rank) for rank in (0, 1))
    probes.assert_identical(first["weights"], second["weights"])
    assert first["rows"] != second["rows"]
    assert (first["node"], second["node"]) == ("node1", "node2")
    assert min(first["cores"], second["cores"]) >= min(2, available_cores())
    assert (folder / "result.json").exists()
    assert (tmp_path / "own").exists()
    for log in tmp_path.glob("s/.submitit/*/*.err"):
        assert "Traceback" not in log.read_text(), log.read_text()


def test_shards_make_what_one_process_makes(slurm, started, tmp_path):
    sizes = {"width": 12, "height": 8, "train": 90, "validation": 5, "test": 5}
    data = [f"data.{key}={value}" for key, value in sizes.items()]
    shards = ("-m", "shards=3", "shard=range(0,3)", "out=shards.h5", "workers=1")
    launcher = started("generate", *data, *shards, *SMALL, through=slurm)
    assert launcher.wait(600) == 0, launcher.output()
    joined = tg.load_dataset(tmp_path / "shards.h5")
    single = generate(Recipe(**sizes), tmp_path / "single.h5", progress=False)
    assert (joined.counts, joined.settings) == (single.counts, single.settings)
    for found, wanted in zip(joined, single, strict=True):
        assert (found.split, found.family) == (wanted.split, wanted.family)
        np.testing.assert_array_equal(found.density, wanted.density)
        for part in ("fixed", "loads", "volume_fraction"):
            np.testing.assert_array_equal(
                getattr(found.problem, part), getattr(wanted.problem, part)
            )
    assert not (tmp_path / "shards.h5.parts").exists()


@pytest.mark.parametrize(
    ("partition", "problem", "complaint"),
    [
        ("absent", "mbb", "Error: SLURM refused the jobs: invalid partition"),
        ("test", "absent.yaml", "Error: absent.yaml"),
    ],
)
def test_mistakes_are_explained(slurm, started, tmp_path, partition, problem, complaint):
    (tmp_path / "site" / "local").mkdir(parents=True)
    (tmp_path / "site" / "local" / "default.yaml").write_text(f"partition: {partition}\n")
    launcher = started(
        "optimize", "--config-dir=site", "-m", f"problem={problem}", *SMALL, through=slurm
    )
    assert launcher.wait(600) == 1
    assert complaint in launcher.output()
    assert "Traceback" not in launcher.output()


def test_ctrl_c_leaves_the_jobs_to_slurm(slurm, started, until):
    held = ("hydra.launcher.name=held", "+hydra.launcher.additional_parameters.hold=true")
    launcher = started("optimize", "-m", "problem=mbb", *SMALL, *held, through=slurm)
    until(lambda: ask(slurm, "squeue", "--noheader", "--name=held"), launcher)
    launcher.send_signal(2)
    assert launcher.wait(60) == 130
    assert "scancel" in launcher.output()
    assert "Traceback" not in launcher.output()
    ask(slurm, "scancel", job_of(slurm, "held"))


def test_a_dry_run_prints_the_script_that_slurm_receives(slurm, started, until, tiny):
    held = ("hydra.launcher.name=dry", "+hydra.launcher.additional_parameters.hold=true")
    command = ("train", "-m", *tiny, "seed=0,1", *TWO_NODES, *SMALL, *held, "hydra.sweep.dir=s")
    dry, launcher = (started(*command, f"dry_run={v}", through=slurm) for v in ("true", "false"))
    until(lambda: ask(slurm, "squeue", "--noheader", "--name=dry"), launcher)
    job = job_of(slurm, "dry").partition("_")[0]
    received = ask(slurm, "scontrol", "write", "batch_script", job, "-")
    launcher.kill()
    ask(slurm, "scancel", job)
    assert dry.wait(600) == 0, dry.output()
    assert "--nodes=2" in received
    assert dry.output().partition("would get this script:")[2].strip() == received
