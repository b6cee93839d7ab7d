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
PEER = "IterativeImputer"


def with_one_hot(imputer, gapped, labels):
    """scikit-learn gets each category as columns of 0 and 1, one fewer than it has labels."""
    dummies = [
        np.where(cells == "", np.nan, cells == label)
        for cells in labels.values()
        for label in sorted(set(cells) - {""})[1:]
    ]
    return imputer.fit_transform(np.column_stack([gapped, *dummies]))[:, : gapped.shape[1]]


METHODS = {
    "column means": lambda *given, seed: with_one_hot(SimpleImputer(), *given),
    "KNNImputer": lambda *given, seed: with_one_hot(KNNImputer(), *given),
    PEER: lambda *given, seed: with_one_hot(IterativeImputer(random_state=seed), *given),
    "topogan": lambda gapped, labels, seed: impute(gapped, categories=labels, seed=seed),
}


def case(table, rows, seed):
    """The numbers, a copy with hidden cells, and the labels. The visible cells set the scale."""
    random, chosen = np.random.default_rng(seed), slice(None)
    if rows != "all":
        chosen = random.choice(len(table.records), int(rows), replace=False)
    values, labels = table.values[chosen], table.categories_in(chosen)
    gapped = np.where(random.random(values.shape) < HIDDEN, np.nan, values)
    mean, spread = np.nanmean(gapped, axis=0), np.nanstd(gapped, axis=0)
    return (values - mean) / spread, (gapped - mean) / spread, labels


def measure(method, truth, gapped, labels, seed):
    wall, cpu = time.perf_counter(), time.process_time()
    filled = method(gapped.copy(), labels, seed=seed)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    hidden = np.isnan(gapped) & ~np.isnan(truth)
    return np.sqrt(np.mean(np.square(filled - truth)[hidden])), cpu, wall


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("--rows", nargs="+", default=["all", "300"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_num_threads(1)
    threadpool_limits(1)
    table = read_table(options.table, max_categories=10)
    print("Every method also gets:", ", ".join(table.categories) or "no column of categories")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for rows in options.rows:
        cases = [case(table, rows, seed) for seed in seeds]
        print("\n{} rows × {} columns; RMSE in standard deviations".format(*cases[0][0].shape))
        titles = [*(f"seed {seed}" for seed in seeds), "CPU s", "wall s"]
        print(f"{'':<18}" + "".join(f"{title:>8}" for title in titles))
        errors = {}
        for name, method in METHODS.items():
            results = [measure(method, *given, s) for given, s in zip(cases, seeds, strict=True)]
            errors[name], cpu, wall = np.array(results).T
            shown = "".join(f"{error:8.3f}" for error in errors[name])
            print(f"{name:<18}{shown}{max(cpu):8.1f}{max(wall):8.1f}", flush=True)
        gains = 1 - errors["topogan"] / errors[PEER]
        print(f"{'under ' + PEER[:9]:<18}" + "".join(f"{gain:8.1%}" for gain in gains))
    print("\nTimes are the slowest seed's, on one thread.")


if __name__ == "__main__":
    main()
