"""Train one generator by each method for the same time, and print docs/trial.md's table.

python benchmarks/trial.py runs/trial

Repeat the command to carry on after an interruption. Further arguments go to every `topogan train`.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trial_table import write_table

from topogan.formats.run_folder import RunFolder, runs_under

GAMES = {"bce": "BCE", "wasserstein": "WGAN-GP", "relativistic": "relativistic"}
START, WARMING = 3, 0.5  # the common start's time, and a critic's own, in entrants' times
MONITOR = "val/wasted_draws"


class Trial:
    def __init__(self, folder, seconds, seeds, trials, overrides):
        self.folder, self.seconds, self.seeds, self.trials = folder, seconds, seeds, trials
        self.overrides = overrides

    def train(self, name, *overrides, share=1, sweep=False):
        """Train one run or sweep on one thread. Finished runs are skipped."""
        folder, log = self.folder / name, self.folder / f"{name}.log"
        place = f"hydra.{'sweep' if sweep else 'run'}.dir='{folder}'"
        limit = f"trainer.max_time.seconds={self.seconds * share:g}"
        command = [sys.executable, "-m", "topogan", "train", *["-m"] * sweep, *overrides]
        command += [limit, "logger=csv", place, *self.overrides]
        print(f"Training {name}", flush=True)
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as output:
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            if subprocess.run(command, stdout=output, stderr=output, env=environment).returncode:
                sys.exit(f"Error: {name} did not finish.\nThe cause is at the end of {log}.")
        return folder

    def entrant(self, experiment):
        return [f"experiment={experiment}", f"start_from.generator='{self.folder / 'start'}'"]

    def warm_critic(self, game):
        """Pre-train a critic against the initial generator, outside the entrants' time limit."""
        frozen = ("optimizer.generator.lr=0", "n_critic=10", f"adversarial={game}")
        self.train(f"critics/{game}", *self.entrant("trial_gan"), *frozen, share=WARMING)

    def tuned(self, experiment, game):
        """The search's best score, on the validation split, and the overrides that gave it."""
        critic = f"start_from.critic='{self.folder / 'critics' / game}'"
        chosen = [*self.entrant(experiment), f"adversarial={game}", critic]
        search = ("search=critic_weight", f"hydra.sweeper.n_trials={self.trials}", "seed=100")
        sweep = self.train(f"searches/{experiment}_{game}", *chosen, *search, sweep=True)
        finished = [run for run in map(RunFolder, runs_under(sweep)) if run.result]
        # Among equals the heaviest critic, since it is the critic that is on trial.
        score, weight = min(
            (run.result[MONITOR], -run.config["loss"]["adversarial"]["weight"]) for run in finished
        )
        return score, [*chosen, f"loss.adversarial.weight={-weight:.2g}"]

    def final(self, name, overrides):
        seeds = f"seed=range(0,{self.seeds})"
        return runs_under(self.train(f"finals/{name}", *overrides, seeds, sweep=True))

    def require_same_settings(self):
        """Refuse to resume with other settings, which would give the runs unequal time."""
        note = self.folder / "settings.txt"
        own = f"{self.seconds:g} s, {self.seeds} seeds, {self.trials} trials, {self.overrides}\n"
        if note.exists() and note.read_text() != own:
            sys.exit(f"Error: {note} has other settings.\nRepeat those, or use another folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        note.write_text(own)

    def run(self, pool):
        """Train every entrant, and return its runs by name."""
        self.require_same_settings()
        self.train("start", "experiment=trial_start", share=START)
        list(pool.map(self.warm_critic, GAMES))
        gans = dict(zip(GAMES, pool.map(lambda g: self.tuned("trial_gan", g), GAMES), strict=True))
        best = min(gans, key=lambda game: gans[game][0])
        searching = pool.submit(self.tuned, "trial_physics_gan", best)

        def final(name, overrides):
            return pool.submit(self.final, name, overrides)

        finals = {
            "Supervised": final("supervised", self.entrant("trial_supervised")),
            **{f"Supervised + {GAMES[game]}": final(game, gans[game][1]) for game in GAMES},
            "Flow": final("flow", self.entrant("trial_flow")),
            "Physics": final("physics", self.entrant("trial_physics")),
            f"Physics + {GAMES[best]}": final("physics_gan", searching.result()[1]),
        }
        return {name: future.result() for name, future in finals.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of training, for each run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=5, help="in each search for a weight")
    parser.add_argument("--workers", type=int, default=1, help="runs at a time; a free core each")
    parser.add_argument("overrides", nargs="*")
    given = parser.parse_intermixed_args()
    if given.seeds < 2 or min(given.seconds, given.trials, given.workers) <= 0:
        parser.error("an interval needs 2 seeds or more, and the other numbers must be positive")
    trial = Trial(
        given.folder.absolute(), given.seconds, given.seeds, given.trials, given.overrides
    )
    workers = ThreadPoolExecutor(given.workers)
    try:
        entrants = trial.run(workers)
    finally:
        workers.shutdown(cancel_futures=True)
    write_table(entrants, trial.folder / "table.md")
