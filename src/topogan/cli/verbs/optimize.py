"""topogan optimize"""

from functools import partial

from topogan.cli.designing import design_and_write
from topogan.cli.job import Job
from topogan.formats.design_files import read_density
from topogan.mechanics.simp import optimize


def run(job: Job) -> None:
    keys = ("radius", "filter", "steps", "move", "tolerance", "coarse_steps", "crisp")
    start = job.config["start"] and read_density(str(job.config["start"]))
    designer = partial(optimize, start=start, **{key: job.config[key] for key in keys})
    design_and_write(job, "SIMP", designer)
