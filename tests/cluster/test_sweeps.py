import json
import math
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

import topogan as tg
from topogan.cli.job import composition
from topogan.data.generation import generate, generate_shard
from topogan.data.recipe import Recipe
from topogan.inference.checkpoint_file import read_checkpoint

pytestmark = pytest.mark.slow
SMALL_DATA = ("data.width=12", "data.height=8", "data.train=2", "data.validation=1", "data.test=0")
PARALLEL = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")


def stored(path):
    return yaml.safe_load(Path(path).read_text())


def test_each_job_has_a_folder_a_seed_and_a_wandb_run(cli, tiny, probes):
    sweep = ("logger=wandb", "seed=1,2", "-m", "hydra.sweep.dir=études (1)")
    status, printed, said = cli("train", *tiny, *sweep)
    assert status == 0, said
    folders = [Path("études (1)", number) for number in "01"]
    runs = [probes.wandb_run(folder) for folder in folders]
    assert [run["config"]["seed"] for run in runs] == [1, 2]
    assert [run["name"] for run in runs] == ["études (1)/0", "études (1)/1"]
    assert {run["group"] for run in runs} == {"études (1)"}
    assert runs[0]["id"] != runs[1]["id"]
    assert [len(run["history"]) for run in runs] == [4, 4]
    assert stored(folders[1] / "config.yaml")["seed"] == 2
    assert stored(folders[1] / "run.json")["code"]["topogan"] == tg.__version__
    status, table, _ = cli("evaluate", "model=études (1)")
    assert "2/2" in table
    assert table.partition("To write this table")[0].strip() in printed


def test_a_stopped_sweep_starts_no_more_jobs_and_can_be_repeated(cli, tiny, probes):
    sweep = ("train", "-m", *tiny, "seed=0,1", "hydra.sweep.dir=s", probes.probe("Witness"))
    stopping = (*sweep, probes.probe("Signal", step=3, cause="SIGINT"))
    assert cli(*stopping)[0] == 130
    assert not Path("s/1").exists()
    assert cli(*stopping)[0] == 130  # the first job finishes, and the second is stopped
    assert "Run 1: stopped by SIGINT after step 3" in cli("evaluate", "model=s")[1]
    assert cli(*stopping)[0] == 0
    assert probes.steps_run(Path("s/0")) == probes.steps_run(Path("s/1")) == [1, 2, 3, 4]


def test_a_diverged_job_fails_the_sweep_but_not_the_next_job(cli, tiny):
    status, _, said = cli(
        "train", "-m", *tiny, "optimizer.generator.lr=1e30,1e-3", "hydra.sweep.dir=s"
    )
    assert status == 1
    assert "Job 0 failed: the term" in said
    assert Path("s/1/result.json").exists()
    assert "Run 0: diverged" in cli("evaluate", "model=s")[1]


def test_a_search_outlives_a_diverged_trial(cli, tiny):
    search = ("search=optuna", "hydra.sweeper.n_trials=4", "hydra.sweep.dir=s")
    rates, study = (
        "optimizer.generator.lr=1e30,1e-3,1e29",
        "hydra.sweeper.storage=sqlite:///study.db",
    )
    status, printed, said = cli("train", *tiny, *search, rates, study)
    assert status == 0, said
    results = {path.parent: stored(path) for path in Path("s").glob("*/result.json")}
    assert 0 < len(results) < 4
    assert printed.count(": diverged") == 4 - len(results)
    best, found = (
        min(results, key=lambda f: results[f]["val/compliance_error"]),
        stored("s/optimization_results.yaml"),
    )
    assert found["best_value"] == results[best]["val/compliance_error"]
    config = stored(best / "config.yaml")
    assert found["best_params"] == {
        "n_critic": config["n_critic"],
        **{f"optimizer.{n}.lr": config["optimizer"][n]["lr"] for n in ("generator", "critic")},
        **{f"loss.{n}.weight": config["loss"][n]["weight"] for n in ("adversarial", "volume")},
    }
    assert math.isfinite(tg.train(f"resume={best}", "trainer.max_steps=5").metrics["val/mse"])


def test_a_stored_search_is_carried_on_and_extended(cli, tiny, probes):
    import optuna

    study = ("hydra.sweeper.storage=sqlite:///study.db", "hydra.sweeper.study_name=mine")
    layout = ("hydra.sweep.dir=s", "hydra.sweep.subdir=t/n${hydra.job.num}")
    stop = probes.probe("Signal", step=1)
    search = ("train", *tiny, "trainer.max_steps=2", "search=optuna", *study, *layout, stop)
    for done in "013":  # the first batch runs through, and the second is stopped
        Path(f"s/t/n{done}").mkdir(parents=True)
        Path(f"s/t/n{done}/Signal").touch()
    assert cli(*search, "hydra.sweeper.n_trials=3")[0] == 143
    first = Path("s/t/n0/model.safetensors").stat().st_mtime_ns
    for trials in (3, 4, 4):
        status, printed, said = cli(*search, f"hydra.sweeper.n_trials={trials}")
        assert status == 0, said
        assert ("n2 after step 1" in printed) == (trials == 3)
        assert len(list(Path("s").rglob("config.yaml"))) == trials
    assert {path.name for path in Path("s").glob("*/*")} == {"n0", "n1", "n2", "n3"}
    assert Path("s/t/n0/model.safetensors").stat().st_mtime_ns == first
    results = [stored(f"s/t/n{n}/result.json")["val/compliance_error"] for n in range(4)]
    told = optuna.load_study(study_name="mine", storage="sqlite:///study.db").trials
    assert [trial.value for trial in told if trial.value is not None] == results
    configs = [stored(f"s/t/n{n}/config.yaml") for n in range(4)]
    assert len({config["optimizer"]["critic"]["lr"] for config in configs}) == 4

    assert "batch_size = 4, not 2" in cli(*search, "hydra.sweeper.n_trials=4", "batch_size=2")[2]
    assert "sweep's folder" in cli("train", *tiny, "hydra.run.dir=s")[2]
    assert "a sweep of topogan train" in cli("generate", "-m", "hydra.sweep.dir=s")[2]


def test_a_sweep_in_nested_folders_is_one_sweep(cli, tiny):
    layout = ("hydra.sweep.dir=s", "hydra.sweep.subdir=seed/${seed}/run", "trainer.max_steps=1")
    status, printed, said = cli("train", "-m", *tiny, "seed=0,1", *layout)
    assert (status, "2/2" in printed) == (0, True), said
    assert stored("s/seed/1/run/run.json")["sweep"] == "s"
    printed = cli("evaluate", "model=s", "baselines=false", "polish=[]", "out=again")[1]
    assert "seed/0/run seed/1/run" in printed
    assert len(list(Path("again").rglob("report.json"))) == 2


@pytest.mark.parametrize(
    ("override", "complaint"),
    [
        ("batch_size=0", "Error: batch_size is 0"),
        ("optimizer.generator.lr=1e30", "no run finished"),
    ],
)
def test_a_search_that_cannot_work_fails(cli, tiny, override, complaint):
    status, _, said = cli("train", *tiny, "search=optuna", "hydra.sweeper.n_trials=1", override)
    assert status != 0
    assert complaint in f"{said}{status}"


def test_parallel_jobs_save_at_ctrl_c_and_carry_on(started, until, probes, tmp_path):
    quiet = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false", "loader.workers=1")
    sweep = ("-m", "seed=0,1", *PARALLEL, "hydra.sweep.dir=s", probes.probe("Wait", step=3))
    sweep += ("experiment=trial_start", "data=square32")  # the workers must find conf/stages too
    launcher = started("train", *quiet, *sweep)
    folders = [tmp_path / "s" / number for number in "01"]
    until(lambda: all((folder / "Wait").exists() for folder in folders), launcher)
    os.killpg(launcher.pid, signal.SIGINT)  # as a terminal does
    assert launcher.wait(60) == 130
    assert "Traceback" not in launcher.output(), launcher.output()
    assert launcher.output().count(" 0/16 ") == 1  # both needed the data set, and one made it
    for folder in folders:
        assert read_checkpoint(folder)["global_step"] == 3


def test_a_parallel_job_that_fails_is_explained(started, tmp_path):
    sweep = ("-m", "problem=cantilever,absent.yaml", "steps=1", "out=designs", *PARALLEL)
    launcher = started("optimize", *sweep)
    assert launcher.wait(600) == 1
    assert "Error: absent.yaml" in launcher.output()
    assert "Traceback" not in launcher.output()
    assert (tmp_path / "designs" / "0" / "design.npy").exists()


def test_every_other_verb_sweeps(cli, train_tiny, tiny_data):
    model = train_tiny().folder
    Path("table.csv").write_text(
        "a,b\n" + "".join(f"{n},{2 * n if n % 7 else ''}\n" for n in range(40))
    )
    sweeps = {
        "generate": (*SMALL_DATA, "data.seed=0,1", "out=made.h5"),
        "optimize": ("problem=cantilever", "steps=1,2", "out=simp"),
        "predict": ("problem=cantilever", f"model={model}", "polish=0,1"),
        "evaluate": (f"model={model}", "split=test,validation", "baselines=false", "polish=[]"),
        "export": ("design=simp/0,simp/1",),
        "impute": ("table=table.csv", "debug=fast", "seed=0,1"),
    }
    for verb, overrides in sweeps.items():
        status, _, said = cli(verb, "-m", *overrides, f"hydra.sweep.dir={verb}")
        assert status == 0, said
        assert stored(f"{verb}/0/config.yaml") != stored(f"{verb}/1/config.yaml")
        assert json.loads(Path(verb, "1", "run.json").read_text())["code"]
    assert [tg.load_dataset(f"made-{n}.h5").settings["seed"] for n in (0, 1)] == [0, 1]
    assert all(Path("predict", number, "design.npy").exists() for number in "01")


def test_a_storage_that_cannot_be_opened_is_named(cli):
    status, _, said = cli("train", "search=optuna", "hydra.sweeper.storage=sqlite:///absent/s.db")
    assert (status, "Error: hydra.sweeper.storage cannot be opened" in said) == (1, True)


def test_a_search_needs_something_to_minimise(cli):
    search = ("-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "data.seed=range(0,9)")
    status, _, said = cli("generate", *SMALL_DATA, *search)
    assert status == 1
    assert "Error: topogan generate gives a search nothing to minimise" in said


def test_jobs_that_need_the_same_data_make_it_once(tmp_path, monkeypatch):
    solve, solved = Recipe.solve, []
    monkeypatch.setattr(Recipe, "solve", lambda *given: solved.append(1) or solve(*given))
    recipe = Recipe(width=12, height=8, train=3, validation=1, test=0)
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(lambda _: generate(recipe, tmp_path / "a.h5", progress=False), "abc"))
    assert len(solved) == 4
    assert len({dataset.identity for dataset in made}) == 1


def test_a_shard_that_is_overtaken_leaves_no_parts(tmp_path, monkeypatch):
    def overtaken(*given):
        monkeypatch.undo()
        generate(recipe, tmp_path / "a.h5", progress=False)
        return Recipe.solve(*given)

    recipe = Recipe(width=12, height=8, train=2, validation=0, test=0)
    monkeypatch.setattr(Recipe, "solve", overtaken)
    assert len(generate_shard(recipe, tmp_path / "a.h5", 0, 2, workers=1)) == 2
    assert not (tmp_path / "a.h5.parts").exists()


@pytest.mark.parametrize(
    ("verb", "overrides", "nodes", "tasks", "gpus"),
    [
        ("generate", ["hydra/launcher=slurm_cpu"], 1, 1, None),
        ("train", ["hydra/launcher=slurm_gpu"], 1, 1, 1),
        (
            "train",
            ["hydra/launcher=slurm_gpu", "trainer.devices=4", "trainer.num_nodes=2"],
            2,
            4,
            4,
        ),
    ],
)
def test_launchers_ask_for_a_task_a_device(verb, overrides, nodes, tasks, gpus):
    site = ("++local.partition=small", "++local.gpu_partition=large", "++local.account=lab")
    launcher = composition(verb, [*overrides, *site]).hydra.launcher
    assert (launcher.nodes, launcher.tasks_per_node, launcher.gpus_per_node) == (nodes, tasks, gpus)
    assert (launcher.partition, launcher.account) == ("large" if gpus else "small", "lab")
    assert launcher.max_num_timeout > 0


def test_slurm_that_is_absent_is_explained(cli, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_: None)
    monkeypatch.setenv("PATH", "")
    status, _, said = cli("optimize", "-m", "problem=mbb", "hydra/launcher=slurm_cpu")
    assert status == 1
    assert "this machine has no SLURM" in said
