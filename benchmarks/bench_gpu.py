"""Time training, solving and data generation on a GPU.

python benchmarks/bench_gpu.py [--shrunk] [training] [solving] [generating]

`--shrunk` tests the script itself in a few seconds, on any device.
"""

import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import torch
from lightning import Callback
from torch.profiler import ProfilerActivity, profile

from topogan.batched import Problems, engine_for, solve
from topogan.batched.devices import device_named
from topogan.batched.simp import Simp
from topogan.cli.job import Job
from topogan.cli.objects import callbacks_of
from topogan.configuration import shrunk_network
from topogan.data.generation import generate
from topogan.data.recipe import Recipe
from topogan.experiment import fit
from topogan.mechanics.fem.grid import size_text
from topogan.mechanics.optimize.engine import Engine
from topogan.parallel import available_cores
from topogan.runs.building import build_data, build_model

DEVICE, SHRUNK = device_named("auto"), "--shrunk" in sys.argv
EXPERIMENTS = (None, "quickto", "quickto_published", "topologygan_published")
WARM_UP, TIMED, PROFILED = (1, 1, 1) if SHRUNK else (20, 50, 10)  # steps


def now():
    """Synchronise with the device, and return the time."""
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


class Stopwatch(Callback):
    """Times some steps, then profiles a few more for the time that their kernels take.

    The profiler slows only the host, so kernel time is compared with the unprofiled wall time.
    """

    busy = None

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == WARM_UP:
            self.began = now()
        elif trainer.global_step == WARM_UP + TIMED:
            self.seconds = (now() - self.began) / TIMED
            on_cuda = DEVICE.type == "cuda"
            self.profiler = profile(activities=[ProfilerActivity.CUDA]) if on_cuda else None
            if self.profiler:
                self.profiler.start()
        elif trainer.global_step == WARM_UP + TIMED + PROFILED and self.profiler:
            now()
            self.profiler.stop()
            kernels = (e for e in self.profiler.events() if e.device_type.name == "CUDA")
            spans = [
                (e.time_range.start, e.time_range.end) for e in kernels if not e.is_user_annotation
            ]
            self.busy = covered(spans) / 1e6 / PROFILED / self.seconds


def covered(spans):
    """The length of the intervals' union, because copies overlap with kernels."""
    total = reached = 0
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total


def bench_training(folder):
    steps = WARM_UP + TIMED + PROFILED
    for number, experiment in enumerate(EXPERIMENTS):
        overrides = [f"trainer.max_steps={steps}", f"trainer.val_check_interval={steps}"]
        overrides += [f"batch_size={2 if SHRUNK else 64}", "callbacks.previews.count=0"]
        job = Job.composed("train", overrides + [f"experiment={experiment}"] * bool(experiment))
        config, sizes = job.config, {key: job.config["data"][key] for key in ("width", "height")}
        if SHRUNK:
            config |= {name: shrunk_network(config[name]) for name in ("generator", "critic")}
            sizes = {"width": 18, "height": 12}
        counts = {"train": 4 * config["batch_size"], "validation": 1, "test": 0}
        recipe = Recipe(suite=config["data"]["suite"], **sizes, **counts, simp={"steps": 5})
        dataset = generate(recipe, folder / f"{number}.h5", progress=False)
        callbacks = [watch := Stopwatch(), *callbacks_of(job)]
        data = build_data(config, dataset, folder)
        with redirect_stdout(sys.stderr):
            fit(build_model(config, data, folder), data, callbacks, config, folder / f"run{number}")
        rate = config["batch_size"] * (config["n_critic"] + 1) / watch.seconds
        busy = "" if watch.busy is None else f", the device busy {watch.busy:.0%} of the time"
        print(f"{experiment or 'the default run'}: {rate:.0f} samples/s{busy}")


def bench_solving(_):
    grids = [(12, 18), (4, 6, 10)] if SHRUNK else [(64, 64), (50, 140), (24, 24, 48)]
    for shape in grids:
        sides = dict(zip(("width", "height", "depth"), shape[::-1], strict=False))
        recipe = Recipe(suite="solid" if "depth" in sides else "standard", **sides)
        for count in (2,) if SHRUNK else (1, 16, 64, 256)[: 3 if "depth" in sides else 4]:
            problems = Problems.of([recipe.draw("test", n)[0] for n in range(count)], DEVICE)
            simp = Simp(problems, filter="sensitivity", radius=2, move=0.2, tolerance=0)
            solves = count * rate_of(lambda s=simp: solve(s.problems, s.density, check=False))
            steps = count * rate_of(simp.step)
            print(f"{count} of {size_text(shape)}: {solves:.0f} solves/s, {steps:.0f} SIMP steps/s")


def rate_of(work, repeats=1 if SHRUNK else 10):
    work()
    began = now()
    for _ in range(repeats):
        work()
    return repeats / (now() - began)


def bench_generating(folder):
    sizes = {"width": 18, "height": 12, "train": 2} if SHRUNK else {"train": 1024}
    recipe = Recipe(suite="quickto", **sizes, validation=0, test=0)
    rates = []
    for number, engine in enumerate((Engine(), engine_for(DEVICE, batched=True))):
        recipe.solve_many([recipe.draw("test", 0)[0]], "test", engine)  # loads the kernels
        began = now()
        generate(recipe, folder / f"generated{number}.h5", progress=False, engine=engine)
        rates.append(recipe.train / (now() - began))
        print(f"generate, {engine.name}: {rates[-1]:.1f} designs/s")
    print(f"That is {rates[1] / rates[0]:.2f} × the speed of {available_cores()} cores.")


if __name__ == "__main__":
    os.environ["WANDB_MODE"] = "offline"
    card = torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE.type
    print(f"On {card}, with torch {torch.__version__}")
    parts = [part for part in sys.argv[1:] if part != "--shrunk"]
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts or ["training", "solving", "generating"]:
            globals()[f"bench_{part}"](Path(scratch))
