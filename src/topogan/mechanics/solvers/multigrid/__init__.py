"""The 3D solver: conjugate gradients with a multigrid cycle, matrix-free on the fine grid.

`levels` lays out the grids, `assembly` and `band` give them their matrices, `cycle` has the
operations on them and `lanes` their inner loops, and `program` puts those in order for a `team`.
`exchange` takes the problem in and the answer out.
"""

import math
import threading
from _thread import start_new_thread  # which, unlike a `Thread`, does not wait for it to run
from typing import NamedTuple

import numpy as np

from topogan.mechanics.solvers.multigrid import program, team
from topogan.mechanics.solvers.multigrid.exchange import Case
from topogan.mechanics.solvers.multigrid.levels import Levels, System, depth_for, new_system
from topogan.parallel import solver_threads

UNKNOWNS_A_THREAD = 10_000
MOST_ITERATIONS = 2000  # a sound design takes 20 to 100, and one with loose parts several hundred
EFFORT = 150  # products for each DOF that factoring the coarsest level may take
KEPT_UNKNOWNS = 2_000_000  # fresh pages would cost a solve as much as several iterations
SLICE = 200_000_000  # DOFs times steps between two looks for Ctrl-C: about a tenth of a second
_thread = threading.local()


class Result(NamedTuple):
    """`work` is uᵀ k u of each element, summed over the cases. `error` is the worst case's."""

    state: np.ndarray
    work: np.ndarray
    iterations: int
    error: float


def solve_iteratively(
    element: np.ndarray,
    stiffness: np.ndarray,
    fixed: np.ndarray,
    loads: np.ndarray,
    start: np.ndarray | None,
    tolerance: float,
    springs: np.ndarray | None = None,
) -> Result:
    """Solve a 3D system, given as to `cholesky.factorise`, from the state `start`.

    `tolerance` is for the error's energy norm, relative; the compliance's is about its square.
    """
    # The longest axis becomes that of the layers, which threads share and which narrows the band.
    shortest, middle, longest = np.argsort(stiffness.shape, kind="stable").tolist()
    order = (longest, shortest, middle)
    parts = [2 - axis for axis in order[::-1]] if len(fixed) == 3 else list(range(len(fixed)))
    unknowns = np.arange(len(element)).reshape(2, 2, 2, -1).transpose(*order, 3)[..., parts].ravel()
    nodes, unit = tuple(fixed.shape[1 + axis] for axis in order), element.max()
    depth = max(depth_for(nodes, len(fixed), max(EFFORT * fixed.size, 1e6)), 1)
    turned = element[np.ix_(unknowns, unknowns)] / unit
    # Taken out while in use, so that an interrupted solve, whose threads run on, spoils no other.
    kept, key = vars(_thread).setdefault("systems", {}), (nodes, turned.tobytes())
    system, levels = kept.pop(key, None) or new_system(nodes, turned, depth)

    state, work = np.zeros(loads.shape), np.zeros(stiffness.shape)
    layout = (_strides(work, order), _strides(state[0, 0], order), np.array(parts) * fixed[0].size)
    iterations, error = 0, 0.0
    for number, load in enumerate(loads):
        acting = np.abs(load[(load != 0) & ~fixed])
        if not len(acting):
            continue
        given = map(
            _flat, (stiffness, fixed, springs, load, start if start is None else start[number])
        )
        units = (float(stiffness.max()), float(acting.max()), float(unit))
        case = Case._make((*given, state[number].ravel(), work.ravel(), *layout, *units))
        steps = program.program_for(depth, set_up=not iterations)
        progress = _run(system, levels, case, steps, tolerance)
        iterations += int(progress[program.ITERATIONS])
        error = np.maximum(error, progress[program.ERROR])
    if math.isfinite(error) and fixed.size <= KEPT_UNKNOWNS:  # NaN would stay in the padding
        # The last two, for SIMP and training go back and forth between two grids.
        _thread.systems = dict([*kept.items(), (key, (system, levels))][-2:])
    return Result(state, work, iterations, float(error))


def _strides(grid: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    return np.array([math.prod(grid.shape[axis + 1 :]) for axis in order])


def _flat(array: np.ndarray | None) -> np.ndarray:
    """Always read-only, and empty for None, so that the kernel is compiled once."""
    flat = np.empty(0) if array is None else array.ravel()
    flat.flags.writeable = False
    return flat


def _run(
    system: System, levels: Levels, case: Case, steps: program.Program, tolerance: float
) -> np.ndarray:
    most = min(system.fixed.size // UNKNOWNS_A_THREAD, system.fine.layers // 4)
    threads = max(min(solver_threads(), most), 1)
    progress = np.array([tolerance, MOST_ITERATIONS, -1, 0, np.inf])
    shared = (team.new_tally(threads), steps, system, levels, case, progress)
    taken, count = 0, max(SLICE // system.fixed.size, 1)
    if threads > 1:
        program.take_part(0, 0, 0, *shared)  # compiles in this thread, where Ctrl-C can end that
    try:
        for member in range(1, threads):
            start_new_thread(program.take_part, (member, 0, 2**62, *shared))
        while taken := program.take_part(0, taken, count, *shared):
            pass
    finally:
        progress[program.LIMIT] = 0  # after Ctrl-C, the others end with this iteration
    return progress
