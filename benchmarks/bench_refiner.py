"""Race the refiner against SIMP on other people's problems, taking turns on one thread.

python benchmarks/bench_refiner.py FOLDER [--sets 2d small] [--model RUN] [--out results.json]

outside_sets.py says what the folder holds. A score is the delivered compliance over the reference.
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from outside_sets import SETS, load_sets

import topogan as tg
from topogan.parallel import solve_alone

STEPS = (1, 2, 4, 6, 10, 20, 40)  # of levels="auto", on the problem's own grid
SOLVES = (1, 8)  # of the refiner, beside its default
ASIDE = "topy_torque_arm.yaml"  # every short run fails on it, so it is only to be warned of
SPEED_FROM = {"2d": 10_000}  # elements
GRIDS = (((224, 448), (708, 1416)), ((37, 37, 74), (80, 80, 160)))


def designers(model, problem):
    refiner = tg.load_predictor(model)
    crisp = partial(tg.optimize, crisp=True, filter="sensitivity", coarse_steps=20, steps=10)
    # The first call plans this grid's solves and convolutions, for every designer after it.
    found = {"first call": refiner, "refiner": refiner, "crisp": crisp}
    found |= {f"refiner {count}": partial(refiner, solves=count) for count in SOLVES}
    found |= {f"auto {n}": partial(tg.optimize, crisp=True, levels="auto", steps=n) for n in STEPS}
    if problem.physics.kind == "elasticity":
        one_shot = tg.load_predictor("shipped" if problem.dimensions == 2 else "solid")
        found |= {f"one shot {count}": partial(one_shot, polish=count) for count in (0, 10)}
    return found


def race(model, problem, reference):
    """Each designer's score and time on one problem."""
    results = {}
    for name, designer in designers(model, problem).items():
        began = time.perf_counter()
        design = designer(problem)
        seconds = time.perf_counter() - began
        results[name] = {
            "score": design.delivered_compliance / reference,
            "seconds": seconds,
            "fallback": design.fallback,
            "warnings": design.warnings,
            "elements": problem.solid.size,
        }
    return results


def column(races, designer, key):
    return np.array([results[designer][key] for results in races])


def at_equal_time(results):
    """The score of the shortest run of levels="auto" that takes at least the refiner's time."""
    runs = [results[f"auto {steps}"] for steps in STEPS]
    return next((r for r in runs if r["seconds"] >= results["refiner"]["seconds"]), runs[-1])[
        "score"
    ]


def speed_up(races, rival):
    return np.median(column(races, rival, "seconds") / column(races, "refiner", "seconds"))


def at_equal_median(races):
    """How many times as long levels="auto" takes to reach the refiner's median score."""
    wanted = np.median(column(races, "refiner", "score"))
    medians = np.minimum.accumulate([np.median(column(races, f"auto {n}", "score")) for n in STEPS])
    times = [speed_up(races, f"auto {steps}") for steps in STEPS]
    bound = "over " if medians[-1] > wanted else "under " if medians[0] < wanted else ""
    return f"{bound}{np.interp(-wanted, -medians, times):.1f}"


def summary(scores):
    return f"{np.median(scores):.3f} / {np.max(scores):.3g} / {np.sum(np.array(scores) > 1.2)}"


def print_table(sets):
    print("Scores are the median / the worst / the number over 1.2. Speed-ups are medians.\n")
    print(
        '| Set | Refiner | ms | SIMP took over | `levels="auto"` at equal time '
        "| Speed-up at equal median | Crisp 20 + 10 | Speed-up over that |"
    )
    print("|---|" + "--:|" * 7)
    for name, by_problem in sets.items():
        races = [results for problem, results in by_problem.items() if problem != ASIDE]
        timed = [r for r in races if r["refiner"]["elements"] >= SPEED_FROM.get(name, 0)]
        cells = [
            summary(column(races, "refiner", "score")),
            f"{1e3 * np.median(column(races, 'refiner', 'seconds')):.0f}",
            f"{column(races, 'refiner', 'fallback').sum()} of {len(races)}",
            summary(list(map(at_equal_time, races))),
            at_equal_median(races),
            summary(column(races, "crisp", "score")),
            f"{speed_up(timed, 'crisp'):.1f}",
        ]
        print(f"| `{name}` | {' | '.join(cells)} |")
    races = [results for by_problem in sets.values() for results in by_problem.values()]
    print(f"\nThe first call on a grid takes {speed_up(races, 'first call'):.2f} times as long.")
    if arm := sets.get("3d", {}).get(ASIDE):
        print(f"{ASIDE} scores {arm['refiner']['score']:.3g}:", *arm["refiner"]["warnings"])


def cantilever(shape):
    fixed = np.zeros((len(shape), *np.add(shape, 1)), dtype=bool)
    fixed[..., 0] = True
    loads = np.zeros(fixed.shape)
    loads[1, ..., -1, -1] = -1
    return tg.Problem(fixed, loads, 0.3)


def cost(model, shape):
    """The seconds and added megabytes of a design, or without `model` of one solve."""
    torch.set_num_threads(1)
    solve_alone()
    run = tg.load_predictor(model) if model else lambda p: tg.solve(p, np.ones(p.shape))
    run(cantilever([20] * len(shape)))
    problem, before = cantilever(shape), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    began = time.perf_counter()
    run(problem)
    seconds = time.perf_counter() - began
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def print_growth(model):
    print("\n| | 100,000 elements | 1,000,000 | Growth of time | Of memory |\n|---|" + "--:|" * 4)
    for shapes in GRIDS:
        for name, chosen in (("refiner", model), ("one solve", None)):
            # A process for each, whose peak memory is its own.
            with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
                small, large = pool.map(partial(cost, chosen), shapes)
            cells = [f"{seconds:.2f} s, {memory:,.0f} MB" for seconds, memory in (small, large)]
            cells += [f"{growth:.1f}" for growth in np.divide(large, small)]
            print(f"| {len(shapes[0])}D, {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, "growth"], default=[*SETS, "growth"])
    parser.add_argument("--model", default="refiner")
    parser.add_argument("--out", type=Path, help="for every score and time")
    given = parser.parse_args()
    torch.set_num_threads(1)
    solve_alone()
    sets = {name: cases for name, cases in load_sets(given.folder).items() if name in given.sets}
    results = {}
    for name, cases in sets.items():
        race(given.model, *min(cases.values(), key=lambda case: case[0].solid.size))  # a warm-up
        results[name] = {problem: race(given.model, *case) for problem, case in cases.items()}
    if given.out:
        given.out.write_text(json.dumps(results))
    if results:
        print_table(results)
    if "growth" in given.sets:
        print_growth(given.model)


if __name__ == "__main__":
    main()
