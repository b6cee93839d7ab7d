"""SLURM's pre-emption. It warns with SIGTERM, and requeues only a job that is still there later."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LONGEST_GRACE = 24 * 3600  # seconds


def wait_if_preempted() -> None:
    """Call this instead of ending on SIGTERM, once all is saved."""
    if _is_preempted():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        print("SLURM is pre-empting this job; waiting for it to.", file=sys.stderr, flush=True)
        time.sleep(_LONGEST_GRACE)


@contextmanager
def working_through_grace() -> Iterator[None]:
    """Keep the warning from killing a job that has nothing to save, such as one that makes data."""

    def terminated(*_: Any) -> None:
        if not _is_preempted():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

    deadly = "SLURM_JOB_ID" in os.environ and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if not deadly or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGTERM, terminated)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _is_preempted() -> bool:
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return False
    try:
        command = ["scontrol", "--oneliner", "show", "job", job]
        shown = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return False
    # An array's id shows all of its jobs.
    own = rf"(?m)^JobId={re.escape(job)} .* JobState=RUNNING .* PreemptTime=\d"
    return bool(re.search(own, shown.decode(errors="replace")))
