"""Lightning's own parts and limits, chosen by the configuration."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch.callbacks import LambdaCallback, Timer

import topogan as tg
from topogan.errors import InputError
from topogan.inference.checkpoint_file import read_checkpoint

pytestmark = pytest.mark.slow
CALLBACKS, LOGGERS = "lightning.pytorch.callbacks", "lightning.pytorch.loggers"
SCHEDULERS = "torch.optim.lr_scheduler"
PATIENT = f"+callbacks.early={{_target_:{CALLBACKS}.EarlyStopping,monitor:val/mse,patience:2}}"


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cluster")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "cluster"), prepend=os.pathsep)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    return import_module("probes")


@pytest.fixture
def watched(train_tiny, monkeypatch):
    """Trains; gives the run, its trainer, and the generator's rate in each update."""

    def run(*overrides):
        def start(trainer, _):
            found.append(trainer)
            trainer.optimizers[0].register_step_pre_hook(
                lambda optimizer, *_: rates.append(optimizer.param_groups[0]["lr"])
            )

        found, rates = [], []
        callback = LambdaCallback(on_train_start=start)
        monkeypatch.setattr(tg.DesignGAN, "configure_callbacks", lambda _: callback)
        return train_tiny(*overrides), found[0], rates

    return run


def steps_done(run):
    return read_checkpoint(run.folder)["global_step"]


def test_tensorboard_beside_another_logger_agrees_with_the_metrics_file(train_tiny, probes):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train_tiny(
        "logger=[tensorboard,csv]",
        f"+logger.second._target_={LOGGERS}.CSVLogger",
        "+callbacks.previews={_target_:topogan.training.previews.Previews,count:1}",
        "evaluate=true",
    )
    events, rows = (
        EventAccumulator(str(run.folder / "tensorboard")).Reload(),
        probes.metrics_rows(run.folder),
    )
    for name in ("generator/mse", "val/mse"):
        expected = {row["step"]: row[name] for row in rows if name in row}
        assert {event.step: event.value for event in events.Scalars(name)} == pytest.approx(
            expected
        )
    [tested] = events.Scalars("test/compliance_error")
    assert tested.value == pytest.approx(run.metrics["test/compliance_error"])
    assert [event.step for event in events.Images("previews")] == [2, 4]
    second = run.folder / "lightning_logs" / "version_0"
    assert "critic/loss" in (second / "metrics.csv").read_text()
    assert (
        yaml.safe_load((second / "hparams.yaml").read_text())["monitor"] == "val/compliance_error"
    )


def test_an_optimisers_target_wins_over_its_name(watched):
    _, trainer, _ = watched(
        "+optimizer.critic._target_=torch.optim.NAdam",
        "+optimizer.generator={_target_:torch.optim.SGD,_partial_:true,momentum:0.5}",
    )
    generator, critic = trainer.optimizers
    assert (type(generator), type(critic)) == (torch.optim.SGD, torch.optim.NAdam)
    assert (generator.defaults["momentum"], critic.defaults["betas"]) == (0.5, (0.5, 0.999))


@pytest.mark.parametrize(
    ("scheduler", "warmup", "shares"),
    [
        ("StepLR,step_size:3,gamma:0.5", 0, [1, 1, 1, 0.5, 0.5, 0.5]),
        ("StepLR,step_size:3,gamma:0.5", 1, [0.5, 1, 1, 0.5, 0.5, 0.5]),
        ("ExponentialLR,gamma:0.1,interval:epoch", 0, [1, 1, 1, 1, 0.1, 0.1]),
        ("CosineAnnealingLR", 0, [1, 0.933, 0.75, 0.5, 0.25, 0.067]),
        ("ReduceLROnPlateau,patience:0,threshold:0.9,monitor:val/mse", 0, [1, 1, 1, 1, 0.1, 0.1]),
    ],
)
def test_a_schedulers_target_wins_over_the_schedule(watched, scheduler, warmup, shares):
    _, _, rates = watched(
        f"+optimizer.generator.scheduler={{_target_:{SCHEDULERS}.{scheduler}}}",
        f"optimizer.generator.warmup={warmup}",
        "trainer.max_steps=6",
    )
    assert [rate / 5e-3 for rate in rates] == pytest.approx(shares, abs=1e-3)


@pytest.mark.parametrize("scheduler", ["CosineAnnealingLR", "OneCycleLR,max_lr:0.01"])
def test_a_named_scheduler_follows_a_run_that_is_made_longer(watched, tmp_path, scheduler):
    named = f"+optimizer.generator.scheduler={{_target_:{SCHEDULERS}.{scheduler}}}"
    _, _, whole = watched(named, "trainer.max_steps=8")
    watched(named, f"hydra.run.dir={tmp_path}")
    _, _, rest = watched(named, f"hydra.run.dir={tmp_path}", "trainer.max_steps=8")
    assert rest == pytest.approx(whole[4:])


def test_a_callback_may_copy_the_model_and_no_logger_is_needed(train_tiny):
    copying = f"+callbacks.average._target_={CALLBACKS}.WeightAveraging"
    run = train_tiny("callbacks=default", "~callbacks.previews", copying, "logger=null")
    assert "averaging_state" in read_checkpoint(run.folder)


def test_a_model_checkpoints_last_stays_the_newest_after_a_signal(train_tiny, probes, tmp_path):
    own = f"+callbacks.own={{_target_:{CALLBACKS}.ModelCheckpoint,save_last:true}}"
    same = (own, "checkpoints=false", "trainer.max_steps=8", f"hydra.run.dir={tmp_path}")
    with pytest.raises(SystemExit):
        train_tiny(*same, probes.probe("Signal", step=1))
    with pytest.raises(ZeroDivisionError):
        train_tiny(*same, probes.probe("Crash", step=7))
    assert read_checkpoint(tmp_path)["global_step"] == 6


def test_a_model_checkpoint_works_beside_ours(train_tiny):
    run = train_tiny(
        f"+callbacks.own={{_target_:{CALLBACKS}.ModelCheckpoint,every_n_train_steps:3}}",
        "+callbacks.own={save_last:true,save_weights_only:true}",
    )
    saved = {p.name: read_checkpoint(p) for p in (run.folder / "checkpoints").iterdir()}
    assert sorted(saved) == ["best.ckpt", "epoch=0-step=3.ckpt", "last-weights.ckpt", "last.ckpt"]
    assert tg.load_predictor(run.folder / "checkpoints" / "epoch=0-step=3.ckpt")
    assert steps_done(tg.train(f"resume={run.folder}", "trainer.max_steps=5")) == 5


def test_a_model_checkpoint_and_a_progress_bar_work_instead_of_ours(train_tiny, capsys):
    run = train_tiny(
        "checkpoints=false",
        f"+callbacks.own={{_target_:{CALLBACKS}.ModelCheckpoint,save_last:true,save_top_k:0}}",
        "+callbacks.own.dirpath=${hydra:runtime.output_dir}/checkpoints",
        f"+callbacks.progress._target_={CALLBACKS}.TQDMProgressBar",
    )
    assert "Epoch 0" in capsys.readouterr().out
    assert [path.name for path in (run.folder / "checkpoints").iterdir()] == ["last.ckpt"]
    assert steps_done(tg.train(f"resume={run.folder}", "trainer.max_steps=6")) == 6
    assert run.predictor


@pytest.mark.parametrize(
    "strategy", ["ddp_spawn", "{_target_:lightning.pytorch.strategies.DDPStrategy}"]
)
def test_two_processes_under_a_named_strategy_step_as_one_with_both_batches(
    train_tiny, probes, strategy
):
    same = ("critic=none", "optimizer=adam", "optimizer.generator={name:sgd,lr:0.5}")
    same += ("trainer.precision=32-true", "trainer.accelerator=cpu")
    two = train_tiny(*same, "trainer.devices=2", f"+trainer.strategy={strategy}")
    one = train_tiny(*same, "optimizer.generator.accumulate=2")
    torch.testing.assert_close(probes.weights(two.folder), probes.weights(one.folder))


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        (["+logger.mine.name=x"], r"logger\.mine has no _target_"),
        (["+logger.mine._target_=absent.Logger"], r"logger\.mine: .*absent"),
        ([f"+logger.mine._target_={CALLBACKS}.Timer"], "is no Logger"),
        ([f"+callbacks.mine={{_target_:{CALLBACKS}.Timer,hours:1}}"], r"callbacks\.mine: .*hours"),
        (["+optimizer.critic._target_=os.system"], "names no Optimizer"),
        ([f"+optimizer.critic.scheduler._target_={SCHEDULERS}.StepLR"], "scheduler: .*step_size"),
        (["+trainer.check_val_every_n_epoch=1", "trainer.val_check_interval=9"], "val_check_int"),
        (["+trainer.limit_train_batches=0.01"], "limit_train_batches"),
        (["trainer.max_steps=null"], r"trainer\.max_steps is None"),
        (["model.name=flw"], "unknown model 'flw'"),
        (["+model.widht=3"], "unknown key of model 'widht'"),
        (["+model.n_critic=3", "n_critic=1"], "and so is model.n_critic"),
        (["+loader.batch_size=2"], "key of loader"),
        (["+start_from.genrator=a"], "Did you mean 'generator'"),
        (["+optimizer.critic._target_=torch.optim.LBFGS"], "closure"),
        (["+optimizer.critic={_target_:torch.optim.Adam,betas:[0.5]}"], r"optimizer\.critic"),
        ([PATIENT, "callbacks.early.monitor=val/nope"], "val/nope"),
        (["optimizer=null"], "group's options"),
        (["hydra/launcher=slurm_gpu"], "Add -m"),
    ],
)
def test_what_cannot_work_is_named(train_tiny, overrides, complaint):
    with pytest.raises(InputError, match=complaint):
        train_tiny(*overrides)


def test_slurm_without_a_sweep_runs_nothing_here(cli):
    status, _, said = cli("train", "debug=fast", "hydra/launcher=slurm_gpu")
    assert (status, "Add -m" in said) == (1, True)
    assert not Path("data").exists()


@pytest.mark.parametrize("precision", ["64-true", "16-true", "bf16-true"])
def test_a_true_precision_trains_and_resumes_exactly(train_tiny, probes, tmp_path, precision):
    same = (f"trainer.precision={precision}", "callbacks=default", "callbacks.previews.count=1")
    whole = train_tiny(*same)
    with pytest.raises(SystemExit):
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=3))
    run = tg.train(f"resume={tmp_path}")
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole.folder))
    assert run.predictor(tg.load_problem("mbb")).compliance > 0


@pytest.mark.parametrize("experiment", ["imputer", "penalized_regression"])
@pytest.mark.parametrize(
    "override",
    [
        "trainer.precision=64-true",
        "trainer.precision=bf16-true",
        "+trainer.limit_val_batches=0",
        f"+optimizer.scheduler._target_={SCHEDULERS}.ReduceLROnPlateau",
    ],
)
def test_the_table_tasks_take_these_settings_too(tmp_path, experiment, override):
    quiet = ("debug=fast", "logger=csv", f"hydra.run.dir={tmp_path}")
    assert steps_done(tg.train(f"experiment={experiment}", override, *quiet)) == 4
    assert (tmp_path / "model.safetensors").is_file()


@pytest.mark.parametrize(
    ("overrides", "steps"),
    [
        (["+trainer.overfit_batches=2", "trainer.max_steps=5"], 5),
        (["+trainer.fast_dev_run=true"], 1),
        (["+trainer.max_epochs=1", "trainer.max_steps=99", "trainer.val_check_interval=3"], 4),
        (["+trainer.max_epochs=2", "trainer.max_steps=null", "+trainer.limit_train_batches=3"], 6),
        (["+trainer.num_sanity_val_steps=1", "+trainer.enable_model_summary=true"], 4),
    ],
)
def test_a_run_ends_at_any_limit_and_validates_its_last_step(train_tiny, probes, overrides, steps):
    run = train_tiny(*overrides)
    assert steps_done(run) == steps
    assert "val/mse" in run.metrics
    assert run.predictor
    if steps > 1:  # fast_dev_run logs nothing
        assert "val/mse" in probes.metrics_rows(run.folder)[-1]


@pytest.mark.parametrize("stop", [3, 4, 6])
def test_a_run_by_epochs_resumes_exactly_and_goes_on(train_tiny, probes, tmp_path, stop):
    same = ("trainer.max_steps=-1", "+trainer.max_epochs=2", "trainer.val_check_interval=1.0")
    same += ("+trainer.check_val_every_n_epoch=1",)
    whole = train_tiny(*same)
    with pytest.raises(SystemExit):
        train_tiny(*same, f"hydra.run.dir={tmp_path}", probes.probe("Signal", step=stop))
    tg.train(f"resume={tmp_path}")
    probes.assert_identical(probes.weights(tmp_path), probes.weights(whole.folder))
    assert probes.metrics_rows(tmp_path) == probes.metrics_rows(whole.folder)
    assert steps_done(tg.train(f"resume={tmp_path}", "+trainer.max_epochs=3")) == 12


def test_without_validation_the_last_weights_are_kept(train_tiny, probes):
    run = train_tiny("+trainer.limit_val_batches=0", "callbacks=default")
    for steps in (4, 6):
        run = tg.train(f"resume={run.folder}", f"trainer.max_steps={steps}")
        assert run.metrics == {"step": steps}
        kept = {f"generator.{k}": w for k, w in run.predictor.generator.state_dict().items()}
        probes.assert_identical(kept, {key: probes.weights(run.folder)[key] for key in kept})


def test_more_time_resumes_a_run_that_ran_out_of_it(train_tiny, monkeypatch, capsys):
    def tick(model, *_):
        clock[0] = 10.0 * model.global_step

    clock = [0.0]
    monkeypatch.setattr(Timer, "time_elapsed", lambda *_: clock[0])
    monkeypatch.setattr(tg.DesignGAN, "on_before_backward", tick)
    run = train_tiny("trainer.max_steps=99", "+trainer.max_time={seconds:15}")
    assert steps_done(run) == 3
    assert "Raise trainer.max_time" in capsys.readouterr().out
    assert steps_done(tg.train(f"resume={run.folder}")) == 3
    assert steps_done(tg.train(f"resume={run.folder}", "trainer.max_time={seconds:45}")) == 6


def test_more_patience_resumes_a_run_that_stopped_early(train_tiny):
    still = ("optimizer.generator.lr=0.0", "trainer.max_steps=20", "trainer.val_check_interval=1")
    run = train_tiny(*still, PATIENT)
    assert steps_done(run) == 3
    for patience, steps in ((1, 3), (5, 6)):
        assert (
            steps_done(tg.train(f"resume={run.folder}", f"+callbacks.early.patience={patience}"))
            == steps
        )


def test_the_sweep_file_runs_as_wandbs_agent_starts_it(tiny_data, probes, tmp_path):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    sweep = yaml.safe_load((Path(__file__).parents[2] / "sweeps" / "wandb.yaml").read_text())
    drawn = {key: spec.get("min") or spec["values"][2] for key, spec in sweep["parameters"].items()}
    args = {key: {"value": value} for key, value in drawn.items()}
    (tmp_path / "drawn.yaml").write_text(yaml.safe_dump(args))
    macros = create_sweep_command_args({"args": args})
    macros |= {"env": [shutil.which("env")], "interpreter": [sys.executable]}
    macros["program"] = [sweep["program"]]
    command = [word for part in sweep["command"] for word in macros.get(part[2:-1], [part])]
    agent = {"SWEEP_ID": "search1", "RUN_ID": "trial1", "SWEEP_PARAM_PATH": "drawn.yaml"}
    subprocess.run(
        [*command, "debug=fast", f"data.path={tiny_data.path}", "hydra.run.dir=run"],
        env=os.environ | {f"WANDB_{key}": value for key, value in agent.items()},
        cwd=tmp_path,
        check=True,
    )
    found = probes.wandb_run(tmp_path / "run")
    assert found["id"] == json.loads((tmp_path / "run" / "run.json").read_text())["id"] == "trial1"
    assert found["config"]["optimizer"]["generator"]["lr"] == drawn["optimizer.generator.lr"]
    assert found["config"]["n_critic"] == 3
    assert sweep["metric"]["name"] in found["history"][-1]
