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
OUR_STEPS = ((10, 5), (15, 10), (25, 10), (20, 20), (30, 20), (40, 30), (50, 50), (100, 100))
THEIR_OPTIONS = {"asyinit": 0.2, "epsimin": 1e-7}
VON_MISES = np.array([[1, -0.5, 0], [-0.5, 1, 0], [0, 0, 3]])


class WithSprings(pymoto.Module):
    """Adds to the diagonal. `add_constant` would change the pattern, which CHOLMOD has analysed."""

    def __init__(self, springs):
        self.springs = springs

    def __call__(self, matrix):
        matrix.setdiag(matrix.diagonal() + self.springs)
        return matrix

    def _sensitivity(self, gradient):
        return gradient


def by_pymoto(problem, steps):
    """Return the design and the seconds. Building the network and rounding are not timed."""
    domain = pymoto.VoxelDomain(problem.width, problem.height)

    def nodal(array):
        return np.moveaxis(array[:, ::-1], 0, -1).ravel()

    regions = problem.regions[::-1].ravel()
    x, beta = pymoto.Signal("x", uniform(problem)[::-1].ravel()), pymoto.Signal("beta", 1.0)
    solver, norm = pymoto.solvers.SolverSparseCholeskyCVXOPT(), pymoto.PNorm(p=NORM[0])
    with pymoto.Network() as network:
        filtered = pymoto.DensityFilter(domain, radius=2.0)(x)
        step = "0.5 + tanh(inp1 * (inp0 - 0.5)) / (2 * tanh(inp1 / 2))"
        density = pymoto.MathExpression(step)(filtered, beta)
        density = pymoto.SetValue(regions != 0, 1.0 * (regions > 0)[regions != 0])(density)
        stiffness = pymoto.MathExpression("1e-9 + (1 - 1e-9) * inp0^3")(density)
        fixed = np.flatnonzero(nodal(problem.fixed))
        matrix = pymoto.AssembleStiffness(domain, bc=fixed, plane="stress")(stiffness)
        if problem.springs is not None:
            matrix = WithSprings(nodal(problem.springs))(matrix)
        solve = pymoto.LinSolve(symmetric=True, hermitian=True, solver=solver)
        state = solve(matrix, nodal(problem.loads[0]))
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
        mma.x = mma.step()[0]
    network.response()
    seconds = time.perf_counter() - began
    grey = density.state.reshape(problem.shape)[::-1].clip(0, 1)
    return tg.Design(problem, round_design(problem, grey, problem.volume_fraction)), seconds


def by_topogan(problem, coarse_steps, steps):
    began = time.perf_counter()
    return tg.optimize(problem, coarse_steps=coarse_steps, steps=steps), time.perf_counter() - began


def race(name):
    problem, ours, theirs = tg.load_problem(name), {}, {}
    by_topogan(problem, 30, 2), by_pymoto(problem, 2)
    for index, (coarse, fine) in enumerate(OUR_STEPS):  # in turns, for a machine's speed drifts
        design, seconds = by_topogan(problem, coarse, fine)
        ours[f"{coarse} + {fine}"] = design.objective, seconds
        if index % 2:
            design, seconds = by_pymoto(problem, steps := THEIR_STEPS[index // 2])
            theirs[steps] = design.objective, seconds
    design, seconds = by_topogan(problem, 0, 100)
    ours["0 + 100"] = design.objective, seconds
    print(f"\n{name}")
    for steps, (value, seconds) in ours.items():
        print(f"topogan, {steps:>9} steps: {value:7.3f} in {seconds:5.2f} s")
    for steps, (target, seconds) in theirs.items():
        exactly, nearly = (lead(ours, target + gap * abs(target), seconds) for gap in (0, 0.01))
        print(f"pyMOTO, {steps:10} steps: {target:7.3f} in {seconds:5.2f} s")
        print(f"    reached: {exactly}; within 1%: {nearly}")


def lead(ours, target, seconds):
    """How many times as soon our quickest run that is as good as `target` ends."""
    reached = [(taken, steps) for steps, (value, taken) in ours.items() if value <= target]
    return f"{seconds / min(reached)[0]:.1f} × by {min(reached)[1]} steps" if reached else "never"


if __name__ == "__main__":
    warnings.simplefilter("ignore", sparse.SparseEfficiencyWarning)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in sys.argv[1:] or ("strong_bracket", "inverter"):
            race(name)
