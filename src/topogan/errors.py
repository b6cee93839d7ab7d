"""Errors that are the user's to mend. The command line prints them without a traceback."""

import math
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral, Real


class TopoganError(Exception):
    """A failure whose message gives the cause and the remedy."""


class InputError(TopoganError, ValueError):
    """A file, key or argument that cannot be used."""


class Damaged(InputError):
    """A stored file that cannot be read, or is no longer what was written."""


class Diverged(TopoganError):
    """A loss, a metric or a weight is no longer finite."""


class Stopped(BaseException):
    """A signal ended training, after a checkpoint.

    Like `KeyboardInterrupt` it is no `Exception`, so a sweep does not go on to its next job.
    """

    def __init__(self, cause: int, step: int) -> None:
        super().__init__(cause, step)
        self.cause, self.step = signal.Signals(cause), step

    def __str__(self) -> str:
        return f"stopped by {self.cause.name} after step {self.step}, which is saved."


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file or key at fault in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        kind = Damaged if isinstance(error, Damaged) else InputError
        raise kind(f"{source}: {error}") from None


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if isinstance(value, str) and value in choices:
        return
    close = get_close_matches(str(value), list(choices), n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise InputError(f"unknown {what} {value!r}.\n{hint}Use one of: {', '.join(choices)}.")


def require_flag(what: str, value: object) -> None:
    if value not in (True, False):
        raise InputError(f"{what} is {value!r}.\nUse true or false.")


def require_count(what: str, value: object, least: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} is {value!r}.\nUse a whole number, {least} or more.")


def require_amount(what: str, value: object, *, below: float = math.inf) -> None:
    """`value` must be a number from 0 up to, but not including, `below`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below:
        limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{what} is {value!r}.\nUse a number, 0 or more{limit}.")
