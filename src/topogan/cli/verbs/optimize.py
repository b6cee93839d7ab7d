"""topogan optimize"""

from topogan.cli.designing import design_and_write
from topogan.cli.engines import engine_of
from topogan.cli.job import Job
from topogan.formats.design_files import read_density
from topogan.mechanics.simp import optimize_many


def run(job: Job) -> None:
    keys = ("radius", "filter", "steps", "move", "tolerance", "coarse_steps", "crisp")
    start = job.config["start"] and read_density(str(job.config["start"]))
    options, engine = {key: job.config[key] for key in keys}, engine_of(job.config)
    design_and_write(job, "SIMP", lambda p: optimize_many([p], engine, start=start, **options)[0])
