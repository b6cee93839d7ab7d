import json
from importlib import import_module
from pathlib import Path
from unittest.mock import MagicMock
from urllib.parse import urlsplit

import pytest
import wandb

import topogan as tg
from topogan.errors import InputError
from topogan.runs import wandb_run

pytestmark = pytest.mark.slow
PICTURES = "+callbacks.previews={_target_:topogan.training.previews.Previews,count:1}"


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cluster")
    return import_module("probes")


@pytest.fixture
def init(monkeypatch, tmp_path):
    """W&B replaced by a mock, for a user who has not logged in."""

    def connect(**options):
        offline = options["mode"] == "offline"
        run.configure_mock(offline=offline, disabled=False, url="https://wandb.invalid/run")
        return run

    run = MagicMock(resumed=False)
    mock = MagicMock(side_effect=connect, run=run)
    monkeypatch.setattr(wandb_run.wandb, "init", mock)
    monkeypatch.setattr(wandb_run.wandb, "teardown", MagicMock())
    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return mock


def logged_steps(init):
    return sorted({call.kwargs["step"] for call in init.run.log.call_args_list})


def test_a_step_is_a_generator_update_and_logs_the_mean_of_its_critic_updates(train_tiny, probes):
    run = train_tiny("n_critic=5", "trainer.max_steps=3", probes.probe("Witness"))
    rows, losses = probes.metrics_rows(run.folder), probes.witnessed(run.folder)["losses"]
    assert [network for network, _ in losses] == (["critic"] * 5 + ["generator"]) * 3
    assert [row["step"] for row in rows] == [1, 2, 3]
    assert [row["step"] for row in rows if "val/mse" in row] == [2, 3]
    for row, first in zip(rows, (0, 6, 12), strict=True):
        mean = sum(loss for _, loss in losses[first : first + 5]) / 5
        assert row["critic/loss"] == pytest.approx(mean, rel=1e-5)
        assert row["generator/loss"] == pytest.approx(losses[first + 5][1], rel=1e-5)


def test_an_offline_run_holds_losses_pictures_and_configuration(
    train_tiny, probes, capfd, monkeypatch, tmp_path
):
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path))
    options = ("logger=wandb", "n_critic=3", "evaluate=true", "logger.wandb.log_model=true")
    run = train_tiny(*options, PICTURES)
    out, err = capfd.readouterr()
    assert [
        line for line in (out + err).splitlines() if "w&b" in line.lower() or "wandb:" in line
    ] == [f"W&B is offline. To upload: wandb login && wandb sync {run.folder}/wandb/offline-run-*"]
    found = probes.wandb_run(run.folder)
    assert [row["_step"] for row in found["history"]] == [1, 2, 3, 4]
    for sent, row in zip(found["history"], probes.metrics_rows(run.folder), strict=True):
        assert {"generator/mse", "critic/gradient_penalty"} < set(row)
        assert {name: sent[name] for name in row if name != "step"} | {"step": sent["_step"]} == row
    pictures = {row["_step"]: row.get("previews/filenames") for row in found["history"]}
    assert [step for step, names in pictures.items() if names] == [2, 4]
    drawn = (run.folder / "previews" / "0000002.png").read_bytes()
    assert (found["files"] / pictures[2][0]).read_bytes() == drawn
    assert found["config"]["n_critic"] == 3
    assert found["config"]["code"]["topogan"] == tg.__version__
    assert found["summary"]["test/compliance_error"] == run.metrics["test/compliance_error"]
    [model] = found["artifacts"]
    assert [entry.path for entry in model.manifest.contents] == ["model.safetensors"]
    assert found["exit"] == [0]

    second = probes.wandb_run(train_tiny("logger=wandb").folder)  # as in one notebook
    assert second["id"] != found["id"]
    assert len(second["history"]) == 4
    assert wandb.run is None


def test_a_resumed_offline_run_is_one_run_with_each_step_once(train_tiny, probes, tmp_path):
    same = ("logger=wandb", "trainer.max_steps=8", "trainer.val_check_interval=3", PICTURES)
    with pytest.raises(ZeroDivisionError):  # step 4 is logged, but comes after the checkpoint
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Crash", step=5))
    first = probes.wandb_run(tmp_path)
    assert (first["history"][-1]["_step"], first["exit"]) == (4, [1])
    tg.train(f"resume={tmp_path}")
    found = probes.wandb_run(tmp_path)
    assert probes.wandb_ids(tmp_path) == [first["id"]] * 2
    assert [row["_step"] for row in found["history"]] == list(range(1, 9))
    assert [row["_step"] for row in found["history"] if "previews/filenames" in row] == [3, 6, 8]


@pytest.mark.parametrize(
    ("environment", "netrc", "mode"),
    [
        ({}, "", "offline"),
        ({"WANDB_MODE": "online"}, "", "offline"),  # which would prompt
        ({"WANDB_API_KEY": "mock"}, "", None),
        ({}, "machine api.wandb.ai login user password mock", None),
        ({"WANDB_BASE_URL": "https://own.invalid"}, "machine own.invalid password mock", None),
        ({"WANDB_API_KEY": "mock", "WANDB_MODE": "offline"}, "", "offline"),
    ],
)
def test_only_a_user_who_is_logged_in_goes_online(
    init, monkeypatch, tmp_path, capsys, environment, netrc, mode
):
    (tmp_path / "netrc").write_text(netrc)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    wandb_run.WandbRun(tmp_path, {}, {"id": "one"}).begin()
    assert [call.kwargs["mode"] for call in init.call_args_list] == [mode]
    assert ("offline" if mode else "https://wandb.invalid/run") in capsys.readouterr().out


@pytest.mark.parametrize(
    ("server", "host", "expected"),
    [
        (None, None, True),  # as `wandb login` leaves it
        (None, "api.wandb.ai", True),  # as it used to
        (None, "wandb.own.invalid", False),
        ("https://own.invalid:8443", "own.invalid:8443", True),
        ("https://own.invalid", "api.wandb.ai", False),
    ],
)
def test_the_key_must_be_for_the_server_in_wandbs_settings(init, tmp_path, server, host, expected):
    host = host or urlsplit(wandb.Settings().base_url).netloc
    (tmp_path / "netrc").write_text(f"machine {host}\n  login user\n  password {'a' * 40}\n")
    if server:
        (tmp_path / "settings").write_text(f"[default]\nbase_url = {server}\n")
    assert wandb_run.logged_in() is expected


def test_tags_and_names_reach_wandb_as_text(init, tmp_path):
    wandb_run.WandbRun(tmp_path, {}, {"id": "one", "tags": ["a", 2026], "name": 1.5}).begin()
    wandb_run.WandbRun(tmp_path, {}, {"id": "two", "tags": "alone"}).begin()
    first, second = (call.kwargs for call in init.call_args_list)
    assert (first["tags"], first["name"], second["tags"]) == (["a", "2026"], "1.5", ["alone"])


@pytest.mark.parametrize("bad", [{"tags": ["x" * 65]}, {"tags": [""]}, {"project": "a/b"}])
def test_what_wandb_would_refuse_is_named_at_the_start(init, tmp_path, bad):
    with pytest.raises(InputError, match=rf"logger\.wandb\.{next(iter(bad))} is .* refuses"):
        wandb_run.WandbRun(tmp_path, {}, bad)


def test_a_node_without_a_network_goes_offline(init, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("WANDB_API_KEY", "mock")
    init.side_effect = [wandb.errors.CommError("timed out"), init.run]
    wandb_run.WandbRun(tmp_path, {}, {"id": "one"}).begin()
    assert [call.kwargs["mode"] for call in init.call_args_list] == [None, "offline"]
    assert "cannot be reached (timed out)" in capsys.readouterr().err


@pytest.mark.parametrize("lacking", [2, 4])
def test_online_the_server_gets_just_the_steps_that_it_lacks(
    train_tiny, init, probes, monkeypatch, tmp_path, lacking
):
    monkeypatch.setenv("WANDB_API_KEY", "mock")
    with pytest.raises(ZeroDivisionError):  # the checkpoint is of step 2
        train_tiny("logger=wandb", f"hydra.run.dir={tmp_path}", probes.probe("Crash", step=4))
    init.run.log.reset_mock()
    init.run.configure_mock(resumed=True, step=lacking)
    tg.train(f"resume={tmp_path}")
    assert logged_steps(init) == list(range(lacking, 5))
    kept = json.loads((tmp_path / "run.json").read_text())["id"]
    assert [(c.kwargs["id"], c.kwargs["resume"]) for c in init.call_args_list] == [
        (kept, "allow")
    ] * 2


@pytest.mark.parametrize("failing", ["init", "log", "finish"])
def test_a_failing_logger_does_not_end_training(train_tiny, init, probes, capsys, failing):
    broken = init if failing == "init" else getattr(init.run, failing)
    broken.side_effect = ConnectionResetError("Connection lost")
    run = train_tiny("logger=wandb")
    assert len(probes.metrics_rows(run.folder)) == 4
    assert "W&B failed (Connection lost)" in capsys.readouterr().err


def test_what_a_failure_kept_from_wandb_is_sent_at_the_end(train_tiny, init):
    init.run.log.side_effect = [None, ConnectionResetError(), *[None] * 4]
    train_tiny("logger=wandb")
    assert [call.kwargs["step"] for call in init.run.log.call_args_list] == [1, 2, 1, 2, 3, 4]


def test_an_unknown_wandb_key_is_refused(train_tiny):
    with pytest.raises(InputError, match=r"logger\.wandb: .*projekt"):
        train_tiny("logger=wandb", "+logger.wandb.projekt=x")
