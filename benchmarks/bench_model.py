"""Time one shot of the shipped model beside 100 SIMP steps, taking turns on one thread.

python benchmarks/bench_model.py
"""

import time

import numpy as np
import torch

import topogan as tg
from topogan.data.recipe import Recipe


def seconds(designer, problem):
    began = time.perf_counter()
    designer(problem)
    return time.perf_counter() - began


def simp(problem):
    return tg.optimize(problem, filter="sensitivity", steps=100, tolerance=0)


if __name__ == "__main__":
    torch.set_num_threads(1)
    designers = tg.load_predictor("shipped"), simp
    problems = [Recipe(suite="standard").draw("test", number)[0] for number in range(41)]
    times = [[seconds(designer, problem) for designer in designers] for problem in problems]
    ours, theirs = 1e3 * np.mean(times[1:], axis=0)  # the first round loads the kernels
    print(f"64 × 64: one shot {ours:.1f} ms, 100 SIMP steps {theirs:.0f} ms: {theirs / ours:.1f} ×")
