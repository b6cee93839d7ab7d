"""`monitor_mode=max`: the best model, early stopping, searches and their tables."""

import math
from pathlib import Path

import pytest
import yaml

import topogan as tg
from topogan.errors import InputError
from topogan.formats.run_folder import RunFolder

MAX = ("monitor=val/mse", "monitor_mode=max")


@pytest.mark.parametrize(("mode", "best", "last"), [("max", 2, 4), ("min", 1, 3)])
def test_the_best_model_and_early_stopping_follow_the_mode(
    train_tiny, monkeypatch, mode, best, last
):
    def log_score(model):
        model.log("val/score", [1.0, 4.0, 3.0, 2.0, 2.0][model.global_step - 1])

    monkeypatch.setattr(tg.DesignGAN, "on_validation_epoch_start", log_score)
    steps = ("trainer.max_steps=5", "trainer.val_check_interval=1", "critic=none")
    stopping = ("callbacks=table", "callbacks.early_stopping.patience=2")
    run = train_tiny("monitor=val/score", f"monitor_mode={mode}", *steps, *stopping)
    assert run.metrics["step"] == run.predictor.details["trained_on"]["steps"] == best
    assert max(RunFolder(run.folder).metrics()) == last


def test_a_run_keeps_its_mode_even_if_it_is_older_than_the_key(train_tiny):
    folder = train_tiny("~monitor_mode", "trainer.max_steps=1").folder
    with pytest.raises(InputError, match="monitor_mode = 'min', not 'max'"):
        tg.train(f"resume={folder}", "monitor_mode=max")
    tg.train(f"resume={folder}", "trainer.max_steps=2")
    assert max(RunFolder(folder).metrics()) == 2


@pytest.mark.parametrize(
    ("override", "complaint"),
    [("monitor_mode=most", "Use one of: min, max"), ("monitor=val/dpp", "monitor_mode=max")],
)
def test_a_mode_that_cannot_be_meant_is_refused(train_tiny, override, complaint):
    with pytest.raises(InputError, match=complaint):
        train_tiny(override)


@pytest.mark.slow
def test_a_search_maximises_and_ranks_a_diverged_trial_last(cli, tiny_data):
    tiny = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false", "trainer.max_steps=2")
    search = ("search=optuna", "hydra.sweeper.n_trials=4", "hydra.sweep.dir=s", *MAX)
    search += ("hydra.sweep.subdir=${hydra.job.num}",)  # which only a job can resolve
    rates = "optimizer.generator.lr=1e30,1e-3,1e-2"
    status, printed, said = cli("train", *tiny, f"data.path={tiny_data.path}", *search, rates)
    assert status == 0, said
    scores = {n: RunFolder(Path("s", n)).result.get("val/mse", -math.inf) for n in "0123"}
    assert len(set(scores.values()) - {-math.inf}) in (2, 3)
    found = yaml.safe_load(Path("s/optimization_results.yaml").read_text())
    assert found["best_value"] == max(scores.values())
    ranked = [line.split()[-2] for line in printed.splitlines() if line.startswith("| ")][-4:]
    assert ranked == sorted(scores, key=lambda n: -scores[n])


def test_maximising_the_default_monitor_is_warned_of(train_tiny, capsys):
    train_tiny("monitor_mode=max")
    assert "less of val/compliance_error is better" in capsys.readouterr().err
