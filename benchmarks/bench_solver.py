"""Time the solver, SIMP and data generation beside LAPACK and pyMOTO, taking turns.

python benchmarks/bench_solver.py [solve] [simp] [generate] [scaling] [start]
python benchmarks/bench_solver.py [solid] [solid_scaling]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pymoto
from scipy.linalg.lapack import dpbsv
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

import topogan as tg
from topogan.mechanics.fem.physics import element_matrix
from topogan.mechanics.optimize.filters import ConeFilter


def cantilever(*shape):
    """Clamped on the left, and pulled down along its bottom right edge."""
    fixed = np.zeros((len(shape), *np.add(shape, 1)), dtype=bool)
    fixed[..., 0] = True
    loads = np.zeros(fixed.shape)
    loads[1, ..., -1, -1] = -1
    return tg.Problem(fixed, loads, 0.4)


def race(*runners, rounds):
    """Return each runner's median time and last answer.

    Taking turns evens out a noisy machine. Times from different races are not comparable.
    """
    answers = [run() for run in runners]
    times = [[] for _ in runners]
    for _ in range(rounds):
        for index, run in enumerate(runners):
            began = time.perf_counter()
            answers[index] = run()
            times[index].append(time.perf_counter() - began)
    return np.median(times, axis=1), answers


@numba.njit
def assemble_band(stiffness, element, fixed):
    """The lower band, with nodes numbered down each column. Compiled, to be fair to LAPACK."""
    height, width = stiffness.shape
    band = np.zeros((len(fixed), 2 * height + 6))
    corners = np.array([0, height + 1, 1, height + 2])
    for column in range(width):
        for row in range(height):
            first = column * (height + 1) + row
            for i in range(8):
                for j in range(8):
                    a = 2 * (first + corners[i // 2]) + i % 2
                    b = 2 * (first + corners[j // 2]) + j % 2
                    if b >= a and not (fixed[a] or fixed[b]):
                        band[a, b - a] += stiffness[row, column] * element[i, j]
    band[:, 0] += fixed
    return band.T


def lapack_compliance(problem, density):
    fixed, loads = problem.fixed.T.ravel(), problem.loads[0].T.ravel()
    stiffness = problem.physics.stiffness(density)
    band = assemble_band(stiffness, element_matrix(problem.physics), fixed)
    return loads @ dpbsv(band, loads, lower=1, overwrite_ab=1)[1]


def pymoto_simp(problem, steps, rounds):
    """A function that runs SIMP in pyMOTO. Its set-up and CHOLMOD's analysis are not timed."""
    prepared = [prepare_pymoto(problem, steps) for _ in range(rounds + 1)]
    return lambda: prepared.pop()()


def prepare_pymoto(problem, steps):
    domain = pymoto.VoxelDomain(*problem.shape[::-1])
    fixed, loads = (
        np.moveaxis(np.flip(a, range(1, a.ndim - 1)), 0, -1).ravel()
        for a in (problem.fixed, problem.loads[0])
    )
    x = pymoto.Signal("x", np.full(domain.nel, problem.volume_fraction))
    flat = problem.dimensions == 2
    solver = pymoto.solvers.SolverSparseCholeskyCVXOPT() if flat else pymoto_multigrid(domain)
    with pymoto.Network() as network:
        density = pymoto.DensityFilter(domain, radius=2.0)(x)
        stiffness = pymoto.MathExpression("1e-9 + (1 - 1e-9) * inp0^3")(density)
        matrix = pymoto.AssembleStiffness(domain, bc=np.flatnonzero(fixed), plane="stress")(
            stiffness
        )
        state = pymoto.LinSolve(symmetric=True, hermitian=True, solver=solver)(matrix, loads)
        compliance = pymoto.EinSum("i,i->")(state, loads)

    def run():
        pymoto.minimize_oc(
            x, compliance, network, maxit=steps, tolx=0, tolf=0, move=0.2, verbosity=0
        )
        return float(compliance.state)

    return run


def pymoto_multigrid(domain):
    """pyMOTO's conjugate gradients to 1e-5, with a multigrid level per halving to 3 elements."""
    levels = [pymoto.solvers.GeometricMultigrid(domain)]
    while all(side % 2 == 0 and side > 4 for side in levels[-1].sub_domain.size):
        levels.append(pymoto.solvers.GeometricMultigrid(levels[-1].sub_domain))
        levels[-2].inner_level = levels[-1]
    return pymoto.solvers.CG(preconditioner=levels[0], tol=1e-5)


def ten_steps(problem, threads):
    os.environ["OMP_NUM_THREADS"] = str(threads)
    return tg.optimize(problem, steps=10, tolerance=0).history[-1]


def ten_steps_by_pymotos_budget(problem):
    """Run ten of our SIMP steps with pyMOTO's volume constraint, and return the compliance.

    pyMOTO constrains the volume before filtering, and we do so after. That alone moves the
    compliance by a few percent.
    """
    cone, x = ConeFilter(problem.shape, 2.0), np.full(problem.shape, problem.volume_fraction)
    for _ in range(10):
        solution = tg.solve(problem, cone(x).clip(0, 1))
        wish = x * np.sqrt(cone.adjoint(-solution.sensitivity))

        def moved(scale, x=x, wish=wish):
            return (scale * wish).clip(x - 0.2, x + 0.2).clip(0, 1)

        x = moved(brentq(lambda scale: moved(scale).mean() - problem.volume_fraction, 0, 1e6))
    return solution.compliance


def report(work, ours, theirs, peer):
    print(f"{work:<34}{ours * 1e3:9.2f} ms   {peer}{theirs * 1e3:9.2f} ms  {theirs / ours:5.1f} ×")


def bench_solve():
    for side, rounds in ((64, 100), (256, 7)):
        problem = cantilever(side, side)
        density = np.random.default_rng(0).uniform(0.05, 1, problem.shape)
        times, answers = race(
            lambda p=problem, d=density: tg.solve(p, d).compliance,
            lambda p=problem, d=density: lapack_compliance(p, d),
            rounds=rounds,
        )
        np.testing.assert_allclose(*answers, rtol=1e-8)
        report(f"solve, {side} × {side}", *times, "dpbsv ")


def bench_simp():
    for height, width in ((64, 64), (50, 140)):
        problem = cantilever(height, width)
        times, answers = race(
            lambda p=problem: tg.optimize(p, steps=20, tolerance=0).history[-1],
            pymoto_simp(problem, 20, rounds=5),
            rounds=5,
        )
        np.testing.assert_allclose(*answers, rtol=0.01)
        report(f"20 SIMP steps, {width} × {height}", *times, "pyMOTO")


def bench_generate():
    from topogan.data.generation import generate
    from topogan.data.recipe import Recipe

    recipe = Recipe(suite="standard", train=32, validation=0, test=0)
    steps = sum(len(recipe.solve(recipe.draw("train", i)[0]).history) for i in range(recipe.train))

    def make(workers):
        with tempfile.TemporaryDirectory() as folder:
            dataset = generate(recipe, Path(folder) / "set.h5", workers=workers, progress=False)
            return [sample.density for sample in dataset]

    peer = pymoto_simp(cantilever(64, 64), 20, rounds=3)
    (one, two, theirs), answers = race(lambda: make(1), lambda: make(2), peer, rounds=3)
    np.testing.assert_array_equal(*answers[:2])
    report("generating, a SIMP step, 64 × 64", one / steps, theirs / 20, "pyMOTO")
    report("generating on two cores", two, one, "on one")


def bench_scaling():
    sizes, times = [], []
    for height, rounds in ((32, 50), (64, 20), (128, 7), (256, 3), (512, 3)):
        problem, density = cantilever(height, 2 * height), np.ones((height, 2 * height))
        [seconds], _ = race(lambda p=problem, d=density: tg.solve(p, d), rounds=rounds)
        sizes.append(density.size)
        times.append(seconds)
        print(f"solve, {2 * height} × {height}: {seconds * 1e3:.1f} ms")
    exponent = np.polyfit(np.log(sizes), np.log(times), 1)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"time grows as elements^{exponent:.2f}; peak memory {peak:.2f} GiB")


def bench_solid():
    problem = cantilever(24, 24, 48)
    one, two = (partial(ten_steps, problem, threads) for threads in (1, 2))
    times, answers = race(one, pymoto_simp(problem, 10, rounds=2), rounds=2)
    alike = ten_steps_by_pymotos_budget(problem)
    np.testing.assert_allclose(alike, answers[1], rtol=1e-3)
    report("10 SIMP steps, 48 × 24 × 24", *times, "pyMOTO")
    print("Compliances: {:.6g} and {:.6g}; ours by its budget, {:.6g}".format(*answers, alike))
    times, answers = race(two, one, rounds=15)
    np.testing.assert_equal(*answers)
    report("the same on two threads", *times, "on one")


def bench_solid_scaling():
    small, large = (partial(ten_steps, cantilever(n, n, 2 * n), 1) for n in (32, 64))
    times, _ = race(small, large, rounds=2)
    report("10 SIMP steps, 64 × 32 × 32", *times, "128 × 64 × 64")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


def bench_start():
    first_solve = "import topogan as tg; tg.optimize(tg.load_problem('mbb'), steps=1)"
    commands = {"topogan --help": ["-m", "topogan", "--help"], "first solve": ["-c", first_solve]}
    for name, arguments in commands.items():
        command = [sys.executable, *arguments]
        [seconds], _ = race(
            lambda c=command: subprocess.run(c, check=True, capture_output=True), rounds=5
        )
        print(f"{name}: {seconds:.2f} s")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pymoto")
    with threadpool_limits(1):
        for part in sys.argv[1:] or ["solve", "simp", "generate", "scaling", "start"]:
            globals()[f"bench_{part}"]()
