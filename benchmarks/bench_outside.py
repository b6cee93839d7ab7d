"""Compare the shipped model with SIMP on other people's problems, on one thread.

python benchmarks/bench_outside.py problems.npz [model]

For each problem the file has `NAME/fixed`, `loads`, `empty` and `volume_fraction`, as `tg.Problem`
takes them, and `NAME/simp_compliance`, the result of `tg.optimize(filter="sensitivity")`.
"""

import sys
import time
from collections import defaultdict

import numpy as np
import torch

import topogan as tg
from topogan.mechanics.geometry.resampling import coarsen_to_size, halve_grid, resize
from topogan.mechanics.optimize.simp import iterate
from topogan.mechanics.postprocess.cleanup import MEMBER_THRESHOLD, clean_up

SMALL = 20_000  # elements


def problems_in(path):
    arrays = np.load(path)
    for name in sorted({key.split("/")[0] for key in arrays}):
        fixed, loads, budget, empty, simp = (
            arrays[f"{name}/{part}"]
            for part in ("fixed", "loads", "volume_fraction", "empty", "simp_compliance")
        )
        yield tg.Problem(fixed, loads, float(budget), empty=empty), float(simp)


def coarse_simp(problem, coarse, seconds):
    """Run SIMP on the coarse problem for `seconds`, then the model's clean-up in extra time."""
    end = time.perf_counter() + seconds
    options = {"filter": "sensitivity", "radius": 1.3, "move": 0.2, "tolerance": 0.01}
    for _, density in iterate(coarse, None, **options):  # noqa: B007
        if time.perf_counter() > end:
            break
    score = resize(density, problem.shape)
    return tg.Design(problem, clean_up(problem, score, faint=score > MEMBER_THRESHOLD)[0])


def timed_designs(predictor, problem):
    timed = {}
    designers = {
        "One shot": lambda: predictor(problem),
        "`polish=10`": lambda: predictor(problem, polish=10),
        "Crisp SIMP, 20 + 10 steps": lambda: tg.optimize(
            problem, crisp=True, coarse_steps=20, steps=10
        ),
        "SIMP at half the resolution, in one shot's time": lambda: coarse_simp(
            problem, halve_grid(problem) or problem, timed["One shot"][1]
        ),
        "SIMP on 1,024 elements, in that time": lambda: coarse_simp(
            problem, coarsen_to_size(problem, 1024), timed["One shot"][1]
        ),
    }
    predictor(problem)  # so that no row pays for planning this grid's solves
    for name, designer in designers.items():
        began = time.perf_counter()
        timed[name] = designer(), time.perf_counter() - began
    return timed


def main(path, model="shipped"):
    torch.set_num_threads(1)
    predictor, results, checks = tg.load_predictor(model), defaultdict(list), defaultdict(list)
    for problem, simp in sorted(problems_in(path), key=lambda pair: pair[0].empty.size):
        size = "small" if problem.empty.size <= SMALL else "large"
        for name, (design, seconds) in timed_designs(predictor, problem).items():
            results[size, name].append((design.delivered_compliance / simp, seconds))
        design = predictor(problem, check=True)
        warned = any("separate pieces" not in warning for warning in design.warnings)
        checks[size].append((design.check.compliance / simp, warned, design.check.seconds))
    for (size, name), rows in results.items():
        ratios, seconds = np.transpose(rows)
        print(
            f"{len(rows)} {size}, {name}: median {np.median(ratios):.3f}, "
            f"{np.mean(ratios > 2):.0%} over twice, {1e3 * np.median(seconds):.0f} ms"
        )
    for size, rows in checks.items():
        ratios, warned, seconds = np.transpose(rows)
        soft, stiff = warned[ratios > 1.5], warned[ratios < 1.05]
        print(
            f"{size}, the check warns of {soft.sum():.0f} of {len(soft)} designs over 1.5 and "
            f"{stiff.sum():.0f} of {len(stiff)} under 1.05, in {1e3 * np.median(seconds):.0f} ms"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
