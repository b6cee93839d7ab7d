"""topogan optimize"""

from topogan.cli.designing import design_and_write
from topogan.cli.engines import engine_of
from topogan.cli.job import Job
from topogan.formats.designs.design_files import read_density
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.simp import optimize_many
from topogan.mechanics.problem import Problem


def run(job: Job) -> None:
    keys = ("radius", "filter", "steps", "move", "tolerance", "coarse_steps", "crisp")
    options = {key: job.config[key] for key in (*keys, "levels", "member_size")}
    engine = engine_of(job.config)

    def design(problem: Problem) -> Design:
        start = job.config["start"] and read_density(str(job.config["start"]), problem.shape)
        return optimize_many([problem], engine, start=start, **options)[0]

    design_and_write(job, "SIMP", design)
