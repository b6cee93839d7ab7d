"""topogan predict"""

from functools import partial

from topogan.cli.designing import design_and_write
from topogan.cli.job import Job
from topogan.inference.predictor import load_predictor


def run(job: Job) -> None:
    model = job.config["model"]
    where = {key: job.config[key] for key in ("device", "batched")}
    predictor = load_predictor(None if model is None else str(model), **where)
    options = {key: job.config[key] for key in ("polish", "best_of", "seed", "check")}
    design_and_write(job, "generator", partial(predictor, **options))
