from pathlib import Path

import pytest

from topogan.cli.job import Job
from topogan.cli.verbs import VERBS
from topogan.configuration import flattened


@pytest.mark.parametrize(
    "path",
    [
        "a b/c d.yaml",
        "études/träger.yaml",
        "橋.yaml",
        "copy (2)",
        "copy(2).yaml",
        "[draft] beam.yaml",
        "lr=0.1/model",
        "it's #1 & more!.yaml",
        "~/beams/a.yaml",
        "C:\\Users\\Zoë\\",
    ],
)
def test_a_path_arrives_as_typed(path):
    assert Job.composed("optimize", [f"problem={path}"]).config["problem"] == path


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("[größe, b,3]", ["größe", "b", 3]), ("'a,b'", "a,b"), ("null", None), ("{a:1}", {"a": 1})],
)
def test_hydras_own_notation_still_holds(typed, meant):
    assert Job.composed("optimize", ["problem=mbb", f"steps={typed}"]).config["steps"] == meant


@pytest.mark.parametrize("name", ["2026_12_25", "1.10", "1e3", "inf", "True", "+7"])
def test_a_path_or_a_name_that_looks_like_a_number_stays_text(name):
    keys = ("data.path", "start_from.generator", "logger.wandb.name", "resume", "hydra.run.dir")
    job = Job.composed("train", [f"{key}={name}" for key in keys])
    found = flattened(job.config) | {"hydra.run.dir": job.folder.name}
    assert [found[key] for key in keys] == [name] * len(keys)
    config = Job.composed("impute", [f"model={name}", f"columns=[a, {name},'b,1']"]).config
    assert (config["model"], config["columns"]) == (name, ["a", name, "b,1"])


def test_a_sweep_keeps_names_apart_that_are_one_number(cli, tmp_path):
    status, _, said = cli("optimize", "-m", "problem=cantilever", "steps=1", "out=1.1,1.10")
    assert status == 0, said
    assert {path.parts[-3] for path in tmp_path.glob("*/*/design.npy")} == {"1.1", "1.10"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["mbb"], "cannot read 'mbb'"),
        (["problem=[1,2"], "cannot read 'problem=[1,2'"),
        (["problem='mbb"], "cannot read"),
        (["-m", "problem=mbb", "steps=rang(0,3)"], "rang"),
        (["problem=mbb", "steps=1,2"], "Add -m"),
        (["problem=mbb", "stepz=1"], "unknown key stepz"),
        (["problem=${nothing}"], "nothing"),
        (["problem=${"], "problem"),
        ([], "problem is missing"),
        (["problem=absent.yaml"], "absent.yaml"),
        (["problem=mbb", "-m", "hydra/launcher=slurm"], "slurm_cpu"),
        (["problem=mbb", "hydra.run.dir=/dev/null/run"], "/dev/null/run"),
        (["problem=mbb", "-m", "--cfg", "job"], "Only one of"),
    ],
)
def test_a_mistake_gets_one_short_error(cli, arguments, complaint):
    status, _, said = cli("optimize", *arguments)
    assert status == 1
    assert said.startswith("Error: ")
    assert complaint in said


def test_a_verb_that_writes_elsewhere_leaves_no_empty_run(cli):
    assert cli("optimize", "problem=cantilever", "steps=0", "out=träger (1)")[0] == 0
    assert Path("träger (1)", "design.npy").exists()
    assert not list(Path().glob("runs/*/*"))


@pytest.mark.parametrize(
    ("verb", "groups"),
    [
        ("train", {"data", "generator", "critic", "loss", "experiment", "search", "debug"}),
        ("generate", {"data"}),
        ("optimize", set()),
    ],
)
def test_help_shows_only_the_verbs_own_groups(cli, verb, groups):
    section = cli(verb, "--help")[1].partition("Groups")[2].partition("\n\n")[0]
    shown = {line.split(":")[0].strip() for line in section.splitlines()[1:] if ":" in line}
    assert shown >= groups if verb == "train" else shown == groups


@pytest.mark.parametrize("verb", VERBS)
def test_help_begins_with_purpose_and_example(cli, verb):
    status, text, _ = cli(verb, "--help")
    assert status == 0
    assert text.startswith(f"{VERBS[verb].purpose}\n\nExample:\n  {VERBS[verb].example}\n\nKeys")
