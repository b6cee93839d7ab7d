"""The program of every process but the first, when a run uses several local devices."""

import os
import signal
import sys
import threading
from pathlib import Path

from topogan.cli.job import Job
from topogan.cli.verbs import load_verb
from topogan.errors import Diverged, Stopped, TopoganError
from topogan.formats.run_folder import RunFolder
from topogan.registry import import_plugins
from topogan.runs.ranks import READY


def main(folder: Path) -> None:
    threading.Thread(target=_end_with_the_first, daemon=True).start()
    for name in ("SIGUSR1", "SIGUSR2"):  # SLURM's warnings are the first process's to act on
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    try:
        config = RunFolder(folder).config
        import_plugins(config.get("plugins"))
        train = load_verb("train")
        print(f"\n{READY}", flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # nobody reads on
        train.train_job(Job(config, folder))
    except (Diverged, Stopped):  # all processes agree on these, and the first reports them
        pass
    except TopoganError as error:
        sys.exit(str(error))


def _end_with_the_first() -> None:
    os.read(0, 1)  # returns once the pipe is closed
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
