"""A solve as a list of steps, which any number of threads go through together.

Conjugate gradients are in float64, in their flexible form, for the cycle rounds to float32.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from topogan.mechanics.compiled import compiled, inner
from topogan.mechanics.solvers.multigrid import assembly, band, cycle, team
from topogan.mechanics.solvers.multigrid.exchange import Case, read_layer, write_layer
from topogan.mechanics.solvers.multigrid.levels import (
    DIRECTION,
    FIRST,
    GHOSTS,
    PRODUCT,
    RESIDUAL,
    RIGHT,
    STATE,
    Level,
    Levels,
    System,
)

PREPARE, WEIGH, ASSEMBLE, WEIGH_BOTTOM, ASSEMBLE_BOTTOM, FACTOR = range(6)
GUESS, RELAX, RESTRICT, SUBSTITUTE, CORRECT = range(6, 11)
MEASURE, TURN, MULTIPLY, ADVANCE, WORK, READ, WRITE = range(11, 18)
SIZE, OVERLAP, CURVATURE, SLOPE, STORED, LEFT = range(6)  # sums: r·z, q·z, p·q, p·r, x·Kx and x·r
TOLERANCE, LIMIT, ITERATIONS, ENERGY, ERROR = range(5)  # a solve's `progress`
SHARED_FROM = 1000  # DOFs on a level, under which sharing a step costs more than it saves
# Steps of Jacobi before and after a correction, and the least eigenvalue that they are to damp,
# as a share of the greatest: on the fine grid, on the next, and on all others.
SMOOTHING = ((2, 0.1), (2, 0.05), (3, 0.03))


class Program(NamedTuple):
    """Rows of operation, level, source and target, with a weight each.

    The rows from `loop` on repeat until the solve has converged, but for the last two.
    """

    steps: np.ndarray
    weights: np.ndarray
    loop: int


Step = tuple[int, int, int, int, float]


@lru_cache
def program_for(depth: int, *, set_up: bool) -> Program:
    steps: list[Step] = [(READ, 0, 0, 0, 0)]
    if set_up:
        steps += [(PREPARE, 0, 0, 0, 0)]
        steps += [(kind, level, 0, 0, 0) for level in range(1, depth) for kind in (WEIGH, ASSEMBLE)]
        steps += [(kind, depth, 0, 0, 0) for kind in (WEIGH_BOTTOM, ASSEMBLE_BOTTOM, FACTOR)]
    line_search: list[Step] = [(MULTIPLY, 0, 0, 0, 0), (ADVANCE, 0, 0, 0, 0)]
    steps += line_search  # along the start
    loop, result = len(steps), _add_cycle(steps, 0, depth)
    steps += [(MEASURE, 0, result, 0, 0), (TURN, 0, result, 0, 0), *line_search]
    steps += [(WORK, 0, 0, 0, 0), (WRITE, 0, 0, 0, 0)]
    table = np.array(steps)
    return Program(table[:, :4].astype(np.int64), table[:, 4].astype(np.float32), loop)


def _add_cycle(steps: list[Step], level: int, depth: int) -> int:
    """A V-cycle from that level down. Returns which of the level's vectors has the result."""
    if level == depth:
        steps.append((SUBSTITUTE, level, 0, 0, 0))
        return FIRST
    # Jacobi's weights are the reciprocal roots of Chebyshev's polynomial from `lowest` to 1.
    degree, lowest = SMOOTHING[min(level, len(SMOOTHING) - 1)]
    roots = (1 + lowest + (1 - lowest) * np.cos(np.pi * (np.arange(degree) + 0.5) / degree)) / 2
    steps.append((GUESS, level, 0, 0, 1 / roots[0]))
    current = FIRST
    for root in roots[1:]:
        steps.append((RELAX, level, current, 0, 1 / root))
        current ^= 1
    steps += [(RELAX, level, current, 0, 0), (RESTRICT, level + 1, current ^ 1, 0, 0)]
    coarse = _add_cycle(steps, level + 1, depth)
    steps.append((CORRECT, level, coarse, current, 0))
    for root in roots[::-1]:
        steps.append((RELAX, level, current, 0, 1 / root))
        current ^= 1
    return current


@compiled
def take_part(
    member: int,
    taken: int,
    count: int,
    tally: np.ndarray,
    program: Program,
    system: System,
    levels: Levels,
    case: Case,
    progress: np.ndarray,
) -> int:
    """Go through `count` more steps as one of a team. Returns the steps taken, or 0 at the end."""
    fine, shares, last = system.fine, len(tally) - team.CLAIMS, len(program.steps) - 2
    room = (2, (fine.parts + 4) * fine.plane)
    single, double = np.zeros(room, np.float32), np.zeros(room)
    pause = taken + count
    while taken < team.read(tally, team.END) + 2:
        if taken == pause:
            return taken
        row = taken if taken < last else program.loop + (taken - last) % (last - program.loop)
        if taken >= team.read(tally, team.END):
            row = last + taken - team.read(tally, team.END)
        for turn in range(shares):
            share = (member + turn) % shares
            if team.read(tally, team.CLAIMS + share) != taken:
                continue
            if not team.claim(tally, (team.CLAIMS + share, taken)):
                continue
            step = program.steps[row]
            level = levels[step[1]]
            layers = _layers_of(level, step[0], share, shares)
            if not len(layers):
                pass
            elif step[0] <= FACTOR:
                _set_up(system, level, step[0], layers)
            elif step[0] <= CORRECT:
                other = levels[step[1] + (step[0] == CORRECT) - (step[0] == RESTRICT)]
                _precondition(system, level, other, step, program.weights[row], single, layers)
            elif step[0] >= READ:
                _exchange(system, case, step[0], layers)
            elif _iterate(system, step, progress, double, layers):
                tally[team.END, 0] = taken + 1
            team.count_up(tally, team.DONE)
        taken += 1
        team.wait_for(tally, taken * shares)
    return 0


@inner
def _layers_of(level: Level, kind: int, share: int, shares: int) -> range:
    small = level.layers * level.parts * level.plane < SHARED_FROM and kind > FACTOR
    if small or kind in (FACTOR, SUBSTITUTE):
        return range(0 if share else level.layers)
    return range(level.layers * share // shares, level.layers * (share + 1) // shares)


@inner
def _set_up(system: System, level: Level, kind: int, layers: range) -> None:
    fine = system.fine
    if kind == FACTOR:
        band.factor(system.bottom, system.band)
        return
    for layer in layers:
        if kind == PREPARE:
            assembly.prepare_fine(system, layer)
        elif kind == WEIGH:
            assembly.weigh(fine, level, layer)
        elif kind == ASSEMBLE:
            assembly.assemble(system, level, layer)
        elif kind == WEIGH_BOTTOM:
            assembly.weigh(fine, system.bottom, layer)
        else:
            assembly.assemble(system, system.bottom, layer)


@inner
def _exchange(system: System, case: Case, kind: int, layers: range) -> None:
    # The state's best multiple, f·x over x·Kx, makes the compliance exact to second order.
    multiple = 1 + system.sums[LEFT].sum() / system.sums[STORED].sum()
    for layer in layers:
        if kind == READ:
            read_layer(system, case, layer)
        else:
            write_layer(system, case, multiple, layer)


@inner
def _precondition(
    system: System,
    level: Level,
    other: Level,
    step: np.ndarray,
    weight: np.float32,
    scratch: np.ndarray,
    layers: range,
) -> None:
    kind, source, target = step[0], step[2], step[3]
    if kind == SUBSTITUTE:
        band.substitute(system.bottom, system.band)
    elif kind == RELAX:
        cycle.relax(system, level, scratch, source, weight, layers)
    elif kind == GUESS:
        for layer in layers:
            cycle.guess(level, weight, layer)
    elif kind == RESTRICT:
        for layer in layers:
            cycle.restrict(other, level, source, scratch, layer)
    else:
        for layer in layers:
            cycle.correct(level, other, source, target, scratch, layer)


@inner
def _iterate(
    system: System, step: np.ndarray, progress: np.ndarray, scratch: np.ndarray, layers: range
) -> bool:
    """A step of conjugate gradients. Returns whether that was the last."""
    kind, fine, sums, vectors = step[0], system.fine, system.sums, system.vectors
    element = (system.modulus, system.modes, system.mirrored)
    factor = 0.0
    if kind == TURN and progress[ITERATIONS] > 0:
        factor = -sums[OVERLAP].sum() / sums[CURVATURE].sum()
    elif kind == ADVANCE and sums[CURVATURE].sum() > 0:
        factor = sums[SLOPE].sum() / sums[CURVATURE].sum()

    for layer in layers:
        padded, first, second = GHOSTS + layer, 0.0, 0.0
        r, p, q = vectors[RESIDUAL, padded], vectors[DIRECTION, padded], vectors[PRODUCT, padded]
        z = fine.vectors[step[2], padded]
        if kind == MEASURE:
            for index in range(len(r)):
                first += r[index] * z[index]
                second += q[index] * z[index]
            sums[SIZE, layer], sums[OVERLAP, layer] = first, second
        elif kind == TURN:
            for index in range(len(r)):
                p[index] = z[index] + factor * p[index]
        elif kind == MULTIPLY:
            begins, fixed = layer == layers.start, system.fixed[padded]
            forces = cycle.fine_forces(fine, element, vectors[DIRECTION], scratch, layer, begins)
            cycle.add_spring_forces(system, vectors[DIRECTION], forces, layer)
            for index in range(len(r)):
                q[index] = forces[index] * (not fixed[index])
                first += p[index] * q[index]
                second += p[index] * r[index]
            sums[CURVATURE, layer], sums[SLOPE, layer] = first, second
        elif kind == ADVANCE:
            x, right = vectors[STATE, padded], fine.vectors[RIGHT, padded]
            for index in range(len(r)):
                x[index] += factor * p[index]
                r[index] -= factor * q[index]
                right[index] = r[index]
        else:
            system.work[padded] = 0
            cycle.add_work(fine, element, vectors[STATE], system.work, layer)
            for index in range(fine.plane):
                first += system.modulus[padded, index] * system.work[padded, index]
            for index in range(len(r) if system.sprung[layer] else 0):
                first += system.springs[padded, index] * vectors[STATE, padded, index] ** 2
            for index in range(len(r)):
                second += vectors[STATE, padded, index] * r[index]
            sums[STORED, layer], sums[LEFT, layer] = first, second

    if kind != ADVANCE or layers.start:
        return False
    gain = factor * sums[SLOPE].sum()
    progress[ENERGY] += gain
    progress[ITERATIONS] += 1
    if not progress[ITERATIONS]:  # that was the search along the start
        return False
    progress[ERROR] = np.sqrt(max(abs(sums[SIZE].sum()), gain) / progress[ENERGY])
    return not progress[ERROR] > progress[TOLERANCE] or progress[ITERATIONS] >= progress[LIMIT]
