"""Training speed beside a bare PyTorch loop, and peak memory against the size of the data set.

python benchmarks/bench_training.py [speed] [memory]
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np
import torch
from lightning import Callback

from topogan.cli.job import Job
from topogan.data.generation import generate
from topogan.data.recipe import Recipe
from topogan.data.store import write_dataset
from topogan.experiment import fit
from topogan.losses import gradient_penalty
from topogan.runs.building import build_data, build_model
from topogan.training.hardware import has_bfloat16

ROUNDS, STEPS = 8, 10


def bare_loop(config, dataset, folder):
    """The default run's training step in plain PyTorch, on batches that are in memory."""
    data = build_data(config, dataset, folder)
    gan = build_model(config, data, folder)
    generator, critic = gan.generator, gan.critic
    for_generator, for_critic = (
        gan.optimisation[name].optimizer(getattr(gan, name).parameters()) for name in gan.networks
    )
    batches = cycle([step.generator[0] for step in islice(data.train_dataloader(), 8)])
    weights = {name: term["weight"] for name, term in config["loss"].items()}

    autocast = torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16("cpu"))

    def score(batch, design):
        parts = [part.movedim(1, -1) for part in (batch.inputs, batch.conditions, design)]
        seen = torch.cat(parts, dim=-1).movedim(-1, 1)
        return critic(seen.contiguous(memory_format=torch.channels_last)).float()

    def descend(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        with autocast:  # which lets Muon work in bfloat16
            optimizer.step()

    def step():
        for batch in islice(batches, config["n_critic"]):
            with autocast:
                with torch.no_grad():
                    fake = generator(batch.inputs, batch.volume_fraction, batch.regions)
                loss = score(batch, fake).mean() - score(batch, batch.reference).mean()
                loss += 10 * gradient_penalty(lambda x, b=batch: score(b, x), batch.reference, fake)
            descend(for_critic, loss)
        batch = next(batches)
        critic.requires_grad_(False)
        with autocast:
            fake = generator(batch.inputs, batch.volume_fraction, batch.regions)
            loss = (
                weights["mse"] * (fake - batch.reference).square().mean()
                + weights["volume"] * (fake.mean((1, 2, 3)) - batch.volume_fraction).abs().mean()
                - weights["adversarial"] * score(batch, fake).mean()
            )
        descend(for_generator, loss)
        critic.requires_grad_(True)

    return step


class TakeTurns(Callback):
    """After every few steps of the real run, time as many of the bare loop."""

    def __init__(self, bare_step):
        self.bare_step, self.ours, self.bare, self.began = bare_step, [], [], time.perf_counter()

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step % STEPS == 0:
            handed_over = time.perf_counter()
            for _ in range(STEPS):
                self.bare_step()
            self.ours.append(handed_over - self.began)
            self.began = time.perf_counter()
            self.bare.append(self.began - handed_over)


def bench_speed(folder):
    torch.set_num_threads(1)
    for side in (32, 64):
        recipe = Recipe(
            width=side, height=side, train=128, validation=1, test=0, simp={"steps": 10}
        )
        dataset = generate(recipe, folder / f"{side}.h5", progress=False)
        steps = (ROUNDS + 1) * STEPS
        overrides = [f"trainer.max_steps={steps}", f"trainer.val_check_interval={steps}"]
        config = Job.composed("train", overrides).config
        turns = TakeTurns(bare_loop(config, dataset, folder))
        data = build_data(config, dataset, folder)
        fit(build_model(config, data, folder), data, [turns], config, folder / f"run{side}")
        samples = STEPS * config["batch_size"] * (config["n_critic"] + 1)
        ours, bare = (samples / np.median(times[1:]) for times in (turns.ours, turns.bare))
        print(f"{side} × {side}: {ours:.0f} samples/s, bare loop {bare:.0f}: {ours / bare:.2f} ×")


def bench_memory(folder):
    recipe = Recipe(suite="quickto", train=8, validation=0, test=0, simp={"steps": 10})
    # Black and white, which only makes the copies quicker to write.
    originals = [replace(s, density=s.density.round()) for s in generate(recipe, folder / "few.h5")]
    peaks = []
    for count in (10_000, 100_000):
        path = folder / f"{count}.h5"
        validation = [replace(sample, split="validation") for sample in originals]
        write_dataset(path, chain(islice(cycle(originals), count), validation), {})
        options = [
            f"data.path={path}",
            f"hydra.run.dir={folder}/run{count}",
            "trainer.max_steps=40",
        ]
        child = subprocess.Popen([sys.executable, "-m", "topogan", "train", *options])
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        peaks.append(usage.ru_maxrss / 1024)
    print(f"peak memory: {peaks[0]:.0f} MiB, then {peaks[1]:.0f} MiB: {peaks[1] / peaks[0]:.2f} ×")


if __name__ == "__main__":
    os.environ["WANDB_MODE"] = "offline"
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["speed", "memory"]:
            globals()[f"bench_{part}"](Path(scratch))
