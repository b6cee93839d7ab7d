"""Callbacks that disturb or watch a run, and readers of what it left. Jobs import this too."""

import csv
import json
import os
import signal
import socket
import time
from pathlib import Path

import torch
from lightning import Callback

from topogan.inference.checkpoint_file import read_checkpoint
from topogan.parallel import available_cores
from topogan.runs.signals import Interruptions

# Everything that has state beyond the weights: noise, dropout, batch norm, an averaged generator.
STATEFUL = (
    "generator.noise=2",
    "generator.norm=batch",
    "critic.dropout=0.2",
    "average_generator=0.9",
    "pose=augment",
)


def probe(name, **arguments):
    """The override that adds one of these callbacks."""
    options = "".join(f",{key}:{value}" for key, value in arguments.items())
    return f"+callbacks.{name}={{_target_:probes.{name}{options}}}"


class Once(Callback):
    """Acts at the end of a step, in one process, and not again after a restart."""

    def __init__(self, step, rank=0, cause="SIGTERM"):
        self.step, self.rank, self.cause = step, rank, signal.Signals[cause]

    def on_train_batch_end(self, trainer, *_):
        mark = Path(trainer.default_root_dir, type(self).__name__)
        if (trainer.global_step, trainer.global_rank) == (self.step, self.rank):
            if mark.exists():
                return
            mark.touch()
            self.act(trainer)


class Signal(Once):
    def act(self, trainer):
        signal.raise_signal(self.cause)


class Impatient(Once):
    def act(self, trainer):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)


class Crash(Once):
    def act(self, trainer):
        raise ZeroDivisionError("the probe's crash")


class Poison(Once):
    def act(self, trainer):
        next(trainer.lightning_module.parameters()).data.fill_(torch.nan)


class Wait(Once):
    """Holds the run until the test, having seen the mark, has had a signal sent."""

    def act(self, trainer):
        [interruptions] = (c for c in trainer.callbacks if isinstance(c, Interruptions))
        deadline = time.monotonic() + 600
        while not interruptions.received and time.monotonic() < deadline:
            time.sleep(0.05)


class Witness(Callback):
    """Leaves what each process ran, drew and ended with."""

    def __init__(self):
        self.seen = {"losses": [], "noise": [], "rows": []}

    def on_train_start(self, trainer, gan):
        def listen(network, terms):
            self.seen["losses"].append((network, float(sum(terms.values()).detach())))

        gan.listeners.append(listen)

    def on_train_batch_start(self, trainer, gan, batches, _):
        with torch.random.fork_rng([]):
            self.seen["noise"].append(torch.rand(()).item())
        self.seen["rows"].append([row for row, _ in batches.generator[0].problems.keys])
        with Path(trainer.default_root_dir, f"steps{trainer.global_rank}").open("a") as steps:
            print(trainer.global_step + 1, file=steps)

    def on_train_end(self, trainer, gan):
        path = Path(trainer.default_root_dir, f"witness{trainer.global_rank}.pt")
        place = {"node": socket.gethostname(), "cores": available_cores()}
        torch.save({**self.seen, **place, "weights": gan.state_dict()}, path)


def witnessed(folder, rank=0):
    return torch.load(folder / f"witness{rank}.pt", weights_only=True)


def steps_run(folder, rank=0):
    return [int(step) for step in (folder / f"steps{rank}").read_text().split()]


def weights(folder):
    return read_checkpoint(folder)["state_dict"]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def metrics_rows(folder):
    with (folder / "metrics.csv").open() as file:
        return [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]


def wandb_records(path):
    """A .wandb file is a 7-byte header and then pieces of records, in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pending = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if (left := -at % 32768) and left < 7:
            at += left
            continue
        size, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        pending += content[at + 7 : at + 7 + size]
        at += 7 + size
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield Record.FromString(pending)
            pending = b""


def wandb_run(folder):
    """The one offline run that `wandb sync` would upload from a run's folder."""

    def decoded(items):
        return {"/".join(i.nested_key) or i.key: json.loads(i.value_json) for i in items}

    [path] = folder.glob("wandb/offline-run-*/run-*.wandb")
    records = list(wandb_records(path))

    def of(kind):
        return [getattr(r, kind) for r in records if r.WhichOneof("record_type") == kind]

    return {
        "id": of("run")[0].run_id,
        "name": of("run")[0].display_name,
        "group": of("run")[0].run_group,
        "config": decoded(of("run")[0].config.update),
        "history": [decoded(history.item) for history in of("history")],
        "summary": decoded(item for summary in of("summary") for item in summary.update),
        "artifacts": of("artifact"),
        "exit": [end.exit_code for end in of("exit")],
        "files": path.parent / "files",
    }


def wandb_ids(folder):
    """Of every start, superseded or not."""
    return [
        path.stem.removeprefix("run-")
        for path in folder.glob("wandb/**/*/run-*.wandb")
        if "latest-run" not in os.fspath(path)
    ]
