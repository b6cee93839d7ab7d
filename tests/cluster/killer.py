"""Kills one run 30 times, and then finishes it beside one never killed. Forks, to import once."""

import gc
import multiprocessing
import random
import sys
import time
from pathlib import Path

import topogan as tg
from topogan.formats.run_folder import LAST
from topogan.inference.checkpoint_file import read_checkpoint

QUIET = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false", "n_critic=1")
# A constant rate, so that the length of the run can be chosen after the kills.
SAME = (*QUIET, f"data.path={sys.argv[1]}", "optimizer.generator.schedule=constant")


def train(folder, steps, *overrides):
    length = (f"trainer.max_steps={steps}", "trainer.val_check_interval=5")
    tg.train(*SAME, *length, f"hydra.run.dir={folder}", *overrides)


def written(path):
    return path.stat().st_mtime_ns if path.exists() else None


def writing(folder):
    return set((folder / LAST.parent).glob(".*.draft.*"))


train("warm", 1)
gc.freeze()
chance, folder = random.Random(0), Path("killed")
for kill in range(30):
    before = written(folder / LAST)
    arguments = (folder, 10**6, "checkpoint_minutes=0")
    child = multiprocessing.get_context("fork").Process(target=train, args=arguments)
    child.start()
    while written(folder / LAST) == before:
        assert child.is_alive()
        time.sleep(0.005)
    time.sleep(chance.uniform(0, 0.15))
    while kill % 2 and not writing(folder):  # chance alone would seldom hit a write
        assert child.is_alive()
    child.kill()
    child.join()
    step = read_checkpoint(folder)["global_step"]
    print("loaded", step, "killed in mid-write" if writing(folder) else "", flush=True)
train(folder, step + 1)
train("whole", step + 1)
