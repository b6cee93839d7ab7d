"""A rehearsal of a run: one step and one validation on a CPU, which leave nothing behind.

It meets a mistake in the configuration where the run would, but before any data is made or any
job is queued. So a user's own network, loss or model needs no check of its own.
"""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from lightning import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.accelerators import AcceleratorRegistry
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import StrategyRegistry
from lightning.pytorch.utilities.seed import isolate_rng

from topogan.data.store import Dataset, Sample, write_dataset
from topogan.errors import Diverged, InputError, TopoganError, require_choice, warn
from topogan.runs import building, datasets
from topogan.runs.checkpoints import Checkpoints
from topogan.runs.job import PlainJob
from topogan.runs.lightning_messages import explaining_fit, explaining_trainer, quiet_lightning
from topogan.runs.signals import Interruptions
from topogan.runs.trainer_arguments import trainer_options

PROBLEMS = {"train": 8, "validation": 1, "test": 1}  # in the stand-in for a data set
BATCH_SIZE = 2
# A larger model is only built: its step needs more memory than a login node has.
MAX_PARAMETERS = 10**8
_ONE_STEP: dict[str, Any] = {"max_steps": 1, "val_check_interval": 1, "num_sanity_val_steps": 0}
_SILENT: dict[str, Any] = dict.fromkeys(
    ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
)
# The trainer's keys that hold objects, or that depend on the machine where the job will run.
_NOT_REHEARSED = ("accelerator", "devices", "num_nodes", "plugins", "profiler", "strategy")


def rehearse_design(job: PlainJob) -> None:
    """Rehearse a design run on a few of its problems. Raises the error that the run would."""
    with TemporaryDirectory() as scratch, rehearsing():
        config = building.prepare_config(job.config | {"device": None}) | {"compile": False}
        source, path = datasets.data_of_run(config), Path(scratch, "data.h5")
        try:
            data = building.build_data(config, _stand_in(source, job.folder, path), Path(scratch))
            model = building.build_model(config, data, job.folder, job.typed_keys)
            data.hparams.update(workers=0, batch_size=BATCH_SIZE)
            rehearse(model, data, config)
        except InputError as error:  # which must name the real data set
            name = source["path"] or f"data={source.get('name')}"
            raise InputError(str(error).replace(str(path), str(name))) from None


def rehearse(module: LightningModule, data: LightningDataModule, config: Mapping[str, Any]) -> None:
    """Check the Trainer's settings, then train for one step and look for the monitored metric."""
    Checkpoints.from_config(config, Path())
    Interruptions(Path(), config.get("checkpoint_minutes", 10))
    for key, known in (
        ("accelerator", [*AcceleratorRegistry, "gpu"]),
        ("strategy", StrategyRegistry),
    ):
        if isinstance(name := config["trainer"].get(key), str):
            require_choice(f"trainer.{key}", name, ["auto", *known])
    options = trainer_options({**config["trainer"], "accelerator": "cpu"}, module)
    options = {key: value for key, value in options.items() if key not in _NOT_REHEARSED}
    here: dict[str, Any] = {"accelerator": "cpu", "devices": 1, "plugins": [LightningEnvironment()]}
    with explaining_trainer():
        Trainer(**options, **here, logger=False)
    if sum(weight.numel() for weight in module.parameters()) > MAX_PARAMETERS:
        return
    validates = options.get("limit_val_batches") != 0
    trainer = Trainer(
        **here, **_ONE_STEP, **_SILENT, inference_mode=False, limit_val_batches=int(validates)
    )
    with explaining_fit():
        trainer.fit(module, datamodule=data)
    # Callbacks are left out, for they may write files or send messages. One may log the metric.
    callbacks = {name: spec for name, spec in (config.get("callbacks") or {}).items() if spec}
    are_known = (
        spec["_target_"].startswith(("topogan.", "lightning.")) for spec in callbacks.values()
    )
    if validates and all(are_known):
        logged = [name for name in trainer.callback_metrics if name.startswith("val/")]
        require_choice("monitor", config["monitor"], logged)
        for name, spec in callbacks.items():
            if str(spec.get("monitor")).startswith("val/") and spec.get("strict", True):
                require_choice(f"callbacks.{name}.monitor", spec["monitor"], logged)


@contextmanager
def rehearsing() -> Iterator[None]:
    """Keep a rehearsal quiet. Only our own errors end the job: other code may just need a GPU."""
    unseen = io.StringIO()
    try:
        with (
            isolate_rng(include_cuda=False),
            quiet_lightning(),
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(unseen),
            redirect_stderr(unseen),
            suppress(Diverged),  # which says nothing of the real data
        ):
            yield
    except TopoganError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        warn(f"a trial step on the CPU failed, so the job may too. {cause}")


def _stand_in(data: Mapping[str, Any], run: Path, path: Path) -> Dataset:
    """Write a few samples of the data set, or of its recipe with uniform plates for designs."""
    if datasets.must_generate(data, run):
        recipe = datasets.recipe_of(data)
        settings = recipe.settings
        drawn = [
            (recipe.draw(split, number)[0], split)
            for split, count in PROBLEMS.items()
            for number in range(min(count, getattr(recipe, split)))
        ]
        samples = [Sample(p, np.full(p.shape, p.volume_fraction), split) for p, split in drawn]
    else:
        stored = datasets.open_or_generate(data, run)
        settings = stored.settings
        samples = [s for split, count in PROBLEMS.items() for s in stored.split(split)[:count]]
        if samples:  # the encoding has channels for every kind of problem in the file
            kinds = stored.one_of_each_kind()
            samples += [replace(samples[0], problem=p, density=None, split="test") for p in kinds]
    write_dataset(path, samples, settings)
    return Dataset(path)
