import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
import torch

import topogan as tg
from topogan.errors import Diverged, InputError, TopoganError
from topogan.inference.checkpoint_file import read_checkpoint

pytestmark = pytest.mark.slow
CLUSTER = Path(__file__).parents[1] / "cluster"


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cluster")
    return import_module("probes")


def test_a_checkpoint_is_plain_data(train_tiny):
    run = train_tiny("callbacks=default", "~callbacks.previews", "average_generator=0.9")
    for name in ("last", "best"):
        saved = torch.load(run.folder / "checkpoints" / f"{name}.ckpt", weights_only=True)
        assert saved["topogan"] == {"version": 1}
        assert len(saved["optimizer_states"]) == len(saved["lr_schedulers"]) == 2


@pytest.mark.parametrize("state", ["missing", "damaged"])
def test_without_its_last_checkpoint_a_run_goes_on_from_the_best(
    train_tiny, probes, tmp_path, capsys, state
):
    same = ("trainer.max_steps=5", probes.probe("Witness"))
    with pytest.raises(SystemExit):
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=3))
    last = tmp_path / "checkpoints" / "last.ckpt"
    content = bytearray(last.read_bytes())
    weight = read_checkpoint(last)["state_dict"]["generator.network.stem.weight"]
    content[content.index(bytes(weight.untyped_storage()))] ^= 1
    last.write_bytes(content) if state == "damaged" else last.unlink()
    (tmp_path / "model.safetensors").unlink()  # as after a kill between the two

    tg.train(f"resume={tmp_path}")
    assert f"last.ckpt is {state}, so the run goes on from best.ckpt" in capsys.readouterr().err
    assert probes.steps_run(tmp_path) == [1, 2, 3, 3, 4, 5]
    whole = train_tiny(*same).folder
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole))
    assert probes.metrics_rows(tmp_path) == probes.metrics_rows(whole)
    assert len({(f / "model.safetensors").read_bytes() for f in (tmp_path, whole)}) == 1
    assert state == "missing" or last.with_suffix(".damaged").read_bytes() == content


def test_a_run_that_has_lost_its_best_model_for_good_says_so(train_tiny, capsys):
    folder = train_tiny("monitor=val/failure_rate").folder  # which is as bad at step 4 as at 2
    for name in ("model.safetensors", "checkpoints/best.ckpt"):
        (folder / name).unlink()
    with pytest.raises(InputError, match="no checkpoint has its weights"):
        tg.train(f"resume={folder}")
    run = tg.train(f"resume={folder}", "trainer.max_steps=5")
    assert "The next validation makes a new one" in capsys.readouterr().err
    assert run.predictor.details["trained_on"]["steps"] == run.metrics["step"] == 5


def test_without_any_checkpoint_a_model_is_never_trained_over(train_tiny):
    folder = train_tiny("trainer.max_steps=2").folder
    model = (folder / "model.safetensors").read_bytes()
    for name in ("result.json", "model.safetensors", "checkpoints/last.ckpt"):
        (folder / name).unlink()
    assert tg.train(f"resume={folder}").metrics["step"] == 2
    assert (folder / "model.safetensors").read_bytes() == model

    shutil.rmtree(folder / "checkpoints")
    (folder / "result.json").unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=r"last\.ckpt: it is missing, and no best\.ckpt"):
        tg.train(f"resume={folder}")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("step", [3, 4], ids=["periodic", "validation"])
def test_weights_that_are_not_finite_are_never_saved(train_tiny, probes, tmp_path, step):
    with pytest.raises(Diverged):
        train_tiny(
            f"hydra.run.dir={tmp_path}", "checkpoint_minutes=0", probes.probe("Poison", step=step)
        )
    assert read_checkpoint(tmp_path)["global_step"] == step - 1
    assert all(weight.isfinite().all() for weight in probes.weights(tmp_path).values())


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("+trainer.gradient_clip_val=1", "clip_norm"),
        ("+trainer.accumulate_grad_batches=2", "accumulate"),
        ("+trainer.strategy=dpp", "strategy"),
        ("trainer.num_nodes=2", "one task a device"),
        ("trainer.accelerator=abacus", "abacus"),
        ("trainer.devices=0", "devices"),
        ("checkpoint_minutes=soon", "checkpoint_minutes"),
    ],
)
def test_settings_that_cannot_work_are_explained(train_tiny, override, advice):
    with pytest.raises(InputError, match=advice):
        train_tiny(override)


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second file system")
def test_thirty_kills_leave_a_checkpoint_every_time(probes, python, tiny_data, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        assert os.stat(elsewhere).st_dev != tmp_path.stat().st_dev  # noqa: PTH116
        said = python(CLUSTER / "killer.py", tiny_data.path, TMPDIR=elsewhere)
    print(said)
    steps = [int(line.split()[1]) for line in said.splitlines() if line.startswith("loaded")]
    assert len(steps) == 30
    assert steps == sorted(steps)
    assert steps[-1] > steps[0]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    probes.assert_identical(probes.weights(killed), probes.weights(whole))
    assert probes.metrics_rows(killed) == probes.metrics_rows(whole)
    assert not list(killed.rglob("*.draft.*"))


def test_a_full_disk_is_explained_and_keeps_the_checkpoint(train_tiny, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("a small disk of its own needs root and a mount namespace")
    run = train_tiny()
    script = """
        mkdir disk && mount -t tmpfs -o size=8m tmpfs disk && cp -r "$1" disk/run || exit 9
        head -c 30000 /dev/zero >disk/room; cat /dev/zero >disk/rest 2>/dev/null; rm disk/room
        "$0" -m topogan train resume=disk/run trainer.max_steps=8; status=$?
        cp -r disk/run after; exit $status"""
    command = ["unshare", "--mount", "sh", "-c", script, sys.executable, run.folder]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert ".ckpt: cannot be written (No space left on device)" in done.stderr
    assert "Traceback" not in done.stderr
    last = Path("checkpoints", "last.ckpt")
    assert (tmp_path / "after" / last).read_bytes() == (run.folder / last).read_bytes()
    tg.train(f"resume={tmp_path / 'after'}")
    assert read_checkpoint(tmp_path / "after")["global_step"] == 8


def test_a_write_that_fails_halfway_keeps_the_checkpoint(train_tiny, monkeypatch):
    def half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(28, "No space left on device")

    run = train_tiny()
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(TopoganError, match="No space left"):
        tg.train(f"resume={run.folder}", "trainer.max_steps=6")
    assert read_checkpoint(run.folder)["global_step"] == 4
