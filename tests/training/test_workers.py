"""A loader's workers outlive SLURM's signals, but not the process that they work for."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from itertools import islice

import psutil
import pytest

import topogan as tg
from topogan.training.loaders import SIGNALS, StepLoader

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these fork")


def test_workers_work_on_after_signals_to_the_whole_job():
    loader = StepLoader(lambda step: (step, os.getpid()), None, workers=2)
    workers = [str(pid) for _, pid in islice(loader, 2)]
    for number in SIGNALS:
        subprocess.run(["sh", "-c", f'kill -{int(number)} "$@"', "sh", *workers], check=True)
    assert [step for step, _ in islice(loader, 20)] == list(range(2, 22))
    loader.close()


def fail():
    raise ZeroDivisionError


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda: None, 0),
        (fail, 1),
        (lambda: signal.raise_signal(signal.SIGTERM), -signal.SIGTERM),
        (lambda: signal.raise_signal(signal.SIGKILL), -signal.SIGKILL),
    ],
    ids=["return", "error", "SIGTERM", "SIGKILL"],
)
def test_a_program_ends_with_its_workers_in_mid_epoch(tiny_data, end, status):
    context, kept = multiprocessing.get_context("fork"), []
    pids = context.SimpleQueue()

    def program():
        kept.append(tg.DesignData(tiny_data, batch_size=4, workers=1).train_dataloader())
        kept.append(StepLoader(lambda _: bytes(2**20), None, workers=1))  # more than a pipe holds
        for loader in kept:
            next(iter(loader))
        pids.put([child.pid for child in multiprocessing.active_children()])
        end()

    process = context.Process(target=program)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == status
    workers = pids.get()
    assert len(workers) == 2
    for _ in range(300):
        if not (workers := list(filter(is_running, workers))):
            break
        time.sleep(0.1)
    assert not workers


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
