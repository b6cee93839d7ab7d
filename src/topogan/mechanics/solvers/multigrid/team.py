"""How threads share the steps of one solve.

Each step is cut into shares. A thread takes its own, then any that nobody has taken, and waits
until all are done. So a thread that is late, or has lost its core, holds up no other. Numba's own
pools would not do: they cannot be entered from two threads, or do not survive a fork.
"""

import os

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from topogan.mechanics.compiled import inner
from topogan.mechanics.solvers.vectors import INT32, Memory, Value, kernel

# The rows of a tally: shares done, the step at which a loop ends, and each share's next step.
DONE, END, CLAIMS = 0, 1, 2
PATIENCE = 20_000  # looks at the tally before a waiting thread offers its core to others
ROW = 16  # entries, so that each row of a tally has a cache line to itself


def new_tally(shares: int) -> np.ndarray:
    tally = np.zeros((CLAIMS + shares, ROW), np.int64)
    tally[END, 0] = 2**62
    return tally


def _read(tally: Memory, row: Value) -> Value:
    return tally.pointer(row * ROW).emit("load_atomic", "acquire", 8)


def _count_up(tally: Memory, row: Value) -> None:
    tally.builder.atomic_rmw("add", tally.pointer(row * ROW).value, row.value.type(1), "acq_rel")


def _claim(tally: Memory, row: Value, step: Value) -> Value:
    """Move that row on from `step`. Only one thread succeeds."""
    swapped = tally.pointer(row * ROW).emit("cmpxchg", step, step + 1, "acq_rel", "acquire")
    return swapped.emit("extract_value", 1)


def _offer_core(tally: Memory) -> None:
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    builder, kind = tally.builder, ir.FunctionType(INT32, [])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])


read = kernel(_read, returns=types.int64)
count_up = kernel(_count_up)
claim = kernel(_claim, returns=types.boolean)
offer_core = kernel(_offer_core)


@inner
def wait_for(tally: np.ndarray, shares_done: int) -> None:
    looks = 0
    while read(tally, DONE) < shares_done:
        looks += 1
        if looks > PATIENCE:
            offer_core(tally, ())
