"""Ctrl-C gets through to compiled code, in any thread, and slicing the work changes no digit."""

import ctypes
import signal
import threading
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine

import topogan as tg
from topogan.mechanics.compiled import compiled
from topogan.mechanics.optimize import filters
from topogan.mechanics.solvers import cholesky, multigrid
from topogan.mechanics.solvers.multigrid import program, team
from topogan.parallel import map_in_order


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell's background job ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def solved(cantilever, block, monkeypatch):
    """Solves a plate, or a solid on that many threads."""

    def solve(kind):
        problem = cantilever(21, 34) if kind == "plate" else block(13, 18, 41)
        monkeypatch.setattr(multigrid, "solver_threads", lambda: 3 if kind == "team" else 1)
        return tg.solve(problem, np.random.default_rng(0).uniform(0.3, 1, problem.shape)).state

    return solve


def counted(monkeypatch, module, name):
    calls, kernel = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or kernel(*given))
    return calls


@pytest.mark.parametrize(
    ("kind", "solver", "module", "kernel"),
    [
        ("plate", cholesky, cholesky, "_factorise"),
        ("plate", cholesky, cholesky, "_substitute_back"),
        ("solid", multigrid, program, "take_part"),
        ("team", multigrid, program, "take_part"),
    ],
)
def test_a_solve_in_slices_has_the_same_digits(solved, monkeypatch, kind, solver, module, kernel):
    whole = solved(kind)
    monkeypatch.setattr(solver, "SLICE", 1)
    calls = counted(monkeypatch, module, kernel)
    np.testing.assert_array_equal(solved(kind), whole)
    assert len(calls) > 50


def test_a_filter_in_slices_has_the_same_digits(monkeypatch):
    field = np.random.default_rng(0).random((3, 5, 7))
    whole = filters.correlate(field, cone := filters.cone(field.shape, 2.5))
    monkeypatch.setattr(filters, "SLICE", 4 * 7 * cone.size)
    calls = counted(monkeypatch, filters, "_correlate_lines")
    np.testing.assert_array_equal(filters.correlate(field, cone), whole)
    assert len(calls) == 4


def test_ctrl_c_ends_every_thread_of_a_solve_that_would_never_converge(solved, monkeypatch):
    def take_part(member, taken, count, *shared, kernel=program.take_part):
        shared[-1][program.TOLERANCE] = -1
        if taken:
            signal.raise_signal(signal.SIGINT)
        result = kernel(member, taken, count, *shared)
        if member:
            ended.append(shared)
            both.release()
        return result

    whole, ended, both = solved("team"), [], threading.Semaphore(0)
    with monkeypatch.context() as patch:
        patch.setattr(multigrid, "SLICE", 1)
        patch.setattr(program, "take_part", take_part)
        with pytest.raises(KeyboardInterrupt):
            solved("team")
        assert all(both.acquire(timeout=60) for _ in range(2))
    tally, *_, progress = ended[0]
    assert tally[team.END, 0] < 2**62
    assert progress[program.LIMIT] == 0
    assert progress[program.ITERATIONS] < multigrid.MOST_ITERATIONS
    np.testing.assert_array_equal(solved("team"), whole)


@pytest.mark.parametrize("nested", [False, True])
def test_ctrl_c_ends_the_work_of_a_pools_threads(cantilever, nested):
    def solve_for_a_minute(_):
        try:
            for _ in range(6000):
                tg.solve(problem, np.ones(problem.shape))
                working.set()
                time.sleep(0.01)
        except CancelledError:
            cancelled.append(True)

    def items():
        yield 0
        working.wait(60)
        signal.raise_signal(signal.SIGINT)

    def in_a_pool(item):
        return list(map_in_order(solve_for_a_minute, [item], 2))

    problem, working, cancelled = cantilever(), threading.Event(), []
    with pytest.raises(KeyboardInterrupt):
        list(map_in_order(in_a_pool if nested else solve_for_a_minute, items(), 2))
    assert cancelled == [True]
    assert len(tg.solve_many([problem] * 2, [np.ones(problem.shape)] * 2, workers=2)) == 2


def test_ctrl_c_in_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    @compiled
    def arrays(send, number):
        if number:
            send(number)
        return np.zeros(1), np.zeros((1, 1))

    send = ctypes.CDLL(None)["raise"]
    send.argtypes, send.restype = [ctypes.c_int], ctypes.c_int
    arrays(send, 0)
    with pytest.raises(KeyboardInterrupt):
        arrays(send, int(signal.SIGINT))


def test_ctrl_c_while_llvm_calls_back_is_not_lost(monkeypatch):
    def find(engine, pointer, original=ExecutionEngine._find_module_ptr):
        signal.raise_signal(signal.SIGINT)
        return original(engine, pointer)

    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # which has no file, and so no cache
    double = compiled(namespace["double"])
    compiled(lambda: 0)()  # Numba sets itself up
    with monkeypatch.context() as patch:
        patch.setattr(ExecutionEngine, "_find_module_ptr", find)
        with pytest.raises(KeyboardInterrupt):
            double(1)
    assert double(21) == 42
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
