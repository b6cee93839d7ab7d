"""SLURM's pre-emption: it warns with SIGTERM, and requeues only a job that outlives the grace."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

_LONGEST_GRACE = 24 * 3600  # seconds


def wait_if_preempted() -> None:
    """After saving on SIGTERM: if SLURM is pre-empting the job, wait to be requeued."""
    if _is_preempted():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        print("SLURM is pre-empting this job; waiting for it to.", file=sys.stderr, flush=True)
        time.sleep(_LONGEST_GRACE)


def working_through_grace() -> AbstractContextManager[None]:
    """Ignore a pre-emption's SIGTERM while the job has nothing to save, as when it makes data."""

    def terminated(*_: Any) -> None:
        if not _is_preempted():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

    deadly = "SLURM_JOB_ID" in os.environ and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    return handling(signal.SIGTERM, terminated) if deadly else nullcontext()


@contextmanager
def handling(number: int, handler: Callable[..., None]) -> Iterator[None]:
    """Handle a signal inside the block. Only the main thread can, so any other goes without."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _is_preempted() -> bool:
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return False
    try:
        command = ["scontrol", "--oneliner", "show", "job", job]
        shown = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return False
    # An array's id shows all of its jobs.
    preempted = rf"(?m)^JobId={re.escape(job)} .* JobState=RUNNING .* PreemptTime=\d"
    return bool(re.search(preempted, shown.decode(errors="replace")))
