"""Race the optimiser against pyMOTO's MMA, on a stress problem and on a mechanism.

python benchmarks/bench_objectives.py [strong_bracket] [inverter]

pyMOTO gets our formulation: the same filter, continuation, relaxed stress and move limit. Both
sides' designs are made black and white by the same code, and judged by the same solve.
"""

import sys
import time
import warnings

import numpy as np
import pymoto
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits

import topogan as tg
from topogan.mechanics.optimize.optimality import uniform
from topogan.mechanics.postprocess.rounding import round_design
from topogan.objectives.descent import NORM, SHARPNESS

THEIR_STEPS = (25, 50, 100, 200)
OUR_STEPS = (5, 10, 15, 20, 25, 35, 50, 70, 100, 140, 200)
THEIR_OPTIONS = {"asyinit": 0.2, "epsimin": 1e-7}
VON_MISES = np.array([[1, -0.5, 0], [-0.5, 1, 0], [0, 0, 3]])


def by_pymoto(problem, steps):
    """Return the design and the seconds. Building the network and rounding are not timed."""
    domain = pymoto.VoxelDomain(problem.width, problem.height)

    def nodal(array):
        return np.moveaxis(array[:, ::-1], 0, -1).ravel()

    regions = problem.regions[::-1].ravel()
    x, beta = pymoto.Signal("x", uniform(problem)[::-1].ravel()), pymoto.Signal("beta", 1.0)
    springs = None if problem.springs is None else sparse.diags(nodal(problem.springs)).tocsr()
    solver, norm = pymoto.solvers.SolverSparseCholeskyCVXOPT(), pymoto.PNorm(p=NORM[0])
    with pymoto.Network() as network:
        filtered = pymoto.DensityFilter(domain, radius=2.0)(x)
        step = "0.5 + tanh(inp1 * (inp0 - 0.5)) / (2 * tanh(inp1 / 2))"
        density = pymoto.MathExpression(step)(filtered, beta)
        density = pymoto.SetValue(regions != 0, 1.0 * (regions > 0)[regions != 0])(density)
        stiffness = pymoto.MathExpression("1e-9 + (1 - 1e-9) * inp0^3")(density)
        fixed = np.flatnonzero(nodal(problem.fixed))
        assemble = pymoto.AssembleStiffness(domain, bc=fixed, plane="stress", add_constant=springs)
        solve = pymoto.LinSolve(symmetric=True, hermitian=True, solver=solver)
        state = solve(assemble(stiffness), nodal(problem.loads[0]))
        if problem.objective == "mechanism":
            value = pymoto.EinSum("i,i->")(state, -nodal(problem.outputs))
        else:
            # Our corners run from the top row, and pyMOTO's from the bottom.
            centre = problem.flux.reshape(3, 2, 4)[:, ::-1].reshape(3, 8)
            stress = pymoto.ElementOperation(domain, centre)(state)
            square = pymoto.EinSum("ie,ij,je->e")(stress, VON_MISES, stress)
            relaxed = pymoto.MathExpression("sqrt((inp0 + 1e-12) * (inp1 + 1e-9))")(square, density)
            value = norm(pymoto.SetValue(regions < 0, 0.0)(relaxed))
        objective = pymoto.Scaling(scaling=100.0)(value)
        budget = problem.volume_fraction * domain.nel
        volume = pymoto.Scaling(scaling=10.0, maxval=budget)(pymoto.EinSum("i->")(density))
    free = x[regions == 0]
    mma = pymoto.MMA(free, [objective, volume], network, verbosity=0, **THEIR_OPTIONS)

    began = time.perf_counter()
    for progress in np.arange(steps) / steps:
        beta.state, norm.p = (low * (high / low) ** progress for low, high in (SHARPNESS, NORM))
        mma.move = 0.1 / beta.state**0.35
        if springs is not None:  # adding them drops zeros, so the matrix's pattern changes
            solver.inv = None
        mma.x = mma.step()[0]
    network.response()
    seconds = time.perf_counter() - began
    grey = density.state.reshape(problem.shape)[::-1].clip(0, 1)
    return tg.Design(problem, round_design(problem, grey, problem.volume_fraction)), seconds


def by_topogan(problem, steps):
    began = time.perf_counter()
    return tg.optimize(problem, steps=steps), time.perf_counter() - began


def race(name):
    problem, ours, theirs = tg.load_problem(name), {}, {}
    by_topogan(problem, 2), by_pymoto(problem, 2)
    for steps in OUR_STEPS:
        design, seconds = by_topogan(problem, steps)
        ours[steps] = design.objective, seconds
        if steps in THEIR_STEPS:
            design, seconds = by_pymoto(problem, steps)
            theirs[steps] = design.objective, seconds
    print(
        f"\n{name}: " + ", ".join(f"{n} steps {v:.3f} in {s:.2f} s" for n, (v, s) in ours.items())
    )
    for steps, (target, seconds) in theirs.items():
        line = f"pyMOTO, {steps:3} steps: {target:7.3f} in {seconds:5.1f} s; "
        if reached := [(taken, n) for n, (value, taken) in ours.items() if value <= target]:
            taken, count = min(reached)
            print(f"{line}we reach that in {count} steps, {seconds / taken:.1f} times as soon")
        else:
            print(f"{line}we do not reach that")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sparse.SparseEfficiencyWarning)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in sys.argv[1:] or ("strong_bracket", "inverter"):
            race(name)
