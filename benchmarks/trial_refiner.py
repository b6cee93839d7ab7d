"""Train the refiner on with and without a patch critic, and print docs/trial.md's second table.

python benchmarks/trial_refiner.py runs/trial_refiner

Repeat the command to carry on after an interruption. Further arguments go to every `topogan train`.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

import topogan as tg
from topogan.evaluation.statistics import mean_interval

WEIGHTS = (0, 0.003, 0.03, 0.3)  # of the adversarial term, beside a log compliance of weight 1
COMMON = ["experiment=refiner", "logger=csv", "evaluate=false", "callbacks=none"]
COMMON += ["data.train=256", "data.validation=8", "data.test=64"]
CRITIC = ["critic=patch", "critic.width=32", "loss=[compliance,hinges,grey,adversarial]"]


def train(given, name, steps, *overrides):
    """Train one run on one thread, unless it is finished."""
    folder, log = given.folder / name, given.folder / f"{name}.log"
    command = [sys.executable, "-m", "topogan", "train", *COMMON, *overrides]
    command += [f"trainer.{key}={steps}" for key in ("max_steps", "val_check_interval")]
    command += [f"data.path='{given.folder / 'data.h5'}'", f"hydra.run.dir='{folder}'"]
    with log.open("a") as output:
        where = {"stdout": output, "stderr": output, "env": os.environ | {"OMP_NUM_THREADS": "1"}}
        if subprocess.run([*command, *given.overrides], **where).returncode:
            sys.exit(f"Error: {name} did not finish.\nThe cause is at the end of {log}.")
    return folder


def train_all(given):
    """Return the runs of each weight. They share a start, and a critic that has had a start."""
    given.folder.mkdir(parents=True, exist_ok=True)
    start = f"start_from.generator='{train(given, 'start', 2 * given.steps)}'"
    frozen = ("optimizer.generator.lr=0", "n_critic=10")
    warmed = train(given, "critic", max(given.steps // 10, 1), start, *CRITIC, *frozen)

    def entrant(weight, seed):
        critic = [*CRITIC, f"start_from.critic='{warmed}'", f"loss.adversarial.weight={weight}"]
        overrides = [start, f"seed={seed}", *([*critic, "n_critic=1"] if weight else [])]
        return train(given, f"weight_{weight}_seed_{seed}", given.steps, *overrides)

    with ThreadPoolExecutor(given.workers) as pool:
        seeds = range(1, given.seeds + 1)
        runs = {weight: [pool.submit(entrant, weight, s) for s in seeds] for weight in WEIGHTS}
        return {weight: [run.result() for run in futures] for weight, futures in runs.items()}


def measures(design, reference):
    """The score, whether SIMP took over, and the percentage of material in hairlines."""
    material = design.density >= 0.5
    hairlines = material & ~ndimage.binary_opening(material, np.ones((2, 2)))
    score = design.delivered_compliance / reference.delivered_compliance
    return score, design.fallback, 100 * hairlines.sum() / material.sum()


def print_table(runs, references):
    print("| Critic's weight | Median score | Worst | SIMP took over, % | Hairlines, % ", end="")
    print("| Change in score, % |\n|--:|" + "--:|" * 5)
    for weight, folders in runs.items():
        predictors = list(map(tg.load_predictor, folders))
        rows = [[measures(predictor(r.problem), r) for r in references] for predictor in predictors]
        scores, fallbacks, hairlines = np.moveaxis(rows, -1, 0)
        logs = 100 * np.log(scores).mean(axis=0)
        if not weight:
            plain, change = logs, ""
        else:
            low, high = mean_interval(logs - plain)
            change = f"{np.mean(logs - plain):+.2f} ({low:+.2f} to {high:+.2f})"
        print(
            f"| {weight or 'None'} | {np.median(scores):.4f} | {scores.max():.2f} "
            f"| {100 * fallbacks.mean():.1f} | {hairlines.mean():.2f} | {change} |"
        )
    print(f"Hairlines in the references: {np.mean([measures(r, r)[2] for r in references]):.2f}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--steps", type=int, default=80, help="for each entrant")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--workers", type=int, default=1, help="runs at a time; a free core each")
    parser.add_argument("overrides", nargs="*")
    given = parser.parse_intermixed_args()
    runs = train_all(given)
    torch.set_num_threads(1)
    samples = tg.load_dataset(given.folder / "data.h5").split("test")
    print_table(runs, [tg.Design(sample.problem, sample.density) for sample in samples])
