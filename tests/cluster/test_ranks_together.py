"""What DDP's processes tell each other: failures and losses. They are forked, to start at once."""

import multiprocessing
import os
import signal
import socket
import sys
import time
from contextlib import suppress

import lightning as L
import pytest
import submitit
import torch
from lightning.pytorch.plugins.environments import TorchElasticEnvironment

import topogan as tg
from topogan.cli.sweeping import explaining_launchers
from topogan.errors import Diverged, InputError, TopoganError
from topogan.runs.ranks import ending_together
from topogan.training import lifeline
from topogan.training.hardware import automatic_workers

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="these fork"),
    pytest.mark.filterwarnings("ignore"),
]
BY_FORCE = (1, None)


@pytest.fixture
def ranks(monkeypatch, tmp_path):
    """Runs `program(rank)` as srun would. Gives each one's exit status, and its result or error."""
    monkeypatch.setattr(lifeline, "NOTICE", 0.05)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.chdir(tmp_path)
    context = multiprocessing.get_context("fork")

    def run(program, count=2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
        queues = [context.SimpleQueue() for _ in range(count)]

        def main(rank):
            os.environ.update(shared, RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
            try:
                queues[rank].put(program(rank))
            except Exception as error:
                queues[rank].put(error)

        processes = [context.Process(target=main, args=[rank]) for rank in range(count)]
        for process in processes:
            process.start()
        for process in processes:
            process.join(120)
            process.kill()
        ends = zip(processes, queues, strict=True)
        return [(p.exitcode, None if queue.empty() else queue.get()) for p, queue in ends]

    return run


def fail(error):
    if error is None:
        signal.raise_signal(signal.SIGKILL)
    raise error


def wait_as_nccl_does():
    """Deaf to signals, and to the loss of a peer."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
    time.sleep(600)


@pytest.mark.parametrize("failing", [0, 2])
@pytest.mark.parametrize(
    ("error", "kind", "cause"),
    [
        (None, TopoganError, "it was killed"),
        (MemoryError("no room"), TopoganError, "MemoryError: no room"),
        (InputError("a bad key"), InputError, "a bad key"),
        (Diverged("not finite"), Diverged, "not finite"),
    ],
)
def test_busy_and_waiting_processes_raise_the_first_error(ranks, failing, error, kind, cause):
    def program(rank):
        with ending_together({}) as line:
            if rank == failing:
                fail(error)
            if rank != 1:
                line.meet()
            with suppress(Exception):  # as a reader does that takes any error for a damaged file
                time.sleep(600)

    ends = ranks(program, 3)
    assert repr(ends.pop(failing)[1]) == repr(error)
    for _, raised in ends:
        assert type(raised) is kind
        assert str(raised).startswith(f"the process of rank{failing} failed: {cause}")


@pytest.mark.parametrize("killed", [0, 1])
def test_submitit_hears_of_a_killed_task_from_a_stuck_one(ranks, monkeypatch, tmp_path, killed):
    monkeypatch.setattr("topogan.runs.submitit_results.KILL_SKEW", 0)
    monkeypatch.setattr(lifeline, "GRACE", 0.1)

    def program(rank):
        os.environ.update(SUBMITIT_EXECUTOR="slurm", SUBMITIT_FOLDER=str(tmp_path))
        os.environ.update(SLURM_JOB_ID="7", SLURM_NTASKS="2", SLURM_PROCID=str(rank))
        with ending_together({}):
            fail(None) if rank == killed else wait_as_nccl_does()

    assert ranks(program)[1 - killed] == BY_FORCE
    assert len(list(tmp_path.glob("7_*_result.pkl"))) == 2  # or the next lines would wait
    complaint = f"^the process of rank{killed} failed: it was killed"
    with pytest.raises(TopoganError, match=complaint), explaining_launchers():
        submitit.SlurmJob(tmp_path, "7", tasks=[0, 1]).results()


def test_a_process_that_is_done_leaves_the_others_to_work(ranks):
    def program(rank):
        for _ in range(2):  # as the jobs of a sweep do
            with ending_together({}) as line:
                line.meet()
                time.sleep(0 if rank else 0.2)
        return "done"

    assert ranks(program) == [(0, "done")] * 2


def fit(data, *callbacks, loss=("mse",), **options):
    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "logger": False}
    quiet |= {"enable_model_summary": False, "limit_val_batches": 0}
    trainer = L.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        plugins=TorchElasticEnvironment(),
        callbacks=list(callbacks),
        **quiet | options,
    )
    model = tg.DesignGAN(generator={"width": 4}, critic=None, loss=loss, optimizer="adam")
    trainer.fit(model, datamodule=tg.DesignData(data, batch_size=2))


def after_step(act):
    def call(trainer, *_):
        act(trainer)

    return L.pytorch.callbacks.LambdaCallback(on_train_batch_end=call)


@pytest.mark.parametrize(
    ("error", "cause"), [(None, "it was killed"), (KeyError("mine"), "KeyError: 'mine'")]
)
def test_a_scripts_stuck_process_is_ended(ranks, tiny_data, capfd, error, cause):
    def program(rank):
        lifeline.GRACE = 60 if rank else 0.2
        fit(tiny_data, after_step(lambda _: fail(error) if rank else wait_as_nccl_does()))

    assert ranks(program)[0] == BY_FORCE
    assert f"Error: the process of rank1 failed: {cause}" in capfd.readouterr().err


def test_losses_are_averaged_only_on_steps_that_are_logged(ranks, tiny_data):
    def program(rank):
        tg.register("loss", "own")(lambda step: step.logits.mean() * 0 + rank)
        tg.register("loss", "rare")(lambda step: step.logits.mean() * 0 + 7 if rank else None)
        barriers, logged, barrier = [], {}, torch.distributed.barrier
        torch.distributed.barrier = lambda **given: (barriers.append(1), barrier(**given))
        counts, seen = [], []

        class Logged(L.pytorch.loggers.logger.DummyLogger):
            def log_metrics(self, metrics, step):
                logged[step + 1] = (metrics["generator/own"], metrics["generator/rare"])

        def watch(trainer):
            counts.append(len(barriers))
            seen.append(trainer.callback_metrics["generator/own"].item())
            trainer.should_stop = trainer.global_step == 3

        loss = {"own": {"weight": 1}, "rare": {"weight": 1}}
        fit(tiny_data, after_step(watch), loss=loss, logger=Logged(), log_every_n_steps=2)
        return logged, seen, counts[-1] - counts[0]

    for rank, (_, found) in enumerate(ranks(program)):
        assert found == ({2: (0.5, 7), 3: (0.5, 7)}, [rank, 0.5, rank], 0)


def test_a_nan_in_one_process_stops_all_before_a_checkpoint(ranks, tiny_data, tmp_path):
    def program(rank):
        factors = iter([1, torch.nan if rank else 1, 1, 1])
        tg.register("loss", "own")(lambda step: step.logits.mean() * next(factors))
        loss = {"own": {"weight": 1}, "compliance": {"weight": 1}}
        saving = L.pytorch.callbacks.ModelCheckpoint(".", every_n_train_steps=4)
        fit(tiny_data, saving, loss=loss, max_steps=4, enable_checkpointing=True)

    for _, error in ranks(program):
        assert isinstance(error, Diverged)
        assert str(error).startswith("the term generator/own is nan at step 2.")
    assert not list(tmp_path.glob("*.ckpt"))


@pytest.mark.parametrize("seen", [4, 64])
def test_a_tasks_cores_are_not_shared_out_a_second_time(monkeypatch, seen):
    monkeypatch.setattr("topogan.training.hardware.available_cores", lambda: seen)
    monkeypatch.setattr("topogan.training.hardware.SHARED_BYTES_A_WORKER", 1)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert automatic_workers(torch.device("cuda"), 2) == 3
