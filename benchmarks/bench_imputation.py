"""Fill the same hidden cells with topogan, column means, and two of scikit-learn's imputers.

python benchmarks/bench_imputation.py nhanes_2017_2018_labs.csv [--rows all 300] [--seeds 3]
"""

import argparse
import time
import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from threadpoolctl import threadpool_limits

from topogan.tabular import impute
from topogan.tabular.table import read_table

HIDDEN = 0.1  # of the observed cells
METHODS = {
    "column means": lambda gapped, seed: SimpleImputer().fit_transform(gapped),
    "KNNImputer": lambda gapped, seed: KNNImputer().fit_transform(gapped),
    "IterativeImputer": lambda gapped, seed: IterativeImputer(random_state=seed).fit_transform(
        gapped
    ),
    "topogan": lambda gapped, seed: impute(gapped, seed=seed),
}


def case(values, rows, seed):
    """The table and a copy with hidden cells, both standardised by the copy's visible cells."""
    random = np.random.default_rng(seed)
    if rows != "all":
        values = values[random.choice(len(values), int(rows), replace=False)]
    gapped = np.where(random.random(values.shape) < HIDDEN, np.nan, values)
    mean, spread = np.nanmean(gapped, axis=0), np.nanstd(gapped, axis=0)
    return (values - mean) / spread, (gapped - mean) / spread


def measure(method, truth, gapped, seed):
    wall, cpu = time.perf_counter(), time.process_time()
    filled = method(gapped.copy(), seed)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    hidden = np.isnan(gapped) & ~np.isnan(truth)
    return np.sqrt(np.mean(np.square(filled - truth)[hidden])), cpu, wall


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("--rows", nargs="+", default=["all", "300"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_num_threads(1)
    threadpool_limits(1)
    values = read_table(options.table).values
    seeds = range(options.seeds)
    for rows in options.rows:
        cases = [case(values, rows, seed) for seed in seeds]
        print("\n{} rows × {} columns; RMSE in standard deviations".format(*cases[0][0].shape))
        titles = [*(f"seed {seed}" for seed in seeds), "CPU s", "wall s"]
        print(f"{'':<18}" + "".join(f"{title:>8}" for title in titles))
        for name, method in METHODS.items():
            errors, cpu, wall = zip(*(measure(method, *cases[s], s) for s in seeds), strict=True)
            shown = "".join(f"{error:8.3f}" for error in errors)
            print(f"{name:<18}{shown}{max(cpu):8.1f}{max(wall):8.1f}", flush=True)
    print("\nTimes are the slowest seed's, on one thread.")


if __name__ == "__main__":
    main()
