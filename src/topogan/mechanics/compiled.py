"""How the numerical kernels are compiled, and how Ctrl-C gets through to them.

Python acts on a signal only between calls of compiled code. So a kernel that can run for long
does a slice of its work, and returns where to go on.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from topogan.parallel import stop_if_cancelled

NOTICE = "Compiling the numerical kernels for their first use, which can take a minute."

# Sums may be reordered into vectors. Infinities stay meaningful: the solver relies on them.
_ARITHMETIC: Any = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, release the GIL, and cache on disk wherever that is possible."""
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_ARITHMETIC)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        dispatcher = numba.njit(nogil=True, **_ARITHMETIC)(function)
    _compilations.dispatchers.add(dispatcher)
    return _Kernel(dispatcher)


def inner(function: Callable[..., Any]) -> Any:
    """Mark a function that only kernels call. It compiles sooner, having no way in from Python."""
    return register_jitable(**_ARITHMETIC)(function)


def compile_as(function: Callable[..., Any], kernel: Callable[..., Any]) -> None:
    """Have compiled code run `kernel` wherever it calls `function`."""
    overload(function, jit_options=_ARITHMETIC, strict=False)(lambda *arguments: kernel)


class _Kernel:
    """Numba's dispatcher, which other kernels can call too, with a clean end on Ctrl-C."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dispatcher, name)

    def __call__(self, *arguments: Any) -> Any:
        stop_if_cancelled()
        try:
            return self._dispatcher(*arguments)
        except SystemError as error:
            # Numba runs Python to return a tuple of arrays, and wraps what a signal raises there.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


class _Compilations(event.Listener):
    """Hears of each compilation, but not of a load from the cache. Numba does one at a time."""

    def __init__(self) -> None:
        self.dispatchers: set[Any] = set()
        self.announced = False
        self._outermost: Any = None
        self._exits = ExitStack()

    def on_start(self, started: event.Event) -> None:
        if self._outermost or started.data["dispatcher"] not in self.dispatchers:
            return
        if not self.announced:
            from tqdm import tqdm  # a solve from the cache need not wait for this

            self.announced = True
            tqdm.write(NOTICE, file=sys.stderr)  # on a line of its own, above any progress bar
        self._outermost = started.data
        self._exits.enter_context(_stopping_between_passes())

    def on_end(self, ended: event.Event) -> None:
        if ended.data is self._outermost:
            self._outermost = None
            self._exits.close()


class _Passes(event.Listener):
    """Acts between the compiler's passes on a Ctrl-C that was held back."""

    def __init__(self) -> None:
        self.handler: Any = signal.getsignal(signal.SIGINT)
        self.held: list[tuple[Any, ...]] = []

    def on_start(self, _: event.Event | None = None) -> None:
        stop_if_cancelled()
        while self.held:
            self.handler(*self.held.pop())

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def _stopping_between_passes() -> Iterator[None]:
    """Hold Ctrl-C back within a pass: LLVM's callbacks would swallow it, and then fail."""
    passes = _Passes()
    with ExitStack() as exits:
        if threading.current_thread() is threading.main_thread() and callable(passes.handler):
            exits.callback(passes.on_start)
            exits.callback(signal.signal, signal.SIGINT, passes.handler)
            signal.signal(signal.SIGINT, lambda *received: passes.held.append(received))
        exits.enter_context(event.install_listener("numba:run_pass", passes))
        yield


_compilations = _Compilations()
event.register("numba:compile", _compilations)
