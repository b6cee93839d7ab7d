"""The table of benchmarks/trial.py, from its finished runs."""

import numpy as np
import torch
from scipy import stats

import topogan as tg
from topogan.evaluation.draws import judge_draws
from topogan.evaluation.scoring import judged_compliance
from topogan.evaluation.variety import COMPARED, set_measures
from topogan.formats.run_folder import RunFolder
from topogan.formats.tables import Table
from topogan.mechanics.optimize.simp import REFERENCE
from topogan.runs.datasets import data_of_run, open_if_there

RESAMPLES = 500
# A heading: what is read from each problem's outcome, its statistic over a run, and its digits.
FIGURES = {
    "Kept of 8": (lambda outcome: outcome["distinct"], np.mean, 2),
    "Median error, %": (lambda outcome: np.multiply(100, outcome["errors"]), np.median, 1),
    "Mean error, %": (lambda outcome: np.multiply(100, outcome["errors"]), np.mean, 1),
    "Idle, %": (lambda outcome: 100 * outcome["idle"], np.mean, 1),
}


def estimate(statistic, runs, rivals=None):
    """Return the runs' mean minus their rivals' mean, and its 95% interval's half-width.

    Each run is an array with a row for each problem. Two intervals are added in quadrature:
    Student's over the seeds, and a paired bootstrap over the problems.
    """

    def by_seed(rows):
        own = np.array([statistic(run[rows]) for run in runs])
        return own if rivals is None else own - [statistic(run[rows]) for run in rivals]

    count = len(runs[0])
    seeds = by_seed(np.arange(count))
    resampled = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    over_problems = 1.96 * np.std([by_seed(rows).mean() for rows in resampled])
    over_seeds = stats.t.ppf(0.975, len(seeds) - 1) * stats.sem(seeds) if seeds[1:].size else 0
    return seeds.mean(), np.hypot(over_problems, over_seeds)


def cells(runs, rivals=None):
    for read, statistic, digits in FIGURES.values():
        sides = (
            [np.array(list(map(read, run))) for run in side] for side in (runs, rivals) if side
        )
        value, reach = estimate(statistic, *sides)
        yield f"{value:{'+' if rivals else ''}.{digits}f} ± {reach:.{digits}f}"


def write_table(entrants, path):
    """Write the table for `entrants`, run folders by name. `A + B` is also compared with `A`."""
    torch.set_num_threads(1)
    first = RunFolder(next(iter(entrants.values()))[0])
    test = open_if_there(data_of_run(first.config), first.path).split("test")
    best = [judged_compliance(sample.problem, sample.density) for sample in test]
    judged, rows, baselines = {}, [], {}

    def milliseconds(runs):
        return f"{1000 * np.median([outcome['seconds'] for run in runs for outcome in run]):.0f}"

    for name, folders in entrants.items():
        print(f"Judging {name}", flush=True)
        judged[name], distances, runs = [], [], list(map(RunFolder, folders))
        for folder in folders:
            predictor = tg.load_predictor(folder)
            outcomes = judge_draws(
                predictor, test, best, None if baselines else REFERENCE, predictor.engine
            ).outcomes
            judged[name].append(outcomes.pop("model"))
            baselines |= outcomes
            drawn = [predictor(sample.problem).density for sample in test[:COMPARED]]
            distances.append(set_measures(drawn, [s.density for s in test]).get("mmd", np.nan))
        weight = runs[0].config["loss"].get("adversarial", {}).get("weight", "")
        steps = np.mean([run.result["step"] for run in runs])
        rest = f"{np.mean(distances):.3f}", milliseconds(judged[name])
        rows.append([name, str(weight), f"{steps:,.0f}", *cells(judged[name]), *rest])
    for name, run in baselines.items():
        label = name[0].upper() + name[1:].replace("the model's", "the first row's")
        rows.append([label, "", "", *cells([run]), "", milliseconds([run])])
    for name, runs in judged.items():
        plain, _, critic = name.partition(" + ")
        if critic:
            label = f"What {critic} adds to {plain.lower()}"
            rows.append([label, "", "", *cells(runs, judged[plain]), "", ""])
    table = Table(["", "Critic's weight", "Steps", *FIGURES, "MMD", "ms for 8"], rows)
    table.write(path)
    print(f"\n{table}\n\nWrote {path}")
