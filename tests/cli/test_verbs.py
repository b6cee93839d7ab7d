import argparse
import json
from pathlib import Path

import numpy as np
import pytest

import topogan as tg
from topogan.cli.verbs import VERBS


@pytest.mark.parametrize("verb", VERBS)
def test_help_starts_with_the_purpose_and_an_example(cli, verb):
    status, printed, _ = cli(verb, "--help")
    assert status == 0
    assert printed.startswith(VERBS[verb].purpose)
    assert printed.index(VERBS[verb].example) < printed.index("plugins:")


@pytest.mark.parametrize("command", [("optimize", "steps=3"), ("predict", "polish=3")])
def test_a_design_is_written_with_its_true_compliance(cli, command):
    assert cli(*command, "problem=cantilever", "out=result")[0] == 0
    summary = json.loads(Path("result/summary.json").read_text())
    solution = tg.solve(tg.load_problem("cantilever"), np.load("result/design.npy"))
    assert summary["compliance"] == pytest.approx(solution.compliance)
    assert len(summary["history"]) == 3
    assert Path("result/design.png").read_bytes().startswith(b"\x89PNG")


def test_both_designers_print_the_compliance_in_black_and_white(cli):
    problem = tg.load_problem("mbb")
    for command in (["optimize", "steps=20"], ["optimize", "steps=20", "crisp=true"], ["predict"]):
        _, printed, _ = cli(*command, "problem=mbb", "out=result")
        cut = tg.solve(problem, np.load("result/design.npy") >= 0.5).compliance
        summary = json.loads(Path("result/summary.json").read_text())
        assert float(printed.split()[1]) == pytest.approx(cut, rel=1e-5)
        assert summary["delivered_compliance"] == pytest.approx(cut)
        assert ("checked in" in printed) == bool(summary["check"]) == (command == ["predict"])
    assert "checked" not in cli("predict", "problem=mbb", "out=result", "check=false")[1]


@pytest.mark.parametrize(
    ("experiment", "problem"),
    [("null", "mbb"), pytest.param("heat_sink", "heat_sink", marks=pytest.mark.slow)],
)
@pytest.mark.slow
def test_the_whole_path_from_nothing_to_a_design(cli, experiment, problem):
    chosen = [] if experiment == "null" else [f"experiment={experiment}"]
    status, printed, _ = cli("train", *chosen, "debug=fast", "logger=csv", "hydra.run.dir=run")
    assert status == 0
    assert "nearest training design" in printed
    assert str(Path("run/report/report.html").absolute()) in printed
    for name in ("metrics.csv", "checkpoints/best.ckpt", "checkpoints/last.ckpt", "previews"):
        assert Path("run", name).exists()

    assert cli("evaluate", "model=run", "out=again", "explain=true", "baselines=false")[0] == 0
    first, again = (json.loads(Path(f, "report.json").read_text()) for f in ("run/report", "again"))
    assert again["summary"]["model"]["mean"] == pytest.approx(first["summary"]["model"]["mean"])
    assert "energy" in again["error_growth_when_shuffled"]
    assert len(list(Path("data").glob("*.h5"))) == 1

    status, _, warnings = cli("predict", "model=run", f"problem={problem}", "out=design")
    assert status == 0
    assert "Outside the model's training" in warnings


def test_overridden_recipes_get_files_of_their_own(cli):
    small = ("data.width=8", "data.height=6", "data.train=2", "data.validation=0", "data.test=0")
    for seed in (0, 1, 0):
        assert cli("generate", *small, f"data.seed={seed}")[0] == 0
    assert len(list(Path("data").glob("square32-*.h5"))) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["trian"], "Did you mean 'train'"),
        (["optimize"], "problem is missing"),
        (["optimize", "problem=absent.yaml"], "absent.yaml: no such file"),
        (["optimize", "problem=mbb", "stesp=3"], "stesp"),
        (["optimize", "problem=mbb", "steps=many"], "steps is 'many'"),
        (["optimize", "problem=mbb", "start=absent.npy"], "absent.npy: no such file"),
        (["optimize", "problem=mbb", "steps=0", "out=/dev/null/x"], "cannot be written"),
        (["predict", "problem=mbb", "model=absent"], "absent: no such file"),
        (["predict", "problem=mbb", "polish=-1"], "polish is -1"),
        (["generate", "data.suite=nice"], "unknown suite"),
        (["generate", "data.held_out=clamp"], "go together"),
        (["evaluate", "data.path=absent.h5"], "absent.h5: no such file"),
        (["train", "experiment=absent"], "experiment/absent"),
        (["train", "debug=fast", "n_critic=0"], "n_critic is 0"),
        (["train", "debug=fast", "generator.norm=layr"], "unknown norm"),
        (["train", "debug=fast", "+generator.widht=3"], "widht"),
    ],
)
def test_bad_input_gets_a_short_error(cli, arguments, cause):
    status, _, complaint = cli(*arguments)
    assert status == 1
    assert cause in complaint
    assert "Traceback" not in complaint
    assert len(complaint[complaint.index("Error: ") :].splitlines()) < 25


def test_a_terminal_without_unicode_is_no_error(python):
    assert "input ? gradient" in python("-m", "topogan", "evaluate", "-h", PYTHONIOENCODING="ascii")


def test_a_models_path_can_be_typed_or_swept_in_yaml_though_train_has_such_a_group(cli):
    Path("own/paper").mkdir(parents=True)
    Path("own/paper/one.yaml").write_text("# @package _global_\nmodel: in_yaml\n")
    Path("own/paper/many.yaml").write_text(
        "# @package _global_\nhydra: {sweeper: {params: {model: 'first,second'}}}\n"
    )
    common = ("predict", "--config-dir=own", "problem=mbb")
    assert "in_yaml: no such file" in cli(*common, "+paper=one")[2]
    assert "gan: no such file" in cli(*common, "+paper=one", "model=gan")[2]
    assert "Job 1 failed: second: no such file" in cli(*common, "+paper=many", "-m")[2]
    assert "model: typed" in cli("predict", "model=typed", "--help")[1]


def test_hydras_parser_passes_the_check_that_python_3_14_makes(cli, monkeypatch):
    add_argument = argparse.ArgumentParser.add_argument

    def strict(self, *names, **options):
        assert isinstance(options.get("help", ""), str)
        return add_argument(self, *names, **options)

    monkeypatch.setattr(argparse.ArgumentParser.__bases__[-1], "add_argument", strict)
    assert cli("optimize", "problem=cantilever", "steps=1")[0] == 0
