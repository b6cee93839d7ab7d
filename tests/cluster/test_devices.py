import json
import os
import signal

import psutil
import pytest
import torch
from lightning.pytorch.plugins import MixedPrecision

import topogan as tg
from topogan import experiment
from topogan.errors import TopoganError
from topogan.inference.checkpoint_file import read_checkpoint

TWO = ("trainer.devices=2", "trainer.accelerator=cpu")


@pytest.mark.slow
def test_two_processes_agree_and_can_be_stopped_and_resumed(train_tiny, probes, tmp_path):
    same = (*TWO, *probes.STATEFUL, "critic.norm=spectral", "batch_size=3", probes.probe("Witness"))
    whole = train_tiny(*same).folder
    first, second = probes.witnessed(whole, 0), probes.witnessed(whole, 1)
    probes.assert_identical(first["weights"], second["weights"])
    assert not set(first["noise"]) & set(second["noise"])
    assert all(a != b for a, b in zip(first["rows"], second["rows"], strict=True))
    rows = probes.metrics_rows(whole)
    own = [seen["losses"][2][1] for seen in (first, second)]
    assert own[0] != own[1]
    assert rows[0]["generator/loss"] == pytest.approx(sum(own) / 2, rel=1e-5)
    assert rows[0]["critic/gradient_penalty"] > 0

    with pytest.raises(SystemExit):  # only the second process gets the signal
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=3, rank=1))
    assert read_checkpoint(tmp_path)["global_step"] == 3
    tg.train(f"resume={tmp_path}")
    assert probes.steps_run(tmp_path, 0) == probes.steps_run(tmp_path, 1) == [1, 2, 3, 4]
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole))
    assert probes.metrics_rows(tmp_path) == rows
    assert "RANK" not in os.environ
    assert not [
        child for child in psutil.Process().children() if "topogan.cli.rank" in child.cmdline()
    ]


@pytest.mark.slow
def test_each_job_of_a_sweep_runs_once_on_both_devices(cli, tiny, probes, tmp_path):
    # Two validation batches, of 3 problems and 1. With no learning, one process must find the same.
    still = (*tiny, "batch_size=3", "optimizer.generator.lr=0", probes.probe("Witness"))
    status, _, said = cli("train", "-m", *still, *TWO, "n_critic=1,3", "hydra.sweep.dir=sweep")
    assert status == 0, said
    assert sorted(path.name for path in tmp_path.glob("sweep/*")) == ["0", "1", "multirun.yaml"]
    for number, n_critic in enumerate((1, 3)):
        for rank in (0, 1):
            losses = probes.witnessed(tmp_path / "sweep" / str(number), rank)["losses"]
            assert len(losses) == 4 * (n_critic + 1)
    together = json.loads((tmp_path / "sweep" / "0" / "result.json").read_text())
    assert together == pytest.approx(tg.train(*still).metrics, rel=1e-5)


@pytest.mark.slow
def test_a_process_that_fails_is_reported_and_leaves_no_one_waiting(train_tiny, probes):
    with pytest.raises(TopoganError, match=r"(?s)rank1 failed.*the probe's crash"):
        train_tiny(*TWO, probes.probe("Crash", step=1, rank=1))


@pytest.mark.slow
def test_the_other_processes_end_when_the_first_is_killed(started, until, tiny, probes, tmp_path):
    wait = probes.probe("Wait", step=3, rank=1)
    first = started("train", *tiny, *TWO, "hydra.run.dir=run", wait)
    until((tmp_path / "run" / "Wait").exists, first)
    others = psutil.Process(first.pid).children()
    assert others
    first.send_signal(signal.SIGKILL)
    first.wait()
    _, left = psutil.wait_procs(others, timeout=10)
    assert all(other.status() == psutil.STATUS_ZOMBIE for other in left)
    assert tg.train(f"resume={tmp_path / 'run'}", "trainer.devices=1").metrics


def test_bfloat16_trains_with_the_penalty(train_tiny, probes):
    mixed, exact = (
        probes.metrics_rows(train_tiny(f"trainer.precision={precision}").folder)[0]
        for precision in ("bf16-mixed", "32-true")
    )
    assert mixed["critic/gradient_penalty"] != exact["critic/gradient_penalty"]
    assert mixed == pytest.approx(exact, rel=0.05, abs=0.02)


def test_both_networks_pass_through_the_gradient_scaler(train_tiny, probes, monkeypatch):
    """16-mixed needs a GPU, but its scaler does not. A power of two changes no digit."""

    class Scaled(MixedPrecision):
        def autocast_context_manager(self):
            return torch.autocast("cpu", enabled=False)

    class ScalingTrainer(experiment.Trainer):
        def __init__(self, *, plugins=(), precision=None, **options):
            super().__init__(plugins=[*plugins, Scaled("16-mixed", "cpu", scaler)], **options)

    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    plain = [
        f"optimizer.{n}.{k}" for n in ("generator", "critic") for k in ("name=sgd", "betas=null")
    ]
    unscaled = train_tiny(*plain, "trainer.precision=32-true")
    monkeypatch.setattr(experiment, "Trainer", ScalingTrainer)
    scaled = train_tiny(*plain)
    assert scaler.state_dict()["_growth_tracker"] == 4 * 3
    torch.testing.assert_close(probes.weights(scaled.folder), probes.weights(unscaled.folder))


def test_a_lone_slurm_task_is_not_left_to_lightnings_requeueing(train_tiny, probes, monkeypatch):
    for name in ("SLURM_NTASKS", "SLURM_JOB_ID", "SLURM_STEP_NUM_TASKS"):
        monkeypatch.setenv(name, "1")
    with pytest.raises(SystemExit, match="138"):
        train_tiny(probes.probe("Signal", step=1, cause="SIGUSR1"))
