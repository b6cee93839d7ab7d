"""A whole training run: data, model, Trainer, fit, judge.

`topogan train` and `tg.train` compose the configuration, lock the run's folder, and call
`train_task`. Other tasks, such as those for tables, bring their own module and call `fit`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning import Callback, LightningDataModule, LightningModule, Trainer

from topogan.errors import warn
from topogan.evaluation.model_report import judge
from topogan.losses.legend import legend
from topogan.runs import building, datasets
from topogan.runs.checkpoints import Checkpoints
from topogan.runs.job import PlainJob
from topogan.runs.keys import warn_of_unread_keys
from topogan.runs.lightning_messages import explaining_fit, explaining_trainer, quiet_lightning
from topogan.runs.ranks import NotRankZero, processes, rank
from topogan.runs.rehearsal import rehearse_design
from topogan.runs.signals import report_interruption
from topogan.runs.trainer_arguments import trainer_arguments, trainer_options


def train_task(job: PlainJob, callbacks: list[Callback]) -> dict[str, float]:
    """Train a generator of designs, and return the best model's validation and test metrics."""
    config, folder = building.prepare_config(job.config), job.folder
    warn_of_unread_keys(job, building.design_keys(config))

    source = datasets.data_of_run(config)
    if job.preflight and datasets.must_generate(source, folder):
        rehearse_design(job)  # a mistake should not wait for a whole data set
    dataset = datasets.open_or_generate(source, folder)
    datasets.require_same_data(dataset, folder)
    data = building.build_data(config, dataset, folder)
    model = building.build_model(config, data, folder, job.typed_keys)
    if not rank():
        print(legend(model))

    metrics = fit(model, data, callbacks, config, folder)

    if config["evaluate"] and "test" in dataset.counts:
        options = building.predictor_options(config, model)
        metrics |= judge(folder, dataset, folder / "report", **options)
    elif (folder / "report").exists():
        warn(f"{folder / 'report'} may be of an earlier model.")
    return metrics


def fit(
    module: LightningModule,
    data: LightningDataModule,
    callbacks: Sequence[Callback],
    config: Mapping[str, Any],
    folder: Path,
) -> dict[str, float]:
    """Train any module that logs `val/...` metrics and has `save_model(path)`.

    Leaves checkpoints and a model file in `folder`, and resumes from a checkpoint that is there.
    Returns the best model's metrics, in the first process only.
    """
    options = trainer_options(config["trainer"], module)
    checkpoints = Checkpoints.from_config(config, folder)
    ckpt_path, finished = checkpoints.resume(module, callbacks, options["max_steps"])
    if not finished:
        program = config.get("runtime", {}).get("rank_program")  # what other processes run
        with quiet_lightning(), processes(options, module, folder, program) as distribution:
            arguments = trainer_arguments(options, distribution, callbacks, checkpoints, config)
            with explaining_trainer():
                trainer = Trainer(**arguments, default_root_dir=folder)
            with explaining_fit():
                trainer.fit(module, datamodule=data, ckpt_path=ckpt_path)
        if not rank():
            report_interruption(trainer)
    if rank():
        raise NotRankZero
    return checkpoints.best


def check(job: PlainJob) -> None:
    """Called before a sweep starts, and by `dry_run`: raise the error that the run would."""
    warn_of_unread_keys(job, building.design_keys(job.config))
    rehearse_design(job)


def revisit(job: PlainJob) -> None:
    """Called in place of `train_task` on a finished run: refuse a data set that has changed."""
    dataset = datasets.open_if_there(datasets.data_of_run(job.config), job.folder)
    if dataset is not None:
        datasets.require_same_data(dataset, job.folder)
