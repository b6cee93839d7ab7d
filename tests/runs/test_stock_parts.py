"""What Lightning's and Hydra's own parts get wrong, for each one that topogan replaces.

If a stock part starts to behave here, remove ours.
"""

import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from torch.nn.utils.parametrizations import spectral_norm
from torch.utils.data import DataLoader

from topogan.cli.overrides import quoted
from topogan.errors import Stopped
from topogan.formats.run_folder import LAST, RunFolder
from topogan.runs.checkpoints import Checkpoints, SafeCheckpointIO
from topogan.runs.loggers import MetricsFile, StepCount
from topogan.runs.resuming import ExactResume
from topogan.runs.signals import Interruptions
from topogan.runs.wandb_run import WandbRun

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class Toy(LightningModule):
    """Optimises manually, as a GAN does. Its validation loss only ever rises."""

    def __init__(self):
        super().__init__()
        self.layer, self.automatic_optimization = torch.nn.Linear(1, 1), False
        self.validated_at = []

    def training_step(self, batch):
        self.manual_backward(self.layer(batch).sum())
        self.optimizers().step()
        self.log("done", float(self.global_step))

    def validation_step(self, batch):
        self.validated_at.append(self.global_step)
        self.log("val/loss", float(self.global_step))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

    def save_model(self, path):
        pass


@pytest.fixture
def fit(tmp_path):
    def run(steps, *callbacks, ckpt_path=None, logger=False):
        trainer = Trainer(
            max_steps=steps,
            callbacks=list(callbacks),
            logger=logger,
            default_root_dir=tmp_path,
            accelerator="cpu",
            val_check_interval=2,
            check_val_every_n_epoch=None,
            log_every_n_steps=1,
            num_sanity_val_steps=0,
            enable_checkpointing=any(isinstance(c, ModelCheckpoint) for c in callbacks),
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        batches = DataLoader(torch.ones(20, 1))
        trainer.fit(Toy(), batches, DataLoader(torch.ones(1, 1)), ckpt_path=ckpt_path)
        return trainer

    return run


def step_of(path):
    return torch.load(path, weights_only=True)["global_step"]


def test_a_checkpoint_that_is_moved_from_another_disk_can_be_torn(tmp_path, monkeypatch):
    def within_a_folder(source, target, rename=os.rename):
        if Path(source).parent != Path(target).parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    def killed_halfway(source, target, **_):
        Path(target).write_bytes(Path(source).read_bytes()[:10])
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "rename", within_a_folder)
    monkeypatch.setattr(shutil, "copyfile", killed_halfway)
    path = tmp_path / "last.ckpt"
    SafeCheckpointIO().save_checkpoint({"global_step": 1}, path)
    assert step_of(path) == 1
    with pytest.raises(KeyboardInterrupt):
        TorchCheckpointIO().save_checkpoint({"global_step": 2}, path)
    assert path.stat().st_size == 10


def test_a_model_checkpoints_last_is_not_the_last(fit, tmp_path):
    stock = ModelCheckpoint(tmp_path / "stock", monitor="val/loss", save_last=True)
    fit(6, Checkpoints(tmp_path, "val/loss"), stock)
    assert (step_of(stock.last_model_path), step_of(tmp_path / LAST)) == (2, 6)


def test_a_model_checkpoint_by_time_saves_nothing_under_manual_optimisation(fit, tmp_path):
    stock = ModelCheckpoint(tmp_path / "stock", train_time_interval=timedelta(microseconds=1))
    fit(4, Interruptions(tmp_path, minutes=0), stock)
    assert not list(tmp_path.glob("stock/*"))
    assert step_of(tmp_path / LAST) == 3


def test_sigterm_ends_a_stock_trainer_as_a_success(fit, tmp_path):
    def terminate(trainer, *_):
        if trainer.global_step == 1:
            signal.raise_signal(signal.SIGTERM)

    sender = LambdaCallback(on_train_batch_end=terminate)
    with pytest.raises(SystemExit) as stop:
        fit(4, sender)
    assert not stop.value.code
    with pytest.raises(Stopped):
        fit(4, Interruptions(tmp_path, minutes=10), sender)
    assert step_of(tmp_path / LAST) == 1


def test_a_stock_resume_validates_at_other_steps(fit, tmp_path):
    fit(4, Interruptions(tmp_path, minutes=0))  # saves between steps 3 and 4
    stock, ours = (
        fit(8, *callbacks, ckpt_path=tmp_path / LAST).model.validated_at
        for callbacks in ([], [ExactResume()])
    )
    assert ours == [4, 6, 8] != stock


def test_a_csv_logger_loses_its_rows_when_a_run_resumes(fit, tmp_path):
    for steps, ckpt_path in ((2, None), (4, tmp_path / LAST)):
        ours, stock = MetricsFile(tmp_path), CSVLogger(tmp_path, name="stock", version="")
        callbacks = (ExactResume(), ours, StepCount(), Checkpoints(tmp_path, "val/loss"))
        fit(steps, *callbacks, ckpt_path=ckpt_path, logger=[ours, stock])
    assert list(RunFolder(tmp_path).metrics()) == [1, 2, 3, 4]
    assert list(RunFolder(tmp_path / "stock").metrics()) == [3, 4]


@pytest.mark.parametrize(("callbacks", "logged_at"), [([], 0), ([StepCount()], 1)])
def test_a_stock_logger_is_a_step_behind_the_checkpoints(fit, tmp_path, callbacks, logged_at):
    fit(1, *callbacks, logger=CSVLogger(tmp_path, name="", version=""))
    assert RunFolder(tmp_path).metrics()[logged_at]["done"] == 1


def test_a_wandb_logger_ends_training_when_its_connection_breaks(fit, tmp_path, monkeypatch):
    run = MagicMock(resumed=False, **{"log.side_effect": ConnectionResetError})
    monkeypatch.setattr("wandb.init", lambda **_: run)
    monkeypatch.setattr("wandb.teardown", MagicMock())
    with pytest.raises(ConnectionResetError):
        fit(2, logger=WandbLogger(save_dir=tmp_path))
    ours = WandbRun(tmp_path, {}, {})
    assert fit(2, ours, logger=ours).global_step == 2


def test_the_ddp_launcher_would_run_a_whole_sweep_again_in_each_process(monkeypatch):
    strategy = Trainer(accelerator="cpu", devices=2, strategy="ddp", barebones=True).strategy
    monkeypatch.setattr(os, "environ", dict(os.environ))  # the launcher adds to it
    monkeypatch.setattr(sys, "argv", ["topogan", "-m", "seed=0,1"])
    monkeypatch.setattr(subprocess, "Popen", popen := MagicMock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        strategy.launcher.launch(print)
    assert popen.call_args.args[0][-2:] == ["-m", "seed=0,1"]


def test_the_spawn_launcher_cannot_pickle_a_spectral_norm():
    with pytest.raises(RuntimeError, match="Serialization of parametrized modules"):
        pickle.dumps(spectral_norm(torch.nn.Linear(2, 2)))


def test_hydras_grammar_refuses_ordinary_paths():
    parse = OverridesParser.create().parse_overrides
    with pytest.raises(OverrideParseException):
        parse(["out=träger (1)"])
    assert parse([quoted("out=träger (1)")])[0].value() == "träger (1)"


def test_hydras_sweeper_numbers_a_stored_searchs_new_trials_from_0_again(cli):
    tiny = ("experiment=penalized_regression", "debug=fast", "logger=csv", "trainer.max_steps=1")
    study = ("hydra.sweeper.storage=sqlite:///study.db", "hydra.sweeper.study_name=mine")
    search = ("train", "-m", *tiny, "hydra/sweeper=optuna", *study, "hydra.sweep.dir=s")
    search += ("penalty=interval(0,1)",)
    assert cli(*search, "hydra.sweeper.n_trials=1")[0] == 0
    said = cli(*search, "hydra.sweeper.n_trials=1", "~hydra.callbacks.stored_search")[2]
    assert f"{Path('s', '0')}: its run has penalty" in said
