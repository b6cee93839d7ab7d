import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    return import_module("probes")


@pytest.fixture
def tiny(tiny_data):
    """Overrides for a run of a moment."""
    quiet = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false")
    return (*quiet, f"data.path={tiny_data.path}")


def hear_ctrl_c():
    """A shell's background job ignores SIGINT, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def started(tmp_path):
    """Starts `topogan` in a process group of its own, which is ended after the test."""
    processes = []

    def start(*arguments, through=()):
        command = [*through, sys.executable, "-m", "topogan", *map(str, arguments)]
        log = tmp_path / f"output{len(processes)}.txt"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(
                command, cwd=tmp_path, start_new_session=True, preexec_fn=hear_ctrl_c, **streams
            )
        process.output = log.read_text
        processes.append(process)
        return process

    yield start
    for process in processes:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)
            process.wait()


@pytest.fixture
def until():
    def wait(condition, process, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            assert process.poll() is None, process.output()
            assert time.monotonic() < deadline, process.output()
            time.sleep(0.2)

    return wait
