"""When one process of a DDP run fails, the others end too, and show the first error.

NCCL does not notice a lost peer. It waits out a timeout of 30 minutes, in a call that Python cannot
interrupt. So a thread in each process listens on a plain socket, which closes even at a kill.
"""

import atexit
import faulthandler
import json
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, ClassVar, NamedTuple

import torch
from lightning import Callback, LightningModule, Trainer

from topogan.errors import Diverged, InputError, Stopped, TopoganError

NOTICE = 1  # seconds for news to arrive, and for a process to meet the same error by itself
GRACE = 20  # seconds in which a process must unwind after a failure, or it exits by force
CONNECTING = 120  # seconds
_WAKE = getattr(signal, "SIGURG", None)  # interrupts the main thread; nothing else uses it
_KINDS = (Diverged, InputError, TopoganError)  # errors whose kind a sweep or a resume acts on
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 9}  # a dead node: 2 minutes
_LOST = "it was killed, or its node is down.\nCheck its log, and that it has enough memory."


class PeerFailed(BaseException):
    """Interrupts a process with another's error. No `except Exception` may take it for its own."""

    def __init__(self, error: TopoganError) -> None:
        super().__init__(error)
        self.error = error


class Failure(NamedTuple):
    rank: int
    cause: str
    kind: int = -1  # in _KINDS

    @classmethod
    def of(cls, rank: int, error: BaseException) -> "Failure":
        for index, kind in enumerate(_KINDS):
            if isinstance(error, kind):
                return cls(rank, str(error), index)
        summary = "".join(traceback.format_exception_only(error)).strip()
        return cls(rank, f"{summary}\nThat process's log has the traceback.")

    @property
    def was_killed(self) -> bool:
        return self.cause == _LOST

    def as_error(self) -> TopoganError:
        return _KINDS[self.kind](f"the process of rank{self.rank} failed: {self.cause}")


class Lifeline:
    """This process's link to rank 0, or rank 0's to all the others.

    Args:
        address: Rank 0's host.
        broadcast: Gives every process the port that rank 0 passes to it.
        before_exit: Called from another thread, before a forced exit.
    """

    current: ClassVar["Lifeline | None"] = None

    def __init__(
        self,
        rank: int,
        world_size: int,
        address: str,
        broadcast: Callable[[int], int],
        before_exit: Callable[[Failure], None] = lambda _: None,
    ) -> None:
        self.rank, self._before_exit = rank, before_exit
        self.first: Failure | None = None
        self._bug: Exception | None = None  # this process's, if it came first and is not yet shown
        self._links = _connect(rank, world_size, address, broadcast)
        self._lock = threading.Lock()
        self._failed, self._closed = threading.Event(), threading.Event()
        self._arrivals: SimpleQueue[bool] = SimpleQueue()  # whether a peer is ready, or has gone
        self._handled = sys.exception()  # by the caller, and so no sign of unwinding
        self._wakes = _WAKE if threading.current_thread() is threading.main_thread() else None
        if self._wakes:
            self._handler = signal.signal(self._wakes, self._interrupt)
        for peer in self._links:
            threading.Thread(target=self._listen, args=[peer], daemon=True).start()
        Lifeline.current = self

    def meet(self) -> None:
        """Wait for every process. Unlike torch's rendezvous, this ends when one of them does."""
        if self.rank:
            self._send("ready")
        if not all(self._arrivals.get() for _ in self._links):
            alone = TopoganError("another process has ended.\nGive all of them the same command.")
            raise self.first.as_error() if self.first else alone
        if not self.rank:
            self._send("ready")

    def fail(self, error: BaseException) -> TopoganError | None:
        """Tell the others of an error. If it only follows from another's, return that one."""
        if isinstance(error, Stopped):  # all processes stop together
            return None
        if isinstance(error, PeerFailed):
            return error.error
        own = Failure.of(self.rank, error)
        may_follow = isinstance(error, RuntimeError)  # which is all that gloo says of a lost peer
        if may_follow:
            self._failed.wait(NOTICE)
        if not self.first and own.kind < 0 and isinstance(error, Exception):
            self._bug = error
            if self.rank:  # it may be ended before Python prints this, and submitit never would
                self._show_bug()
        self._note(own)
        if may_follow and self.first and self.first.cause != own.cause:
            return self.first.as_error()
        return None

    def close(self) -> None:
        """Leave. The others go on, unless a failure has been told."""
        if self._closed.is_set():
            return
        self._closed.set()
        Lifeline.current = None
        self._send("done")
        for link in self._links.values():
            with suppress(OSError):
                link.shutdown(socket.SHUT_WR)
        if self._wakes:
            signal.signal(self._wakes, self._handler)

    def _listen(self, peer: int) -> None:
        with suppress(OSError, ValueError), self._links[peer] as link, link.makefile("rb") as lines:
            for message in map(json.loads, lines):
                if message == "done":
                    self._arrivals.put(False)
                    return
                if message == "ready":
                    self._arrivals.put(True)
                else:
                    self._note(Failure(*message))
        self._note(Failure(peer, _LOST))

    def _send(self, message: Any) -> None:
        with self._lock:
            for link in self._links.values():
                with suppress(OSError):  # its listener reports a lost link
                    link.sendall(json.dumps(message).encode() + b"\n")

    def _note(self, failure: Failure) -> None:
        with self._lock:
            if self.first or self._closed.is_set():
                return
            self.first = failure
        self._send(failure)
        self._failed.set()
        self._arrivals.put(False)
        threading.Thread(target=self._count_down, args=[failure], daemon=True).start()

    def _count_down(self, failure: Failure) -> None:
        for _ in range(round(GRACE / NOTICE)):
            if self._closed.wait(NOTICE):
                return
            if self._wakes:
                signal.pthread_kill(threading.main_thread().ident or 0, self._wakes)
        try:
            self._show_bug()
            print(f"Error: {failure.as_error()}", file=sys.stderr, flush=True)
            self._before_exit(failure)
        finally:
            os._exit(1)

    def _show_bug(self) -> None:
        if self._bug:
            traceback.print_exception(self._bug)
            self._bug = None

    def _interrupt(self, *_: Any) -> None:
        if self.first and not self._closed.is_set() and sys.exception() is self._handled:
            raise PeerFailed(self.first.as_error())


class EndTogether(Callback):
    """Tells the other processes of an error at once. Under a plain Trainer, opens the lifeline."""

    def __init__(self) -> None:
        self._opened = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.world_size > 1 and torch.distributed.is_initialized() and not Lifeline.current:
            strategy: Any = trainer.strategy
            address = strategy.cluster_environment.main_address
            Lifeline(trainer.global_rank, trainer.world_size, address, strategy.broadcast)
            self._opened = True

    def on_exception(self, trainer: Trainer, module: LightningModule, error: BaseException) -> None:
        first = Lifeline.current and Lifeline.current.fail(error)
        if first and self._opened and isinstance(error, RuntimeError):
            error.add_note(f"Before this, {first}")
        if self._opened and module.device.type == "cuda" and not isinstance(error, Diverged):
            torch.cuda.synchronize(module.device)  # if stuck, then here, where the countdown runs
            # At exit Lightning destroys the process group, for which NCCL waits for the peers.
            atexit.register(faulthandler.dump_traceback_later, GRACE, exit=True)
        self.teardown()

    def teardown(self, *_: Any, **__: Any) -> None:
        if self._opened and Lifeline.current:
            Lifeline.current.close()
        self._opened = False


def _connect(
    rank: int, world_size: int, address: str, broadcast: Callable[[int], int]
) -> dict[int, socket.socket]:
    links = {}
    try:
        if rank:
            links[0] = socket.create_connection((address, broadcast(0)), CONNECTING)
            links[0].sendall(rank.to_bytes(4))
        else:
            with _server(address) as server:
                server.settimeout(CONNECTING)
                broadcast(server.getsockname()[1])
                for _ in range(1, world_size):
                    link, _ = server.accept()
                    link.settimeout(CONNECTING)
                    links[int.from_bytes(link.recv(4))] = link
    except OSError as error:
        raise TopoganError(
            f"the processes cannot reach rank 0 at {address}: {error}.\n"
            "Set MASTER_ADDR to an address of its node that all the others can reach."
        ) from None
    for link in links.values():
        link.settimeout(None)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in _KEEPALIVE.keys() & vars(socket):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE[name])
    return links


def _server(address: str) -> socket.socket:
    if address == "127.0.0.1":
        return socket.create_server((address, 0))
    # On all interfaces, as torch's store is: a node may know its own name only as a loopback.
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", 0))


def _drop_in_fork() -> None:
    """A loader's worker would hold the links open after its parent was killed."""
    if lifeline := Lifeline.current:
        Lifeline.current = None
        for link in lifeline._links.values():
            with suppress(OSError):
                os.close(link.detach())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_in_fork)
