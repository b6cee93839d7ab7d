"""topogan optimize"""

from typing import Any

from topogan.cli.designing import design_and_write
from topogan.cli.engines import engine_of
from topogan.cli.job import Job
from topogan.formats.designs.design_files import read_density
from topogan.formats.problems.problem_file import load_problem
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.simp import optimize_many
from topogan.mechanics.problem import Problem


def check(job: Job) -> None:
    problem = load_problem(str(job.config["problem"]))
    if job.config["start"]:
        read_density(str(job.config["start"]), problem.shape)
    optimize_many([], **_options(job))  # which checks the options


def run(job: Job) -> None:
    options, engine = _options(job), engine_of(job.config)

    def design(problem: Problem) -> Design:
        start = job.config["start"] and read_density(str(job.config["start"]), problem.shape)
        return optimize_many([problem], engine, start=start, **options)[0]

    design_and_write(job, "SIMP", design)


def _options(job: Job) -> dict[str, Any]:
    keys = ("radius", "filter", "steps", "move", "tolerance", "coarse_steps", "crisp")
    return {key: job.config[key] for key in (*keys, "levels", "member_size")}
