import json
import signal
from importlib import import_module
from pathlib import Path

import pytest
from filelock import FileLock

import topogan as tg
from topogan.errors import InputError, TopoganError
from topogan.inference.checkpoint_file import read_checkpoint

pytestmark = pytest.mark.slow

# An epoch is four batches and a step takes three, so steps 3 and 5 end in mid-epoch.
SEVEN = ("trainer.max_steps=7", "trainer.val_check_interval=4", "trainer.log_every_n_steps=2")


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cluster")
    return import_module("probes")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("stops", [(3, 5), (4,)], ids=["between validations", "at a validation"])
def test_a_stopped_run_ends_as_one_never_stopped(train_tiny, probes, tmp_path, workers, stops):
    same = (*SEVEN, *probes.STATEFUL, f"loader.workers={workers}", probes.probe("Witness"))
    whole = train_tiny(*same)
    for step in stops:
        with pytest.raises(SystemExit) as stop:
            train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=step))
        assert stop.value.code == 143
        assert read_checkpoint(tmp_path)["global_step"] == step
        assert not (tmp_path / "result.json").exists()
        (tmp_path / "Signal").rename(tmp_path / "spent")
    run = tg.train(f"resume={tmp_path}")

    assert run.folder == tmp_path
    assert probes.steps_run(tmp_path) == [1, 2, 3, 4, 5, 6, 7]
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole.folder))
    assert probes.weights(tmp_path)["averaged.n_averaged"] == 7
    assert run.metrics == whole.metrics
    assert probes.metrics_rows(tmp_path) == probes.metrics_rows(whole.folder)
    assert [row["step"] for row in probes.metrics_rows(tmp_path)] == [2, 4, 6, 7]


def test_a_stopped_flow_ends_as_one_never_stopped(train_tiny, probes, tmp_path):
    same = (*SEVEN, "model=flow", "model.steps=2", "average_generator=0.9", "pose=augment")
    whole = train_tiny(*same)
    with pytest.raises(SystemExit):
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=5))
    (tmp_path / "Signal").rename(tmp_path / "spent")
    assert tg.train(f"resume={tmp_path}").metrics == whole.metrics
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole.folder))


@pytest.mark.parametrize(("minutes", "saved"), [(10, 4), (0, 5)])
def test_a_crash_goes_back_to_the_last_checkpoint(train_tiny, probes, tmp_path, minutes, saved):
    same = (*SEVEN, *probes.STATEFUL, "trainer.log_every_n_steps=1")
    whole = train_tiny(*same)
    again = (*same, f"hydra.run.dir={tmp_path}", f"checkpoint_minutes={minutes}")
    with pytest.raises(ZeroDivisionError):
        train_tiny(*again, probes.probe("Crash", step=6))
    assert read_checkpoint(tmp_path)["global_step"] == saved
    train_tiny(*again)
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole.folder))
    assert probes.metrics_rows(tmp_path) == probes.metrics_rows(whole.folder)


def test_a_table_task_resumes_exactly_too(probes, tmp_path):
    same = ("experiment=penalized_regression", "debug=fast", "logger=csv", "callbacks=none", *SEVEN)
    whole = tg.train(*same, f"hydra.run.dir={tmp_path / 'whole'}")
    with pytest.raises(SystemExit):
        tg.train(*same, f"hydra.run.dir={tmp_path / 'cut'}", probes.probe("Signal", step=3))
    cut = tg.train(f"resume={tmp_path / 'cut'}")
    probes.assert_identical(probes.weights(cut.folder), probes.weights(whole.folder))
    assert probes.metrics_rows(cut.folder) == probes.metrics_rows(whole.folder)


@pytest.mark.parametrize(("cause", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGUSR1", 138)])
def test_an_unfinished_run_never_exits_0(cli, probes, tiny_data, tmp_path, cause, status):
    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    stop = probes.probe("Signal", step=1, cause=cause)
    quiet = ("debug=fast", "logger=csv", "callbacks=none", f"data.path={tiny_data.path}")
    found, _, said = cli("train", *quiet, "hydra.run.dir=my run", stop)
    assert found == status
    assert f"stopped by {cause} after step 1" in said
    assert f"topogan train 'resume={tmp_path}/my run'" in said
    assert cause in json.loads(Path("my run/run.json").read_text())["problem"]
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before


@pytest.mark.parametrize("name", ["Signal", "Impatient"])
def test_ctrl_c_in_a_notebook_is_a_keyboard_interrupt(train_tiny, probes, name):
    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(probes.probe(name, step=1, cause="SIGINT"))
    assert signal.getsignal(signal.SIGINT) == before


def test_a_signal_in_the_last_step_is_not_swallowed(train_tiny, probes, tmp_path):
    with pytest.raises(SystemExit):
        train_tiny(
            f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=4), probes.probe("Witness")
        )
    assert tg.train(f"resume={tmp_path}").metrics["step"] in (2, 4)
    assert probes.steps_run(tmp_path) == [1, 2, 3, 4]


def test_a_run_that_stopped_early_is_not_trained_on(train_tiny, probes):
    early = "+callbacks.early={_target_:lightning.pytorch.callbacks.EarlyStopping,monitor:val/mse,stopping_threshold:9}"  # noqa: E501
    run = train_tiny(early, probes.probe("Witness"))
    (run.folder / "result.json").unlink()  # as if killed while it was being judged
    assert tg.train(f"resume={run.folder}").metrics == run.metrics
    assert probes.steps_run(run.folder) == [1, 2]


def test_a_used_folder_loses_nothing(train_tiny, tmp_path):
    here = (f"hydra.run.dir={tmp_path}", "n_critic=1")
    run = train_tiny(*here)
    before = contents(tmp_path)
    assert train_tiny(*here).metrics == run.metrics
    with pytest.raises(InputError, match="seed = 0, not 1"):
        train_tiny(*here, "seed=1")
    for overrides, complaint in [
        (["generator.width=8"], "generator.width = 32, not 8"),
        (["n_critic=2"], "n_critic = 1, not 2"),  # which is the default
        (["+loss=compliance"], "loss.compliance.weight"),
        (["~loss.volume"], "loss.volume.weight"),
        (["experiment=release"], "its run has"),
        (["trainer.max_steps=3"], "trainer.max_steps is 3"),
        (["trainer.max_steps=9", "trainer.precision=7"], "trainer: "),
    ]:
        with pytest.raises(InputError, match=complaint):
            tg.train(f"resume={tmp_path}", *overrides)
    assert contents(tmp_path) == before

    tg.train(f"resume={tmp_path}", "trainer.max_steps=6")
    assert read_checkpoint(tmp_path)["global_step"] == 6
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == [
        "best.ckpt",
        "last.ckpt",
    ]
    assert "n_critic=1" in json.loads((tmp_path / "run.json").read_text())["overrides"]


def test_a_model_without_its_run_is_not_overwritten(train_tiny, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        train_tiny(f"hydra.run.dir={tmp_path}")
    with pytest.raises(InputError, match="not a training run's folder"):
        tg.train(f"resume={tmp_path}")


def test_two_processes_cannot_share_a_folder(train_tiny, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(TopoganError, match="another process"):
        train_tiny(f"hydra.run.dir={tmp_path}")


def test_a_run_older_than_some_keys_of_its_terms_goes_on_without_them(train_tiny, tmp_path):
    same = ("critic=none", "loss=[simp_step,compliance]", f"hydra.run.dir={tmp_path}")
    older = ("~loss.simp_step.void", "~loss.simp_step.greying", "~loss.compliance.sharp")
    train_tiny(*same, *older, "trainer.max_steps=1")
    assert train_tiny(*same, "trainer.max_steps=2").folder == tmp_path
    saved = read_checkpoint(tmp_path)
    assert saved["global_step"] == 2
    assert "void" not in saved["hyper_parameters"]["loss"]["simp_step"]
