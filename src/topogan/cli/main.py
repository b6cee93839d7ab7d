"""The `topogan` command: pick a verb, hand it to Hydra, and report errors without a traceback."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import TextIOWrapper
from typing import NoReturn

import topogan
from topogan.cli.verbs import VERBS, overview
from topogan.errors import TopoganError, require_choice

_BRIEF = ("predict", "optimize", "export")  # their time is mostly that of imports


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks × must not end a job
    verb, *arguments = sys.argv[1:] or ["--help"]
    if verb in ("-h", "--help", "--version"):
        print(topogan.__version__ if verb == "--version" else overview())
        return
    try:
        require_choice("verb", verb, VERBS)
        with _collecting_rarely() if verb in _BRIEF else nullcontext():
            from topogan.cli.launch import launch

            launch(verb, arguments)
    except TopoganError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        _fail("interrupted before the end.", status=130)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Imports make a million objects and no garbage, yet Python searches them again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # and once more as it exits
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _fail(message: str, status: int = 1) -> NoReturn:
    if os.environ.get("TOPOGAN_TRACEBACK"):
        raise
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
